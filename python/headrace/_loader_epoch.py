"""An epoch that is being loaded, and work on its batches ahead of the caller's loop."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

from . import _native
from ._loader_samples import RawBatch, SampleSource
from ._run import run_options
from ._stats import Stats

T = TypeVar("T")
# Returns an object that owns this many bytes, and their address.
Allocate: TypeAlias = Callable[[int], tuple[Any, int]]

_running: set[_native.Epoch] = set()
# The threads of run_ahead(), each with the queue of its requests.
_threads: dict[threading.Thread, SimpleQueue[bool]] = {}
_exiting = False


@atexit.register
def _stop_epochs() -> None:
    """Workers must not be in the codec and network libraries while those are torn down."""
    global _exiting
    _exiting = True
    for epoch in _running.copy():
        epoch.stop()
    for thread in _threads.copy():
        _end_thread(thread)


class Epoch:
    """Yields the batches from `first` on. It ends early in a forked child, and once it is closed.

    With `allocate`, batches are decoded straight into the memory that it gives.
    """

    def __init__(
        self,
        source: SampleSource,
        handle: _native.Loader,
        epoch: int,
        first: int,
        as_stored: Sequence[bool],
        allocate: Allocate | None,
    ) -> None:
        if _exiting and threading.current_thread() is not threading.main_thread():
            # A daemon thread must not start an epoch now, nor see its loop end too soon.
            threading.Event().wait()
        self._allocate = allocate
        self._supplied: deque[list[Any]] = deque()
        self._epoch = handle.start(
            epoch, first, as_stored, allocate is not None, run_options(source.limits)
        )
        _running.add(self._epoch)

    def __iter__(self) -> "Epoch":
        return self

    def __next__(self) -> RawBatch:
        self._supply()
        found = self._epoch.next(run_options())
        if found is None:
            raise StopIteration
        indices, fields = found
        if self._allocate is not None:
            pairs = zip(fields, self._supplied.popleft(), strict=True)
            fields = [data if isinstance(data, list) else own[: len(data)] for data, own in pairs]
            self._supply()
        return indices, fields

    def _supply(self) -> None:
        while self._allocate is not None and (sizes := self._epoch.memory_wanted()):
            owners, addresses = zip(*map(self._allocate, sizes), strict=True)
            self._supplied.append(list(owners))
            self._epoch.supply(addresses)

    def stats(self) -> Stats:
        return Stats(**self._epoch.stats())

    def close(self) -> None:
        """Any thread may call it."""
        self._epoch.stop()
        _running.discard(self._epoch)


def run_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Computes each item on another thread while the caller uses the one before it.

    No item may be None. It ends early in a forked child, which lacks that thread, and at exit.
    """
    requests: SimpleQueue[bool] = SimpleQueue()
    results: SimpleQueue[tuple[T | None, BaseException | None]] = SimpleQueue()

    def compute() -> None:
        try:
            while requests.get():
                results.put((next(items, None), None))
            results.put((None, None))
        except BaseException as error:
            results.put((None, error))

    # Unlike an executor's thread, a daemon can start after the main thread has ended.
    thread, pid = threading.Thread(target=compute, name="headrace-loader", daemon=True), os.getpid()
    thread.start()
    try:
        _threads[thread] = requests
        requests.put(True)
        while os.getpid() == pid:
            item, error = results.get()
            if error is not None:
                raise error
            if item is None:
                return
            requests.put(True)
            yield item
            del item
    finally:
        _end_thread(thread)


def _end_thread(thread: threading.Thread) -> None:
    if requests := _threads.pop(thread, None):
        requests.put(False)
        # The garbage collector may close a generator on that very thread.
        if thread is not threading.current_thread():
            thread.join()
