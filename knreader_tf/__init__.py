"""The Knowledgeable Reader (Mihaylov and Frank, 2018): fills a blank, with a memory of facts."""

from command_line.errors import UserError
from data_utils.records import Fact, Question
from knreader_tf.config import Config
from knreader_tf.reader import READER
from reader_core.api.functions import Interface, read_questions

__all__ = [
    "Config",
    "Fact",
    "Question",
    "UserError",
    "export",
    "load",
    "read_config",
    "read_questions",
    "train",
]

_interface = Interface(READER)
export, load = _interface.export, _interface.load
read_config, train = _interface.read_config, _interface.train
