"""The open-book reader: a pretrained Flan-T5 that answers from retrieved facts and a passage."""

from command_line.errors import UserError
from data_utils.records import Fact, Question
from openbook_tf.config import Config
from openbook_tf.reader import READER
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
