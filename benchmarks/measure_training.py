"""Measurements of the product's training step."""

import tempfile
from collections.abc import Iterator

import numpy as np

from benchmarks import timing
from benchmarks.runs import Run
from benchmarks.timing import Figures
from benchmarks.workload import Workload
from reader_core.runs.folder import RunFolder
from reader_core.runs.weights import values_of
from reader_core.training import run_setup

_SURVEYED_STEPS = 64


def prepare(run: Run, batch_count: int, workload_file: str) -> tuple[int, int, int]:
    """Saves the first weights and a stretch of typical batches; says where, and how large."""
    config = run.config()
    training = _set_up(run)
    stream = training.splits["train_file"].for_training(config, 0)
    batches = list(stream.take(_SURVEYED_STEPS + batch_count).as_numpy_iterator())
    weights = values_of(training.steps.weights | training.steps.frozen)
    sizes = [batch.get("story_ids", batch.get("passage_ids")).size for batch in batches]
    stretches = np.lib.stride_tricks.sliding_window_view(sizes, batch_count).mean(1)
    first = int(np.abs(stretches - np.mean(sizes)).argmin())
    workload = Workload(config, weights, batches[first : first + batch_count], [])
    workload.save(workload_file)
    return first, batch_count, workload.question_count()


def training(
    run: Run, seconds: float, first_batch: int, batch_count: int, questions: int
) -> Iterator[Figures]:
    """The pipeline builds every batch anew on each pass, as it does in training."""
    training = _set_up(run)
    stream = training.splits["train_file"].for_training(run.config(), first_batch)
    batches = iter(stream.take(batch_count).repeat().prefetch(1))
    return timing.training_rounds(training.steps.train, batches, batch_count, questions, seconds)


def _set_up(run: Run) -> run_setup.Run:
    with tempfile.TemporaryDirectory() as path:
        folder = RunFolder(run.interface, path)
        return run_setup.set_up_run(run.interface, run.config(), folder)
