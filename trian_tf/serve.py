"""`python -m trian_tf.serve`; see `--help`."""

from reader_core.cli.serve import serve
from trian_tf.reader import READER

if __name__ == "__main__":
    serve(READER)
