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
from ._copy_options import CopyOptions, limits_of
from ._dask import dask_array_module
from ._portable import Portable
from ._progress import Listener, Progress
from ._run import run
from ._stats import Stats
from ._tasks import aligned_blocks
from ._timeline import Receipt, Timeline, with_receipt
from ._types import VARIABLE, buffer_dtype
from ._workers import Gate, Pool, client_of, guarding
from .errors import DamagedError, InvalidArgumentError

_LEAST_MEMORY_FOR_A_WRITE = 64 << 20


@dataclass(frozen=True)
class Written:
    nbytes: int
    receipt: Receipt


@dataclass(frozen=True)
class Sink:
    """Where values go. It is sent to the workers."""

    target: Portable
    options: CopyOptions
    """The limits of each write, and `verify`."""

    def write(self, block: Any, corner: Sequence[int]) -> Written:
        array = self.target.get()
        handle = array._writable_handle()
        values = np.asarray(block, buffer_dtype(handle.code))
        box = [(at, at + n, 1) for at, n in zip(corner, values.shape, strict=True)]
        how = run(limits_of(self.options))
        receipt = with_receipt(
            lambda: Stats(**handle.write_counted([*box], values, handle.code, how))
        )
        if self.options.get("verify"):
            found = array[(*itertools.starmap(slice, box), ...)]
            plain: Any = np.ndarray.tolist if handle.code in VARIABLE else np.ndarray.tobytes
            if plain(found) != plain(values):
                raise DamagedError(f"{array._name()} does not read back as it was written")
        return Written(values.nbytes, receipt)


def write_all(
    jobs: Sequence[tuple[Any, Sink]],
    gate: Gate,
    options: CopyOptions,
    listener: Listener | None,
    timeline: Timeline,
) -> list[Stats]:
    """Each job has a Dask array, or values that are at hand or can be loaded."""
    total = sum(values.size * values.dtype.itemsize for values, _ in jobs)
    stats: list[Stats] = []
    done = 0

    def note(written: Written) -> None:
        nonlocal done
        done += written.nbytes
        stats.append(written.receipt.stats)
        timeline.add("write", written.receipt)
        if listener is not None:
            listener(Progress("copying", min(done, total), total, 0, stats[-1].peak_memory))

    lazy = []
    for values, sink in jobs:
        if values.size and values.ndim and hasattr(values, "dask"):
            lazy.append((values, sink))
        else:
            note(sink.write(values, (0,) * values.ndim))
    if lazy:
        _compute(lazy, gate, options, note)
    return stats


def _compute(
    jobs: Sequence[tuple[Any, Sink]],
    gate: Gate,
    options: CopyOptions,
    note: Callable[[Written], None],
) -> None:
    dask = importlib.import_module("dask")
    executor = options.get("executor")
    scheduler = dask.base.get_scheduler() if executor is None else None
    client = client_of(getattr(scheduler, "__self__", executor))
    in_threads = executor is None and scheduler in (None, dask.threaded.get, dask.local.get_sync)
    pool = Pool(executor) if executor is not None and client is None else None

    how: dict[str, Any] = {}
    if isinstance(executor, ProcessPoolExecutor):
        how = {"scheduler": "processes", "pool": pool}
    elif pool is not None:
        how = {"scheduler": pool}
    elif in_threads and (workers := _local_workers(options)) is not None:
        how = {"num_workers": workers}
        if (memory := options.get("memory")) is not None:
            each: CopyOptions = {"memory": to_size(memory, "memory") // workers}
            jobs = [(x, replace(sink, options=sink.options | each)) for x, sink in jobs]
    writes = [_writes(*job, gate, number) for number, job in enumerate(jobs)]
    with guarding(gate, pool, client):
        if client is not None:
            _compute_on_cluster(writes, client, note)
        else:
            _compute_here(writes, how, note)


def _compute_on_cluster(writes: list[Any], client: Any, note: Callable[[Written], None]) -> None:
    distributed = sys.modules["distributed"]
    futures = distributed.futures_of(client.persist(writes))
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            note(future.result().item()[1])
            # Or the block would be computed and written again if its worker were lost.
            future.release()
    except BaseException:
        # What went wrong matters more than a cluster that is out of reach by now.
        with suppress(Exception):
            client.cancel(futures)
        raise


def _compute_here(writes: list[Any], how: dict[str, Any], note: Callable[[Written], None]) -> None:
    seen = set()

    def after_task(key: object, result: Any, *_: object) -> None:
        # Tasks that gather the results may pass one on.
        if isinstance(result, np.ndarray) and result.size == 1:
            match result.item():
                case (block, Written() as written) if block not in seen:
                    seen.add(block)
                    note(written)

    others = importlib.import_module("dask.callbacks").Callback.active
    callbacks = [*others, (None, None, None, after_task, None)]
    importlib.import_module("dask").compute(writes, callbacks=callbacks, **how)


def _local_workers(options: CopyOptions) -> int | None:
    """As many as the call's own limits allow, if it has any."""
    memory, threads = options.get("memory"), options.get("threads")
    workers = None if threads is None else to_integer(threads, "threads")
    if memory is None:
        return workers
    fit = max(to_size(memory, "memory") // _LEAST_MEMORY_FOR_A_WRITE, 1)
    return min(fit, workers or os.cpu_count() or 1)


def _writes(values: Any, sink: Sink, gate: Gate, number: int) -> Any:
    """A Dask array that writes `values`, and has a name and what was written for each block."""
    blocks = aligned_blocks(sink.target.get(), values.chunks)
    return dask_array_module().map_blocks(
        _BlockWriter(
            sink, [[0, *itertools.accumulate(lengths)] for lengths in blocks], gate, number
        ),
        values.rechunk(blocks),
        chunks=(1,) * values.ndim,
        meta=np.empty((0,) * values.ndim, object),
        # Without a name of its own, a second copy would be taken for the first one's known result.
        name=f"headrace-write-{gate.name}{number:x}",
    )


@dataclass(frozen=True)
class _BlockWriter:
    sink: Sink
    edges: list[list[int]]
    gate: Gate
    number: int

    def __call__(self, block: Any, block_id: tuple[int, ...] = ()) -> NDArray[Any]:
        bounds = [edges[at : at + 2] for edges, at in zip(self.edges, block_id, strict=True)]
        shape = tuple(stop - start for start, stop in bounds)
        if np.shape(block) != shape:
            raise InvalidArgumentError(
                f"a block of the Dask array has shape {np.shape(block)}, but its chunks say"
                f" {shape}. A function that changes the shape needs map_blocks(chunks=...)."
            )
        with self.gate.passed():
            written = self.sink.write(block, [start for start, _ in bounds])
        result = np.empty((1,) * len(shape), object)
        result[(0,) * len(shape)] = (self.number, *block_id), written
        return result
