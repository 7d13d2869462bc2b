"""Progress bars on standard error."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_LOG_SECONDS = 30

# tqdm's own lock starts a helper process, which warns of a leak when a command is stopped.
tqdm.set_lock(threading.RLock())


def progress_bar(items: Iterable[Any] | None = None, title: str = "", **options: Any) -> tqdm:
    """It shows only once the work proves slow, and is seldom redrawn into a log file."""
    interval = 0.5 if sys.stderr.isatty() else _LOG_SECONDS
    defaults = {"delay": 2, "mininterval": interval, "maxinterval": 2 * _LOG_SECONDS}
    return tqdm(items, title, **defaults | options)
