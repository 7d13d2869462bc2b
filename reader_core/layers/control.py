"""Loops and branches that stay one op each, on the CPU.

TensorFlow otherwise rewrites them as dataflow ops, and runs a graph that has any of those with
more overhead for every op in it. oneDNN does not reach inside these, so they suit small work.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def _kept_whole(control: Callable[..., Any]) -> Callable[..., Any]:
    executor = tf.experimental.function_executor_type

    def build(*arguments: Any, **options: Any) -> Any:
        # It is traced as for the executor that cannot run dataflow ops, but what it calls is not.
        parts = [executor("")(part) if callable(part) else part for part in arguments]
        with executor("SINGLE_THREADED_EXECUTOR"), tf.device("CPU:0"):
            return control(*parts, **options)

    return build


loop = _kept_whole(tf.while_loop)
branch = _kept_whole(tf.cond)
