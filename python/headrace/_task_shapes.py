"""How large a box of an array one Dask task should read or write."""

import itertools
import math
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._array import Array

# Enough for many requests in flight, and little enough for a task on every core.
TASK_BYTES = 64 << 20
# A larger shard, or a chunk that can be read in part, is divided among tasks.
MAX_UNIT_BYTES = 256 << 20
# With tiny chunks, a task's time goes by their number, not by their bytes.
_MAX_CHUNKS_PER_TASK = 4096
# A guess at a string of variable length, with its Python object.
_STRING_BYTES = 128


def value_bytes(array: "Array") -> int:
    return _STRING_BYTES if array.dtype.kind in "OT" else array.dtype.itemsize


def task_unit(array: "Array") -> tuple[int, ...]:
    """The box of which every task is a multiple: a shard if that is small enough, else a chunk."""
    size = value_bytes(array)
    for blocks in (array.shards, array.chunks):
        if blocks is not None and _volume(blocks, array.shape) * size <= MAX_UNIT_BYTES:
            return blocks
    if not array._handle.supports_partial_chunk_reads:
        return array.chunks
    # Bands that divide the chunk as evenly as they can.
    unit = [max(min(pair), 1) for pair in zip(array.chunks, array.shape, strict=True)]
    for axis, extent in enumerate(unit):
        bands = math.ceil(math.prod(unit) * size / TASK_BYTES)
        unit[axis] = math.ceil(extent / bands)
    return tuple(unit)


def task_shape(
    array: "Array", itemsize: int = 0, fixed: Mapping[int, int] | None = None
) -> tuple[int, ...]:
    """The default box of a task: `task_unit`, grown from the last axis on to near TASK_BYTES.

    `itemsize` is that of the values after decoding, if larger. `fixed` gives some axes' extents.
    """
    fixed = fixed or {}
    shape = [max(length, 1) for length in array.shape]
    max_values = min(
        _task_bytes() // max(value_bytes(array), itemsize),
        _MAX_CHUNKS_PER_TASK * _volume(array.chunks, shape),
    )
    task = [fixed.get(axis, extent) for axis, extent in enumerate(task_unit(array))]
    for axis in reversed(range(array.ndim)):
        if axis not in fixed:
            units = math.ceil(shape[axis] / task[axis])
            tasks = math.ceil(units / max(max_values // _volume(task, shape), 1))
            task[axis] *= math.ceil(units / tasks)
    return tuple(map(min, task, shape))


def aligned_blocks(target: "Array", blocks: Sequence[Sequence[int]]) -> tuple[tuple[int, ...], ...]:
    """Dask chunks near `blocks` of which no two write to the same object of `target`."""
    unit = target.shards or target.chunks
    shape = [sum(lengths) for lengths in blocks]
    inner_edges = [itertools.accumulate(lengths[:-1]) for lengths in blocks]
    if all(edge % n == 0 for n, edges in zip(unit, inner_edges, strict=True) for edge in edges):
        return tuple(map(tuple, blocks))
    units = [max(round(max(lengths) / n), 1) for n, lengths in zip(unit, blocks, strict=True)]
    max_values = TASK_BYTES // value_bytes(target)
    while max(units) > 1 and _volume([*map(int.__mul__, units, unit)], shape) > max_values:
        units[units.index(max(units))] //= 2
    cut = []
    for length, n, count in zip(shape, unit, units, strict=True):
        edges = [*range(0, length, n * count), length]
        cut.append(tuple(after - before for before, after in itertools.pairwise(edges)))
    return tuple(cut)


def _task_bytes() -> int:
    """Dask's chunks="auto" would cut a task above its own limit without regard to the chunks."""
    if (dask := sys.modules.get("dask")) is None:
        return TASK_BYTES
    limit: int = dask.utils.parse_bytes(dask.config.get("array.chunk-size", TASK_BYTES))
    return min(limit, TASK_BYTES)


def _volume(box: Sequence[int], shape: Sequence[int]) -> int:
    return max(math.prod(map(min, box, shape)), 1)
