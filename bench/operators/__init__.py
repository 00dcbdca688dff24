"""Single operators at real sizes, beside their format's own runtime."""
