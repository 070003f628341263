"""What arrays and groups have in common."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

from numpy.typing import DTypeLike

from . import _native
from ._index import NamedSelection, Selection, to_picks
from ._location import Location, StorageOptions, display_name
from ._node_ref import NodeRef, Recipe, remake
from ._run import run_options
from ._types import to_code
from ._zarr_store import LocationLike, resolve
from .errors import AccessError, InvalidArgumentError

_Handle = TypeVar("_Handle", _native.Array, _native.Group)


class Node(Generic[_Handle]):
    """The base of Array and Group, which holds the extension's handle."""

    def __init__(self, handle: _Handle, location: Location) -> None:
        # A handle never changes: each call takes the current one, and _change() replaces it.
        self._handle: _Handle = handle
        # A group's members share its Location, which keeps their credentials callable alive.
        self._location = location
        self._locks: dict[int, threading.RLock] = {}
        self._recipe: Recipe | None = None  # Set for a view.

    def select(
        self, selection: Selection | NamedSelection = ..., /, **by_name: int | slice
    ) -> Self:
        """A view of a part, by position or by axis name: `select(time=slice(0, 744), level=3)`.

        In a group, it selects from every array that has one of the axes.
        """
        by_position, named = to_picks(selection)
        return self._view(_native.select, by_position, named + to_picks(by_name)[1])

    def astype(self, dtype: DTypeLike) -> Self:
        """A view with the stored numbers cast. Reading one that does not fit is an error.

        In a group, coordinates and labels keep their types.
        """
        return self._view(_native.astype, to_code(dtype))

    def unpack(self, dtype: DTypeLike | None = None) -> Self:
        """A view with CF's scale and offset applied, and with NaN for missing values."""
        return self._view(_native.unpack, "" if dtype is None else to_code(dtype))

    def _view(self, function: Callable[..., Any], *arguments: Any) -> Self:
        view = type(self)(function(self._handle, *arguments, run_options()), self._location)
        arguments = (self._reference(), function.__name__, *arguments)
        return view._made_by(_remake_view, arguments, self._reads_objects)

    def _made_by(
        self, make: Callable[..., Any], arguments: tuple[Any, ...], reads_objects: bool = False
    ) -> Self:
        """Records how to make this node again, if its location does not say so."""
        if (identity := _native.view_identity(self._handle)) or reads_objects:
            self._recipe = Recipe(make, arguments, identity, reads_objects)
        return self

    @property
    def _reads_objects(self) -> bool:
        return self._recipe is not None and self._recipe.reads_objects

    def _reference(self) -> NodeRef[Self]:
        """For a task graph or a view. Other processes open the node for reading only."""
        return NodeRef(*self._reopening(writable=False), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopening(self._handle.writable)

    def _reopening(self, writable: bool) -> tuple[Callable[..., Self], tuple[Any, ...]]:
        return self._opening(writable) if self._recipe is None else (remake, (self._recipe,))

    def _opening(self, writable: bool) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """The call that opens this node by its location."""
        raise NotImplementedError

    def _display_name(self) -> str:
        if self._recipe is None:
            return display_name(self._handle.url)
        return os.fsdecode(_native.name_of(self._handle))

    def _name(self) -> str:
        return repr(self._display_name())

    def _current_location(self) -> Location:
        """This node's own location, which is absolute and so survives a change of folder."""
        return Location(self._handle.url, self._location.options)

    def _writable_handle(self) -> _Handle:
        handle = self._handle
        if self._recipe is not None:
            raise AccessError(f"{self._name()} is a view, which can only be read.")
        if not handle.writable:
            raise AccessError(f"{self._name()} is open read-only. Open it with mode='r+'.")
        return handle

    def _update_attributes(self, members: str, remove: Sequence[str]) -> None:
        self._change(lambda handle: handle.with_attributes(members, remove, run_options()))

    def _change(self, change: Callable[[_Handle], _Handle]) -> _Handle:
        # A lock for each process, because a forked child may inherit one that is held.
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            self._handle = change(self._writable_handle())
            return self._handle


def _remake_view(source: NodeRef[Node[Any]], function: str, *arguments: Any) -> Node[Any]:
    return source.get()._view(getattr(_native, function), *arguments)


def location_of(
    target: LocationLike | Node[Any], options: StorageOptions | None, name: str
) -> Location:
    """The location of a path, URL, array or group. `name` is the argument that holds `options`."""
    if not isinstance(target, Node):
        return Location(*resolve(target, options))
    refuse_storage_options(options, name)
    return target._current_location()


def refuse_storage_options(options: StorageOptions | None, name: str) -> None:
    if options:
        raise InvalidArgumentError(f"{name} goes with a location, not with an array")
