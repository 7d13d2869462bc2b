"""`python -m trian_tf.train`; see `--help`."""

from reader_core.cli import commands
from trian_tf.reader import READER

if __name__ == "__main__":
    commands.train(READER)
