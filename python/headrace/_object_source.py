"""Any object with `shape`, `dtype` and slicing, as an array that the library reads in tiles."""

import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import to_dims, to_shape
from ._array import Array
from ._attributes import attributes_json
from ._location import Location
from ._run import reading_object, warn
from ._types import VARIABLE_LENGTH, is_low_precision, to_dtype, to_native_values
from .errors import Error, InvalidArgumentError, UnsupportedError

# The objects of other packages are read by one thread at a time.
_THREAD_SAFE_PACKAGES = ("dask", "headrace", "numpy", "torch", "zarr")
# These tie an HDF5 dataset to its dimension scales, and mean nothing outside the file.
_HDF5_REFERENCES = ("DIMENSION_LIST", "REFERENCE_LIST")
_SCALING_ATTRIBUTES = ("scale_factor", "add_offset", "_Unsigned")
_MASKING_ATTRIBUTES = ("_FillValue", "missing_value", "valid_min", "valid_max", "valid_range")


def is_array_like(source: object) -> bool:
    return all(hasattr(source, name) for name in ("shape", "dtype", "__getitem__"))


def object_array(source: Any) -> Array:
    """With the axis names and the attributes that the object shows."""
    reader = _TileReader(source)
    handle = reader.to_handle(reader.probe_code(), _dims_of(source), _attributes_of(source))
    return Array(handle, Location(handle.url))._made_by(object_array, (source,), reads_objects=True)


def object_values(source: Any, code: str) -> _native.Array:
    """Only the values, whose type is known."""
    return _TileReader(source).to_handle(code, (), "{}")


class _TileReader:
    def __init__(self, source: Any) -> None:
        if any(length != length for length in source.shape):
            raise InvalidArgumentError(
                "the Dask array's shape is not known. Call its compute_chunk_sizes() first."
            )
        # A part of a TensorStore keeps the indices that it had in the whole.
        self._source = source.translate_to[0] if hasattr(source, "translate_to") else source
        self._shape = to_shape(tuple(source.shape), "the shape of a source")
        is_safe = _package_of(source) in _THREAD_SAFE_PACKAGES
        self._lock: AbstractContextManager[Any] = nullcontext() if is_safe else threading.Lock()

    def probe_code(self) -> str:
        """A reader that scales or masks gives another type than its `dtype`."""
        if _package_of(self._source) == "dask":
            return to_native_values(np.empty(0, self._source.dtype))[1]
        stop = [min(length, 1) for length in self._shape]
        if isinstance(self._source, np.ma.MaskedArray) and self._source.dtype.kind not in "fc":
            stop = list(self._shape)  # This copies nothing, and refuses any masked value now.
        try:
            return to_native_values(self._read([0] * len(stop), stop))[1]
        except TypeError as error:
            raise UnsupportedError(
                f"the values of the source have no NumPy type: {error}"
            ) from error

    def to_handle(self, code: str, dims: Sequence[str | None], attributes: str) -> _native.Array:
        source = self._source

        def read(start: list[int], stop: list[int]) -> tuple[NDArray[Any], str, bool]:
            values = self._read(start, stop)
            if code in VARIABLE_LENGTH:
                return values.astype(object, copy=False), code, False
            if values.dtype.kind in "SU":
                values = values.astype(to_dtype(code), casting="safe", copy=False)
            return to_native_values(values)

        chunks = getattr(source, "chunksize", getattr(source, "chunks", None))
        has_chunks = isinstance(chunks, Sequence) and all(isinstance(n, int) for n in chunks)
        return _native.computed_array(
            f"the {_package_of(source)}.{type(source).__name__}",
            self._shape,
            code,
            read,
            chunks if has_chunks and chunks else (),
            _is_fortran(source),
            dims,
            attributes,
        )

    def _read(self, start: Sequence[int], stop: Sequence[int]) -> NDArray[Any]:
        with self._lock, reading_object():
            values = self._source[tuple(map(slice, start, stop))]
            if hasattr(values, "detach"):  # A tensor, perhaps on a GPU.
                values = _from_tensor(values.detach().cpu())
            if np.ma.is_masked(values):
                if values.dtype.kind not in "fc":
                    raise InvalidArgumentError(
                        f"some values are masked, and {values.dtype} has no NaN to stand for them."
                        " Fill them, or give the path of their file instead."
                    )
                values = np.ma.filled(values, np.nan)
            return np.asarray(values)


def _from_tensor(tensor: Any) -> Any:
    name = str(tensor.dtype).removeprefix("torch.")
    if not is_low_precision(name):
        return tensor
    torch = sys.modules["torch"]
    bits = tensor.view(torch.uint8 if tensor.element_size() == 1 else torch.int16)
    return bits.numpy().view(to_dtype(name))


def _package_of(source: object) -> str:
    return type(source).__module__.partition(".")[0]


def _is_fortran(source: object) -> bool:
    if isinstance(source, np.ndarray):
        return source.flags.f_contiguous and not source.flags.c_contiguous
    order = getattr(source, "order", None)
    return isinstance(order, str) and order == "F"


def _dims_of(source: Any) -> Sequence[str | None]:
    for names in (
        getattr(getattr(source, "metadata", None), "dimension_names", None),  # zarr-python
        getattr(source, "dimensions", None),  # netCDF4
        getattr(source, "dims", None),
    ):
        is_text = isinstance(names, tuple) and all(isinstance(name, str | None) for name in names)
        if is_text and names and len(names) == len(source.shape):
            return to_dims(names)
    return ()


def _netcdf_attributes(variable: Any) -> dict[str, Any]:
    """Without those that netCDF4 applies as it reads."""
    applied = _SCALING_ATTRIBUTES * bool(variable.scale) + _MASKING_ATTRIBUTES * bool(variable.mask)
    return {name: variable.getncattr(name) for name in variable.ncattrs() if name not in applied}


def _attributes_of(source: Any) -> str:
    attrs = (
        _netcdf_attributes(source) if hasattr(source, "ncattrs") else getattr(source, "attrs", None)
    )
    kept = {}
    for name, value in attrs.items() if isinstance(attrs, Mapping) else ():
        # HDF5 holds NetCDF's scalars as arrays, and its text as bytes.
        value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        kept[name] = value.decode(errors="replace") if isinstance(value, bytes) else value
        try:
            attributes_json({name: kept[name]})
        except Error:
            del kept[name]
            if name not in _HDF5_REFERENCES:
                warn(f"the attribute {name!r} is not JSON, and is left out")
    return attributes_json(kept)
