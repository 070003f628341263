"""A copy that the library makes in one call, in this process: from storage or from NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._array import Array
from ._copy_options import CopyOptions, copy_limits, native_options, to_word
from ._group import Group, wrap_handle
from ._index import Selection, parse_index
from ._location import Location, PathOrUrl
from ._node import location_of, refuse_storage_options
from ._progress import progress_listener
from ._run import run_options
from ._stats import Stats
from ._types import to_dtype, to_native_values
from .errors import InvalidArgumentError, UnsupportedError

Source: TypeAlias = PathOrUrl | Array | Group | NDArray[Any]
_Result = TypeVar("_Result")


@dataclass(frozen=True, repr=False)
class Plan:
    """What a copy will do. The counts are estimates, made as if every source chunk were stored."""

    source: str
    destination: str
    arrays: int
    side_files: int
    nbytes: int
    """The size of the values in all arrays."""
    axes: str
    """If an array becomes an OME-Zarr image: the axes that are taken, such as "c, y, x"."""
    shape: tuple[int, ...]
    """From here to `tile`, the fields are those of the largest array."""
    dtype: np.dtype[Any]
    format: str
    chunks: tuple[int, ...]
    shards: tuple[int, ...] | None
    codec: str
    method: str
    """One of "pass through", "tiles" and "spill"."""
    tile: tuple[int, ...]
    """The box that is held in memory at a time; empty for "pass through"."""
    threads: int
    memory: int
    """The most memory that the copy will use."""
    minimum_memory: int
    """The smallest limit under which it can run."""
    memory_limit: int
    scratch: int
    """Bytes of scratch disk."""
    objects: int
    """Destination chunks or shards."""
    objects_done: int
    """How many of those an earlier run has finished."""
    read_requests: int
    bytes_decoded: int
    _text: str

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


def run_copy(src: Source, dst: PathOrUrl | Array, options: CopyOptions) -> Stats:
    return Stats(**_call_library(_native.copy, src, dst, options, options.get("trace")))


def plan_copy(src: Source, dst: PathOrUrl | Array, options: CopyOptions) -> Plan:
    fields = _call_library(_native.plan, src, dst, options)
    fields["dtype"] = to_dtype(fields["dtype"])
    return Plan(**fields)


def prepare_parts(src: Source, dst: PathOrUrl | Array, options: CopyOptions) -> tuple[int, int]:
    """Readies `dst` for a copy in parts. Returns their number, and the bytes of all values."""
    return _call_library(_native.prepare_parts, src, dst, options)


def _call_library(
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
    limits = copy_limits(options)
    select = options.get("select")
    select = ... if select is None else select
    # Wrong arguments are refused before anything is opened.
    native_options(options)

    source: _native.Array | _native.Group | tuple[NDArray[Any], str, bool]
    selection: list[int | tuple[int, int, int]] = []
    if isinstance(src, np.ndarray | np.generic | Array | Group):
        refuse_storage_options(options.get("src_options"), "src_options")
    else:
        where = Location(src, options.get("src_options"))
        series = to_word(options.get("series"), "series")
        src = wrap_handle(_native.open_source(where.native, series, run_options(limits)), where)
    if isinstance(src, Group):
        if select is not ...:
            raise InvalidArgumentError("select picks part of an array, and the source is a group")
        source = src._handle
    elif isinstance(src, Array):
        source = src._handle
        selection = _native_selection(source, select)
    else:
        source = to_native_values(_select_from_numpy(np.asarray(src), select))

    with progress_listener(options.get("progress")) as listener:
        run = run_options(limits, listener, trace)
        return job(source, destination.native, native_options(options, selection), run)


def _native_selection(source: _native.Array, select: Selection) -> list[int | tuple[int, int, int]]:
    if select is ...:
        return []
    index = parse_index(select, source.shape)
    if not index.simple:
        raise UnsupportedError("select cannot step backwards through a stored array, or add axes")
    return index.native_selection()


def _select_from_numpy(values: NDArray[Any], select: Any) -> NDArray[Any]:
    # Parsing refuses index arrays, with which NumPy would make a copy.
    scalar = parse_index(select, values.shape).scalar
    return np.asarray(values[select], values.dtype if scalar else None)
