"""The settings that readers share. Each reader's own config gives its defaults."""

import os
from dataclasses import dataclass

from command_line.errors import UserError
from command_line.settings import check_settings, inherit, setting
from data_utils.facts import SOURCES


@dataclass(frozen=True)
class TrainingConfig:
    train_file: str = setting(
        "", "Labelled questions to train on; join several files by commas. Left out: the sample."
    )
    dev_file: str = setting("", "Labelled questions that choose the best checkpoint.")
    test_file: str = setting("", "Labelled questions, scored once on the best checkpoint.")
    answers_from: str = setting(
        "", "The first choice's number, for a file that does not show it.", choices=("", "0", "1")
    )
    facts: str = setting("", "ConceptNet's dump, or a file of your own facts.")
    extra_facts: str = setting("", "Facts to use as well, all of them, ahead of the others.")
    knowledge_source: str = setting(
        "auto",
        "Which part of the facts to use. auto is the paper's part of ConceptNet's dump, and all "
        "of any other file.",
        choices=("auto", *SOURCES),
    )
    min_fact_weight: float = setting(
        -1.0, "Leave out lighter facts. -1 is the paper's limit, on ConceptNet's dump alone."
    )
    run_dir: str = setting("", "The run folder. The same command again resumes it.")
    init_from: str = setting("", "A run folder, or `bundled`, to take the first weights from.")
    keep_vocabulary: bool = setting(False, "Add no words to the vocabulary of --init_from.")
    train_only: str = setting("", "Train only these layers, by name and joined by commas.")
    seed: int = setting(
        1, "Seeds weights, batch order and all other draws.", minimum=0, below=2**31
    )

    fact_dropout: float = setting(
        0.0, "Chance of hiding each fact, and of hiding all of an example's.", minimum=0, below=1
    )

    batch_size: int = setting(64, "Questions in a batch, over all devices.", minimum=1)
    length_jitter: float = setting(
        0.0, "Sort by length times 1 ± this, afresh each epoch, to mix batches.", minimum=0, below=1
    )
    epochs: int = setting(60, "Stop after this many passes over the training set.", minimum=1)
    max_steps: int = setting(0, "Stop after this many steps; 0 for no limit.", minimum=0)
    eval_every: int = setting(1000, "Steps between dev evaluations.", minimum=1)
    patience: int = setting(
        0, "Stop after this many evaluations with no better dev score; 0 for never.", minimum=0
    )

    optimizer: str = setting("adam", "The update rule.", choices=("adam", "adamw", "adamax"))
    weight_decay: float = setting(0.01, "For adamw: how fast matrices shrink.", minimum=0)
    learning_rate: float = setting(0.001, "The learning rate at its highest.", minimum=0)
    warmup_steps: int = setting(0, "Steps over which the learning rate rises from 0.", minimum=0)
    decay_steps: int = setting(
        0, "Steps over which the learning rate falls to a twentieth; 0 for no decay.", minimum=0
    )
    halve_after_epochs: str = setting("", "Halve the learning rate after these epochs: 10,15.")
    clip_value: float = setting(0.0, "Clip gradient values to ± this; 0 for never.", minimum=0)
    clip_norm: float = setting(0.0, "Clip the gradient's norm to this; 0 for never.", minimum=0)
    average_decay: float = setting(
        0.0,
        "Evaluate and keep a moving average of the weights with this decay.",
        minimum=0,
        below=1,
    )

    precision: str = setting(
        "auto",
        "Matrix products in training. auto is bfloat16 on a CPU that has it, else float32.",
        choices=("auto", "float32", "bfloat16"),
    )
    recurrence: str = setting(
        "auto",
        "auto is Keras's cuDNN layers if a GPU is visible, else the fast CPU recurrence.",
        choices=("auto", "fast", "keras"),
    )
    threads: int = setting(0, "CPU threads; 0 for one a core.", minimum=0)
    checkpoint_seconds: float = setting(
        120.0, "Also save the training state this often between evaluations.", minimum=0
    )

    def __post_init__(self) -> None:
        _paths_to_text(self)
        check_settings(self)
        self.halving_epochs()
        if self.keep_vocabulary and not self.init_from:
            raise UserError("--keep_vocabulary keeps that of --init_from, so it needs that")

    def halving_epochs(self) -> list[int]:
        try:
            return [int(epoch) for epoch in self.halve_after_epochs.replace(",", " ").split()]
        except ValueError:
            raise UserError(
                f"--halve_after_epochs={self.halve_after_epochs} must be whole numbers: 10,15"
            ) from None


@dataclass(frozen=True)
class WordVectorConfig(TrainingConfig):
    """For a reader that starts from word vectors."""

    vectors: str = setting("", "A GloVe or word2vec file, or spacy:NAME_OR_PATH.")
    general_words: int = setting(
        0, "Add this many of the vectors' most frequent words to the vocabulary.", minimum=0
    )
    embedding_dim: int = setting(100, "Width of a word vector.", minimum=1)
    hidden_dim: int = setting(256, "Width of each direction of a recurrent layer.", minimum=1)
    dropout: float = setting(0.0, "Dropout on embeddings.", minimum=0, below=1)
    output_dropout: float = setting(0.0, "Dropout on recurrent outputs.", minimum=0, below=1)
    fact_links: bool = setting(
        False, "Add to each choice's score a term for the facts that link it to the question."
    )
    embedding_steps: int = setting(
        -1, "Word vectors learn for this many steps; -1 for all.", minimum=-1
    )


RESUMABLE_CHANGES = frozenset(
    {"run_dir", "test_file", "epochs", "max_steps", "patience", "threads", "checkpoint_seconds"}
)
"""Settings that may differ when a run is continued."""


@dataclass(frozen=True)
class ModelOptions:
    """What to load for prediction. A further field, when set, replaces the run's own setting."""

    model: str = setting(
        "",
        "A run folder, several joined by commas, an export, or a server's REST address. "
        "`bundled`, or nothing, is the bundled model.",
    )
    facts: str = setting("", "Facts to use in place of the model's own; `none` for no facts.")
    extra_facts: str = inherit(TrainingConfig, "extra_facts", "")
    knowledge_source: str = setting(
        "",
        "Which part of --facts to use. Left out: all, but of ConceptNet's dump as in training.",
        choices=("", *SOURCES),
    )
    precision: str = setting(
        "",
        "Matrix products. bfloat16 is faster on a CPU that has it, and auto takes it there. "
        "Left out: the reader's default.",
        choices=("", "auto", "float32", "bfloat16"),
    )
    timeout: float = setting(60.0, "Seconds to wait for a server's whole reply.", minimum=0.001)
    threads: int = inherit(TrainingConfig, "threads", 0)

    def __post_init__(self) -> None:
        _paths_to_text(self)
        check_settings(self)
        if self.knowledge_source and not self.facts:
            raise UserError("--knowledge_source cuts the file given as --facts, so it needs that")


def _paths_to_text(settings: object) -> None:
    """Python callers may pass a `Path` for any file or folder."""
    for name, value in vars(settings).items():
        if isinstance(value, os.PathLike):
            object.__setattr__(settings, name, os.fspath(value))
