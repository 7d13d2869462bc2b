"""`python -m openbook_tf.export`; see `--help`."""

from openbook_tf.reader import READER
from reader_core.cli import commands

if __name__ == "__main__":
    commands.export(READER)
