"""Saves and restores a run's progress. Each file is replaced whole, the best weights first."""

import dataclasses
import json
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from command_line.errors import UserError
from reader_core.files import write_text
from reader_core.runs.arrays import DamagedFile, save_arrays
from reader_core.runs.folder import RunFolder
from reader_core.runs.weights import assign_all, load_weights, values_of
from reader_core.text.tables import Arrays, strings
from reader_core.training.distribution import is_chief
from reader_core.training.steps import Steps


@dataclass
class Progress:
    """With the weights and optimizer, all that a run needs to go on: draws depend on the step."""

    step: int = 0
    examples: int = 0
    train_seconds: float = 0.0
    loss_sum: float = 0.0
    """Since the last evaluation."""
    evaluations: list[dict[str, Any]] = field(default_factory=list)

    def last_evaluated_step(self) -> int:
        return self.evaluations[-1]["step"] if self.evaluations else 0

    def evaluations_since_best(self) -> int:
        accuracies = [evaluation["dev_accuracy"] for evaluation in self.evaluations]
        return len(accuracies) - 1 - int(np.argmax(accuracies)) if accuracies else 0

    def record(self, dev_accuracy: float) -> None:
        self.evaluations.append(
            {
                "step": self.step,
                "examples": self.examples,
                "train_seconds": round(self.train_seconds, 2),
                "loss": self.loss_sum / (self.step - self.last_evaluated_step()),
                "dev_accuracy": dev_accuracy,
            }
        )
        self.loss_sum = 0.0


class Checkpoints:
    """Only the chief writes; every worker reads.

    Non-trainable weights are stored once, as the model has them now. A checkpoint repeats those
    that have changed since, such as BatchNorm's statistics.
    """

    def __init__(self, folder: RunFolder, steps: Steps) -> None:
        self._folder, self._steps, self._writes = folder, steps, is_chief()
        if folder.exists():
            assign_all(steps.frozen, load_weights(folder.frozen_file), folder.frozen_file)
        self._checksums = {name: _checksum(weight) for name, weight in steps.frozen.items()}
        self.best = load_weights(folder.best_file) if folder.best_file.exists() else {}

    def restore(self) -> Progress:
        path = self._folder.state_file
        try:
            stored = load_weights(path)
        except DamagedFile as error:
            raise UserError(
                f"{error}. The best weights are a file of their own, which --model and --init_from "
                f"still read. Delete {path.name} to train again from step 0; the best weights "
                "stay until they are beaten."
            ) from None
        self.assign_weights(stored, path)
        assign_all(self._steps.optimizer.state(), stored, path)
        progress = Progress(**json.loads(stored["progress"][0]))
        self._write_metrics(progress)
        return progress

    def assign_weights(self, stored: Arrays, source: object) -> None:
        changed = {name: weight for name, weight in self._steps.frozen.items() if name in stored}
        assign_all(self._steps.weights | changed, stored, source)

    def save(self, progress: Progress) -> None:
        state = self._finite(self._weights() | self._steps.optimizer.state(), progress.step)
        if self._writes:
            state["progress"] = strings([json.dumps(dataclasses.asdict(progress))])
            save_arrays(self._folder.state_file, state)
        self._write_metrics(progress)

    def keep_if_best(self, step: int, dev_accuracy: float) -> None:
        if self.best and dev_accuracy <= self.best["dev_accuracy"]:
            return
        weights = self._finite(self._weights(), step)
        self.best = {**weights, "step": np.array(step), "dev_accuracy": np.array(dev_accuracy)}
        if self._writes:
            save_arrays(self._folder.best_file, self.best)

    def write_events(self, evaluation: dict[str, Any]) -> None:
        if not self._writes:
            return
        try:
            writer = tf.summary.create_file_writer(str(self._folder.events_folder))
            with writer.as_default(step=evaluation["step"]):
                for name in ("loss", "dev_accuracy"):
                    tf.summary.scalar(name, evaluation[name])
            writer.close()
        except tf.errors.OpError as error:
            raise UserError(f"cannot write {self._folder.events_folder}: {error.message}") from None

    def _write_metrics(self, progress: Progress) -> None:
        if self._writes:
            lines = (json.dumps(evaluation) + "\n" for evaluation in progress.evaluations)
            write_text(self._folder.metrics_file, "".join(lines))

    def _weights(self) -> dict[str, Any]:
        frozen = self._steps.frozen.items()
        changed = {name: w for name, w in frozen if _checksum(w) != self._checksums[name]}
        return self._steps.weights | changed

    @staticmethod
    def _finite(variables: dict[str, Any], step: int) -> Arrays:
        values = values_of(variables)
        if not all(np.isfinite(array).all() for array in values.values()):
            raise diverged(step)
        return values


def _checksum(weight: Any) -> int:
    return zlib.crc32(np.ascontiguousarray(weight.numpy()).data)


def diverged(step: int) -> UserError:
    return UserError(
        f"the loss or the weights became NaN or infinite at step {step}. The best weights so far "
        "are kept. Try a lower --learning_rate in another --run_dir."
    )
