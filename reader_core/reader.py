"""The one interface that a reader implements."""

import abc
import dataclasses
import importlib
import importlib.resources
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from command_line.errors import UserError
from data_utils.files import is_text
from data_utils.records import MAX_CHOICES, MAX_OWN_FACTS, Question
from reader_core.config import ModelOptions, TrainingConfig
from reader_core.explaining.evidence import Evidence, Trace, plain_evidence

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from reader_core.text.featurizer import Features, Featurizer


class EmbeddingRows(NamedTuple):
    """An embedding table, whose rows `--init_from` carries over by what they stand for."""

    variables: list[keras.Variable]
    """Their rows, end to end, are the table's."""
    labels: np.ndarray
    takes_vectors: bool = False
    """Whether pretrained word vectors go into it."""
    learning_steps: int = -1
    """It is frozen after this many steps; -1 for never."""

    def table(self) -> np.ndarray:
        return np.concatenate([variable.numpy() for variable in self.variables])

    def assign_rows(self, labels: Sequence[str] | np.ndarray, rows: np.ndarray) -> None:
        """Overwrites the rows whose labels are among these."""
        source_of = {label: row for row, label in enumerate(labels)}
        sources = np.array([source_of.get(label, -1) for label in self.labels], np.int64)
        table = self.table()
        if table.shape[1] != rows.shape[1]:
            raise UserError(f"--init_from: its {self.variables[0].path} is {rows.shape[1]} wide")
        table[sources >= 0] = rows[sources[sources >= 0]]
        for variable in self.variables:
            variable.assign(table[: variable.shape[0]])
            table = table[variable.shape[0] :]


class Reader(abc.ABC):
    """A config, a featurizer and a Keras model. Everything else has a default.

    Methods import what needs TensorFlow, so that `--help` and a server's client do not load it.
    """

    name: ClassVar[str]
    """The reader's package, whose `reader.py` has it as `READER`."""
    config_type: ClassVar[type[TrainingConfig]] = TrainingConfig
    options_type: ClassVar[type[ModelOptions]] = ModelOptions
    example: ClassVar = Question("I made some tea.", "I drank the XXXXX.", ("tea", "made"))
    """A valid question, to warm a model up."""
    sample_flagfile: ClassVar[str] = ""
    """What `train` runs when it is given no data."""
    baselines: ClassVar[Mapping[str, Callable[[Question], int]]] = {}
    """Simple rules that pick a choice, which `evaluate` scores beside the model."""
    bundled_settings: ClassVar[Mapping[str, Any]] = {}
    """Settings that let a bundled model answer with nothing else installed."""

    reads_per_choice: ClassVar[bool] = False
    """Whether the passage is read once for each choice, so that batches count choices."""
    tokens_per_unit: ClassVar[int | None] = None
    """For a large model: a training batch is cut short where it would average more tokens."""
    parallel_ops: ClassVar[int] = 2
    """How many large ops share the cores at a time, such as a recurrent layer's two directions."""
    votes: ClassVar[bool] = False
    """Whether an ensemble takes a majority vote, or else the mean probability."""
    precision: ClassVar[str] = "float32"
    """Of matrix products in prediction, unless `--precision` is given. Exports are float32."""
    takes_annotations: ClassVar[bool] = False
    """Whether an export has a further signature for annotated text."""
    takes_sentences: ClassVar[bool] = False
    """Whether facts may be plain sentences, and a question may bring its own."""
    conceptnet_cut: ClassVar[tuple[str, float]] = ("all", 0.0)
    """The knowledge source and the least weight that apply to ConceptNet's dump by default."""

    format_1_settings: ClassVar[str] = ""
    """The reader's own flags in runs of format 1, which does not list them."""
    format_1_defaults: ClassVar[Mapping[str, Any]] = {}
    """The defaults that those runs had, where today's differ."""

    @property
    def bundled_model(self) -> Path:
        return Path(str(importlib.resources.files(self.name))) / "bundled"

    @property
    def examples_file(self) -> Path:
        """The questions that the page opens with. It need not exist."""
        return self.bundled_model.with_name("examples.json")

    def own_facts_refusal(self) -> str:
        return f"{self.name} cannot take a question's own facts; give it triples with --facts"

    def screen(self, question: Question) -> Question:
        """Gives an `error` to a question that no graph or server should be sent."""
        error = question.error or self._fault(question)
        return dataclasses.replace(question, error=error) if error else question

    def _fault(self, question: Question) -> str:
        if question.facts and not self.takes_sentences:
            return self.own_facts_refusal()
        if len(question.facts) > MAX_OWN_FACTS:
            return f"it brings more facts than the limit of {MAX_OWN_FACTS}"
        if len(question.choices) > MAX_CHOICES:
            return f"there are more choices than the limit of {MAX_CHOICES}"
        parts = (question.passage, question.question, *question.choices, *question.facts)
        is_valid = all(part.isascii() or is_text(part.replace("\0", "")) for part in parts)
        return "" if is_valid else "the text is not valid UTF-8"

    @abc.abstractmethod
    def featurizer_type(self) -> type[Featurizer]: ...

    @abc.abstractmethod
    def build_model(self, config: Any, vocabulary: Any) -> keras.Model:
        """A Functional model from named inputs to `scores`, `probabilities` and any others.

        `product_dtype()` already says in what precision it will mostly run.
        """

    def losses(self, config: Any, batch: Features, scores: tf.Tensor) -> tf.Tensor:
        """Each question's loss, summed over choices if `reads_per_choice`.

        `batch["correct"]` is 1 for the right choice.
        """
        from reader_core.layers.ops import softmax_losses

        return softmax_losses(scores, batch["correct"])

    def embeddings(self, config: Any, vocabulary: Any, model: keras.Model) -> list[EmbeddingRows]:
        return []

    def stores(self, variable: keras.Variable) -> bool:
        """False for a weight that `load_unstored` fills, which runs then leave out."""
        return True

    def load_unstored(self, config: Any, vocabulary: Any, model: keras.Model, fix: bool) -> bool:
        """Fills the weights that runs leave out. Returns whether the model is now fixed.

        With `fix`, the stored weights are in place, and may be folded into the others for speed.
        """
        return False

    def calibrate(self, model: keras.Model, scores: np.ndarray, correct: np.ndarray) -> None:
        """May set non-trainable weights from dev's `[questions, choices]` scores and labels."""
        return

    def check_stored_config(self, config: Any, folder: Path, options: Any) -> None:
        """Refuses a run folder whose settings would load code from it."""
        return

    def weigh_facts(
        self, config: Any, inputs: Features, outputs: Features, answers: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Fact numbers and their attention weights, each `[batch, any]`. A fact may repeat.

        `inputs` holds the featurizer's features as well as the model's inputs.
        """
        import tensorflow as tf

        return tf.zeros_like(answers[:, None]), tf.zeros_like(answers[:, None], tf.float32)

    def evidence(self, config: Any, trace: Trace) -> Evidence:
        """What to show of one question's pass through the model."""
        return plain_evidence(trace)


def find_reader(name: str) -> Reader:
    try:
        return importlib.import_module(f"{name}.reader").READER
    except ImportError, AttributeError, TypeError:
        raise UserError(f"--reader={name} is not a reader's package, such as trian_tf") from None
