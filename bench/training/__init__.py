"""A step of training beside PyTorch and onert."""
