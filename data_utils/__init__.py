"""Files to records, with no TensorFlow."""
