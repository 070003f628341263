"""What native/views.cc binds."""

from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, TypeAlias

from numpy.typing import NDArray

from . import Array, CopyOptions, Location, Run
from .group import Group

__all__ = [
    "Pick",
    "astype",
    "computed_array",
    "expand",
    "join",
    "name_of",
    "select",
    "unpack",
    "view_identity",
]

_Node: TypeAlias = Array | Group
# An index, a slice's (start, stop, step), or `...`.
Pick: TypeAlias = int | EllipsisType | tuple[int | None, int | None, int]

def name_of(node: _Node, /) -> bytes: ...

# Empty if it is not a view.
def view_identity(node: _Node, /) -> str: ...
def select(
    node: _Node, by_position: list[Pick], by_name: list[tuple[str, Pick]], run: Run, /
) -> _Node: ...
def astype(node: _Node, code: str, run: Run, /) -> _Node: ...

# An empty code stands for the default type.
def unpack(node: _Node, code: str, run: Run, /) -> _Node: ...

# Makes the join that the options ask for, and changes their `dims` to those of its axes.
def join(sources: list[_Node | Location], options: CopyOptions, run: Run, /) -> _Node: ...

# The absolute URLs that a pattern or a list stands for.
def expand(pattern: Location, run: Run, /) -> list[bytes]: ...

# `read` takes the start and the stop of a box. It returns the values, the code of their type, and
# whether their bytes are swapped.
def computed_array(
    name: str,
    shape: Sequence[int],
    code: str,
    read: Callable[[list[int], list[int]], tuple[NDArray[Any], str, bool]],
    chunks: Sequence[int],
    fortran_order: bool,
    dims: Sequence[str | None],
    attributes: str,
    /,
) -> Array: ...
