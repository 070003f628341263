"""NumPy's basic indexing, in the library's terms: forward steps only, and no new axes."""

import operator
from collections.abc import Mapping
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arguments import to_integer, to_text
from .errors import IndexingError, InvalidArgumentError, InvalidTypeError, UnsupportedError

if TYPE_CHECKING:
    from ._native import Pick

_Item: TypeAlias = SupportsIndex | slice | EllipsisType | None
Selection: TypeAlias = _Item | tuple[_Item, ...]
NamedSelection: TypeAlias = Mapping[str, SupportsIndex | slice]

_FORWARD = slice(None)
_BACKWARD = slice(None, None, -1)


class Index(NamedTuple):
    """A selection, checked against an array's shape."""

    items: tuple[int | range | None, ...]
    """An index or the indices for every axis of the array, and None for each new axis."""
    shape: tuple[int, ...]
    """The shape of the result."""
    scalar: bool
    """Whether NumPy would give a scalar, not an array."""
    simple: bool
    """Whether it has neither new axes nor backward steps."""

    def native_selection(self) -> list[int | tuple[int, int, int]]:
        """The same values in ascending order, as an index or (start, stop, step) for each axis."""
        selection: list[int | tuple[int, int, int]] = []
        for item in self.items:
            if isinstance(item, range):
                ascending = item if item.step > 0 else item[::-1]
                selection.append(
                    (ascending[0], ascending[-1] + 1, abs(item.step)) if item else (0, 0, 1)
                )
            elif item is not None:
                selection.append(item)
        return selection

    def orient(self, values: NDArray[Any]) -> NDArray[Any]:
        """Views `values`, which have the result's shape, in the order of `native_selection`."""
        if self.simple:
            return values
        view_index: list[int | slice] = [
            0 if item is None else _FORWARD if item.step > 0 else _BACKWARD
            for item in self.items
            if not isinstance(item, int)
        ]
        return values[(*view_index, ...)]

    def part(self, box: tuple[slice, ...]) -> "Index":
        """The index of `result[box]`."""
        cuts = iter(box)
        items: list[int | range | None] = []
        for item in self.items:
            if not isinstance(item, int):
                cut = next(cuts)
                item = None if item is None else item[cut]
            items.append(item)
        return self._replace(
            items=tuple(items), shape=tuple(cut.stop - cut.start for cut in box), scalar=False
        )


def parse_index(selection: Selection, shape: tuple[int, ...]) -> Index:
    given = selection if isinstance(selection, tuple) else (selection,)
    named = ellipses = 0
    for item in given:
        if item is ...:
            ellipses += 1
        elif item is not None:
            named += 1
    if ellipses > 1:
        raise IndexingError("an index can hold only one ellipsis (...)")
    if named > len(shape):
        raise IndexingError(f"too many indices: {named} for an array of {len(shape)} dimensions")

    items: list[int | range | None] = []
    result: list[int] = []
    simple = True
    axis = 0
    for item in given if ellipses else (*given, ...):
        if item is None:
            items.append(None)
            result.append(1)
            simple = False
        elif isinstance(item, EllipsisType):
            whole = shape[axis : axis + len(shape) - named]
            items.extend(map(range, whole))
            result.extend(whole)
            axis += len(whole)
        elif isinstance(item, slice):
            indices = _to_range(item, shape[axis])
            items.append(indices)
            result.append(len(indices))
            simple = simple and indices.step > 0
            axis += 1
        else:
            items.append(_to_position(item, axis, shape[axis]))
            axis += 1
    return Index(tuple(items), tuple(result), not result and not ellipses, simple)


def to_picks(selection: Selection | NamedSelection) -> "tuple[list[Pick], list[tuple[str, Pick]]]":
    """By position and by name, for the library to resolve against a shape that only it knows."""
    if isinstance(selection, Mapping):
        return [], [(to_text(name, "an axis"), _to_pick(item)) for name, item in selection.items()]
    if selection is ... or selection is None:
        return [], []
    return [*map(_to_pick, selection if isinstance(selection, tuple) else (selection,))], []


def _to_pick(item: _Item) -> "Pick":
    if isinstance(item, EllipsisType):
        return item
    if item is None:
        raise UnsupportedError("select cannot add axes")
    if not isinstance(item, slice):
        return to_integer(_to_integer_index(item), "select")
    _to_range(item, 0)  # Refuses what is no slice of whole numbers.
    start, stop, step = (
        None if number is None else to_integer(number, "select")
        for number in (item.start, item.stop, item.step)
    )
    if (step or 1) < 0:
        raise UnsupportedError("select cannot step backwards through a stored array")
    return start, stop, step or 1


def _to_range(item: slice, length: int) -> range:
    try:
        indices = range(*item.indices(length))
    except TypeError:
        raise InvalidTypeError(f"a slice takes whole numbers or None, unlike {item}") from None
    except ValueError:
        raise InvalidArgumentError("a slice's step cannot be zero") from None
    # Where the step does not matter, it may be too large for the library.
    return indices if len(indices) > 1 else range(indices.start, indices.start + len(indices))


def _to_integer_index(item: SupportsIndex) -> int:
    try:
        # To NumPy a bool is a mask, not a number.
        if isinstance(item, bool | np.bool_):
            raise TypeError
        return operator.index(item)
    except TypeError:
        raise IndexingError(
            f"cannot index with a {type(item).__name__}: only integers, slices, ... and None are"
            " supported. [], oindex and vindex also take index arrays and masks that have an axis."
        ) from None


def _to_position(item: SupportsIndex, axis: int, length: int) -> int:
    position = _to_integer_index(item)
    if not -length <= position < length:
        raise IndexingError(f"index {position} is out of bounds for axis {axis} with size {length}")
    return position + length if position < 0 else position
