"""The schema of an xarray object, CF-encoded as `to_zarr` would store it."""

import importlib.util
import json
import posixpath
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.conventions import encode_dataset_coordinates

from . import _native
from ._array import Array
from ._schema import ArraySchema, Schema
from ._task_shapes import TASK_BYTES
from ._types import to_code, to_fill_bytes
from ._xarray_codecs import filter_tolerance, requested_codecs
from ._xarray_meaning import meaning_attributes
from ._xarray_packing import PACKING_ATTRIBUTES, encode_like, encode_variable
from ._xarray_variable import to_variable
from .errors import InvalidArgumentError, UnsupportedError

# xarray's markers for a DataArray that has no name, or the name of one of its coordinates.
_UNNAMED = "__xarray_dataarray_variable__"
_NAME_ATTRIBUTE = "__xarray_dataarray_name__"
# A variable of at most this size is loaded whole.
_MAX_LOADED_BYTES = 1 << 16

_Encoder = Callable[[xr.Variable], xr.Variable]


def schema_of(source: Any) -> Schema:
    """`source` is a Dataset, a DataArray or a DataTree."""
    if isinstance(source, xr.DataArray):
        if source.name is not None and source.name not in (*source.coords, *source.dims):
            source = source.to_dataset()
        else:
            attrs = {} if source.name is None else {_NAME_ATTRIBUTE: source.name}
            source = source.to_dataset(name=_UNNAMED).assign_attrs(attrs)
    if isinstance(source, xr.Dataset):
        datasets = {"": source}
    else:
        datasets = {
            "" if node is source else node.relative_to(source): node.to_dataset(
                inherit=node is source
            )
            for node in source.subtree
        }
    schema = Schema({})
    for path, dataset in datasets.items():
        variables, schema.groups[path] = encode_dataset_coordinates(dataset)
        for name, variable in variables.items():
            if not isinstance(name, str) or not name or "/" in name:
                raise InvalidArgumentError(f"a variable in Zarr cannot be named {name!r}")
            schema.arrays[posixpath.join(path, name)] = _encoded(name, variable)
    return schema


def schema_of_image(source: xr.DataArray) -> ArraySchema:
    """The decoded values by themselves, with attributes in place of their coordinates."""
    stored, values = _encode_lazily(source.variable, xr.Variable.to_base_variable)
    return _array_schema(str(source.name), stored, values, meaning_attributes(source))


def schema_for(source: xr.DataArray, target: Array) -> ArraySchema:
    """The values of `source` as the existing array `target` must store them."""
    name = "the DataArray" if source.name is None else str(source.name)
    # A Zarr v2 array without dimension names is not xarray's, so its fill value marks nothing.
    is_plain = target.ndim > 0 and target.dims is None
    dims = tuple(map(str, range(target.ndim)))
    model = to_variable(name, target, dims, fill_is_mask=False if is_plain else None)
    stored, values = _encode_lazily(source.variable, partial(encode_like, name, target=model))
    attrs = {key: model.attrs[key] for key in PACKING_ATTRIBUTES if key in model.attrs}
    if stored.dtype != target.dtype:
        attrs = {}  # The library refuses such a copy, and says why.
    return _array_schema(name, stored, values, attrs)


class _EncodedTiles:
    """The values of a variable that is not loaded. Each part is encoded as it is read."""

    def __init__(self, variable: xr.Variable, encode: _Encoder, dtype: np.dtype[Any]) -> None:
        self._variable, self._encode = variable, encode
        self.shape, self.ndim, self.size, self.dtype = (
            variable.shape,
            variable.ndim,
            variable.size,
            dtype,
        )
        preferred = variable.encoding.get("preferred_chunks", {})
        extents = [preferred.get(dim) for dim in variable.dims]
        self.chunks = tuple(n if isinstance(n, int) else 1 for n in extents)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return self._encode(self._variable[key]).values


def _encode_lazily(variable: xr.Variable, encode: _Encoder) -> tuple[xr.Variable, Any]:
    """Returns a variable with the stored type and attributes, and all the stored values."""
    is_unloaded = not variable._in_memory and variable.chunks is None
    # The encoding of times and strings may depend on all the values.
    if is_unloaded and variable.dtype.kind in "biufc" and variable.nbytes > _MAX_LOADED_BYTES:
        sample = encode(variable[(slice(1),) * variable.ndim])
        return sample, _EncodedTiles(variable, encode, sample.dtype)
    stored = encode(_chunked_if_large(variable))
    return stored, stored.data


def _chunked_if_large(variable: xr.Variable) -> xr.Variable:
    """Large values that are not yet loaded become a Dask array, if Dask is installed."""
    large = not variable._in_memory and variable.chunks is None and variable.nbytes > TASK_BYTES
    if not large or importlib.util.find_spec("dask") is None:
        return variable
    preferred = variable.encoding.get("preferred_chunks", {})
    return variable.chunk({dim: preferred.get(dim, "auto") for dim in variable.dims})


def _encoded(name: str, variable: xr.Variable) -> ArraySchema:
    # StringDType would otherwise go through objects of unknown type.
    is_text = variable.dtype.kind == "T"
    encode: _Encoder = xr.Variable.to_base_variable if is_text else partial(encode_variable, name)
    stored, values = _encode_lazily(variable, encode)
    array = _array_schema(name, stored, values, dict(stored.attrs))
    _keep_layout(variable.encoding, array)
    if (codecs := requested_codecs(name, variable.encoding)) is not None:
        array.codec = codecs
        array.checksum = bool(codecs) and variable.encoding.get("headrace", {}).get("checksum")
        array.tolerance = filter_tolerance(codecs, stored.dtype.kind == "f")
    return array


def _array_schema(
    name: str, stored: xr.Variable, values: Any, attrs: dict[Any, Any]
) -> ArraySchema:
    array = ArraySchema(values, tuple(map(str, stored.dims)), attrs)
    if (missing := attrs.pop("_FillValue", None)) is not None:
        attrs["_FillValue"] = _encode_fill_attribute(name, missing, stored.dtype)
        array.fill_value = missing
    return array


def _encode_fill_attribute(name: str, value: Any, dtype: Any) -> Any:
    # Bytes of any length are spelled as those of a fixed length are.
    code = f"S{max(len(value), 1)}" if isinstance(value, bytes) else to_code(dtype)
    attribute = _native.encode_fill_attribute(to_fill_bytes(value, code), code)
    if attribute is None:
        raise UnsupportedError(
            f"xarray could not read the _FillValue {value!r} of {name!r} from Zarr. Remove it."
        )
    return json.loads(attribute)


def _keep_layout(encoding: Mapping[str, Any], array: ArraySchema) -> None:
    """Takes the layout from the encoding of xarray's engines, or from that of our backend."""
    own = encoding.get("headrace", {})
    array.codec = own.get("codec", "keep")
    array.checksum = own.get("checksum", True)
    chunks = encoding.get("chunks") or encoding.get("chunksizes") or own.get("chunks")
    shards = encoding.get("shards", own.get("shards"))
    shape = array.values.shape
    if isinstance(chunks, int):
        chunks = (chunks,) * len(shape)
    if not _is_valid_blocking(chunks, shape):
        return
    array.chunks = tuple(chunks)
    if _is_valid_blocking(shards, shape) and not any(map(int.__mod__, shards, chunks)):
        array.shards = tuple(shards)
    else:
        array.chunks = tuple(max(min(pair), 1) for pair in zip(chunks, shape, strict=True))


def _is_valid_blocking(blocks: Any, shape: tuple[int, ...]) -> bool:
    """A variable keeps its encoding when indexing changes its axes, so that may be stale."""
    if not isinstance(blocks, tuple | list) or not shape or len(blocks) != len(shape):
        return False
    return all(isinstance(extent, int) and extent > 0 for extent in blocks)
