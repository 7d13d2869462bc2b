"""Measurements of the product's training step."""

import contextlib
import tempfile
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from benchmarks import timing
from benchmarks.runs import Run, write_questions
from benchmarks.timing import Figures
from benchmarks.workload import Workload
from reader_core.api import functions as api
from reader_core.config import TrainingConfig
from reader_core.runs.arrays import load_arrays
from reader_core.runs.folder import RunFolder
from reader_core.runs.weights import values_of
from reader_core.runtime import resolve_precision
from reader_core.training import run_setup
from reader_core.training.distribution import choose_strategy

_SURVEYED_STEPS = 64


def write_slice(run: Run, count: int, path: str) -> None:
    """The training questions of middling length, which batch as they do in the whole file."""
    questions = sorted(
        api.read_questions(run.config().train_file),
        key=lambda question: (len(question.passage), question.passage),
    )
    write_questions(questions[max(len(questions) - count, 0) // 2 :][:count], path)


def prepare(run: Run, config: TrainingConfig, batch_count: int, workload_file: str) -> Figures:
    """Fills the cache, and saves the first weights and a stretch of batches of typical size."""
    with _set_up(run, config) as (training, folder):
        stream = training.splits["train_file"].for_training(config, 0)
        batches = list(stream.take(_SURVEYED_STEPS + batch_count).as_numpy_iterator())
        weights = values_of(training.steps.weights) | load_arrays(folder.frozen_file)
    sizes = [batch.get("story_ids", batch.get("passage_ids")).size for batch in batches]
    stretches = np.lib.stride_tricks.sliding_window_view(sizes, batch_count).mean(1)
    first = int(np.abs(stretches - np.mean(sizes)).argmin())
    workload = Workload(config, weights, batches[first : first + batch_count], [])
    workload.save(workload_file)
    return {
        "first_batch": first,
        "batch_count": batch_count,
        "questions": workload.question_count(),
    }


def training(
    run: Run,
    config: TrainingConfig,
    seconds: float,
    first_batch: int,
    batch_count: int,
    questions: int,
) -> Figures:
    """The pipeline builds every batch anew on each pass, as it does in training."""
    with _set_up(run, config) as (training, _):
        stream = training.splits["train_file"].for_training(config, first_batch)
        batches = iter(stream.take(batch_count).repeat().prefetch(1))
        figures = timing.training_figures(
            training.steps.train, batches, batch_count, questions, seconds
        )
    stock = config.recurrence == "keras"
    return {**figures, "precision": "float32" if stock else resolve_precision(config.precision)}


def matrix_peak(seconds: float) -> Figures:
    def peak(precision: str) -> float:
        matrix = tf.random.uniform(2 * [timing.PEAK_MATRIX_WIDTH], dtype=precision)
        return timing.product_flops(lambda: matrix @ matrix, seconds)

    return {precision: peak(precision) for precision in timing.PRECISIONS}


@contextlib.contextmanager
def _set_up(run: Run, config: TrainingConfig) -> Iterator[tuple[run_setup.Run, RunFolder]]:
    reader = run.package.reader(config.threads)
    with tempfile.TemporaryDirectory() as path:
        folder = RunFolder(run.package, path)
        yield run_setup.set_up_run(reader, config, folder, choose_strategy()), folder
