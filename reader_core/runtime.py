"""Starts TensorFlow quietly, and settles what depends on the machine."""

import contextlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def start_tensorflow(threads: int = 0, parallel_ops: int = 2) -> None:
    """Imports TensorFlow and sizes its thread pools, unless the caller's program has already.

    Each op gets the threads divided by `parallel_ops`.
    """
    if platform.machine() == "x86_64":
        # TensorFlow leaves oneDNN off on a CPU with only AVX2, where it is faster all the same.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with _silenced_stderr():
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        threads = threads or usable_cores()
        if not tf.config.threading.get_inter_op_parallelism_threads():
            with contextlib.suppress(RuntimeError):
                tf.config.threading.set_intra_op_parallelism_threads(
                    max(threads // parallel_ops, 1)
                )
                tf.config.threading.set_inter_op_parallelism_threads(threads)
        for gpu in tf.config.list_physical_devices("GPU"):
            with contextlib.suppress(RuntimeError):
                # Otherwise a process reserves nearly all of a GPU's memory.
                tf.config.experimental.set_memory_growth(gpu, True)


def describe_device() -> str:
    """Where TensorFlow runs, and what to do if it misses a GPU."""
    import tensorflow as tf

    if gpus := tf.config.list_logical_devices("GPU"):
        return f"Running on {len(gpus)} GPU{'s' * (len(gpus) > 1)}"
    if nvidia_gpus():
        return "Running on the CPU: TensorFlow cannot use the GPU without `pip install '.[gpu]'`"
    return "Running on the CPU"


def nvidia_gpus() -> list[str]:
    """The GPUs that this process may use, as `CUDA_VISIBLE_DEVICES` names them."""
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(re.findall(r"GPU (\d+):", listing)))
    return [name for name in names.split(",") if name not in ("", "-1")]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_precision(precision: str) -> str:
    """What `auto` means here."""
    import tensorflow as tf

    if precision != "auto":
        return precision
    cpu_info = Path("/proc/cpuinfo")
    has_bfloat16 = cpu_info.exists() and "avx512_bf16" in cpu_info.read_text()
    return "bfloat16" if has_bfloat16 and not tf.config.list_physical_devices("GPU") else "float32"


@contextlib.contextmanager
def _silenced_stderr() -> Iterator[None]:
    """TensorFlow's C++ code logs before it reads its own log level."""
    sys.stderr.flush()
    kept = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
