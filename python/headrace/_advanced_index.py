"""Indexing with arrays of integers and with masks."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._assign import broadcast_values
from ._index import parse_index
from ._run import run_options
from ._types import buffer_dtype
from .errors import IndexingError

if TYPE_CHECKING:
    from ._array import Array

_IndexArray: TypeAlias = NDArray[np.int64]


class _AdvancedIndex(NamedTuple):
    """A selection with index arrays, in the form that the library takes."""

    axes: list[tuple[int, int, int] | _IndexArray]
    """For each axis of the array, (start, stop, step) or the indices."""
    shape: tuple[int, ...]
    """The shape of the result."""
    flat_shape: tuple[int, ...]
    """The same, with one axis for all points."""
    view_index: tuple[Any, ...]
    """The basic index that makes values of that shape line up with `axes`."""
    numpy_order: list[int]
    """The axes of the result in the order that NumPy gives them."""


class Indexer:
    """The object behind `Array.oindex`, `Array.vindex`, or NumPy's rules for `[]`.

    The last two both pick points, and differ in where the result has their axes.
    """

    def __init__(self, array: "Array", rules: Literal["outer", "points", "numpy"]) -> None:
        self._array = array
        self._pointwise = rules != "outer"
        self._keeps_place = rules == "numpy"

    def __getitem__(self, selection: Any) -> Any:
        handle = self._array._handle
        index = _parse(selection, handle.shape, self._pointwise)
        if index is None:
            return self._array[selection]
        values = np.empty(index.flat_shape, buffer_dtype(handle.code))
        _native.read_picked(
            handle, index.axes, self._pointwise, values[index.view_index], run_options()
        )
        values = values.reshape(index.shape).astype(self._array.dtype, copy=False)
        return values.transpose(self._order(index))

    def __setitem__(self, selection: Any, given: Any) -> None:
        handle = self._array._writable_handle()
        index = _parse(selection, handle.shape, self._pointwise)
        if index is None:
            self._array[selection] = given
            return
        order = self._order(index)
        shape = tuple(index.shape[axis] for axis in order)
        values = broadcast_values(given, buffer_dtype(handle.code), shape)
        values = values.transpose(np.argsort(order)).reshape(index.flat_shape)
        _native.write_picked(
            handle, index.axes, self._pointwise, values[index.view_index], run_options()
        )

    def _order(self, index: _AdvancedIndex) -> list[int]:
        return index.numpy_order if self._keeps_place else [*range(len(index.shape))]


def has_index_arrays(selection: Any) -> bool:
    return any(map(_is_list, selection)) if isinstance(selection, tuple) else _is_list(selection)


def _parse(selection: Any, shape: tuple[int, ...], pointwise: bool) -> _AdvancedIndex | None:
    """Returns None for a basic index, which has no index arrays."""
    given = selection if isinstance(selection, tuple) else (selection,)
    items = [_to_array(item) if _is_list(item) else item for item in given]
    if not any(map(_is_list, items)):
        return None

    # With slices in place of the arrays, it is a basic index, which checks everything else.
    widths = [_axes_consumed(item, pointwise) for item in items]
    basic: list[Any] = []
    for item, width in zip(items, widths, strict=True):
        basic += [slice(None)] * width if _is_list(item) else [item]
    index = parse_index(tuple(basic), shape)

    # The index array of each axis that has one. A mask gives one for each of its own axes.
    lists: dict[int, NDArray[Any]] = {}
    axis = 0
    for item, width in zip(items, widths, strict=True):
        if _is_list(item):
            lists.update(enumerate(_to_lists(item, axis, shape[axis : axis + width]), axis))
        axis += len(shape) - sum(widths) if item is ... else width
    points = _common_shape(list(lists.values())) if pointwise else ()

    axes: list[tuple[int, int, int] | _IndexArray] = []
    lengths: list[int] = []
    view_index: list[Any] = [slice(None)] if pointwise else []
    bounds = iter(index.native_selection())
    for item in index.items:
        if item is None:
            lengths.append(1)
            view_index.append(0)
            continue
        pick, listed = next(bounds), lists.get(len(axes))
        if listed is not None:
            listed = np.broadcast_to(listed, points) if pointwise else listed
            axes.append(np.require(listed, np.int64, ["C", "A"]).reshape(-1))
            if not pointwise:
                lengths.append(listed.size)
                view_index.append(slice(None))
        elif isinstance(pick, int):
            axes.append((pick, pick + 1, 1))
            view_index.append(None)
        elif isinstance(item, range):
            axes.append(pick)
            lengths.append(len(item))
            view_index.append(slice(None, None, 1 if item.step > 0 else -1))
    flat_shape = (math.prod(points), *lengths) if pointwise else tuple(lengths)
    order = [*range(len(points), len(points) + len(lengths))]
    before = _axes_before_points(items, len(shape) - sum(widths))
    order[before:before] = range(len(points))
    return _AdvancedIndex(axes, (*points, *lengths), flat_shape, tuple(view_index), order)


def _axes_before_points(items: list[Any], ellipsis_width: int) -> int:
    """NumPy puts the points where the arrays and integers stand, unless those are apart."""
    basic = [item is None or item is ... or isinstance(item, slice) for item in items]
    first = basic.index(False)
    if not all(basic[first + basic.count(False) :]):
        return 0
    return sum(ellipsis_width if item is ... else 1 for item in items[:first])


def _is_list(item: object) -> bool:
    if isinstance(item, int | slice):
        return False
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


def _axes_consumed(item: Any, pointwise: bool) -> int:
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
    # The library checks the bounds, but a huge unsigned index would reach it as a negative one.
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
