"""How arrays, groups and views travel to other processes."""

import functools
import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from .errors import ChangedError, HeadraceWarning

_Node = TypeVar("_Node")

# A worker keeps this many views, since making a join again opens all its sources.
_VIEWS_KEPT = 4


class NodeRef(Generic[_Node]):
    """Pickles as the call that opens a node, `reopen(*arguments)`, and makes it on first use.

    So a scheduler that only passes the reference on never touches the store. `node` is the open
    array or group, if this process has it already.
    """

    def __init__(
        self, reopen: Callable[..., _Node], arguments: tuple[Any, ...], node: _Node | None
    ) -> None:
        self._reopen = reopen
        self._arguments = arguments
        self._node = node
        self._lock = threading.Lock()  # Keeps threads from opening the node twice.

    def get(self) -> _Node:
        if self._node is None:
            with self._lock:
                if self._node is None:
                    self._node = self._reopen(*self._arguments)
        return self._node

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._reopen, self._arguments, None)

    def __deepcopy__(self, memo: object) -> "NodeRef[_Node]":
        # xarray deep-copies variables, and each copy would otherwise open the array again.
        return self


@dataclass(frozen=True)
class Recipe:
    """The call that made a view, `make(*arguments)`. It keeps the view's sources alive."""

    make: Callable[..., Any] = field(compare=False)
    arguments: tuple[Any, ...] = field(compare=False)
    identity: str
    """What the library calls the view. It changes with the metadata of any source."""
    reads_objects: bool = False
    """Whether any source is a Python object, which may read anything."""
    token: bytes = field(default_factory=lambda: os.urandom(16))


@functools.lru_cache(_VIEWS_KEPT)
def remake(recipe: Recipe) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HeadraceWarning)  # The first making has given them.
        view = recipe.make(*recipe.arguments)
    if view._recipe is None or view._recipe.identity != recipe.identity:
        raise ChangedError(f"the sources of {view._name()} have changed since it was pickled")
    return view
