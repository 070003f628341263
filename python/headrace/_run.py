"""How calls run: their limits, their logging, and Ctrl-C."""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import FrameType
from typing import Any

from . import _native
from ._arguments import Size, to_integer, to_size
from ._location import PathOrUrl, to_path
from ._progress import Progress, ProgressListener
from .errors import HeadraceWarning

# The values of LogLevel in headrace/run.h.
_DEBUG, _INFO, _WARNING = range(3)
_DEFAULTS = _native.Limits(None, None, None, None)
_logger = logging.getLogger("headrace")

# The process that has been found to be a worker. A forked child has another ID, and looks again.
_worker_pid: int | None = None

# The threads behind calls in the background only wait, while the library's own pools do the work.
# This many calls at once are enough to hide a server's latency, and further ones queue.
_MAX_BACKGROUND_CALLS = 32
# By process ID, since a forked child inherits an executor but not its threads.
_executors: dict[int, ThreadPoolExecutor] = {}

# Has an entry for each thread on which the library is reading a Python object.
_object_readers: list[None] = []


def configure(
    *,
    memory: Size | None = None,
    threads: int | None = None,
    sync: bool | None = None,
    scratch: PathOrUrl | None = None,
) -> None:
    """Changes the defaults of this process; what is left out stays as it is.

    `memory` is shared by all calls that set no limit of their own. With `sync`, success means
    that the data is on stable storage. `scratch` is a folder for what does not fit in memory.
    """
    _native.configure(to_limits(memory, threads, sync, scratch))


def to_limits(
    memory: Size | None = None,
    threads: int | None = None,
    sync: bool | None = None,
    scratch: PathOrUrl | None = None,
) -> _native.Limits:
    return _native.Limits(
        None if memory is None else to_size(memory, "memory"),
        None if threads is None else to_integer(threads, "threads", bits=32),
        None if sync is None else bool(sync),
        None if scratch is None else to_path(scratch, "scratch"),
    )


def run_options(
    limits: _native.Limits = _DEFAULTS,
    listener: ProgressListener | None = None,
    trace: PathOrUrl | None = None,
    poll: Callable[[], None] | None = None,
) -> _native.Run:
    """The options for one call of the extension, which must be made on this thread."""
    _apply_worker_share()
    if not _logger.isEnabledFor(logging.INFO):
        min_level = _WARNING
    else:
        min_level = _DEBUG if _logger.isEnabledFor(logging.DEBUG) else _INFO
    return _native.Run(
        limits,
        None if listener is None else lambda *fields: listener(Progress(*fields)),
        _log,
        min_level,
        # Only the main thread handles signals, so the others need not take the GIL to look.
        threading.get_ident() == threading.main_thread().ident,
        None if trace is None else to_path(trace, "trace"),
        poll,
    )


def background_executor() -> ThreadPoolExecutor:
    pid = os.getpid()
    return _executors.get(pid) or _executors.setdefault(
        pid, ThreadPoolExecutor(_MAX_BACKGROUND_CALLS, "headrace")
    )


@contextmanager
def reading_object() -> Iterator[None]:
    """Marks the time in which the library waits for a Python object, which may call it in turn."""
    _object_readers.append(None)
    try:
        yield
    finally:
        _object_readers.pop()


def is_reading_objects() -> bool:
    return bool(_object_readers)


def warn(message: str) -> None:
    warnings.warn(message, HeadraceWarning, stacklevel=_depth_of_caller())


def _log(level: int, message: str) -> None:
    if level == _WARNING:
        warn(message)
    else:
        _logger.log(logging.INFO if level == _INFO else logging.DEBUG, "%s", message)


def _depth_of_caller() -> int:
    """The `stacklevel` of the nearest frame outside this package."""
    frame: FrameType | None = sys._getframe(1)
    depth = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("headrace."):
        frame, depth = frame.f_back, depth + 1
    return depth


def _apply_worker_share() -> None:
    """In a Dask or DataLoader worker, scales the default limits to its share of the machine.

    This is cheap enough for every call. It imports nothing: a worker has loaded its own package.
    """
    global _worker_pid
    if _worker_pid != os.getpid() and (share := _data_loader_share() or _dask_share()):
        _native.set_worker_share(*share)
        _worker_pid = os.getpid()


def data_loader_worker() -> Any:
    """PyTorch's WorkerInfo, or None unless this process is a DataLoader's worker."""
    get_worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    return get_worker_info and get_worker_info()


def _data_loader_share() -> tuple[int, None, None] | None:
    worker = data_loader_worker()
    return (worker.num_workers, None, None) if worker else None


def _dask_share() -> tuple[int, int | None, int] | None:
    """The number of workers on this machine, and this one's memory limit and threads."""
    get_worker = getattr(sys.modules.get("distributed"), "get_worker", None)
    if get_worker is None:
        return None
    try:
        worker = get_worker()
    except ValueError:
        return None
    # Such workers are threads of the user's own process, and share its one budget.
    if worker.address.startswith("inproc:"):
        return None
    threads = worker.state.nthreads
    workers = max((os.cpu_count() or 1) // threads, 1)
    return workers, worker.memory_manager.memory_limit or None, threads
