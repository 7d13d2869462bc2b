"""`python -m knreader_tf.predict`; see `--help`."""

from knreader_tf.config import PACKAGE
from reader_core import commands

if __name__ == "__main__":
    commands.predict(PACKAGE)
