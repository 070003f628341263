"""What the tasks of a copy send back, and the trace that the calling process makes of it."""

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


class TaskResult(NamedTuple):
    stats: Stats
    worker: str
    """The machine, process and thread that ran the task."""
    started: float
    """A `time.time()`, by the worker's own clock."""


def process_name() -> str:
    """Tells this process from all others of a cluster."""
    return f"{socket.gethostname()}:{os.getpid()}"


def run_task(work: Callable[[], Stats]) -> TaskResult:
    started = time.time()
    return TaskResult(work(), f"{process_name()} thread {threading.get_native_id()}", started)


class Timeline:
    """Writes a span for each task to the file `trace`, which is locked until `close`.

    If `trace` is None, it records nothing.
    """

    def __init__(self, trace: PathOrUrl | None) -> None:
        self._file = None if trace is None else _native.TaskTrace(to_path(trace, "trace"))

    def add(self, name: str, result: TaskResult) -> None:
        if self._file is None:
            return
        failure = self._file.add(name, result.worker, result.started, vars(result.stats))
        if failure is not None:
            self.close()
            warnings.warn(f"the trace ends early: {failure}", HeadraceWarning, stacklevel=2)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
