"""`python -m openbook_tf.serve`; see `--help`."""

from openbook_tf.reader import READER
from reader_core.cli.serve import serve

if __name__ == "__main__":
    serve(READER)
