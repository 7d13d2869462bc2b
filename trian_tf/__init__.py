"""TriAN (Wang et al., 2018): multiple choice with three-way attention and ConceptNet."""

from functools import partial

from command_line.errors import UserError
from data_utils.records import Question
from reader_core import api
from reader_core.api import read_questions
from trian_tf.config import PACKAGE, Config

__all__ = [
    "Config",
    "Question",
    "UserError",
    "export",
    "load",
    "read_config",
    "read_questions",
    "train",
]

export = partial(api.export_model, PACKAGE)
load = partial(api.load_model, PACKAGE)
read_config = partial(api.read_config, PACKAGE)
train = partial(api.train, PACKAGE)
