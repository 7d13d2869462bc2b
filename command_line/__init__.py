"""Settings, flagfiles and error messages: the frame of every command, with no TensorFlow."""
