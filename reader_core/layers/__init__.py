"""Keras layers and tensor operations that readers share."""
