"""The description of a source that is not stored: its groups, its arrays and their layouts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._arguments import Blocking, to_dims, to_layout, to_text
from ._array import Array
from ._attributes import attributes_json
from ._group import Group, wrap_handle
from ._location import Location
from ._object_source import object_values
from ._run import run_options
from ._types import BYTES, to_code, to_fill_bytes


@dataclass
class ArraySchema:
    """One array. Its layout is what a copy keeps, unless the copy's options say otherwise."""

    values: Any
    """A Dask or NumPy array, or another object with `shape`, `dtype` and slicing."""
    dims: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    fill_value: Any = 0
    chunks: Blocking = "auto"
    shards: Blocking = None
    codec: str | list[Any] = "keep"
    """A label, or the JSON of codecs that the copy is to have exactly."""
    checksum: bool = True
    tolerance: float | None = None
    """If set, the filters may overflow, so the values must read back to within this."""


@dataclass
class Schema:
    """Arrays, and the attributes of groups, by path. The root's path is empty."""

    arrays: dict[str, ArraySchema]
    groups: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    def to_node(self, checksum: bool = True) -> Array | Group:
        """As a view, which reads the values a tile at a time."""
        arrays = {to_text(path, "a name"): each for path, each in self.arrays.items()}
        values = {path: object_values(each.values, _code_of(each)) for path, each in arrays.items()}
        handle = _native.describe_source(
            {path: _to_spec(each, checksum) for path, each in arrays.items()},
            values,
            {to_text(path, "a name"): attributes_json(each) for path, each in self.groups.items()},
            run_options(),
        )
        node = wrap_handle(handle, Location(handle.url))
        return node._made_by(self.to_node, (checksum,), reads_objects=True)


def _code_of(array: ArraySchema) -> str:
    dtype = array.values.dtype
    # That is how xarray marks an array of objects as holding bytes.
    return BYTES if (dtype.metadata or {}).get("element_type") is bytes else to_code(dtype)


def _to_spec(array: ArraySchema, checksum: bool) -> _native.ArraySpec:
    code = _code_of(array)
    codec, checksum = array.codec, checksum and array.checksum
    if isinstance(codec, list) and checksum:
        codec = [*codec, "crc32c"]
    return _native.ArraySpec(
        array.values.shape,
        code,
        to_layout(None, array.chunks, array.shards, codec, checksum),
        to_fill_bytes(array.fill_value, code),
        to_dims(array.dims),
        attributes_json(array.attrs),
        False,
    )
