"""Strings cross to the extension as Python objects, so they go in pieces to bound the memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._index import Index
from ._pieces import cut_into_pieces
from ._run import run_options

# The bytes of an empty str, the pointers to it in an array and a list, and the extension's view.
_OBJECT_OVERHEAD = 100
# The characters exist in the extension, in the object, and in NumPy's own string storage.
_CHARACTER_COPIES = 3
# Nothing is known of the strings' lengths at first, so pieces start small and grow by this factor.
_FIRST_PIECE_VALUES = 1024
_PIECE_GROWTH = 4
# The objects of a piece may take this fraction of the memory limit, which leaves room for error.
_PIECE_MEMORY_DIVISOR = 8


def bytes_per_object(characters: float) -> int:
    """The memory that a string of this length takes while it is being converted."""
    return _OBJECT_OVERHEAD + int(_CHARACTER_COPIES * characters)


def mean_length(values: NDArray[Any]) -> float:
    """Estimates the mean length of the strings from about a thousand evenly spread ones."""
    if values.size == 0 or values.dtype.kind not in "SUT":
        return 0
    sample = [values.flat[at] for at in range(0, values.size, values.size // 1000 + 1)]
    return sum(map(len, sample)) / len(sample)


def read_strings(source: _native.Array, index: Index, out: NDArray[Any]) -> None:
    """Fills `out` in pieces of whole chunks, each sized by the strings of those before it."""
    if out.size == 0:
        return
    budget, limit = _native.default_memory() // _PIECE_MEMORY_DIVISOR, _FIRST_PIECE_VALUES

    def preferred() -> int:
        return limit

    for box in cut_into_pieces(index, [source.chunks], preferred, out.size):
        part = index.part(box)
        objects = np.empty(part.shape, object)
        source.read(part.native_selection(), part.orient(objects), source.code, run_options())
        out[box or ...] = objects
        bytes_per_value = bytes_per_object(sum(map(len, objects.ravel().tolist())) / objects.size)
        limit = min(_PIECE_GROWTH * limit, budget // bytes_per_value + 1)
