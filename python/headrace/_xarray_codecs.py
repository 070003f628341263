"""Zarr's codecs in an xarray encoding: giving those of an array, and reading those for a copy."""

import importlib
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from . import _native
from ._array import Array
from .errors import InvalidTypeError

# Zarr v3 names every other codec of numcodecs with a prefix.
_CORE_CODECS = ("blosc", "crc32c", "gzip", "zstd")
# These turn strings into bytes. Every writer adds the one that its array needs.
_SERIALISERS = ("vlen-utf8", "vlen-bytes", "json2")
_DEFAULT_COMPRESSOR = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1}


class ZarrCodec(dict[str, Any]):
    """A codec that `to_zarr` accepts for either version of Zarr, unlike zarr-python's own.

    For v3 it is a dict of the codec's JSON, and for v2 it has the methods of a numcodecs codec. It
    has the attributes of the object that xarray's zarr engine would give, and equals that.
    """

    codec_id = ""

    def __init__(self, stored: Mapping[str, Any], format: str) -> None:
        self._stored, self._format = stored, format
        name = self.codec_id = stored["name"]
        self._config = {"id": name, **stored["zarr2"]}
        if (name, format) == ("zlib", "zarr2"):
            name = "gzip"  # The same compression, under a name that every reader of v3 knows.
        prefix = "" if name in _CORE_CODECS else "numcodecs."
        super().__init__(name=prefix + name, configuration=stored["zarr3"])

    @staticmethod
    def from_config(config: Mapping[str, Any]) -> Any:
        return importlib.import_module("numcodecs").get_codec(config)

    def get_config(self) -> Any:
        return self._zarr2.get_config()

    def encode(self, values: Any) -> Any:
        return self._zarr2.encode(values)

    def decode(self, encoded: Any, out: Any = None) -> Any:
        return self._zarr2.decode(encoded, out)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._original, name)

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) if isinstance(other, dict) else bool(self._original == other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._stored, self._format)

    @cached_property
    def _zarr2(self) -> Any:
        return self.from_config(self._config)

    @cached_property
    def _original(self) -> Any:
        if self._format == "zarr2":
            return self._zarr2
        registry = importlib.import_module("zarr.registry")
        return registry.get_codec_class(self["name"]).from_dict(dict(self))


def add_zarr_codecs(array: Array, encoding: dict[str, Any]) -> None:
    """Adds "compressors" and "filters", without what would tie them to one version of Zarr."""
    stored = json.loads(_native.stored_encoding(array._handle))["codecs"]
    if any(codec["name"].startswith(("imagecodecs_", "lz4_")) for codec in stored):
        return  # zarr-python has none of these.
    # Zarr v2 has room for one compressor only, so the checksum is noted apart.
    checksum = array.format == "zarr3" and len(stored) > 1 and stored[-1]["name"] == "crc32c"
    encoding["headrace"]["checksum"] = checksum
    codecs = [ZarrCodec(codec, array.format) for codec in (stored[:-1] if checksum else stored)]
    filters = sum(codec["is_filter"] for codec in stored)
    if array.format == "zarr2":
        filters = max(filters, len(codecs) - 1)
    encoding["compressors"] = tuple(codecs[filters:])
    # In v2, a list of filters for strings would have to start with their serialiser.
    if array.dtype.kind not in "OT":
        encoding["filters"] = tuple(codecs[:filters])


def requested_codecs(name: str, encoding: Mapping[str, Any]) -> list[Any] | None:
    """The JSON of the filters and compressors in an encoding, or None if it asks for none."""
    filters = _to_list(name, encoding.get("filters", "auto"))
    compressors = _to_list(name, encoding.get("compressor", encoding.get("compressors", "auto")))
    if compressors is None:
        return [*filters, _DEFAULT_COMPRESSOR] if filters else None
    return [*(filters or ()), *compressors]


def _to_list(name: str, codecs: Any) -> list[Any] | None:
    if isinstance(codecs, str) and codecs == "auto":
        return None
    if not isinstance(codecs, list | tuple):
        codecs = () if codecs is None else (codecs,)
    listed = [_to_json(name, codec) for codec in codecs]
    return [each for each in listed if each.get("id", each.get("name")) not in _SERIALISERS]


def _to_json(name: str, codec: Any) -> dict[str, Any]:
    if isinstance(codec, ZarrCodec):
        return codec._config  # numcodecs need not be installed.
    if hasattr(codec, "get_config"):
        return dict(codec.get_config())
    if isinstance(codec, Mapping):
        return dict(codec)
    if not hasattr(codec, "to_dict"):
        raise InvalidTypeError(f"the encoding of {name!r} has {codec!r} in place of a codec")
    described: dict[str, Any] = codec.to_dict()
    # blosc's settings that were left to follow the data type, which they do here too.
    for setting in getattr(codec, "_tunable_attrs", ()):
        del described["configuration"][setting]
    return described


def filter_tolerance(codecs: list[Any], floats: bool) -> float | None:
    """If a filter stores values in a type that they may overflow, the error that it may add."""
    tolerance = None
    for codec in codecs:
        settings = codec.get("configuration", codec)
        own = settings.get("dtype", settings.get("decode_dtype"))
        stored = settings.get("astype", settings.get("encode_dtype")) or own
        if "scale" in settings or (stored != own and np.dtype(stored).kind in "iu"):
            step = abs(1 / settings["scale"]) if "scale" in settings else float(floats)
            tolerance = (tolerance or 0) + step
    return tolerance
