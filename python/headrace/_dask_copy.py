"""`copy` from a Dask array or an xarray object. Neither package is imported until one is given."""

import dataclasses
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import _native
from ._arguments import to_shape
from ._array import Array
from ._copy_options import CopyOptions, limits_of, native_options
from ._dask_model import Lazy, Model
from ._dask_sources import refuse_overlap
from ._dask_write import Sink, write_all
from ._group import Group, open, open_at
from ._index import parse_index
from ._location import Location, PathOrUrl, StorageOptions, to_path
from ._portable import Portable
from ._progress import listening
from ._run import run
from ._stats import Stats
from ._timeline import Timeline, tracing
from ._workers import Gate, Pool
from .errors import Error, InvalidArgumentError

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
    if isinstance(dst, Array) or options.get("overwrite") or options.get("at") is not None:
        address = (
            dst._address()
            if isinstance(dst, Array)
            else (to_path(dst, "dst"), options.get("dst_options") or {})
        )
        refuse_overlap([array.values for array in model.arrays.values()], *address)
    plain: CopyOptions = {"select": ..., "verify": False, "executor": None, "trace": None}
    with tempfile.TemporaryDirectory(prefix="headrace-") as folder:
        model.build(Path(folder))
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
        tracing(options.get("trace")) as timeline,
    ):
        if isinstance(dst, Array) or options.get("at") is not None:
            stats = _copy_into(model, node, dst, options, plain, timeline)
        elif _is_npy(dst, options):
            stats = _copy_through_zarr(model, node, dst, options, plain, timeline)
        else:
            stats = _copy_to_new(model, node, dst, options, plain, timeline)
    return dataclasses.replace(sum(stats[1:], stats[0]), seconds=time.monotonic() - started)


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


def _copy_into(
    model: Model,
    node: Array | Group,
    dst: PathOrUrl | Array,
    given: CopyOptions,
    plain: CopyOptions,
    timeline: Timeline,
) -> list[Stats]:
    from ._copy import plan

    # That makes all the checks, such as of the type and the offset.
    plan(node, dst, **plain)
    target = dst if isinstance(dst, Array) else open(dst, "r+", given.get("dst_options"))
    at = given.get("at")
    offset = (0,) * target.ndim if at is None else to_shape(at, "at")
    sink = _sink(Portable.of(target, "r+"), offset, given)
    with listening(given.get("progress")) as listener:
        jobs = [(model.arrays[""].values, sink)]
        return write_all(jobs, Gate(target._handle.url), given, listener, timeline)


def _copy_through_zarr(
    model: Model,
    node: Array | Group,
    dst: PathOrUrl,
    given: CopyOptions,
    plain: CopyOptions,
    timeline: Timeline,
) -> list[Stats]:
    """A .npy file is written by one process, from values that it can read in any order."""
    from ._copy import copy, plan

    plan(node, dst, **plain)
    name, scratch = os.fsdecode(dst), given.get("scratch")
    near = None if "://" in name else os.path.dirname(os.path.abspath(name))
    if near is not None:
        os.makedirs(near, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".headrace-", dir=os.fsdecode(scratch) if scratch else near
    ) as folder:
        staged = os.path.join(folder, "values.zarr")
        first: CopyOptions = {**given, "dst_options": None, "sync": False}
        stats = _copy_to_new(model, node, staged, first, {}, timeline)
        plain["verify"] = bool(given.get("verify"))
        return [*stats, copy(staged, dst, **plain)]


def _copy_to_new(
    model: Model,
    node: Array | Group,
    dst: PathOrUrl,
    given: CopyOptions,
    plain: CopyOptions,
    timeline: Timeline,
) -> list[Stats]:
    where, limits = Location(dst, given.get("dst_options")), limits_of(given)
    copy = _native.Unfinished.begin(node._handle, where.native, native_options(plain), run(limits))
    try:
        root = to_path(dst, "dst")
        root = root if b"://" in root else os.path.abspath(root)
        jobs = []
        for model_url, url, description in copy.slots():
            path = os.fsdecode(model_url.removeprefix(node._handle.url)).replace(os.sep, "/")
            target = Portable(_open_slot, (url, where.options, description), None)
            values = _in_order(model.arrays[path.strip("/")], target.get().dims)
            jobs.append((values, _sink(target, (0,) * values.ndim, given)))
        with listening(given.get("progress")) as listener:
            stats = write_all(jobs, Gate(root), given, listener, timeline)
            return [*stats, Stats._from_json(copy.finish(run(limits, listener)))]
    finally:
        # It keeps other copies out, and a traceback would keep it.
        del copy


def _in_order(source: Lazy, dims: tuple[str | None, ...] | None) -> Any:
    """An image's axes may have been put in another order."""
    if not source.dims or not dims or dims == source.dims or {*dims} != {*source.dims}:
        return source.values
    return source.values.transpose([source.dims.index(str(name)) for name in dims])


def _sink(target: Portable, offset: tuple[int, ...], given: CopyOptions) -> Sink:
    each: Any = {name: value for name, value in given.items() if name in _FOR_EACH_WRITE}
    return Sink(target, offset, each)


def _open_slot(url: bytes, options: StorageOptions, description: str) -> Array:
    where = Location(url, options)
    return Array(_native.open_slot(where.native, description), where)
