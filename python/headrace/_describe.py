"""The schema of a Dask array or an xarray object. Neither is imported until one is given."""

import sys
from collections.abc import Mapping
from typing import Any

from ._array import Array
from ._copy_options import CopyOptions, asks_for_view, to_pyramid
from ._group import open
from ._index import parse_index
from ._location import PathOrUrl
from ._schema import ArraySchema, Schema
from ._sources import is_xarray
from ._staged_copy import archive_extension, is_npy, joins_image
from .errors import InvalidArgumentError, NotFoundError


def has_schema(src: object) -> bool:
    dask_array = getattr(sys.modules.get("dask.array"), "Array", None)
    return is_xarray(src) or (dask_array is not None and isinstance(src, dask_array))


def describe(src: Any, dst: PathOrUrl | Array, options: CopyOptions) -> tuple[Schema, CopyOptions]:
    """Returns the schema, and the options for a copy from that."""
    for name in ("part", "src_options"):
        if options.get(name):
            raise InvalidArgumentError(f"{name} does not go with a Dask array or an xarray object")
    select = options.get("select")
    if select is not None and select is not ... and not isinstance(select, Mapping):
        if not hasattr(src, "shape"):
            raise InvalidArgumentError(
                "select picks part of an array. For a dataset, use isel or a dict."
            )
        parse_index(select, src.shape)  # Refuses what is not a basic index.
        src, options = src[select], options | {"select": ...}
    schema = _schema_of(src, dst, options)
    # Codecs that an encoding lists are kept even where a stored array's would be replaced. That
    # needs the check of Dask's tasks that no filter overflows, which a view does not get.
    listed = any(isinstance(array.codec, list) for array in schema.arrays.values())
    if listed and options.get("codec", "keep") == "keep" and not asks_for_view(options):
        options = options | {"codec": "keep-all"}
    return schema, options


def _schema_of(src: Any, dst: PathOrUrl | Array, options: CopyOptions) -> Schema:
    if not is_xarray(src):
        return Schema({"": ArraySchema(src)})

    from ._xarray_encode import schema_for, schema_of, schema_of_image

    # A DataArray becomes a group with its coordinates, unless the destination can only be an array.
    if not hasattr(src, "variable"):
        return schema_of(src)
    if isinstance(dst, Array):
        return Schema({"": schema_for(src, dst)})
    if options.get("at") is not None or options.get("append") is not None:
        try:
            target = open(dst, storage_options=options.get("dst_options"))
        except NotFoundError:
            if options.get("append") is None:
                raise
            return schema_of(src)
        if isinstance(target, Array):
            return Schema({"": schema_for(src, target)})
        if options.get("append") is None and not isinstance(options.get("at"), Mapping):
            raise InvalidArgumentError(
                f"{target._name()} is a group, so give at by name: {{'time': 24}}"
            )
        return schema_of(src)
    is_image = to_pyramid(options) is not None or archive_extension(dst) == ".ozx"
    if is_image or is_npy(dst, options) or joins_image(dst, options):
        return Schema({"": schema_of_image(src)})
    return schema_of(src)
