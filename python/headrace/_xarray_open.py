"""From a location to decoded datasets, in a few round trips however many arrays there are."""

import math
import os
import posixpath
import re
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

import xarray as xr
from xarray.backends.common import NONE_VAR_NAME
from xarray.conventions import decode_cf_variables

from . import _native
from ._array import Array
from ._group import Group, open
from ._location import PathOrUrl, StorageOptions, display_name
from ._task_shapes import MAX_UNIT_BYTES, task_shape, task_unit, value_bytes
from ._xarray_arguments import check_other_arguments
from ._xarray_array import IndexPrefetcher
from ._xarray_dims import name_dimensions
from ._xarray_meaning import take_coordinates
from ._xarray_netcdf import unlimited_dims
from ._xarray_variable import TYPED_FORMATS, group_attributes, to_variable
from .errors import Error, HeadraceWarning, InvalidArgumentError, NotFoundError, UnsupportedError

# xarray's arguments for CF decoding.
DECODERS = (
    "mask_and_scale",
    "decode_times",
    "decode_timedelta",
    "use_cftime",
    "concat_characters",
    "decode_coords",
)


def open_datasets(
    location: PathOrUrl,
    *,
    nested: bool,
    group: str | None = None,
    consolidated: bool | None = None,
    storage_options: StorageOptions | None = None,
    use_zarr_fill_value_as_mask: bool | None = None,
    zarr_format: int | None = None,
    zarr_version: int | None = None,
    decode_vlen_strings: bool = True,
    auto_complex: bool | None = None,
    drop_variables: str | Iterable[str] | None = None,
    **others: Any,
) -> dict[str, xr.Dataset]:
    """The dataset of `group` under the path "", and with `nested`, those of all its subgroups."""
    decoders = {name: others.pop(name) for name in DECODERS if name in others}
    check_other_arguments(others)
    if not isinstance(group, str | None):
        raise InvalidArgumentError(f"group must be a string or None, not {group!r}")
    dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
    root = open(location, storage_options=storage_options, consolidated=consolidated)
    version = zarr_format or zarr_version
    if version is not None and root.format != f"zarr{version}":
        raise NotFoundError(
            f"{root._name()} is {root.format}, not Zarr v{version}. Leave out zarr_format."
        )
    group_path = (group or "").strip("/")
    if group_path and isinstance(root, Array):
        raise UnsupportedError(f"{root._name()} is an array, so it has no group {group!r}")
    top = root[group_path] if group_path else root
    if isinstance(top, Array):
        nodes: dict[str, Array | Group] = {_name_of(top): top}
    else:
        nodes = {"": top, **_members(top, None if nested else 1, dropped)}
    dims = name_dimensions(nodes, root, group_path)
    if auto_complex:
        _refuse_complex_dimensions(dims, dropped)

    arrays: dict[str, dict[str, Array]] = {"": {}}
    for path, node in nodes.items():
        parent, name = posixpath.split(path)
        if isinstance(node, Group) and nested:
            arrays.setdefault(path, {})
        elif isinstance(node, Array):
            arrays.setdefault(parent, {})[name] = node
    indexes = IndexPrefetcher()
    variables: dict[str, dict[str, xr.Variable]] = {parent: {} for parent in arrays}
    for parent, members in arrays.items():
        for name, array in [*members.items()]:
            convert = partial(
                to_variable,
                name,
                array,
                dims[posixpath.join(parent, name)],
                fill_is_mask=use_zarr_fill_value_as_mask,
                decode_strings=decode_vlen_strings,
            )
            if name not in dropped:
                variables[parent][name] = convert(indexes=indexes)
                continue
            # A dropped variable still affects how others are decoded, as a time does its bounds.
            del members[name]
            with suppress(Error):
                variables[parent][name] = convert()
    if isinstance(top, Array):
        for variable in [*variables[""].values()]:
            found = take_coordinates(top, variable).items()
            variables[""] = {name: each for name, each in found if name not in dropped} | variables[
                ""
            ]
    if decoders.get("decode_times", True):
        _prefetch_time_bounds(array for members in arrays.values() for array in members.values())
    decoders["drop_variables"] = dropped
    datasets = {}
    for path, members in arrays.items():
        dataset = _decode(variables[path], group_attributes(nodes.get(path)), members, decoders)
        if root.format in TYPED_FORMATS:
            _add_file_encoding(dataset, members, display_name(root._handle.url))
        # xarray stores a variable whose name is None under this one.
        unnamed = NONE_VAR_NAME in dataset.variables
        datasets[path] = dataset.rename_vars({NONE_VAR_NAME: None}) if unnamed else dataset
    return datasets


def _refuse_complex_dimensions(dims: Mapping[str, tuple[str, ...]], dropped: set[str]) -> None:
    """Complex numbers in a compound type are read as such, but not those along a dimension."""
    for path, names in dims.items():
        paired = names and names[-1] in ("_pfnc_complex", "complex", "ri")
        if paired and posixpath.basename(path) not in dropped:
            raise UnsupportedError(
                f"auto_complex cannot join the parts of {path!r} along {names[-1]!r}. Leave it out,"
                " or use engine='netcdf4'."
            )


def _add_file_encoding(dataset: xr.Dataset, arrays: Mapping[str, Array], source: str) -> None:
    if os.path.isabs(source):
        source = source.replace("/", os.sep)  # As xarray's own engines spell it.
    unlimited = dataset.encoding["unlimited_dims"] = set()
    for name, array in arrays.items():
        variable = dataset.variables[name]
        variable.encoding["source"] = source
        unlimited |= unlimited_dims(array, tuple(map(str, variable.dims)))


def _name_of(array: Array) -> str:
    name = os.path.basename(display_name(array._handle.url).rstrip("/"))
    if _native.url_scheme(array._handle.url) in ("http", "https"):
        name = unquote(name)
    return re.sub(r"(?i)(?<=.)(\.ome)?\.(zarr|n5|npy|tiff?|svs|zip|ozx)$", "", name)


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


def _prefetch_time_bounds(arrays: Iterable[Array]) -> None:
    """xarray reads each time's first and last value in turn. This caches them in parallel."""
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
    _set_preferred_chunks(
        {name: (arrays[name], stored[name].dims, variables[name]) for name in arrays}
    )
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

    xarray takes them for the stored chunks, and warns if the user's chunks cut them. Here any task
    size is fine, so `get` without a default, which only that check calls, finds nothing.
    """

    def get(self, dimension: Any, default: Any = None, /) -> Any:
        return None if default is None else super().get(dimension, default)


def _set_preferred_chunks(
    variables: Mapping[str, tuple[Array, tuple[Any, ...], xr.Variable]],
) -> None:
    """Variables that are stored alike along a dimension get the same tasks along it."""
    chosen: dict[tuple[Any, int], int] = {}
    widest_first = sorted(
        variables.values(), key=lambda each: -each[0].size * each[2].dtype.itemsize
    )
    for array, dims, variable in widest_first:
        keys = list(zip(dims, task_unit(array), strict=True))
        size = max(variable.dtype.itemsize, value_bytes(array))
        shape = task_shape(
            array, size, {axis: chosen[key] for axis, key in enumerate(keys) if key in chosen}
        )
        if math.prod(shape) * size > MAX_UNIT_BYTES:
            shape = task_shape(array, size)
        chosen = dict(zip(keys, shape, strict=True)) | chosen
        variable.encoding["preferred_chunks"] = _TaskShape(zip(dims, shape, strict=True))
