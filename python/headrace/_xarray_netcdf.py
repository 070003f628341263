"""The encoding of a variable in NetCDF or HDF5, as xarray's netcdf4 engine gives it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._array import Array

# HDF5's filters, by their registered numbers.
_FILTERS = {
    1: "zlib",
    2: "shuffle",
    3: "fletcher32",
    4: "szip",
    307: "bzip2",
    32001: "blosc",
    32015: "zstd",
}
_BLOSC_COMPRESSORS = dict(enumerate(("lz", "lz4", "lz4hc", "snappy", "zlib", "zstd")))
_SZIP_NEAREST_NEIGHBOUR = 32


def netcdf_encoding(name: str, array: Array) -> dict[str, Any]:
    stored = json.loads(_native.stored_encoding(array._handle))
    encoding: dict[str, Any] = {"dtype": array.dtype, "original_shape": array.shape}
    if "enum" in stored and array.dtype.kind in "iu":
        enum = {"enum": dict(stored["enum"]), "enum_name": stored.get("enum_name") or f"{name}_t"}
        encoding["dtype"] = np.dtype(array.dtype.str, metadata=enum)
    if "filters" in stored:
        chunked = "chunks" in stored
        encoding |= {"contiguous": not chunked, "chunksizes": array.chunks if chunked else None}
        encoding |= dict.fromkeys(_FILTERS.values(), False) | {"complevel": 0}
        for number, settings in stored["filters"]:
            if number in _FILTERS:
                encoding |= _filter_encoding(_FILTERS[number], dict(enumerate(settings)))
    return encoding


def unlimited_dims(array: Array, dims: Sequence[str]) -> set[str]:
    unlimited = json.loads(_native.stored_encoding(array._handle)).get("unlimited", ())
    return {dim for dim, grows in zip(dims, unlimited, strict=False) if grows}


def _filter_encoding(name: str, settings: Mapping[int, int]) -> dict[str, Any]:
    if name == "blosc":
        compressor = "blosc_" + _BLOSC_COMPRESSORS.get(settings.get(6, 0), "lz")
        shuffle = settings.get(5, 1)
        return {
            "blosc": {"compressor": compressor, "shuffle": shuffle},
            "complevel": settings.get(4, 5),
            # `to_netcdf` does not read the dict above.
            "compression": compressor,
            "blosc_shuffle": shuffle,
        }
    if name == "szip":
        coding = "nn" if settings.get(0, 0) & _SZIP_NEAREST_NEIGHBOUR else "ec"
        return {"szip": {"coding": coding, "pixels_per_block": settings.get(1, 8)}}
    if name in ("shuffle", "fletcher32"):
        return {name: True}
    # zstd has negative levels too.
    return {name: True, "complevel": int(np.uint32(settings.get(0, 3)).astype(np.int32))}
