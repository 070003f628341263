"""`copy` from a Dask array or an xarray object. Neither package is imported until one is given.

The source is first described by a `Schema`, which has no values. From that the library designs the
destination, as for any stored source, and leaves it unfinished. Dask tasks write the values into
its arrays, and the library then adds any pyramid levels and publishes the metadata.

Nothing shows which stores a Dask graph reads, so it may read its own destination. Existing data is
therefore never touched until all values are computed: they are staged in a new Zarr array first,
and copied into place from there.
"""

import dataclasses
import math
import os
import sys
import tempfile
import time
from contextlib import closing, suppress
from typing import Any, NamedTuple

from . import _native
from ._arguments import to_text
from ._array import Array
from ._array_ref import ArrayRef
from ._copy_job import Plan, plan_copy, run_copy
from ._copy_options import CopyOptions, copy_limits, native_options, to_pyramid
from ._dask_write import WriteTarget, write_all
from ._group import Group, open
from ._index import parse_index
from ._location import Location, PathOrUrl, StorageOptions, display_name, to_path
from ._node import location_of
from ._progress import progress_listener
from ._run import run_options
from ._schema import ArraySchema, Schema
from ._stats import Stats, sum_stats
from ._task_results import Timeline
from ._workers import TrackingExecutor, WriteFence
from .errors import AlreadyExistsError, Error, InvalidArgumentError, UnfinishedError

_XARRAY_TYPES = ("Dataset", "DataArray", "DataTree")
_OPTIONS_OF_EACH_WRITE = ("memory", "threads", "scratch", "sync", "verify")


class _LazySource(NamedTuple):
    schema: Schema
    node: Array | Group
    """The schema as an array or a group without values, which the library can take as a source."""


def is_lazy(src: object) -> bool:
    types = [getattr(sys.modules.get("dask.array"), "Array", None)]
    types += [getattr(sys.modules.get("xarray"), name, None) for name in _XARRAY_TYPES]
    return any(each is not None and isinstance(src, each) for each in types)


def plan_lazy(src: Any, dst: PathOrUrl | Array, options: CopyOptions) -> Plan:
    source = _describe(src, dst, options)
    return plan_copy(source.node, dst, _library_options(options) | _codec_option(source, options))


def copy_lazy(src: Any, dst: PathOrUrl | Array, options: CopyOptions) -> Stats:
    started = time.monotonic()
    source = _describe(src, dst, options)
    options = options | _codec_option(source, options)
    with closing(Timeline(options.get("trace"))) as timeline:
        if isinstance(dst, Array) or _needs_staging(source, dst, options):
            stats = _copy_staged(source, dst, options, timeline)
        else:
            stats = _copy_to_new(source, dst, options, _library_options(options), timeline)
    return dataclasses.replace(stats, seconds=time.monotonic() - started)


def _library_options(options: CopyOptions) -> CopyOptions:
    """Without the options that this module acts on itself."""
    return options | {"select": ..., "verify": False, "executor": None, "trace": None}


def _codec_option(source: _LazySource, options: CopyOptions) -> CopyOptions:
    """Codecs that an encoding lists are kept even where a stored array's would be replaced."""
    listed = any(isinstance(array.codec, list) for array in source.schema.arrays.values())
    return {"codec": "keep-all"} if listed and options.get("codec", "keep") == "keep" else {}


def _describe(src: Any, dst: PathOrUrl | Array, options: CopyOptions) -> _LazySource:
    for name in ("part", "src_options"):
        if options.get(name):
            raise InvalidArgumentError(f"{name} does not go with a Dask array or an xarray object")
    if options.get("executor") is not None:
        TrackingExecutor(options["executor"])  # Refuses a wrong one before anything is written.
    schema = _schema_of(src, dst, options)
    return _LazySource(schema, schema.to_node(options.get("checksum", True)))


def _archive_extension(dst: PathOrUrl | Array) -> str:
    return "" if isinstance(dst, Array) else _native.archive_extension(to_path(dst, "a location"))


def _is_npy(dst: PathOrUrl, options: CopyOptions) -> bool:
    if _archive_extension(dst):
        return False
    format = to_text(options.get("format") or "", "format")
    return _native.is_npy_destination(to_path(dst, "a location"), format)


def _joins_image(dst: PathOrUrl, options: CopyOptions) -> bool:
    destination = Location(dst, options.get("dst_options")).native
    return _native.joins_image(destination, bool(options.get("labels")), run_options())


def _schema_of(src: Any, dst: PathOrUrl | Array, options: CopyOptions) -> Schema:
    select = options.get("select")
    if select is not None and select is not ...:
        if not hasattr(src, "shape"):
            raise InvalidArgumentError("select picks part of an array. For a dataset, use isel.")
        parse_index(select, src.shape)  # Refuses what is not a basic index.
        src = src[select]
    if not hasattr(src, "dims"):
        if any(map(math.isnan, src.shape)):
            raise InvalidArgumentError(
                "the Dask array's shape is not known. Call its compute_chunk_sizes() first."
            )
        return Schema({"": ArraySchema(src)})

    from ._xarray_encode import schema_for, schema_of, schema_of_image

    # A DataArray becomes a group with its coordinates, unless the destination can only be an array.
    if not hasattr(src, "variable"):
        return schema_of(src)
    if isinstance(dst, Array):
        return Schema({"": schema_for(src, dst)})
    if options.get("at") is not None:
        target = open(dst, storage_options=options.get("dst_options"))
        if isinstance(target, Group):
            raise InvalidArgumentError(f"{target._name()} is a group, and at goes with an array")
        return Schema({"": schema_for(src, target)})
    is_image = to_pyramid(options) is not None or _archive_extension(dst) == ".ozx"
    if is_image or _is_npy(dst, options) or _joins_image(dst, options):
        return Schema({"": schema_of_image(src)})
    return schema_of(src)


def _needs_staging(source: _LazySource, dst: PathOrUrl, options: CopyOptions) -> bool:
    """True if `dst` holds data, or is one file, which only one process can write.

    A label image is staged too, because each of its levels may be read from the source.
    """
    if options.get("at") is not None or _is_npy(dst, options) or _archive_extension(dst):
        return True
    if _joins_image(dst, options):
        return True
    if options.get("overwrite"):
        try:
            plan_copy(source.node, dst, _library_options(options) | {"overwrite": False})
        except (AlreadyExistsError, UnfinishedError):
            return True
    return False


def _copy_staged(
    source: _LazySource, dst: PathOrUrl | Array, options: CopyOptions, timeline: Timeline
) -> Stats:
    """Stores the values as Zarr in a hidden folder, and copies them from there."""
    # Planning checks the type, the offset and all else before anything is computed.
    plan = plan_copy(source.node, dst, _library_options(options))
    destination = location_of(dst, options.get("dst_options"), "dst_options")
    staging_options = options.copy()
    staging_layout: CopyOptions = {}
    if plan.format == "npy" or _archive_extension(dst):
        staging = Location(_staging_url(_folder_for_file(destination, options.get("scratch"))))
        # The file is synced itself, and this array is gone by the end of the call.
        staging_options["sync"] = False
    else:
        staging = Location(_staging_url(destination.url), destination.options)
        if isinstance(source.node, Array) and not plan.axes:
            # With the destination's own layout, the second copy has little to do.
            staging_layout = {"chunks": plan.chunks, "shards": plan.shards}
        if options.get("codec") == "keep-all" and plan.format != "n5":
            staging_layout |= {"codec": "keep-all", "format": plan.format}
    staging_options["dst_options"] = staging.options
    erase_options = run_options(copy_limits(staging_options))

    try:
        first = _copy_to_new(source, staging.url, staging_options, staging_layout, timeline)
    except BaseException:
        with suppress(Error):
            _native.erase_staged(staging.native, erase_options)
        raise
    reading: CopyOptions = {"verify": bool(options.get("verify")), "src_options": staging.options}
    try:
        second = run_copy(staging.url, dst, _library_options(options) | reading)
    except BaseException as error:
        # The data that they were computed from may be overwritten by now.
        error.add_note(f"The computed values are kept in {display_name(staging.url)}.")
        raise
    _native.erase_staged(staging.native, erase_options)

    # What was staged counts as scratch, not as output.
    return dataclasses.replace(
        first + second,
        bytes_spilled=first.bytes_spilled + first.bytes_written + second.bytes_spilled,
        bytes_written=second.bytes_written,
        objects_written=second.objects_written,
    )


def _staging_url(folder: bytes) -> bytes:
    return _native.url_below(folder, _native.STAGED_PREFIX + os.urandom(8).hex().encode())


def _folder_for_file(file: Location, scratch: PathOrUrl | None) -> bytes:
    if scratch:
        return to_path(scratch, "scratch")
    if _native.url_scheme(file.url):
        return tempfile.gettempdirb()
    return os.path.dirname(_native.absolute_url(file.url))


def _copy_to_new(
    source: _LazySource,
    dst: PathOrUrl,
    options: CopyOptions,
    layout: CopyOptions,
    timeline: Timeline,
) -> Stats:
    """`layout` says what the library is to make at `dst`, and `options` how to fill it."""
    destination, limits = Location(dst, options.get("dst_options")), copy_limits(options)
    unfinished = _native.ExternallyWrittenCopy.begin(
        source.node._handle, destination.native, native_options(layout), run_options(limits)
    )
    try:
        write_options: Any = {
            name: value for name, value in options.items() if name in _OPTIONS_OF_EACH_WRITE
        }
        writes = []
        for path, url, metadata, axes in unfinished.pending_arrays():
            target = ArrayRef(_open_unfinished, (url, destination.options, metadata), None)
            array = source.schema.arrays[path]
            tolerance = array.tolerance if layout.get("codec") == "keep-all" else None
            values = array.values if axes == sorted(axes) else array.values.transpose(axes)
            writes.append((values, WriteTarget(target, write_options, tolerance)))
        fence = WriteFence(_native.absolute_url(destination.url))
        with progress_listener(options.get("progress")) as listener:
            stats = write_all(writes, fence, options, listener, timeline)
            return sum_stats([*stats, Stats(**unfinished.finish(run_options(limits, listener)))])
    finally:
        # It locks the destination, and a traceback would keep it alive.
        del unfinished


def _open_unfinished(url: bytes, options: StorageOptions, metadata: str) -> Array:
    """Opens an array whose metadata is not stored yet."""
    location = Location(url, options)
    return Array(_native.open_pending_array(location.native, metadata), location)
