"""A copy that the library makes in one call, in this process: from any source but Dask."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._array import Array
from ._copy_options import CopyOptions, copy_limits, native_options
from ._index import parse_index
from ._location import PathOrUrl
from ._node import location_of
from ._progress import progress_listener
from ._run import run_options
from ._sources import Sources
from ._stats import Stats
from ._types import to_dtype, to_native_values

Source: TypeAlias = Sources | NDArray[Any]
_Result = TypeVar("_Result")


@dataclass(frozen=True, repr=False)
class Plan:
    """What a copy will do. The counts are estimates, without what a listing shows absent."""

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
    outside_limit: str = ""
    """If the source holds memory that the limit does not cover, a sentence that says so."""

    def __repr__(self) -> str:
        return (self._text + self.outside_limit).rstrip("\n")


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
        if options.get("at") is None and options.get("append") is None:
            options = {**options, "at": (0,) * dst.ndim}
    source: Any
    if isinstance(src, Sources):
        source = src.native()
    else:
        select = options.get("select")
        if select is not None and not isinstance(select, Mapping):
            src, options = _select_from_numpy(src, select), {**options, "select": ...}
        source = to_native_values(src)
    with progress_listener(options.get("progress")) as listener:
        run = run_options(copy_limits(options), listener, trace)
        return job(source, destination.native, native_options(options), run)


def _select_from_numpy(values: NDArray[Any], select: Any) -> NDArray[Any]:
    # Parsing refuses index arrays, with which NumPy would make a copy.
    scalar = parse_index(select, values.shape).scalar
    return np.asarray(values[select], values.dtype if scalar else None)
