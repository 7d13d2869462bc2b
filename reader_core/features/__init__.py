"""Text to features, in TensorFlow ops."""
