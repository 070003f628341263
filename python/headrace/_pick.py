"""`oindex` and `vindex`: indexing with arrays of integers and with masks."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._assign import broadcast_values
from ._index import parse_index
from ._run import run
from ._types import buffer_dtype
from .errors import IndexingError

if TYPE_CHECKING:
    from ._array import Array

_List: TypeAlias = NDArray[np.int64]


class _Picks(NamedTuple):
    axes: list[tuple[int, int, int] | _List]
    shape: tuple[int, ...]
    """Of the result."""
    flat: tuple[int, ...]
    """The same, with one axis for all points."""
    turns: tuple[Any, ...]
    """The basic index that makes values of that shape line up with `axes`."""


class Indexer:
    """What `Array.oindex` and `Array.vindex` are."""

    def __init__(self, array: "Array", pointwise: bool) -> None:
        self._array = array
        self._pointwise = pointwise

    def __getitem__(self, selection: Any) -> Any:
        handle = self._array._handle
        picks = _parse(selection, handle.shape, self._pointwise)
        if picks is None:
            return self._array[selection]
        values = np.empty(picks.flat, buffer_dtype(handle.code))
        _native.read_picked(handle, picks.axes, self._pointwise, values[picks.turns], run())
        return values.reshape(picks.shape).astype(self._array.dtype, copy=False)

    def __setitem__(self, selection: Any, given: Any) -> None:
        handle = self._array._writable_handle()
        picks = _parse(selection, handle.shape, self._pointwise)
        if picks is None:
            self._array[selection] = given
            return
        values = broadcast_values(given, buffer_dtype(handle.code), picks.shape).reshape(picks.flat)
        _native.write_picked(handle, picks.axes, self._pointwise, values[picks.turns], run())


def _parse(selection: Any, shape: tuple[int, ...], pointwise: bool) -> _Picks | None:
    """None for a basic index."""
    given = selection if isinstance(selection, tuple) else (selection,)
    items = [_to_array(item) if _is_list(item) else item for item in given]
    if not any(map(_is_list, items)):
        return None
    widths = [_axes_taken(item, pointwise) for item in items]
    basic: list[Any] = []
    for item, width in zip(items, widths, strict=True):
        basic += [slice(None)] * width if _is_list(item) else [item]
    index = parse_index(tuple(basic), shape)

    lists: dict[int, NDArray[Any]] = {}
    axis = 0
    for item, width in zip(items, widths, strict=True):
        if _is_list(item):
            lists.update(enumerate(_to_lists(item, axis, shape[axis : axis + width]), axis))
        axis += len(shape) - sum(widths) if item is ... else width
    points = _common_shape(list(lists.values())) if pointwise else ()

    axes: list[tuple[int, int, int] | _List] = []
    lengths: list[int] = []
    turns: list[Any] = [slice(None)] if pointwise else []
    bounds = iter(index.picks())
    for item in index.items:
        if item is None:
            lengths.append(1)
            turns.append(0)
            continue
        pick, listed = next(bounds), lists.get(len(axes))
        if listed is not None:
            listed = np.broadcast_to(listed, points) if pointwise else listed
            axes.append(np.require(listed, np.int64, ["C", "A"]).reshape(-1))
            if not pointwise:
                lengths.append(listed.size)
                turns.append(slice(None))
        elif isinstance(pick, int):
            axes.append((pick, pick + 1, 1))
            turns.append(None)
        elif isinstance(item, range):
            axes.append(pick)
            lengths.append(len(item))
            turns.append(slice(None, None, 1 if item.step > 0 else -1))
    flat = (math.prod(points), *lengths) if pointwise else tuple(lengths)
    return _Picks(axes, (*points, *lengths), flat, tuple(turns))


def _is_list(item: object) -> bool:
    if isinstance(item, list | tuple | range):
        return True
    return hasattr(item, "__array__") and getattr(item, "ndim", 1) > 0


def _to_array(item: Any) -> NDArray[Any]:
    try:
        array = np.asarray(item)
    except ValueError:
        raise IndexingError("a list of indices cannot be ragged") from None
    if array.size == 0 and isinstance(item, list | tuple | range):
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexingError(f"an index array must hold integers or booleans, not {array.dtype}")
    return array


def _axes_taken(item: Any, pointwise: bool) -> int:
    if not _is_list(item):
        return int(item is not None and item is not ...)
    if item.ndim > 1 and not pointwise:
        raise IndexingError(
            f"oindex takes arrays of one dimension, not of shape {item.shape}. Use vindex for that."
        )
    return int(item.ndim) if item.dtype == bool else 1


def _to_lists(item: NDArray[Any], axis: int, lengths: tuple[int, ...]) -> Sequence[NDArray[Any]]:
    if item.dtype == bool:
        if item.shape != lengths:
            raise IndexingError(
                f"the mask has shape {item.shape}, but the array has {lengths} from axis {axis} on"
            )
        return item.nonzero()
    # The library checks all others, but these would reach it as negative numbers.
    if item.dtype.kind == "u" and item.size and (largest := int(item.max())) >= lengths[0]:
        raise IndexingError(
            f"index {largest} is out of bounds for axis {axis} with size {lengths[0]}"
        )
    return [item]


def _common_shape(lists: list[NDArray[Any]]) -> tuple[int, ...]:
    shapes = [each.shape for each in lists]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexingError(
            f"index arrays of shapes {', '.join(map(str, shapes))} cannot be broadcast together"
        ) from None
