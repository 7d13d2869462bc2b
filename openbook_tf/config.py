"""The open-book reader's settings. The defaults suit tuning on a few hundred questions."""

from dataclasses import dataclass

from command_line.settings import inherit, setting
from reader_core.config import ModelOptions, TrainingConfig


@dataclass(frozen=True)
class Config(TrainingConfig):
    init_from: str = setting(
        "bundled", "A run folder or `bundled`, whose adapter to start from; empty for a new one."
    )
    batch_size: int = inherit(TrainingConfig, "batch_size", 8)
    length_jitter: float = inherit(TrainingConfig, "length_jitter", 0.2)
    epochs: int = inherit(TrainingConfig, "epochs", 10)
    patience: int = inherit(TrainingConfig, "patience", 3)
    eval_every: int = inherit(TrainingConfig, "eval_every", 25)
    learning_rate: float = inherit(TrainingConfig, "learning_rate", 3e-4)
    warmup_steps: int = inherit(TrainingConfig, "warmup_steps", 5)
    clip_norm: float = inherit(TrainingConfig, "clip_norm", 1.0)

    backbone: str = setting(
        "google/flan-t5-base", "A Flan-T5 on the Hugging Face hub, or a folder that holds one."
    )
    adapter_rank: int = setting(16, "The rank of each LoRA adapter.", minimum=1)
    adapter_layers: int = setting(
        8, "How many of the encoder's highest layers have adapters.", minimum=1
    )
    shared_layers: int = setting(
        4,
        "In this many of the lowest layers, a passage is read once for all its questions.",
        minimum=0,
    )
    length_exponent: float = setting(
        0.5, "A choice's log-probability is divided by its length to this power.", minimum=0
    )
    num_facts: int = setting(
        8, "How many facts to retrieve for a question, besides its own.", minimum=0, below=101
    )
    fact_tokens: int = setting(
        384, "The most tokens of facts that a prompt holds.", minimum=16, below=1025
    )
    passage_tokens: int = setting(
        512, "Of a passage with more tokens, the best parts are read.", minimum=64, below=1025
    )


@dataclass(frozen=True)
class Options(ModelOptions):
    backbone: str = setting("", "Where the run's backbone is now: a folder, or a name on the hub.")
    num_facts: int = setting(
        0, "How many facts to retrieve for a question; 0 for as in training.", minimum=0, below=101
    )
