"""From a location to decoded datasets, in a few round trips however many arrays there are."""

import math
import os
import posixpath
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

import xarray as xr
from xarray.conventions import decode_cf_variables

from . import _native
from ._array import Array
from ._group import Group, open
from ._location import PathOrUrl, StorageOptions, display_name
from ._tasks import LARGEST_UNIT_BYTES, task_shape, task_unit, value_bytes
from ._xarray_array import IndexLoader
from ._xarray_dims import name_dimensions
from ._xarray_variable import TYPED_FORMATS, group_attributes, to_variable
from .errors import Error, HeadraceWarning, UnsupportedError


def open_datasets(
    location: PathOrUrl,
    *,
    nested: bool,
    group: str | None = None,
    consolidated: bool | None = None,
    storage_options: StorageOptions | None = None,
    use_zarr_fill_value_as_mask: bool | None = None,
    drop_variables: str | Iterable[str] | None = None,
    **decoders: Any,
) -> dict[str, xr.Dataset]:
    """By their paths below `group`, whose own is empty. Only with `nested` are there others."""
    if isinstance(location, str | os.PathLike):
        location = os.path.expanduser(location)
    dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
    root = open(location, storage_options=storage_options, consolidated=consolidated)
    below = (group or "").strip("/")
    if below and isinstance(root, Array):
        raise UnsupportedError(f"{root._name()} is an array, so it has no group {group!r}")
    top = root[below] if below else root
    if isinstance(top, Array):
        nodes: dict[str, Array | Group] = {_name_of(top): top}
    else:
        nodes = {"": top, **_members(top, None if nested else 1, dropped)}
    dims = name_dimensions(nodes, root, below)

    arrays: dict[str, dict[str, Array]] = {"": {}}
    for path, node in nodes.items():
        parent, name = posixpath.split(path)
        if isinstance(node, Group) and nested:
            arrays.setdefault(path, {})
        elif isinstance(node, Array):
            arrays.setdefault(parent, {})[name] = node
    indexes = IndexLoader()
    variables: dict[str, dict[str, xr.Variable]] = {parent: {} for parent in arrays}
    for parent, members in arrays.items():
        for name, array in [*members.items()]:
            convert = partial(to_variable, name, array, dims[posixpath.join(parent, name)])
            if name not in dropped:
                variables[parent][name] = convert(use_zarr_fill_value_as_mask, indexes)
                continue
            # It still bears on how others are decoded, as a time does on its bounds.
            del members[name]
            with suppress(Error):
                variables[parent][name] = convert(use_zarr_fill_value_as_mask, None)
    if decoders.get("decode_times", True):
        _fetch_ends_of_times(array for members in arrays.values() for array in members.values())
    decoders["drop_variables"] = dropped
    return {
        path: _decode(variables[path], group_attributes(nodes.get(path)), members, decoders)
        for path, members in arrays.items()
    }


def _name_of(array: Array) -> str:
    name = os.path.basename(display_name(array._handle.url).rstrip("/"))
    if _native.url_scheme(array._handle.url) in ("http", "https"):
        name = unquote(name)
    stem, ending = os.path.splitext(name)
    return stem if ending.lower() in (".zarr", ".n5", ".npy", ".tif", ".tiff", ".zip") else name


def _members(group: Group, depth: int | None, dropped: set[str]) -> dict[str, Array | Group]:
    def on_error(path: str, error: Error) -> None:
        name = posixpath.basename(path)
        if name in dropped:
            return
        # As the NetCDF library does.
        if isinstance(error, UnsupportedError) and group.format in TYPED_FORMATS:
            warnings.warn(f"{error} It is left out.", HeadraceWarning, stacklevel=2)
            return
        error.add_note(f"To open the rest, give drop_variables=[{name!r}].")
        raise error

    return group.members(depth, on_error=on_error)


def _fetch_ends_of_times(arrays: Iterable[Array]) -> None:
    """xarray tries the first and last value of each, one by one. Now they come from the cache."""
    reads = [
        array.read_async((end,) * array.ndim)
        for array in arrays
        if array.size
        and "since" in str(array.attrs.get("units"))
        and _native.url_scheme(array._handle.url)
        for end in (0, -1)
    ]
    wait(reads)


def _decode(
    stored: Mapping[str, xr.Variable],
    attributes: Mapping[str, Any],
    arrays: Mapping[str, Array],
    decoders: Mapping[str, Any],
) -> xr.Dataset:
    variables, attrs, coordinates = decode_cf_variables(stored, dict(attributes), **decoders)
    _choose_tasks({name: (arrays[name], stored[name].dims, variables[name]) for name in arrays})
    coords = {
        name: variable
        for name, variable in variables.items()
        if name in coordinates or variable.dims == (name,)
    }
    data = {name: variable for name, variable in variables.items() if name not in coords}
    # Older versions of xarray leave the indexes to the backend.
    indexes: dict[Any, Any] | None = {} if _XARRAY_MAKES_INDEXES else None
    return xr.Dataset(data, xr.Coordinates(coords, indexes), attrs)


_XARRAY_MAKES_INDEXES = "create_default_indexes" in xr.open_dataset.__code__.co_varnames


class _TaskShape(dict[Any, int]):
    """The chunks for `chunks={}`, by dimension.

    xarray takes them for the stored ones, and warns of any chunks that cut them. But no task size
    is a mistake here, so it gets no answer when it asks without a default, which is for that check.
    """

    def get(self, dimension: Any, default: Any = None, /) -> Any:
        return None if default is None else super().get(dimension, default)


def _choose_tasks(variables: Mapping[str, tuple[Array, tuple[Any, ...], xr.Variable]]) -> None:
    """Variables that are stored alike along a dimension get the same tasks along it."""
    settled: dict[tuple[Any, int], int] = {}
    widest_first = sorted(
        variables.values(), key=lambda each: -each[0].size * each[2].dtype.itemsize
    )
    for array, dims, variable in widest_first:
        keys = list(zip(dims, task_unit(array), strict=True))
        size = max(variable.dtype.itemsize, value_bytes(array))
        shape = task_shape(
            array, size, {axis: settled[key] for axis, key in enumerate(keys) if key in settled}
        )
        if math.prod(shape) * size > LARGEST_UNIT_BYTES:
            shape = task_shape(array, size)
        settled = dict(zip(keys, shape, strict=True)) | settled
        variable.encoding["preferred_chunks"] = _TaskShape(zip(dims, shape, strict=True))
