"""The weights and real batches that the product hands to PyTorch's process."""

import pickle
from pathlib import Path
from typing import NamedTuple

from reader_core.config import WordVectorConfig
from reader_core.text.tables import Arrays


class Workload(NamedTuple):
    config: WordVectorConfig
    weights: Arrays
    batches: list[Arrays]
    """Model inputs; with `correct` for training, or the product's `scores` for prediction."""
    single_questions: list[Arrays]

    def question_count(self) -> int:
        return sum(len(batch["choice_mask"]) for batch in self.batches)

    def save(self, path: str) -> None:
        Path(path).write_bytes(pickle.dumps(self))


def load_workload(path: str) -> Workload:
    """Only for files that this same benchmark run wrote."""
    with Path(path).open("rb") as file:
        return pickle.load(file)
