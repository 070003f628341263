"""Finds the stored arrays that a Dask array reads, so that a copy never destroys its own source."""

import gc
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ._array import Array
from ._fsspec import own_options, own_url
from ._location import without_secrets
from ._portable import Portable
from .errors import InvalidArgumentError

# What graphs are made of. Through anything else, a search would reach the whole program.
_CONTAINERS = (dict, list, tuple, set, frozenset, partial, MethodType)
_PACKAGES = ("dask", "xarray", "headrace", "toolz", "cytoolz")


class _Place(NamedTuple):
    path: str
    endpoint: str | None = None

    @classmethod
    def of(cls, url: bytes | str, options: Mapping[str, Any]) -> "_Place":
        url = own_url(os.fsencode(url))
        name = os.fsdecode(url)
        if name.startswith("file://"):
            name = url2pathname(urlsplit(name).path)
        if "://" not in name:
            return cls(os.path.normcase(os.path.realpath(name)).replace(os.sep, "/"))
        endpoint = own_options(url, options).get("endpoint")
        return cls(without_secrets(name), endpoint and str(endpoint).rstrip("/"))

    def overlaps(self, other: "_Place") -> bool:
        if self.endpoint and other.endpoint and self.endpoint != other.endpoint:
            return False
        first, second = (posixpath.join(each.path, "") for each in (self, other))
        return first.startswith(second) or second.startswith(first)


def refuse_overlap(values: Iterable[Any], url: bytes, options: Mapping[str, Any]) -> None:
    """Raises if any of the Dask arrays among `values` reads what is stored at or below `url`."""
    destination = _Place.of(url, options)
    for source in _places_in([each.dask for each in values if hasattr(each, "dask")]):
        if source.overlaps(destination):
            raise InvalidArgumentError(
                f"the source reads {source.path}, which this copy would overwrite meanwhile. Copy"
                " to another place, or load the values first."
            )


def _places_in(graphs: list[Any]) -> Iterator[_Place]:
    waiting, seen = [*graphs], set()
    while waiting:
        item = waiting.pop()
        package = str(type(item).__module__).partition(".")[0]
        if isinstance(item, FunctionType):
            parts = [*(item.__defaults__ or ()), *gc.get_referents(*(item.__closure__ or ()))]
        elif isinstance(item, Array | Portable):
            yield _Place.of(*item._address())
            continue
        elif package == "zarr":
            yield from _places_of_zarr(item)
            continue
        elif isinstance(item, _CONTAINERS) or package in _PACKAGES:
            parts = gc.get_referents(item)
        else:
            continue
        for part in parts:
            if not isinstance(part, str | int | slice | type) and id(part) not in seen:
                seen.add(id(part))
                waiting.append(part)


def _places_of_zarr(array: Any) -> Iterator[_Place]:
    store, path = getattr(array, "store", None), getattr(array, "path", None)
    root = getattr(store, "root", None) or getattr(store, "path", None)
    if not hasattr(array, "shape") or not isinstance(root, str | os.PathLike) or path is None:
        return
    name = os.fspath(root)
    system = getattr(store, "fs", None)
    if system is not None:
        name = system.unstrip_protocol(name)
    given = getattr(system, "storage_options", {})
    endpoint = given.get("endpoint_url") or (given.get("client_kwargs") or {}).get("endpoint_url")
    yield _Place.of(posixpath.join(name, path), {"endpoint": endpoint})
