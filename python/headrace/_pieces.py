"""Cuts a selection into pieces that fit in memory, along the edges of stored objects."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from ._index import Index

Box: TypeAlias = tuple[slice, ...]


def cut_into_pieces(
    index: Index, grids: Sequence[tuple[int, ...]], preferred: Callable[[], int], max_values: int
) -> Iterator[Box]:
    """Yields boxes that tile the result of `index`.

    `grids` are the array's blocks, the unit of storage first. A piece has up to `preferred()`
    values, or up to `max_values` if that avoids cutting a stored object, since each piece that
    touches an object reads or writes it again.
    """
    array_axes = [item for item in index.items if item is not None]
    kept = [axis for axis, item in enumerate(array_axes) if isinstance(item, range)]
    result_axes = [item for item in index.items if not isinstance(item, int)]
    ranges = [(place, item) for place, item in enumerate(result_axes) if item is not None]

    def split(box: Box, grid: tuple[int, ...]) -> tuple[Box, Box] | None:
        for axis, (place, indices) in zip(kept, ranges, strict=True):
            cut = box[place]
            if count := _count_before_middle_edge(indices[cut], grid[axis]):
                before, after = box[:place], box[place + 1 :]
                return (
                    (*before, slice(cut.start, cut.start + count), *after),
                    (*before, slice(cut.start + count, cut.stop), *after),
                )
        return None

    def pieces(box: Box) -> Iterator[Box]:
        size = math.prod(cut.stop - cut.start for cut in box)
        for level, grid in enumerate([*grids, (1,) * len(array_axes)]):
            if size > (max_values if level else preferred()) and (both := split(box, grid)):
                for half in both:
                    yield from pieces(half)
                return
        yield box

    return pieces(tuple(slice(0, length) for length in index.shape))


def _count_before_middle_edge(indices: range, block: int) -> int:
    """How many of `indices` come before the middle one of the block edges that they cross."""
    first, last = indices[0] // block, indices[-1] // block
    if first == last:
        return 0
    edge = (first + last + 1) // 2 * block
    return len(range(indices.start, edge if indices.step > 0 else edge - 1, indices.step))
