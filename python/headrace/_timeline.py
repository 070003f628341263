"""The trace of a copy that runs as tasks: a track for each worker, and a span for each task."""

import json
import os
import socket
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from . import _native
from ._location import PathOrUrl, to_path
from ._stats import Stats
from .errors import HeadraceWarning

_OPENING = b'{"displayTimeUnit": "ms", "traceEvents": [\n'
_CLOSING = b"\n]}\n"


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
    """Without a file it does nothing. The file is whole JSON after every write."""

    def __init__(self, file: BinaryIO | None) -> None:
        self._file = file
        self._size = 0
        self._origin = time.time()
        self._tracks: dict[str, int] = {}
        self._write({"name": "process_name", "ph": "M", "tid": 1, "args": {"name": "headrace"}})

    def add(self, name: str, receipt: Receipt) -> None:
        track = self._tracks.get(receipt.worker)
        if track is None:
            track = self._tracks[receipt.worker] = len(self._tracks) + 1
            args = {"name": receipt.worker}
            self._write({"name": "thread_name", "ph": "M", "tid": track, "args": args})
        start, stats = max(receipt.started - self._origin, 0), receipt.stats
        span = {"ts": start * 1e6, "dur": stats.seconds * 1e6, "args": dict(stats)}
        self._write({"name": name, "ph": "X", "tid": track, **span})

    def _write(self, event: dict[str, Any]) -> None:
        if (file := self._file) is None:
            return
        text = (b",\n" if self._size else _OPENING) + json.dumps({"pid": 1, **event}).encode()
        try:
            _write_at(file, self._size, text + _CLOSING)
            self._size += len(text)
        except OSError as error:
            self._file = None
            with suppress(OSError):
                _write_at(file, self._size, _CLOSING)
                file.truncate()
            warnings.warn(f"the trace ends early: {error}", HeadraceWarning, stacklevel=2)


def _write_at(file: BinaryIO, offset: int, text: bytes) -> None:
    file.seek(offset)
    while text:
        text = text[file.write(text) :]


@contextmanager
def tracing(trace: PathOrUrl | None) -> Iterator[Timeline]:
    if trace is None:
        yield Timeline(None)
        return
    path = to_path(trace, "trace")
    _native.empty_trace(path)
    with open(path, "wb", buffering=0) as file:
        yield Timeline(file)
