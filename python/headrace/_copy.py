"""Copying arrays and groups, and planning to."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, TypeAlias, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._array import Array
from ._copy_options import CopyOptions, check_names, limits_of, native_options
from ._dask_copy import copy_lazy, is_lazy, stand_in
from ._group import Group, open, open_at
from ._index import Selection, parse_index
from ._location import Location, PathOrUrl, StorageOptions, to_path
from ._parts import run_parts
from ._progress import listening
from ._results import Plan
from ._run import run
from ._stats import Stats
from ._timeline import Timeline
from ._types import to_dtype, to_source
from ._workers import Gate, Pool
from .errors import InvalidArgumentError, UnsupportedError

Source: TypeAlias = PathOrUrl | Array | Group | NDArray[Any]
_Result = TypeVar("_Result")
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
        return Stats(**_start(_native.copy, src, dst, options, options.get("trace")))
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
        count, nbytes = _start(_native.prepare_parts, src, dst, first)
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
            return plan(node, dst, **plain)
    fields = _start(_native.plan, src, dst, options)
    fields["dtype"] = to_dtype(fields["dtype"])
    return Plan(**fields)


def location_of(
    target: PathOrUrl | Array | Group, options: StorageOptions | None, name: str
) -> Location:
    """`name` is that of the argument that holds `options`."""
    if not isinstance(target, Array | Group):
        return Location(target, options)
    _refuse_options(options, name)
    return target._current_location()


def _start(
    job: Callable[..., _Result],
    src: Source,
    dst: PathOrUrl | Array,
    options: CopyOptions,
    trace: PathOrUrl | None = None,
) -> _Result:
    destination = location_of(dst, options.get("dst_options"), "dst_options")
    if isinstance(dst, Array):
        dst._writable_handle()
        if options.get("at") is None:
            options = {**options, "at": (0,) * dst.ndim}
    limits = limits_of(options)
    select = options.get("select")
    select = ... if select is None else select
    # Wrong arguments are refused before anything is opened.
    native_options(options)

    source: _native.Array | _native.Group | tuple[NDArray[Any], str, bool]
    picks: list[int | tuple[int, int, int]] = []
    if isinstance(src, np.ndarray | np.generic | Array | Group):
        _refuse_options(options.get("src_options"), "src_options")
    else:
        src = open_at(Location(src, options.get("src_options")), False, run(limits))
    if isinstance(src, Group):
        if select is not ...:
            raise InvalidArgumentError("select picks part of an array, and the source is a group")
        source = src._handle
    elif isinstance(src, Array):
        source = src._handle
        picks = _stored_part(source, select)
    else:
        source = to_source(_numpy_part(np.asarray(src), select))

    with listening(options.get("progress")) as listener:
        how = run(limits, listener, trace)
        return job(source, destination.native, native_options(options, picks), how)


def _absolute(target: Any) -> Any:
    """The same array, group or location, for a process with another working folder."""
    if isinstance(target, Array | Group):
        return target
    return _native.absolute_url(to_path(target, "a location"))


def _refuse_options(options: StorageOptions | None, name: str) -> None:
    if options:
        raise InvalidArgumentError(f"{name} goes with a location, not with an array")


def _stored_part(source: _native.Array, select: Selection) -> list[int | tuple[int, int, int]]:
    if select is ...:
        return []
    index = parse_index(select, source.shape)
    if not index.plain:
        raise UnsupportedError("select cannot step backwards through a stored array, or add axes")
    return index.picks()


def _numpy_part(values: NDArray[Any], select: Any) -> NDArray[Any]:
    # Parsing refuses index arrays, with which NumPy would make a copy.
    scalar = parse_index(select, values.shape).scalar
    return np.asarray(values[select], values.dtype if scalar else None)
