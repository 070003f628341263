"""What arrays and groups have in common."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from . import _native
from ._location import Location, PathOrUrl, StorageOptions, display_name
from ._run import run_options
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

    def _name(self) -> str:
        return repr(display_name(self._handle.url))

    def _current_location(self) -> Location:
        """This node's own location, which is absolute and so survives a change of folder."""
        return Location(self._handle.url, self._location.options)

    def _writable_handle(self) -> _Handle:
        handle = self._handle
        if not handle.writable:
            raise AccessError(f"{self._name()} is open read-only. Open it with mode='r+'.")
        return handle

    def _update_attributes(self, members: str, remove: Sequence[str]) -> None:
        self._change(lambda handle: handle.with_attributes(members, remove, run_options()))

    def _change(self, change: Callable[[_Handle], _Handle]) -> None:
        # A lock for each process, because a forked child may inherit one that is held.
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            self._handle = change(self._writable_handle())


def location_of(
    target: PathOrUrl | Node[Any], options: StorageOptions | None, name: str
) -> Location:
    """The location of a path, URL, array or group. `name` is the argument that holds `options`."""
    if not isinstance(target, Node):
        return Location(target, options)
    refuse_storage_options(options, name)
    return target._current_location()


def refuse_storage_options(options: StorageOptions | None, name: str) -> None:
    if options:
        raise InvalidArgumentError(f"{name} goes with a location, not with an array")
