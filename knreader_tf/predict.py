"""`python -m knreader_tf.predict`; see `--help`."""

from knreader_tf.reader import READER
from reader_core.cli import commands

if __name__ == "__main__":
    commands.predict(READER)
