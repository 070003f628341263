"""What a copy must see to when its tasks write from other threads, processes or machines.

Dask gives up on a failed computation while its other tasks still run, and it runs a task again if
the worker with its result is lost. A late write could land in whatever is stored there next, so
each task passes a gate, which closes when its copy ends.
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
from ._timeline import this_process
from .errors import InvalidArgumentError, InvalidTypeError, UnfinishedError

# A worker that does not answer must not hold up a copy that has succeeded.
_SECONDS_TO_CLOSE = 60


class _Gates:
    def __init__(self) -> None:
        self.changed = threading.Condition()  # Guards the other two.
        self.writing: Counter[str] = Counter()
        self.closed: set[str] = set()


# By process, since a forked child may inherit a lock that is held.
_gates: dict[int, _Gates] = {}


def _own() -> _Gates:
    return _gates.setdefault(os.getpid(), _Gates())


@dataclass(frozen=True)
class Gate:
    """That of one copy. It is sent to the workers."""

    destination: bytes
    """A URL, or an absolute path, which exists by the time that the tasks run."""
    home: str = field(default_factory=this_process)
    name: str = field(default_factory=lambda: os.urandom(16).hex())

    @contextmanager
    def passed(self) -> Iterator[None]:
        gates = _own()
        with gates.changed:
            if self.name in gates.closed:
                raise UnfinishedError("the copy that this task belongs to has ended")
            gates.writing[self.name] += 1
        try:
            self._require_same_destination()
            yield
        finally:
            with gates.changed:
                gates.writing -= Counter([self.name])
                gates.changed.notify_all()

    def close(self) -> None:
        """Once it returns, this process writes nothing more for the copy."""
        gates = _own()
        with gates.changed:
            gates.closed.add(self.name)
            gates.changed.wait_for(lambda: self.name not in gates.writing)

    def _require_same_destination(self) -> None:
        where = self.destination
        scheme = _native.url_scheme(where)
        if scheme == "memory" and self.home != this_process():
            raise InvalidArgumentError("other processes cannot write to memory://. Use a disk.")
        if not scheme and not os.path.exists(where):
            raise InvalidArgumentError(
                f"a worker cannot see {os.fsdecode(where)!r}. Write to a shared disk or to a"
                " bucket."
            )


async def _close_on_worker(gate: Gate) -> None:
    import asyncio

    await asyncio.to_thread(gate.close)


def client_of(executor: Any) -> Any:
    """The Dask client that it is or that it submits to, else None."""
    for candidate in (executor, getattr(executor, "_client", None)):
        if hasattr(candidate, "get_executor"):
            return candidate
    return None


class Pool(Executor):
    """The user's executor for the length of one copy, which knows the tasks that have not ended."""

    def __init__(self, given: Any) -> None:
        self._client = client_of(given)
        # A Dask client would otherwise take a second copy for the first one's known result.
        self._executor = given.get_executor(pure=False) if hasattr(given, "get_executor") else given
        if not isinstance(self._executor, Executor):
            raise InvalidTypeError(
                "executor must be a Dask client or a concurrent.futures.Executor, not"
                f" {type(given).__name__}"
            )
        # Dask's schedulers ask for it.
        self._max_workers = getattr(self._executor, "_max_workers", None)
        self._pending: set[Future[Any]] = set()

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = self._executor.submit(task, *arguments, **keywords)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def cancel(self) -> list[Future[Any]]:
        """Gives the tasks for which it is too late."""
        return [future for future in self._pending.copy() if not future.cancel()]


@contextmanager
def guarding(gate: Gate, pool: Pool | None, client: Any = None) -> Iterator[None]:
    """Afterwards no task writes any more, and reads here show what they wrote.

    Only Ctrl-C does not wait for a pool's running tasks.
    """
    client = client or (pool and pool._client)
    patience: int | None = _SECONDS_TO_CLOSE
    interrupted = False
    try:
        yield
    except BaseException as error:
        patience, interrupted = None, not isinstance(error, Exception)
        raise
    finally:
        running = pool.cancel() if pool else []
        if not (interrupted and pool):
            wait(running)
            # The outcome matters more than a cluster that is out of reach by now.
            with suppress(Exception):
                if client is not None:
                    client.sync(
                        client.run,
                        _close_on_worker,
                        gate,
                        on_error="ignore",
                        callback_timeout=patience,
                    )
            gate.close()
        _native.note_changes()
