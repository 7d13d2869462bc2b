"""Measurements of the PyTorch baselines. Nothing here imports TensorFlow."""

import itertools
import os

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import timing
from benchmarks.timing import Figures
from benchmarks.torch_models import Batch, KnowledgeableReader, TorchReader, optimizer_for
from benchmarks.torch_weights import torch_reader
from benchmarks.workload import Workload, load_workload
from reader_core.runs.arrays import Arrays


def training(workload_file: str, precision: str, seconds: float) -> Figures:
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
    return timing.training_figures(
        train, itertools.cycle(batches), len(batches), workload.question_count(), seconds
    )


def training_flops(workload_file: str) -> Figures:
    """A question's FLOPs: three times the forward pass's matrix products, with no padding read."""
    workload, model = _open(workload_file)
    # The counter cannot see inside oneDNN's fused LSTM.
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        for arrays in workload.batches:
            model(model.batch_of(arrays), exact=True)
    return {"flops": 3 * counter.get_total_flops() / workload.question_count()}


def predicting(workload_file: str, precision: str, seconds: float) -> Figures:
    """The bare model on ready tensors."""
    workload, model = _open(workload_file)
    model.eval()
    batches = list(map(model.batch_of, workload.batches))
    singles = list(map(model.batch_of, workload.single_questions))
    # Autocast keeps its rounded copies of the weights under `no_grad`, but not in inference mode.
    mode = torch.inference_mode if precision == "float32" else torch.no_grad
    with mode(), _autocast(precision):
        timing.whole_passes(model, batches, 0)
        rate = timing.throughput(model, batches, workload.question_count(), seconds)
        return {"rate": rate, **timing.latency(model, singles, seconds / 2)}


def parity(workload_file: str) -> Figures:
    workload, model = _open(workload_file)
    return {
        "difference": max(score_difference(model, batch) for batch in workload.batches),
        "questions": workload.question_count(),
    }


def score_difference(model: TorchReader, batch: Arrays, exact: bool = True) -> float:
    """The largest gap between the model's scores and the product's, which `batch` holds."""
    with torch.inference_mode():
        scores = model.eval().choice_scores(model.batch_of(batch), exact).numpy()
    gaps = np.abs(scores - batch["scores"][batch["choice_mask"] > 0])
    return float(np.nan_to_num(gaps, nan=np.inf).max())


def matrix_peak(seconds: float) -> Figures:
    _use_all_cores()

    def peak(precision: str) -> float:
        matrix = torch.rand(2 * [timing.PEAK_MATRIX_WIDTH], dtype=getattr(torch, precision))
        return timing.product_flops(lambda: matrix @ matrix, seconds)

    return {precision: peak(precision) for precision in timing.PRECISIONS}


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
