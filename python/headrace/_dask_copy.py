"""`copy` from a Dask array or an xarray object. Neither package is imported until one is given."""

import dataclasses
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from . import _native
from ._array import Array
from ._copy_job import plan_copy, run_copy
from ._copy_options import CopyOptions, limits_of, native_options
from ._dask_model import Lazy, Model
from ._dask_write import Sink, write_all
from ._group import Group, open_at
from ._index import parse_index
from ._location import Location, PathOrUrl, StorageOptions, display_name, to_path
from ._node import location_of
from ._portable import Portable
from ._progress import listening
from ._run import run
from ._stats import Stats, sum_stats
from ._timeline import Timeline
from ._workers import Gate, Pool
from .errors import AlreadyExistsError, Error, InvalidArgumentError, UnfinishedError

_XARRAY_KINDS = ("Dataset", "DataArray", "DataTree")
_FOR_EACH_WRITE = ("memory", "threads", "scratch", "sync", "verify")


def is_lazy(src: object) -> bool:
    kinds = [getattr(sys.modules.get("dask.array"), "Array", None)]
    kinds += [getattr(sys.modules.get("xarray"), name, None) for name in _XARRAY_KINDS]
    return any(kind is not None and isinstance(src, kind) for kind in kinds)


@contextmanager
def stand_in(
    src: Any, dst: PathOrUrl | Array, options: CopyOptions
) -> Iterator[tuple[Model, Array | Group, CopyOptions]]:
    """The source's model, the same stored without chunks, and the options for copying that."""
    for name in ("part", "src_options"):
        if options.get(name):
            raise InvalidArgumentError(f"{name} does not go with a Dask array or an xarray object")
    if options.get("executor") is not None:
        Pool(options["executor"])
    model = _model_of(src, dst, options)
    plain: CopyOptions = {"select": ..., "verify": False, "executor": None, "trace": None}
    with tempfile.TemporaryDirectory(prefix="headrace-") as folder:
        model.build(Path(folder), options.get("checksum", True))
        node = open_at(Location(folder), False, run())
        try:
            yield model, node, options | plain
        except Error as error:
            if folder not in str(error):
                raise
            raise type(error)(str(error).replace(folder, "the source")) from None


def copy_lazy(src: Any, dst: PathOrUrl | Array, options: CopyOptions) -> Stats:
    started = time.monotonic()
    with (
        stand_in(src, dst, options) as (model, node, plain),
        closing(Timeline(options.get("trace"))) as timeline,
    ):
        if isinstance(dst, Array) or _needs_staging(node, dst, plain):
            stats = _copy_staged(model, node, dst, options, plain, timeline)
        else:
            stats = _copy_to_new(model, node, dst, options, plain, timeline)
    return dataclasses.replace(stats, seconds=time.monotonic() - started)


def _is_npy(dst: PathOrUrl, options: CopyOptions) -> bool:
    return options.get("format") == "npy" or (
        not options.get("format") and os.fsdecode(dst).lower().endswith(".npy")
    )


def _model_of(src: Any, dst: PathOrUrl | Array, options: CopyOptions) -> Model:
    select = options.get("select")
    wants_array = (
        isinstance(dst, Array)
        or _is_npy(dst, options)
        or options.get("at") is not None
        or bool(options.get("pyramid"))
    )
    if select is not None and select is not ...:
        if not hasattr(src, "shape"):
            raise InvalidArgumentError("select picks part of an array. For a dataset, use isel.")
        parse_index(select, src.shape)
        src = src[select]
    if not hasattr(src, "dims"):
        if any(map(math.isnan, src.shape)):
            raise InvalidArgumentError(
                "the Dask array's shape is not known. Call its compute_chunk_sizes() first."
            )
        return Model({"": Lazy(src)})
    from ._xarray_encode import model_of, values_of

    if wants_array and hasattr(src, "variable"):
        return Model({"": Lazy(values_of(src.variable), tuple(map(str, src.dims)))})
    return model_of(src)


def _needs_staging(node: Array | Group, dst: PathOrUrl, plain: CopyOptions) -> bool:
    """Nothing shows what a graph reads, so what `dst` holds must stay until all is computed.

    And a .npy file is written by one process, from values that it can read in any order.
    """
    if plain.get("at") is not None or _is_npy(dst, plain):
        return True
    if plain.get("overwrite"):
        try:
            plan_copy(node, dst, plain | {"overwrite": False})
        except (AlreadyExistsError, UnfinishedError):
            return True
    return False


def _copy_staged(
    model: Model,
    node: Array | Group,
    dst: PathOrUrl | Array,
    given: CopyOptions,
    plain: CopyOptions,
    timeline: Timeline,
) -> Stats:
    """Stores the values as Zarr in a hidden place, and copies them from there."""
    # That makes all the checks, such as of the type and the offset.
    planned = plan_copy(node, dst, plain)
    first: CopyOptions = {}
    staging_options = given.copy()
    where = location_of(dst, given.get("dst_options"), "dst_options")
    if planned.format == "npy":
        place = _native.url_below(_staging_folder(where.url, given.get("scratch")), _staging_name())
        staged = Location(place)
        # The .npy file is synced itself, and this array is gone by the end of the call.
        staging_options["sync"] = False
    else:
        place = _native.url_below(where.url, _staging_name())
        staged = Location(place, where.options)
        if isinstance(node, Array) and not given.get("pyramid"):
            # So that the second copy has little to do.
            first = {"chunks": planned.chunks, "shards": planned.shards}
    staging_options["dst_options"] = staged.options
    how = run(limits_of(staging_options))
    try:
        stats = _copy_to_new(model, node, place, staging_options, first, timeline)
    except BaseException:
        with suppress(Error):
            _native.erase_staged(staged.native, how)
        raise
    second: CopyOptions = {"verify": bool(given.get("verify")), "src_options": staged.options}
    try:
        last = run_copy(place, dst, plain | second)
    except BaseException as error:
        error.add_note(f"The computed values are kept in {display_name(place)}.")
        raise
    _native.erase_staged(staged.native, how)
    # What was staged counts as scratch, not as output.
    return dataclasses.replace(
        stats + last,
        bytes_spilled=stats.bytes_spilled + stats.bytes_written + last.bytes_spilled,
        bytes_written=last.bytes_written,
        objects_written=last.objects_written,
    )


def _staging_name() -> bytes:
    return f".headrace-staged-{os.urandom(8).hex()}".encode()


def _staging_folder(file: bytes, scratch: PathOrUrl | None) -> bytes:
    if scratch:
        return to_path(scratch, "scratch")
    if _native.url_scheme(file):
        return tempfile.gettempdirb()
    return os.path.dirname(_native.absolute_url(file))


def _copy_to_new(
    model: Model,
    node: Array | Group,
    dst: PathOrUrl,
    given: CopyOptions,
    plain: CopyOptions,
    timeline: Timeline,
) -> Stats:
    where, limits = Location(dst, given.get("dst_options")), limits_of(given)
    copy = _native.Unfinished.begin(node._handle, where.native, native_options(plain), run(limits))
    try:
        root = _native.absolute_url(where.url)
        each: Any = {name: value for name, value in given.items() if name in _FOR_EACH_WRITE}
        jobs = []
        for model_url, url, description in copy.slots():
            path = os.fsdecode(model_url.removeprefix(node._handle.url)).replace(os.sep, "/")
            target = Portable(_open_slot, (url, where.options, description), None)
            values = _in_order(model.arrays[path.strip("/")], target.get().dims)
            jobs.append((values, Sink(target, each)))
        with listening(given.get("progress")) as listener:
            stats = write_all(jobs, Gate(root), given, listener, timeline)
            return sum_stats([*stats, Stats(**copy.finish(run(limits, listener)))])
    finally:
        # It keeps other copies out, and a traceback would keep it.
        del copy


def _in_order(source: Lazy, dims: tuple[str | None, ...] | None) -> Any:
    """An image's axes may have been put in another order."""
    if not source.dims or not dims or dims == source.dims or {*dims} != {*source.dims}:
        return source.values
    return source.values.transpose([source.dims.index(str(name)) for name in dims])


def _open_slot(url: bytes, options: StorageOptions, description: str) -> Array:
    where = Location(url, options)
    return Array(_native.open_slot(where.native, description), where)
