"""Copying arrays and groups, and planning to."""

from contextlib import closing
from functools import partial
from typing import Any, Unpack

import numpy as np

from . import _native
from ._array import Array
from ._copy_job import Plan, Source, plan_copy, prepare_parts, run_copy
from ._copy_options import CopyOptions, check_names
from ._dask_copy import copy_lazy, is_lazy, stand_in
from ._group import Group, open
from ._location import PathOrUrl, to_path
from ._parts import run_parts
from ._progress import listening
from ._stats import Stats
from ._timeline import Timeline
from ._workers import Gate, Pool
from .errors import InvalidArgumentError

_NOT_FOR_WORKERS = ("executor", "overwrite", "progress", "trace")


def copy(src: Source, dst: PathOrUrl | Array, **options: Unpack[CopyOptions]) -> Stats:
    """Copies an array or a group within a hard memory limit, writing each destination object once.

    What is new cannot be opened until it is whole. After any failure, the same call goes on where
    it stopped; from a NumPy array, it starts again.

    Args:
        src: A location, an opened array or group, a NumPy or Dask array, or an xarray object.
        dst: The location of a new array; or, to copy into an array, that array opened with "r+",
            or its location together with `at`.
        chunks, shards: A shape, a dict by axis name, "auto", None, or "keep", the default.
        codec: NAME[:LEVEL], None, the format's own JSON, or "keep", the default.
        checksum: False leaves out the crc32c that Zarr v3 chunks get, unless the codec is kept,
            None or JSON.
        format: "zarr3", "zarr2", "n5" or "npy". By default it follows the name of `dst`.
        select: Only this part of `src`, such as `np.s_[:100, 3]`.
        at: The offset in the existing `dst`.
        pyramid: Writes OME-Zarr with this many levels, the full resolution among them, or "auto".
        voxel_size: For a pyramid: (2, 0.5, 0.5) in micrometres, or {"z": "2um", "x": "500nm"}.
        labels: For a pyramid: the values are labels, so it takes their mode, not their mean.
        part: Only this share of the job, such as (3, 16). The last to end publishes the result.
        executor: A Dask client or a `concurrent.futures.Executor` that runs the job in parts.
        overwrite: Replaces an array, a group or another job's unfinished copy.
        verify: Reads the result back and compares it with `src`.
        memory, threads, scratch, sync: As in `configure`, for this call alone.
        progress: True for a display on stderr, or a callable that takes a `Progress`.
        trace: A file for a timeline, which Perfetto opens.
        src_options, dst_options: Storage options for a location.
    """
    check_names(options)
    if is_lazy(src):
        return copy_lazy(src, dst, options)
    if options.get("executor") is None:
        return run_copy(src, dst, options)
    if isinstance(src, np.ndarray | np.generic):
        raise InvalidArgumentError("an executor cannot copy from memory, which its workers lack")
    if options.get("part") is not None:
        raise InvalidArgumentError("an executor makes the parts itself, so leave part out")
    pool = Pool(options["executor"])
    with (
        closing(Timeline(options.get("trace"))) as timeline,
        listening(options.get("progress")) as listener,
    ):
        kept: Any = {name: value for name, value in options.items() if name not in _NOT_FOR_WORKERS}
        first: Any = {**kept, "overwrite": options.get("overwrite")}
        count, nbytes = prepare_parts(src, dst, first)
        target = _absolute(dst)
        gate = Gate(target._handle.url if isinstance(target, Array) else target)
        task = partial(copy, _absolute(src), target, **kept)
        stats = run_parts(pool, gate, task, count, nbytes, listener, timeline)
    if not isinstance(dst, Array):
        # Workers that do not share the destination's disk may each have written their own.
        open(dst, storage_options=options.get("dst_options"))
    return stats


def plan(src: Source, dst: PathOrUrl | Array, **options: Unpack[CopyOptions]) -> Plan:
    """Says what `copy` would do with the same arguments, or raises as it would. Writes nothing."""
    check_names(options)
    if is_lazy(src):
        with stand_in(src, dst, options) as (_, node, plain):
            return plan_copy(node, dst, plain)
    return plan_copy(src, dst, options)


def _absolute(target: Any) -> Any:
    """The same array, group or location, for a process with another working folder."""
    if isinstance(target, Array | Group):
        return target
    return _native.absolute_url(to_path(target, "a location"))
