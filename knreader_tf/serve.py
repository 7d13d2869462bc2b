"""`python -m knreader_tf.serve`; see `--help`."""

from knreader_tf.reader import READER
from reader_core.cli.serve import serve

if __name__ == "__main__":
    serve(READER)
