"""What native/pick.cc binds."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import Array, Run

# For each axis, (start, stop, step) with a positive step, or a contiguous list of indices.
_Lists: TypeAlias = list[tuple[int, int, int] | NDArray[np.int64]]

def read_picked(
    array: Array, axes: _Lists, pointwise: bool, out: NDArray[Any], run: Run, /
) -> None: ...
def write_picked(
    array: Array, axes: _Lists, pointwise: bool, values: NDArray[Any], run: Run, /
) -> None: ...
