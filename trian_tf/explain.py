"""`python -m trian_tf.explain`; see `--help`."""

from trian_tf.config import PACKAGE
from reader_core import commands

if __name__ == "__main__":
    commands.explain(PACKAGE)
