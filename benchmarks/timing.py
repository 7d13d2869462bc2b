"""Clocks and memory readings, the same for every contender."""

import itertools
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Figures = dict[str, Any]
"""What a measurement returns."""

PRECISIONS = ("float32", "bfloat16")
FLOAT32_ONLY_HELP = "Leave out bfloat16, which a CPU without its instructions emulates very slowly."


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, `getrusage` starts from the parent's peak.
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6


def whole_passes[Item](
    work: Callable[[Item], object], items: Sequence[Item], seconds: float
) -> np.ndarray:
    """Each call's time, `[passes, items]`, over as many passes as come nearest to `seconds`."""
    passes = [[timed(work, item) for item in items]]
    while np.sum(passes) * (1 + 0.5 / len(passes)) < seconds:
        passes.append([timed(work, item) for item in items])
    return np.array(passes)


def throughput[Item](
    work: Callable[[Item], object], items: Sequence[Item], questions: int, seconds: float
) -> float:
    """Questions a second in the median pass. `items` hold `questions` between them."""
    return questions / float(np.median(whole_passes(work, items, seconds).sum(1)))


def median_ms[Item](work: Callable[[Item], object], items: Sequence[Item], seconds: float) -> float:
    return 1000 * float(np.median(whole_passes(work, items, seconds)))


def training_rounds[Item](
    train: Callable[[Item, int], object],
    batches: Iterator[Item],
    batch_count: int,
    questions: int,
    seconds: float,
) -> Iterator[Figures]:
    """`batches` repeats `batch_count` batches. The first figures are of the warm-up."""
    numbers = itertools.count()

    def step(_: int) -> None:
        train(next(batches), next(numbers))

    for duration in itertools.chain([0.0], itertools.repeat(seconds)):
        yield {"rate": throughput(step, range(batch_count), questions, duration)}


def spread[Item](items: Sequence[Item], count: int) -> list[Item]:
    """The middle item of each of `count` equal parts."""
    count = min(count, len(items))
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]
