"""Copying arrays and groups, and planning to."""

import dataclasses
import time
from collections.abc import Callable
from concurrent.futures import as_completed
from contextlib import closing
from functools import partial
from typing import Any, Unpack

import numpy as np

from . import _native
from ._array import Array
from ._copy_job import Plan, Source, plan_copy, prepare_parts, run_copy
from ._copy_options import CopyOptions, check_option_names, native_options
from ._dask_copy import copy_with_dask, memory_outside_limit, writes_with_dask
from ._describe import describe, has_schema
from ._group import open
from ._join import join_for_copy
from ._location import PathOrUrl, to_path
from ._node import refuse_storage_options
from ._progress import Progress, progress_listener
from ._sources import Sources, SourcesLike
from ._staged_copy import copy_staged, needs_staging
from ._stats import Stats, sum_stats
from ._task_results import TaskResult, Timeline, run_task
from ._workers import TrackingExecutor, WriteFence, fenced
from ._zarr_store import LocationLike, is_zarr, resolve
from .errors import InvalidArgumentError

# The options that the calling process acts on, and does not pass to the parts.
_CALLER_OPTIONS = ("executor", "overwrite", "progress", "trace")


def copy(src: SourcesLike, dst: LocationLike | Array, **options: Unpack[CopyOptions]) -> Stats:
    """Copies an array or a group within a hard memory limit, writing each destination object once.

    A new result cannot be opened until it is complete. After any failure, the same call resumes
    where it stopped; from a Python object or a Store that only Python reads, it starts again.

    Args:
        src: A location, an array or a group, an xarray object, or any object with `shape`, `dtype`
            and slicing. With `concat` or `stack`, a pattern or a list of those.
        dst: The location of a new array; or, to copy into an array, that array opened with "r+",
            or its location together with `at`. Any location may be zarr-python's Store or Group,
            and its Array counts as an opened one.
        chunks, shards: A shape, a dict by axis name, "auto", None, or "keep", the default.
        codec: NAME[:LEVEL], None, the format's own JSON, or "keep", the default.
        checksum: False leaves out the crc32c that Zarr v3 chunks get, unless the codec is kept,
            None or JSON.
        format: "zarr3", "zarr2", "n5" or "npy". By default it follows the name of `dst`.
        concat, stack: Joins the sources along this axis, which they have, or which is new.
        variables, exclude: Of a group, only these members with their coordinates, and not those.
        select: Only this part of `src`, such as `np.s_[:100, 3]` or {"time": slice(0, 744)}.
        unpack, dtype: As `Array.unpack` and `Array.astype`.
        at: The offset in the existing `dst`, such as (0, 512) or {"time": 24}.
        append: Adds `src` to the end of `dst` along this axis.
        pyramid: Writes OME-Zarr with this many levels, the full resolution among them, or "auto".
        voxel_size: For a pyramid: (2, 0.5, 0.5) in micrometres, or {"z": "2um", "x": "500nm"}.
        labels: The values are labels, so their pyramid takes the mode, not the mean.
        dims: Names for the axes of `src`, such as "tzyx", over whatever it says itself.
        channels: The channels' names, each with an optional colour: ["DAPI:0000FF", "GFP"].
        series: "all" or a number: which images of a file with several. A pyramid takes all.
        ome_version: "0.4", "0.5" or "0.6".
        part: Run only part I of N, such as (3, 16). The last part to end publishes the result.
        executor: A Dask client or a `concurrent.futures.Executor` that runs the job in parts.
        overwrite: Replaces an array, a group or another job's unfinished copy.
        verify: Reads the result back and compares it with `src`.
        memory, threads, scratch, sync: As in `configure`, for this call alone.
        progress: True for a display on stderr, or a callable that takes a `Progress`.
        trace: A file for a timeline, which Perfetto opens.
        src_options, dst_options: Storage options for a location.
    """
    check_option_names(options)
    dst, options = _resolve_destination(dst, options)
    if not has_schema(src):
        return _copy(_to_source(src, options), dst, options)
    schema, options = describe(src, dst, options)
    if writes_with_dask(schema, options):
        stats = copy_with_dask(schema, dst, options)
    else:
        node = schema.to_node(options.get("checksum", True))
        stats = _copy(_to_source(node, options), dst, options)
    return dataclasses.replace(stats, outside_limit=memory_outside_limit(schema))


def plan(src: SourcesLike, dst: LocationLike | Array, **options: Unpack[CopyOptions]) -> Plan:
    """Says what `copy` would do with the same arguments, or raises as it would. Writes nothing."""
    check_option_names(options)
    dst, options = _resolve_destination(dst, options)
    if not has_schema(src):
        return plan_copy(_to_source(src, options), dst, options)
    schema, options = describe(src, dst, options)
    node = schema.to_node(options.get("checksum", True))
    made = plan_copy(_to_source(node, options), dst, options)
    return dataclasses.replace(made, outside_limit=memory_outside_limit(schema))


def _resolve_destination(dst: Any, options: CopyOptions) -> tuple[Any, CopyOptions]:
    if not is_zarr(dst):
        return dst, options
    if hasattr(dst, "shape"):
        return open(dst, "r+", options.get("dst_options")), options | {"dst_options": None}
    url, dst_options = resolve(dst, options.get("dst_options"), writes=True)
    return url, options | {"dst_options": dst_options}


def _to_source(src: SourcesLike, options: CopyOptions) -> Source:
    native_options(options | {"select": ...})  # Refuses wrong arguments before anything is read.
    if isinstance(src, np.ndarray | np.generic) and not np.ma.is_masked(src):
        refuse_storage_options(options.get("src_options"), "src_options")
        return np.asarray(src)
    return Sources(src, options.get("src_options"), "src_options")


def _copy(source: Source, dst: PathOrUrl | Array, options: CopyOptions) -> Stats:
    if options.get("executor") is not None:
        return _copy_on_executor(source, dst, options)
    # Nothing shows what such a source reads, as with kerchunk's references.
    is_opaque = isinstance(source, Sources) and (source.reads_objects or source.reads_stores)
    if isinstance(source, Sources) and is_opaque and needs_staging(source, dst, options):
        return copy_staged(source, dst, options, partial(run_copy, source))
    return run_copy(source, dst, options)


def _copy_on_executor(src: Source, dst: PathOrUrl | Array, options: CopyOptions) -> Stats:
    """Runs each part of the copy as a task. Only locations go out, and only stats come back."""
    if not isinstance(src, Sources) or src.reads_objects:
        raise InvalidArgumentError("an executor cannot copy from memory, which its workers lack")
    if options.get("part") is not None:
        raise InvalidArgumentError("an executor makes the parts itself, so leave part out")
    pool = TrackingExecutor(options["executor"])
    if options.get("concat") is not None or options.get("stack") is not None:
        # A worker opens the sources of a view once, for all its parts.
        view, options = join_for_copy(src, options)
        src = Sources(view, None, "src_options")
    src.expand()
    shared: Any = {name: value for name, value in options.items() if name not in _CALLER_OPTIONS}
    with (
        closing(Timeline(options.get("trace"))) as timeline,
        progress_listener(options.get("progress")) as listener,
    ):
        count, nbytes = prepare_parts(src, dst, shared | {"overwrite": options.get("overwrite")})
        target = dst if isinstance(dst, Array) else _native.absolute_url(to_path(dst, "a location"))
        fence = WriteFence(target._handle.url if isinstance(target, Array) else target)
        task = partial(_copy_part, fence, partial(run_copy, src, target), shared)

        started = time.monotonic()
        finished: list[Stats] = []
        skipped = 0  # Parts that an earlier run had finished.
        with fenced(fence, pool):
            futures = {pool.submit(task, index, count): index for index in range(count)}
            for future in as_completed(futures):
                result = future.result()
                timeline.add(f"part {futures[future]}/{count}", result)
                finished.append(result.stats)
                skipped += result.stats.objects_written == 0
                if listener is not None:
                    done, resumed = nbytes * len(finished) // count, nbytes * skipped // count
                    listener(Progress("copying", done, nbytes, resumed, result.stats.peak_memory))
        stats = dataclasses.replace(sum_stats(finished), seconds=time.monotonic() - started)
    if not isinstance(dst, Array):
        # Workers that do not share the destination's disk may each have written their own.
        open(dst, storage_options=options.get("dst_options"))
    return stats


def _copy_part(
    fence: WriteFence,
    copy: Callable[[CopyOptions], Stats],
    options: CopyOptions,
    index: int,
    count: int,
) -> TaskResult:
    with fence.writing():
        return run_task(lambda: copy(options | {"part": (index, count)}))
