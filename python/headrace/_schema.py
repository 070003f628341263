"""The description of a source that is not stored: its groups, its arrays and their layouts."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _native
from ._arguments import Blocking, to_layout
from ._attributes import attributes_json
from ._location import Location
from ._run import run_options, to_limits
from ._types import BYTES, to_code, to_fill_bytes
from .errors import Error, InvalidArgumentError


@dataclass
class ArraySchema:
    """One array. Its layout is what a copy keeps, unless the copy's options say otherwise."""

    values: Any
    """A Dask array, or anything else that `np.asarray` takes."""
    dims: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    fill_value: Any = 0
    chunks: Blocking = "auto"
    shards: Blocking = None
    codec: str = "keep"
    checksum: bool = True


@dataclass
class Schema:
    """Arrays, and the attributes of groups, by path. The root's path is empty."""

    arrays: dict[str, ArraySchema]
    groups: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    def build(self, folder: Path, checksum: bool) -> None:
        """Describes it as Zarr v3 in an empty folder."""
        for path in self.arrays.keys() | self.groups.keys():
            if path and any(name in ("", ".", "..", "zarr.json") for name in path.split("/")):
                raise InvalidArgumentError(f"{path!r} cannot be a name in Zarr. Rename it.")
        # Arrays first, so that making them has no groups above to keep up to date.
        for path, array in self.arrays.items():
            _describe(folder / path, array, checksum and array.checksum)
        for path, attrs in self.groups.items():
            (folder / path).mkdir(parents=True, exist_ok=True)
            _store(folder / path, {"zarr_format": 3, "node_type": "group"}, attrs)


def _describe(folder: Path, array: ArraySchema, checksum: bool) -> None:
    dtype = array.values.dtype
    code = BYTES if (dtype.metadata or {}).get("element_type") is bytes else to_code(dtype)

    def create(codec: str) -> None:
        _native.Array.create(
            Location(folder).native,
            array.values.shape,
            code,
            to_layout("zarr3", array.chunks, array.shards, codec, checksum),
            to_fill_bytes(array.fill_value, code),
            array.dims,
            "{}",
            False,
            run_options(to_limits(sync=False)),
        )

    try:
        create(array.codec)
    except Error:
        # Not every codec that we can read has a name to write it by.
        create("keep")
    _store(folder, json.loads((folder / "zarr.json").read_bytes()), array.attrs)


def _store(folder: Path, document: dict[str, Any], attrs: Mapping[str, Any]) -> None:
    """Not through the library, which would turn NaN into a string. xarray needs it bare."""
    document["attributes"] = json.loads(attributes_json(attrs))
    (folder / "zarr.json").write_text(json.dumps(document))
