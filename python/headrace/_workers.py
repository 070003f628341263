"""Keeps the tasks of a copy, in other threads, processes or machines, from writing after its end.

Dask gives up on a failed computation while its other tasks still run, and it runs a task again if
the worker with its result is lost. Such a late write could land in whatever is stored there next.

So each task writes inside `WriteFence.writing()`, and the copy closes its fence as it ends. Each
process keeps its own record of fences: closing one there refuses new writers and waits for those
that have begun. `fenced` closes it in the calling process and on every Dask worker. The processes
of any other executor cannot be reached, so there it cancels the tasks or waits for them instead.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._task_results import process_name
from .errors import InvalidArgumentError, InvalidTypeError, UnfinishedError

# A worker that does not answer must not hold up a copy that has succeeded. After a failure there is
# no timeout, since its tasks may still be writing.
_CLOSE_TIMEOUT_SECONDS = 60


class _FenceRegistry:
    """The state of all fences in one process, by their IDs."""

    def __init__(self) -> None:
        self.changed = threading.Condition()  # Guards the other two.
        self.writers: Counter[str] = Counter()
        self.closed: set[str] = set()


# By process ID, since a forked child may inherit a lock that is held.
_registries: dict[int, _FenceRegistry] = {}


def _registry() -> _FenceRegistry:
    return _registries.setdefault(os.getpid(), _FenceRegistry())


@dataclass(frozen=True)
class WriteFence:
    """Admits the writes of one copy until it is closed. It is pickled with the tasks."""

    destination: bytes
    """A URL, or an absolute path, which exists by the time that the tasks run."""
    owner: str = field(default_factory=process_name)
    id: str = field(default_factory=lambda: os.urandom(16).hex())

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Raises if the fence is closed, or if this process cannot reach the destination."""
        registry = _registry()
        with registry.changed:
            if self.id in registry.closed:
                raise UnfinishedError("the copy that this task belongs to has ended")
            registry.writers[self.id] += 1
        try:
            self._require_shared_destination()
            yield
        finally:
            with registry.changed:
                # Subtracting a Counter drops the entry once it is zero.
                registry.writers -= Counter([self.id])
                registry.changed.notify_all()

    def close(self) -> None:
        """Once it returns, this process writes nothing more for the copy."""
        registry = _registry()
        with registry.changed:
            registry.closed.add(self.id)
            registry.changed.wait_for(lambda: self.id not in registry.writers)

    def _require_shared_destination(self) -> None:
        scheme = _native.url_scheme(self.destination)
        if scheme == "memory" and self.owner != process_name():
            raise InvalidArgumentError("other processes cannot write to memory://. Use a disk.")
        if not scheme and not os.path.exists(self.destination):
            raise InvalidArgumentError(
                f"a worker cannot see {os.fsdecode(self.destination)!r}. Write to a shared disk or"
                " to a bucket."
            )


async def _close_on_worker(fence: WriteFence) -> None:
    """Closing blocks, so it must stay off the Dask worker's event loop."""
    import asyncio

    await asyncio.to_thread(fence.close)


def dask_client_of(executor: Any) -> Any:
    """The Dask client that `executor` is or that it submits to, else None."""
    for candidate in (executor, getattr(executor, "_client", None)):
        if hasattr(candidate, "get_executor"):
            return candidate
    return None


class TrackingExecutor(Executor):
    """Wraps the user's executor or Dask client for one copy, and tracks the unfinished tasks."""

    def __init__(self, given: Any) -> None:
        self.client = dask_client_of(given)
        # With pure tasks, Dask would answer a second copy with the first one's cached result.
        self._executor = given.get_executor(pure=False) if hasattr(given, "get_executor") else given
        if not isinstance(self._executor, Executor):
            raise InvalidTypeError(
                "executor must be a Dask client or a concurrent.futures.Executor, not"
                f" {type(given).__name__}"
            )
        # Dask's local schedulers read this attribute.
        self._max_workers = getattr(self._executor, "_max_workers", None)
        self._pending: set[Future[Any]] = set()

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = self._executor.submit(task, *arguments, **keywords)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def cancel(self) -> list[Future[Any]]:
        """Cancels the tasks that have not started, and returns those that are running."""
        return [future for future in self._pending.copy() if not future.cancel()]


@contextmanager
def fenced(fence: WriteFence, pool: TrackingExecutor | None, client: Any = None) -> Iterator[None]:
    """After the block no task writes any more, and reads in this process show what they wrote.

    The one exception is Ctrl-C, which does not wait for the running tasks of `pool`.
    """
    client = client or (pool and pool.client)
    timeout: int | None = _CLOSE_TIMEOUT_SECONDS
    interrupted = False
    try:
        yield
    except BaseException as error:
        timeout, interrupted = None, not isinstance(error, Exception)
        raise
    finally:
        running = pool.cancel() if pool else []
        if not (interrupted and pool):
            wait(running)
            # An unreachable cluster must not mask the copy's own result or error.
            with suppress(Exception):
                if client is not None:
                    client.sync(
                        client.run,
                        _close_on_worker,
                        fence,
                        on_error="ignore",
                        callback_timeout=timeout,
                    )
            fence.close()
        _native.note_changes()
