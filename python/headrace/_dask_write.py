"""Computes Dask arrays into stored ones, so that each stored object is written by one task."""

import importlib
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import to_integer, to_size
from ._array import Array
from ._copy_options import CopyOptions, copy_limits
from ._node_ref import NodeRef
from ._progress import Progress, ProgressListener
from ._run import run_options
from ._stats import Stats
from ._task_results import TaskResult, Timeline, run_task
from ._task_shapes import aligned_blocks
from ._to_dask import dask_array_module
from ._types import VARIABLE_LENGTH, buffer_dtype
from ._workers import TrackingExecutor, WriteFence, dask_client_of, fenced
from .errors import DamagedError, InvalidArgumentError

# A call's memory limit is divided among Dask's threads. Below this share, there are fewer threads
# instead, since a write may need room for the network library and several chunks.
_MIN_MEMORY_PER_WRITE = 64 << 20


@dataclass(frozen=True)
class _BlockResult:
    nbytes: int
    task: TaskResult


@dataclass(frozen=True)
class WriteTarget:
    """The stored array that blocks are written to. It is pickled with the tasks."""

    array: NodeRef[Array]
    options: CopyOptions
    """The limits of each write, and `verify`."""
    tolerance: float | None = None
    """As in `ArraySchema`."""

    def write(self, block: Any, corner: Sequence[int]) -> _BlockResult:
        array = self.array.get()
        handle = array._writable_handle()
        values = np.asarray(block, buffer_dtype(handle.code))
        box = [(at, at + n, 1) for at, n in zip(corner, values.shape, strict=True)]
        run = run_options(copy_limits(self.options))
        task = run_task(lambda: Stats(**handle.write_counted([*box], values, handle.code, run)))
        region: Any = (*itertools.starmap(slice, box), ...)
        if self.tolerance is not None:
            # The relative part allows for filters that compute in single precision.
            if not np.allclose(array[region], values, 1e-6, self.tolerance, equal_nan=True):
                raise InvalidArgumentError(
                    f"the values of {array._name()} do not fit the type in which its filters store"
                    " them. Remove 'filters' from the variable's encoding."
                )
        elif self.options.get("verify"):
            found = array[region]
            contents: Any = (
                np.ndarray.tolist if handle.code in VARIABLE_LENGTH else np.ndarray.tobytes
            )
            if contents(found) != contents(values):
                raise DamagedError(f"{array._name()} does not read back as it was written")
        return _BlockResult(values.nbytes, task)


def write_all(
    writes: Sequence[tuple[Any, WriteTarget]],
    fence: WriteFence,
    options: CopyOptions,
    listener: ProgressListener | None,
    timeline: Timeline,
) -> list[Stats]:
    """Writes each array to its target, and returns the stats of every block that was written.

    Dask arrays are computed together, so that they share work. Anything else is written at once.
    """
    total = sum(values.size * values.dtype.itemsize for values, _ in writes)
    stats: list[Stats] = []
    done = 0

    def on_result(result: _BlockResult) -> None:
        nonlocal done
        done += result.nbytes
        stats.append(result.task.stats)
        timeline.add("write", result.task)
        if listener is not None:
            listener(Progress("copying", min(done, total), total, 0, stats[-1].peak_memory))

    lazy = []
    for values, target in writes:
        if values.size and values.ndim and hasattr(values, "dask"):
            lazy.append((values, target))
        else:
            on_result(target.write(values, (0,) * values.ndim))
    if lazy:
        _compute(lazy, fence, options, on_result)
    return stats


def _compute(
    writes: Sequence[tuple[Any, WriteTarget]],
    fence: WriteFence,
    options: CopyOptions,
    on_result: Callable[[_BlockResult], None],
) -> None:
    """Computes on the `executor` option, or else on Dask's current scheduler."""
    dask = importlib.import_module("dask")
    executor = options.get("executor")
    scheduler = dask.base.get_scheduler() if executor is None else None
    client = dask_client_of(getattr(scheduler, "__self__", executor))
    in_threads = executor is None and scheduler in (None, dask.threaded.get, dask.local.get_sync)
    pool = TrackingExecutor(executor) if executor is not None and client is None else None

    compute_options: dict[str, Any] = {}
    if isinstance(executor, ProcessPoolExecutor):
        compute_options = {"scheduler": "processes", "pool": pool}
    elif pool is not None:
        compute_options = {"scheduler": pool}
    elif in_threads and (workers := _local_worker_count(options)) is not None:
        compute_options = {"num_workers": workers}
        if (memory := options.get("memory")) is not None:
            share: CopyOptions = {"memory": to_size(memory, "memory") // workers}
            writes = [(x, replace(target, options=target.options | share)) for x, target in writes]
    graphs = [_write_graph(*write, fence, number) for number, write in enumerate(writes)]
    with fenced(fence, pool, client):
        if client is not None:
            _compute_on_cluster(graphs, client, on_result)
        else:
            _compute_locally(graphs, compute_options, on_result)


def _compute_on_cluster(
    graphs: list[Any], client: Any, on_result: Callable[[_BlockResult], None]
) -> None:
    distributed = sys.modules["distributed"]
    futures = distributed.futures_of(client.persist(graphs))
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            on_result(future.result().item()[1])
            # Or the block would be computed and written again if its worker were lost.
            future.release()
    except BaseException:
        # An unreachable cluster must not mask the original error.
        with suppress(Exception):
            client.cancel(futures)
        raise


def _compute_locally(
    graphs: list[Any], compute_options: dict[str, Any], on_result: Callable[[_BlockResult], None]
) -> None:
    seen = set()

    def after_task(key: object, result: Any, *_: object) -> None:
        # A task that gathers results may pass one on, so each block is counted only once.
        if isinstance(result, np.ndarray) and result.size == 1:
            match result.item():
                case (block, _BlockResult() as block_result) if block not in seen:
                    seen.add(block)
                    on_result(block_result)

    others = importlib.import_module("dask.callbacks").Callback.active
    callbacks = [*others, (None, None, None, after_task, None)]
    importlib.import_module("dask").compute(graphs, callbacks=callbacks, **compute_options)


def _local_worker_count(options: CopyOptions) -> int | None:
    """As many Dask threads as the call's own limits allow. None if it has no limits."""
    memory, threads = options.get("memory"), options.get("threads")
    workers = None if threads is None else to_integer(threads, "threads")
    if memory is None:
        return workers
    fit = max(to_size(memory, "memory") // _MIN_MEMORY_PER_WRITE, 1)
    return min(fit, workers or os.cpu_count() or 1)


def _write_graph(values: Any, target: WriteTarget, fence: WriteFence, number: int) -> Any:
    """A Dask array whose tasks write `values`. Each block holds a unique key and its result."""
    blocks = aligned_blocks(target.array.get(), values.chunks)
    return dask_array_module().map_blocks(
        _BlockWriter(
            target, [[0, *itertools.accumulate(lengths)] for lengths in blocks], fence, number
        ),
        values.rechunk(blocks),
        chunks=(1,) * values.ndim,
        meta=np.empty((0,) * values.ndim, object),
        # Without a unique name, Dask would answer a second copy with the first one's cached result.
        name=f"headrace-write-{fence.id}{number:x}",
    )


@dataclass(frozen=True)
class _BlockWriter:
    """The task that writes one block."""

    target: WriteTarget
    edges: list[list[int]]
    """For each axis, the offsets at which blocks start, and the length."""
    fence: WriteFence
    number: int
    """Tells the arrays of one copy apart."""

    def __call__(self, block: Any, block_id: tuple[int, ...] = ()) -> NDArray[Any]:
        bounds = [edges[at : at + 2] for edges, at in zip(self.edges, block_id, strict=True)]
        shape = tuple(stop - start for start, stop in bounds)
        if np.shape(block) != shape:
            raise InvalidArgumentError(
                f"a block of the Dask array has shape {np.shape(block)}, but its chunks say"
                f" {shape}. A function that changes the shape needs map_blocks(chunks=...)."
            )
        with self.fence.writing():
            result = self.target.write(block, [start for start, _ in bounds])
        boxed = np.empty((1,) * len(shape), object)
        boxed[(0,) * len(shape)] = (self.number, *block_id), result
        return boxed
