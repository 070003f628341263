"""`copy` with Dask's tasks as the writers.

From the source's `Schema` the library designs the destination, as for any stored source, and leaves
it unfinished. Dask tasks write the values into its arrays, and the library then adds any pyramid
levels and publishes the metadata.
"""

import dataclasses
import math
import time
from contextlib import closing
from typing import Any

import numpy as np

from . import _native
from ._array import Array
from ._copy_options import CopyOptions, asks_for_view, copy_limits, native_options
from ._dask_write import WriteTarget, write_all
from ._group import Group
from ._location import Location, PathOrUrl, StorageOptions
from ._node_ref import NodeRef
from ._progress import progress_listener
from ._run import run_options
from ._schema import Schema
from ._sources import Sources
from ._staged_copy import archive_extension, copy_staged, is_npy, needs_staging
from ._stats import Stats, sum_stats
from ._task_results import Timeline
from ._to_dask import dask_array_module
from ._workers import TrackingExecutor, WriteFence

_OPTIONS_OF_EACH_WRITE = ("memory", "threads", "scratch", "sync", "verify")


def writes_with_dask(schema: Schema, options: CopyOptions) -> bool:
    """Otherwise the library reads the values itself, and computes any Dask blocks one by one."""
    if asks_for_view(options):
        return False
    # Only those tasks read back what a filter has stored.
    return options.get("executor") is not None or any(
        hasattr(array.values, "dask") or array.tolerance is not None
        for array in schema.arrays.values()
    )


def memory_outside_limit(schema: Schema) -> str:
    """For `Plan.outside_limit` and `Stats.outside_limit`."""
    blocks = [
        math.prod(array.values.chunksize) * array.values.dtype.itemsize
        for array in schema.arrays.values()
        if hasattr(array.values, "dask")
    ]
    if not blocks:
        return ""
    return (
        f"Dask holds memory beyond the limit: blocks of up to {_native.format_size(max(blocks))}"
        " for each of its threads, and what they are computed from."
    )


def copy_with_dask(schema: Schema, dst: PathOrUrl | Array, options: CopyOptions) -> Stats:
    started = time.monotonic()
    if options.get("executor") is not None:
        TrackingExecutor(options["executor"])  # Refuses a wrong one before anything is written.
    model = schema.to_node(options.get("checksum", True))
    source = Sources(model, None, "src_options")
    with closing(Timeline(options.get("trace"))) as timeline:

        def write(url: PathOrUrl, layout: CopyOptions) -> Stats:
            return _copy_to_new(schema, model, url, options | layout, layout, timeline)

        layout = options | {"trace": None}
        # Only one process can write a single file.
        if (
            isinstance(dst, Array)
            or is_npy(dst, options)
            or archive_extension(dst)
            or needs_staging(source, dst, layout)
        ):
            stats = copy_staged(source, dst, layout, write)
        else:
            stats = write(dst, layout)
    return dataclasses.replace(stats, seconds=time.monotonic() - started)


def _copy_to_new(
    schema: Schema,
    model: Array | Group,
    dst: PathOrUrl,
    options: CopyOptions,
    layout: CopyOptions,
    timeline: Timeline,
) -> Stats:
    """`layout` says what the library is to make at `dst`, and `options` how to fill it."""
    destination, limits = Location(dst, options.get("dst_options")), copy_limits(options)
    unfinished = _native.ExternallyWrittenCopy.begin(
        model._handle,
        destination.native,
        native_options(layout | {"verify": False}),
        run_options(limits),
    )
    try:
        write_options: Any = {
            name: value for name, value in options.items() if name in _OPTIONS_OF_EACH_WRITE
        }
        writes = []
        for path, url, metadata, axes in unfinished.pending_arrays():
            target = NodeRef(_open_unfinished, (url, destination.options, metadata), None)
            array = schema.arrays[path]
            tolerance = array.tolerance if layout.get("codec") == "keep-all" else None
            values = array.values
            if not isinstance(values, np.ndarray | np.generic) and not hasattr(values, "dask"):
                values = _as_dask(values)
            values = values if axes == sorted(axes) else values.transpose(axes)
            writes.append((values, WriteTarget(target, write_options, tolerance)))
        fence = WriteFence(_native.absolute_url(destination.url))
        with progress_listener(options.get("progress")) as listener:
            stats = write_all(writes, fence, options, listener, timeline)
            return sum_stats([*stats, Stats(**unfinished.finish(run_options(limits, listener)))])
    finally:
        # It locks the destination, and a traceback would keep it alive.
        del unfinished


def _as_dask(values: Any) -> Any:
    module = dask_array_module()
    return module.from_array(values, name=False, meta=np.empty((0,) * values.ndim, values.dtype))


def _open_unfinished(url: bytes, options: StorageOptions, metadata: str) -> Array:
    """Opens an array whose metadata is not stored yet."""
    location = Location(url, options)
    return Array(_native.Array.open_unwatched(location.native, metadata), location)
