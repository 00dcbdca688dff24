"""Language and speech models: makes them with their publishers' tools, and races the runtimes."""
