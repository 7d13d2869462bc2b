"""The Python interface, which each reader's package binds to itself."""
