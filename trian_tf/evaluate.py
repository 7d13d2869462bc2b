"""`python -m trian_tf.evaluate`; see `--help`."""

from reader_core import commands
from trian_tf.config import PACKAGE

if __name__ == "__main__":
    commands.evaluate(PACKAGE)
