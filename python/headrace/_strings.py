"""Strings cross to the extension as Python objects, of which only some may exist at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._index import Index
from ._pieces import cut_into_pieces
from ._run import run

_OBJECT_BYTES = 100
_FIRST_PIECE = 1024


def bytes_per_object(characters: float) -> int:
    """What a string of this length takes on its way, as an object and in the extension."""
    return _OBJECT_BYTES + int(3 * characters)


def mean_length(values: NDArray[Any]) -> float:
    """Of about a thousand evenly spread values, as strings."""
    if values.size == 0 or values.dtype.kind not in "SUT":
        return 0
    sample = [values.flat[at] for at in range(0, values.size, values.size // 1000 + 1)]
    return sum(map(len, sample)) / len(sample)


def read_strings(source: _native.Array, index: Index, out: NDArray[Any]) -> None:
    """Fills `out` in pieces of whole chunks, each sized by the strings of those before it."""
    if out.size == 0:
        return
    room, limit = _native.default_memory() // 8, _FIRST_PIECE

    def preferred() -> int:
        return limit

    for box in cut_into_pieces(index, [source.chunks], preferred, out.size):
        part = index.part(box)
        objects = np.empty(part.shape, object)
        source.read(part.picks(), part.orient(objects), source.code, run())
        out[box or ...] = objects
        each = bytes_per_object(sum(map(len, objects.ravel().tolist())) / objects.size)
        limit = min(4 * limit, room // each + 1)
