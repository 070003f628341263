"""The sources of a copy or a join: locations, arrays, groups, and the objects of other packages."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from . import _native
from ._array import Array
from ._group import Group, open
from ._location import Location, PathOrUrl, StorageOptions, is_store_url, to_path
from ._node import Node, refuse_storage_options
from ._node_ref import NodeRef
from ._object_source import is_array_like, object_array
from ._run import run_options
from ._zarr_store import is_zarr
from .errors import InvalidTypeError, NotFoundError, UnsupportedError

# One location, pattern, array, group or object with `shape`, `dtype` and slicing, or several.
SourcesLike: TypeAlias = PathOrUrl | Array | Group | Iterable[Any] | Any

_LOCATIONS = (str, bytes, os.PathLike)
_XARRAY_TYPES = ("Dataset", "DataArray", "DataTree")


def is_xarray(source: object) -> bool:
    types = (getattr(sys.modules.get("xarray"), name, None) for name in _XARRAY_TYPES)
    return any(each is not None and isinstance(source, each) for each in types)


class Sources:
    """Keep it alive while the library has what `native` returns. `name` is that of `options`."""

    def __init__(self, given: SourcesLike, options: StorageOptions | None, name: str) -> None:
        if isinstance(given, set | frozenset):
            raise InvalidTypeError("a set has no order in which to join the sources. Sort it.")
        is_one = (
            isinstance(given, (*_LOCATIONS, Mapping)) or is_zarr(given) or hasattr(given, "shape")
        )
        listed = given if isinstance(given, Iterable) and not is_one else [given]
        self._items = [*map(_to_item, listed)]
        self._options = options
        self._locations: dict[str, Location] = {}  # By scheme.
        self._schemes = {_native.url_scheme(url) for url in self._items if isinstance(url, bytes)}
        if not self._schemes:
            refuse_storage_options(options, name)
        self.reads_objects = any(node._reads_objects for node in self._nodes())
        self.reads_stores = any(is_store_url(node._handle.url) for node in self._nodes())

    def native(self) -> list[_native.Array | _native.Group | _native.Location]:
        return [
            self._location(item) if isinstance(item, bytes) else item.get()._handle
            for item in self._items
        ]

    def expand(self) -> None:
        """Resolves patterns and relative paths, so that any process finds the same sources."""
        items: list[bytes | NodeRef[Array | Group]] = []
        for item in self._items:
            if isinstance(item, bytes):
                items += _native.expand(self._location(item), run_options())
            else:
                items.append(item)
        self._items, self._locations = items, {}
        self._schemes = {_native.url_scheme(url) for url in items if isinstance(url, bytes)}

    def is_one_array(self) -> bool:
        return len(self._items) == 1 and [*map(type, self._nodes())] == [Array]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_locations": {}}

    def _nodes(self) -> list[Array | Group]:
        return [item.get() for item in self._items if isinstance(item, NodeRef)]

    def _location(self, url: bytes) -> _native.Location:
        scheme = _native.url_scheme(url)
        if scheme not in self._locations:
            # Among others, a local file takes no options.
            takes_options = scheme or len(self._schemes) == 1
            self._locations[scheme] = Location(url, self._options if takes_options else None)
        return self._locations[scheme].native.with_url(url)


def _to_item(source: Any) -> bytes | NodeRef[Array | Group]:
    if isinstance(source, _LOCATIONS):
        return to_path(source, "a location")
    if is_zarr(source):
        source = _open_zarr(source)
    elif is_xarray(source):
        from ._xarray_encode import schema_of

        source = schema_of(source).to_node()
    elif not isinstance(source, Node):
        if not is_array_like(source):
            raise InvalidTypeError(
                "a source must be a location, an Array, a Group, or an object with shape, dtype and"
                f" slicing, not {type(source).__name__}"
            )
        source = object_array(source)
    reference: NodeRef[Array | Group] = source._reference()
    return reference


def _open_zarr(source: Any) -> Any:
    try:
        return open(source)
    except (NotFoundError, UnsupportedError):
        if not is_array_like(source):
            raise
    # zarr-python may have a codec that we lack, or metadata that is not stored.
    return object_array(source)
