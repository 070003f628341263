"""A stored array as xarray's own engines present it, before CF decoding."""

import json
import math
from typing import Any

import numpy as np
import xarray as xr
from xarray.coding.strings import create_vlen_dtype
from xarray.core.indexing import LazilyIndexedArray

from . import _native
from ._array import Array
from ._group import Group
from ._task_shapes import task_unit
from ._types import from_fill_bytes
from ._xarray_array import IndexPrefetcher, LazyValues
from ._xarray_codecs import add_zarr_codecs
from ._xarray_netcdf import netcdf_encoding
from .errors import DamagedError

# The formats whose attributes have data types, which JSON's have not.
TYPED_FORMATS = ("hdf5", "netcdf")


def group_attributes(group: Array | Group | None) -> dict[str, Any]:
    if not isinstance(group, Group):
        return {}
    attributes = _attributes(group)
    return _without_nczarr(attributes) if group.format.startswith("zarr") else attributes


def to_variable(
    name: str,
    array: Array,
    dims: tuple[str, ...],
    *,
    fill_is_mask: bool | None = None,
    decode_strings: bool = True,
    indexes: IndexPrefetcher | None = None,
) -> xr.Variable:
    """`fill_is_mask` says whether a Zarr array's fill value marks missing data."""
    attributes = _attributes(array)
    encoding = _layout_encoding(array)
    dtype = array.dtype
    if array.format in TYPED_FORMATS:
        encoding |= netcdf_encoding(name, array)
        if dtype.kind in "OT":
            dtype, encoding["dtype"] = create_vlen_dtype(str if decode_strings else bytes), str
            if not decode_strings:
                del encoding["dtype"]
        if dtype.kind == "S" and isinstance(attributes.get("_FillValue"), str):
            attributes["_FillValue"] = np.bytes_(
                attributes["_FillValue"].encode("latin-1", "replace")
            )
        if "least_significant_digit" in attributes:
            encoding["least_significant_digit"] = attributes.pop("least_significant_digit")
    elif dtype.kind == "T":
        encoding["dtype"] = dtype
    if array.format == "zarr2":
        attributes = _without_nczarr(attributes)
        attributes.pop("_ARRAY_DIMENSIONS", None)
    if array.format.startswith("zarr"):
        add_zarr_codecs(array, encoding)
        _apply_fill_value(array, fill_is_mask, attributes, encoding)
    values = LazyValues(array, dtype, indexes if dims == (name,) else None)
    return xr.Variable(dims, LazilyIndexedArray(values), attributes, encoding)


def _attributes(node: Array | Group) -> dict[str, Any]:
    attributes: dict[str, Any] = json.loads(node._handle.attributes)
    if node.format not in TYPED_FORMATS:
        return attributes
    types = json.loads(node._handle.attribute_types)
    for name, value in attributes.items():
        # NetCDF's readers show a list of one as that value, in any HDF5 file.
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        attributes[name] = np.array(value, types[name])[()] if name in types else value
    return attributes


def _without_nczarr(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if not name.lower().startswith("_nc")}


def _layout_encoding(array: Array) -> dict[str, Any]:
    """`to_zarr` keeps "chunks" and "shards", but refuses those that several tasks would share."""
    encoding: dict[str, Any] = {
        "headrace": {
            "chunks": array.chunks,
            "shards": array.shards,
            "codec": array.codec,
            "checksum": array.checksum,
        }
    }
    unit = task_unit(array)
    if unit in (array.chunks, array.shards):
        encoding["chunks"] = array.chunks
    if unit == array.shards or array.shards is None:
        encoding["shards"] = array.shards
    return encoding


def _apply_fill_value(
    array: Array, fill_is_mask: bool | None, attributes: dict[str, Any], encoding: dict[str, Any]
) -> None:
    if array.format == "zarr2" if fill_is_mask is None else fill_is_mask:
        if array.fill_value is not None:
            attributes["_FillValue"] = array.fill_value
        return
    if array.format == "zarr3":
        encoding["fill_value"] = array.fill_value
    if attributes.get("_FillValue") is not None:
        attributes["_FillValue"] = _decode_fill_attribute(attributes["_FillValue"], array)


def _decode_fill_attribute(attribute: Any, array: Array) -> Any:
    """Numbers come out as Python's, in full precision, as from xarray's own engine."""
    kind = array.dtype.kind
    code = {"f": "f8", "c": "c16"}.get(kind, array._code)
    stored = _native.decode_fill_attribute(json.dumps(attribute), code)
    if stored is not None:
        value = from_fill_bytes(stored, code)
        return value.item() if kind in "biufc" else value
    # Such as -9999 for bytes. It marks no value as missing, and does no harm.
    if kind in "biu" and isinstance(attribute, int | float) and math.isfinite(attribute):
        return int(attribute)
    raise DamagedError(
        f"{array._name()} has a _FillValue that is no value of {array.dtype}. To open the rest,"
        " name it in drop_variables."
    )
