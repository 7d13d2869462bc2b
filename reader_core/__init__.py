"""What every reader uses: layers, text, run folders, training, prediction and serving."""

import os
import time

# TensorFlow and Keras read these once, when they are first imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")

IMPORT_TIME = time.time()
"""A source file that is newer than this may differ from the code that is running."""
