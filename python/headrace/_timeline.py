"""The trace of a copy that runs as tasks: a track for each worker, and a span for each task."""

import os
import socket
import threading
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

from . import _native
from ._location import PathOrUrl, to_path
from ._stats import Stats
from .errors import HeadraceWarning


class Receipt(NamedTuple):
    """What a task sends back."""

    stats: Stats
    worker: str
    started: float
    """By the worker's own clock."""


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def with_receipt(work: Callable[[], Stats]) -> Receipt:
    started = time.time()
    return Receipt(work(), f"{this_process()} thread {threading.get_native_id()}", started)


class Timeline:
    """The file that a `trace` argument names. With None, it records nothing."""

    def __init__(self, trace: PathOrUrl | None) -> None:
        self._file = None if trace is None else _native.TaskTrace(to_path(trace, "trace"))

    def add(self, name: str, receipt: Receipt) -> None:
        if self._file is None:
            return
        failure = self._file.add(name, receipt.worker, receipt.started, vars(receipt.stats))
        if failure is not None:
            self.close()
            warnings.warn(f"the trace ends early: {failure}", HeadraceWarning, stacklevel=2)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
