"""What the core needs from a reader."""

import abc
import importlib
import importlib.resources
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from command_line.errors import UserError
from data_utils.records import Question
from data_utils.vectors import Vectors
from reader_core.arrays import Arrays
from reader_core.config import ModelOptions, TrainingConfig
from reader_core.runtime import start_tensorflow

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from reader_core.explaining.explainer import Evidence, Trace
    from reader_core.features.featurizer import Features, Featurizer


@dataclass(frozen=True)
class Package:
    """The part of a reader that is known before TensorFlow loads."""

    name: str
    config_type: type[TrainingConfig]
    options_type: type[ModelOptions]
    sample_flagfile: str
    baselines: Mapping[str, Callable[[Question], int]] = field(default_factory=dict)
    """Simple rules that pick a choice, which `evaluate` scores beside the model."""
    bundled_settings: Mapping[str, Any] = field(default_factory=dict)
    """Settings that let a bundled model answer with nothing else installed."""

    @property
    def bundled_model(self) -> Path:
        return Path(str(importlib.resources.files(self.name))) / "bundled"

    def reader(self, threads: int = 0) -> "Reader":
        start_tensorflow(threads)
        return importlib.import_module(f"{self.name}.reader").READER


def find_package(name: str) -> Package:
    try:
        return importlib.import_module(f"{name}.config").PACKAGE
    except (ImportError, AttributeError, TypeError):
        raise UserError("--reader must be knreader_tf or trian_tf") from None


class Reader(abc.ABC):
    """A featurizer, a model, and the few choices in which the papers differ."""

    package: ClassVar[Package]
    featurizer_type: ClassVar[type["Featurizer"]]
    preparation_settings: ClassVar[tuple[str, ...]]
    """The reader's own settings that assets and features depend on. While these are made, all
    others have their defaults, so a cache key cannot miss one."""
    reads_per_choice: ClassVar[bool]
    """Whether the passage is read once for each choice, so that batches count choices."""
    votes: ClassVar[bool]
    """Whether an ensemble takes a majority vote, or else the mean probability."""
    example: ClassVar[Question]
    """A valid question, for an export's warm-up."""
    takes_annotations: ClassVar[bool] = False
    """Whether an export has a further signature for annotated text."""

    def outside_inputs(self, config: Any) -> dict[str, str]:
        """Digests of what preparation reads besides the questions, facts and vectors."""
        return {}

    def select_training(self, config: Any, questions: list[Question]) -> list[Question]:
        """The training questions to use."""
        return questions

    def check_stored_config(self, config: Any, folder: Path, options: Any) -> None:
        """Refuses a run folder whose settings would load code from it."""
        return

    @abc.abstractmethod
    def index_facts(self, facts: Arrays, assets: Arrays) -> Arrays:
        """What the featurizer needs to search `facts`. Uses only the lexicon in `assets`."""

    @abc.abstractmethod
    def build_assets(
        self, config: Any, questions: Sequence[Question], knowledge: Arrays, inherited: Arrays
    ) -> tuple[Arrays, Vectors]:
        """The vocabulary and other tables, which extend `inherited`, and the words' vectors."""

    @abc.abstractmethod
    def build_model(self, config: Any, assets: Arrays) -> "keras.Model":
        """A Functional model with `scores` and `probabilities` among its outputs."""

    @abc.abstractmethod
    def losses(self, config: Any, features: "Features", scores: "tf.Tensor") -> "tf.Tensor":
        """Each question's loss, summed over choices if `reads_per_choice`.

        `features["correct"]` is 1 for the right choice.
        """

    @abc.abstractmethod
    def weigh_facts(
        self, config: Any, inputs: "Features", outputs: "Features", answers: "tf.Tensor"
    ) -> tuple["tf.Tensor", "tf.Tensor"]:
        """Fact numbers and their attention weights, each `[batch, any]`. A fact may repeat.

        `inputs` holds the featurizer's features as well as the model's inputs.
        """

    @abc.abstractmethod
    def evidence(self, config: Any, trace: "Trace") -> "Evidence":
        """What to show of one question's pass through the model."""
