"""TriAN (Wang et al., 2018): multiple choice with three-way attention and ConceptNet."""

from command_line.errors import UserError
from data_utils.records import Fact, Question
from reader_core.api.functions import Interface, read_questions
from trian_tf.config import Config
from trian_tf.reader import READER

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
