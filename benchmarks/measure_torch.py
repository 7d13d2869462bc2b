"""Measurements of the PyTorch baselines. Nothing here imports TensorFlow."""

import itertools
import os
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks import timing
from benchmarks.timing import Figures
from benchmarks.torch_models import Batch, KnowledgeableReader, TorchReader, optimizer_for
from benchmarks.torch_weights import torch_reader
from benchmarks.workload import Workload, load_workload
from reader_core.text.tables import Arrays


def training(workload_file: str, precision: str, seconds: float) -> Iterator[Figures]:
    workload, model = _open(workload_file)
    config = workload.config
    if isinstance(model, KnowledgeableReader):
        model.words.requires_grad_(config.embedding_steps != 0)
    optimizer = optimizer_for(model, config)

    def train(batch: Batch, _: int) -> float:
        optimizer.zero_grad()
        with _autocast(precision):
            loss = model.loss(batch)
        loss.backward()
        if config.clip_value:
            torch.nn.utils.clip_grad_value_(model.parameters(), config.clip_value)
        if config.clip_norm:
            torch.nn.utils.clip_grad_norm_(model.parameters(), config.clip_norm)
        optimizer.step()
        return loss.item()

    batches = list(map(model.batch_of, workload.batches))
    return timing.training_rounds(
        train, itertools.cycle(batches), len(batches), workload.question_count(), seconds
    )


def predicting(workload_file: str, precision: str, seconds: float) -> Iterator[Figures]:
    """The bare model on ready tensors."""
    workload, model = _open(workload_file)
    model.eval()
    batches = list(map(model.batch_of, workload.batches))
    singles = list(map(model.batch_of, workload.single_questions))
    # Autocast keeps its rounded copies of the weights under `no_grad`, but not in inference mode.
    mode = torch.inference_mode if precision == "float32" else torch.no_grad
    with mode(), _autocast(precision):
        for duration in itertools.chain([0.0], itertools.repeat(seconds)):
            rate = timing.throughput(model, batches, workload.question_count(), duration)
            yield {"rate": rate, "median_ms": timing.median_ms(model, singles, duration / 2)}


def parity(workload_file: str) -> float:
    workload, model = _open(workload_file)
    return max(score_difference(model, batch) for batch in workload.batches)


def score_difference(model: TorchReader, batch: Arrays, exact: bool = True) -> float:
    """The largest gap between the model's scores and the product's, which `batch` holds."""
    with torch.inference_mode():
        scores = model.eval().choice_scores(model.batch_of(batch), exact).numpy()
    gaps = np.abs(scores - batch["scores"][batch["choice_mask"] > 0])
    return float(np.nan_to_num(gaps, nan=np.inf).max())


def _use_all_cores() -> None:
    # First, so that the pool's threads inherit it.
    torch.set_flush_denormal(True)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    torch.set_num_threads(cores or 1)


def _open(workload_file: str) -> tuple[Workload, TorchReader]:
    _use_all_cores()
    workload = load_workload(workload_file)
    model = torch_reader(workload.config, workload.weights)
    workload.weights.clear()  # The second copy would count against PyTorch's memory.
    return workload, model


def _autocast(precision: str) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16")
