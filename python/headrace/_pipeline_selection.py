"""Puts a selection together again, after zarr-python has cut it into a part for each chunk.

To zarr-python a shard is a chunk. Each part is a tuple: the chunk's `StorePath`, its `ArraySpec`,
the selection in the chunk, the selection in the values, and whether that is all of the chunk. The
parts of a selection with slices come in C order.
"""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Part: TypeAlias = tuple[Any, Any, Any, Any, bool]
Pick: TypeAlias = int | tuple[int, int, int] | NDArray[np.int64]

_NUMBER = re.compile(r"\d+")


class Selection(NamedTuple):
    kind: Literal["basic", "outer", "pointwise"]
    picks: list[Any]
    """For each axis an index, (start, stop, step), or the indices."""
    shape: tuple[int, ...]
    """That of the values."""
    ends: list[int]
    """For each axis, a position that lies after all that are picked."""


class ChunkKeys:
    """Takes apart the paths of an array's chunks. `example` is the key of one."""

    def __init__(self, example: str, rank: int) -> None:
        self._levels = example.count("/") + 1
        self._rank = rank

    def array_path(self, part: Part) -> str:
        names: list[str] = part[0].path.rsplit("/", self._levels)
        return names[0] if len(names) > self._levels else ""

    def origin(self, part: Part) -> list[int]:
        """The position of the chunk's first value."""
        numbers = _NUMBER.findall(part[0].path)[-self._rank :]
        return [
            int(number) * extent for number, extent in zip(numbers, part[1].shape, strict=False)
        ]


def join_parts(
    parts: Sequence[Part], keys: ChunkKeys, drop_axes: tuple[int, ...]
) -> Selection | None:
    """Returns None if they are not the parts of one whole selection."""
    _, spec, within, placed, _ = parts[0]
    if not isinstance(within, tuple) or len(within) != len(spec.shape):
        return None
    if not isinstance(placed, tuple):
        return _join_points(parts, keys)

    origin = keys.origin(parts[0])
    has_arrays = any(isinstance(item, np.ndarray) for item in within)
    origins = [keys.origin(part) for part in parts] if has_arrays else []
    picks: list[Pick] = []
    shape: list[int] = []
    ends: list[int] = []
    chunks = 1
    for axis, item in enumerate(within):
        if isinstance(item, slice):
            if placed[len(shape)].start != 0:
                return None
            start, step = origin[axis] + item.start, item.step
            length = int(parts[-1][3][len(shape)].stop)
            last, extent = start + (length - 1) * step, spec.shape[axis]
            picks.append((start, last + 1, step))
            shape.append(length)
            chunks *= length if step > extent else last // extent - start // extent + 1
        elif axis in drop_axes or not isinstance(item, np.ndarray):
            last = origin[axis] + int(item.item() if axis in drop_axes else item)
            picks.append(last)
        else:
            by_origin = {own[axis]: part for own, part in zip(origins, parts, strict=True)}
            indices = _join_indices(
                [(at, part[2][axis], part[3][len(shape)]) for at, part in by_origin.items()]
            )
            last = int(indices.max())
            # Beside several lists, zarr-python has spelled out each slice as a list.
            is_range = bool((np.diff(indices) == 1).all())
            picks.append((int(indices[0]), last + 1, 1) if is_range else indices)
            shape.append(len(indices))
            chunks *= len(by_origin)
        ends.append(last + 1)
    if chunks != len(parts):
        return None
    is_outer = has_arrays and any(isinstance(pick, np.ndarray) for pick in picks)
    return Selection("outer" if is_outer else "basic", picks, tuple(shape), ends)


def _join_points(parts: Sequence[Part], keys: ChunkKeys) -> Selection:
    origins = [keys.origin(part) for part in parts]
    picks = [
        _join_indices(
            [(own[axis], part[2][axis], part[3]) for own, part in zip(origins, parts, strict=True)]
        )
        for axis in range(len(origins[0]))
    ]
    return Selection("pointwise", picks, picks[0].shape, [int(each.max()) + 1 for each in picks])


def _join_indices(pieces: list[tuple[int, NDArray[Any], Any]]) -> NDArray[np.int64]:
    """Each piece is a chunk's origin, its indices or its mask, and their places in the result."""
    found = [
        origin + (np.flatnonzero(own) if own.dtype == bool else own.ravel())
        for origin, own, _ in pieces
    ]
    indices = np.empty(sum(map(len, found)), np.int64)
    for own, (_, _, places) in zip(found, pieces, strict=True):
        indices[places if isinstance(places, slice) else places.ravel()] = own
    return indices


def shape_for_write(parts: Sequence[Part], selection: Selection) -> list[int]:
    """A shape that serves as well as the array's own, which a resize changes without telling us.

    An axis ends with the selection if a chunk is complete although that ends within it.
    """
    shape = []
    for axis, (end, extent) in enumerate(zip(selection.ends, parts[0][1].shape, strict=True)):
        is_edge = end % extent != 0 and any(
            complete and (within[axis].stop if isinstance(within[axis], slice) else 1) < extent
            for _, _, within, _, complete in reversed(parts)
        )
        shape.append(end if is_edge else round_up(end, extent))
    return shape


def round_up(end: int, extent: int) -> int:
    return -(-end // extent) * extent
