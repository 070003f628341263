"""Stored arrays: opening, creating, reading and writing them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._advanced_index import Indexer, has_index_arrays
from ._arguments import (
    Blocking,
    Codec,
    ShapeLike,
    to_dims,
    to_integer,
    to_layout,
    to_shape,
    to_texts,
)
from ._assign import assign_array, assign_values, cast_values
from ._attributes import Attributes, attributes_json
from ._display import array_html
from ._index import Index, Selection, parse_index
from ._location import Location, PathOrUrl, StorageOptions
from ._node import Node
from ._run import background_executor, run_options
from ._strings import read_strings
from ._to_dask import to_dask
from ._types import VARIABLE_LENGTH, buffer_dtype, from_fill_bytes, to_code, to_dtype, to_fill_bytes
from ._zarr_store import LocationLike, resolve
from .errors import InvalidArgumentError, InvalidTypeError


class Array(Node[_native.Array]):
    """A stored array or a view, such as from `open`. Index it as you would a NumPy array.

    Any number of threads and processes may read and write at once, also within one chunk. The
    shape and the attributes are those seen at opening, or at this object's last change to either.
    """

    def __init__(self, handle: _native.Array, location: Location) -> None:
        super().__init__(handle, location)
        self._code = handle.code
        self._dtype = to_dtype(self._code)
        # Whether it has been pickled for writing, so that other processes may write through it.
        self._shared = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self._handle.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The data type, always in the machine's byte order.

        Strings of any length are NumPy's StringDType (objects before NumPy 2); bytes are objects.
        """
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the values in memory, not as stored."""
        return self.size * self._dtype.itemsize

    @property
    def chunks(self) -> tuple[int, ...]:
        """The chunk shape."""
        return self._handle.chunks

    @property
    def shards(self) -> tuple[int, ...] | None:
        """The shard shape, or None if each chunk is stored by itself."""
        return self._handle.shards

    @property
    def codec(self) -> str:
        """A label such as "blosc-lz4:5" or "shuffle+gzip:4". It omits a trailing crc32c."""
        return self._handle.codec

    @property
    def checksum(self) -> bool:
        """Whether a codec checks each chunk as it is read."""
        return self._handle.checksum

    @property
    def format(self) -> str:
        """The storage format, such as "zarr3"."""
        return self._handle.format

    @property
    def fill_value(self) -> Any:
        """The value of absent chunks. If the array defines none, they read as zero or NaT."""
        stored = self._handle.fill_value
        return None if stored is None else from_fill_bytes(stored, self._code)

    @property
    def dims(self) -> tuple[str | None, ...] | None:
        """The name of each axis, or None if the array has no names."""
        return tuple(self._handle.dims) or None

    @property
    def attrs(self) -> Attributes:
        return Attributes(lambda: self._handle.attributes, self._update_attributes)

    def __getitem__(self, selection: Any) -> Any:
        handle = self._handle
        if self._code not in VARIABLE_LENGTH:
            values = handle.read_plain(selection, np.empty, self._dtype, self._code, run_options())
            if values is not None:
                return values
        if has_index_arrays(selection):
            return Indexer(self, "numpy")[selection]
        return self._read(handle, parse_index(selection, handle.shape), None)

    @property
    def oindex(self) -> Indexer:
        """Reads or writes with a list of integers or a mask on any axes, each by itself.

        `a.oindex[rows, columns]` is NumPy's `a[np.ix_(rows, columns)]`.
        """
        return Indexer(self, "outer")

    @property
    def vindex(self) -> Indexer:
        """Reads or writes points: arrays of integers, which are broadcast together, or masks.

        `a.vindex[rows, columns]` is NumPy's `a[rows, columns]`, except that the axes of the points
        always come before those of slices.
        """
        return Indexer(self, "points")

    def read(self, selection: Selection = ..., out: NDArray[Any] | None = None) -> Any:
        """Returns `self[selection]`, or fills `out` with it and returns that.

        `out` must have the selection's shape and the array's type; it need not be contiguous.
        """
        handle = self._handle
        return self._read(handle, self._check_read(handle, selection, out), out)

    def read_async(
        self, selection: Selection = ..., out: NDArray[Any] | None = None
    ) -> Future[Any]:
        """Starts `read` in the background. Wrong arguments raise at once."""
        handle = self._handle
        return background_executor().submit(
            self._read, handle, self._check_read(handle, selection, out), out
        )

    def __setitem__(self, selection: Any, values: Any) -> None:
        if has_index_arrays(selection):
            Indexer(self, "numpy")[selection] = values
            return
        handle = self._writable_handle()
        index = parse_index(selection, handle.shape)
        if isinstance(values, Array):
            assign_array(handle, index, values._handle)
        else:
            assign_values(handle, index, values)

    def resize(self, shape: ShapeLike) -> None:
        """Values that fall outside are erased, so that they read as fill if it grows again."""
        lengths = to_shape(shape, "shape")
        self._change(lambda handle: handle.resized(lengths, run_options()))

    def append(self, values: Any, axis: int | str = 0) -> tuple[int, ...]:
        """Grows the array along an axis, stores `values` there, and returns the new shape.

        They go after all that is stored by now, so concurrent appends never overwrite each other.
        """
        handle = self._writable_handle()
        along = self._axis_number(axis)
        # A write cannot read from its own array.
        if not isinstance(values, Array) or values._handle.url == handle.url:
            values = cast_values(values, buffer_dtype(self._code))
        others = [(*shape[:along], *shape[along + 1 :]) for shape in (values.shape, handle.shape)]
        if values.ndim != self.ndim or others[0] != others[1]:
            raise InvalidArgumentError(
                f"values of shape {values.shape} cannot be appended to {handle.shape} along axis"
                f" {along}. All other axes must match."
            )
        count = values.shape[along]
        grown = self._change(lambda handle: handle.grown(along, count, run_options()))
        end = grown.shape[along]
        Array(grown, self._location)[(slice(None),) * along + (slice(end - count, end),)] = values
        return grown.shape

    def to_dask(self, chunks: Any = None) -> Any:
        """A Dask array of the values.

        By default a task reads many chunks. `chunks` may be any size that Dask takes, or a dict by
        the number or the name of an axis.
        """
        return to_dask(self, chunks)

    def __len__(self) -> int:
        if not self.shape:
            raise InvalidTypeError("an array of no dimensions has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidArgumentError("a stored array cannot be used without reading a copy of it")
        return np.asarray(self[...], dtype)

    def __repr__(self) -> str:
        shards = "" if self.shards is None else f" shards={self.shards}"
        return (
            f"<headrace.Array {self._name()} {self.format} shape={self.shape} dtype={self.dtype}"
            f" chunks={self.chunks}{shards} codec={self.codec}>"
        )

    def _repr_html_(self) -> str:
        return array_html(self)

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        """Equal for all handles of one array, in any process."""
        options = {
            key: value for key, value in self._location.options.items() if not callable(value)
        }
        layout = (self.shape, self._code, self.chunks, self.shards, self.codec)
        return (
            "headrace",
            self._handle.url,
            repr(sorted(options.items())),
            layout,
            self._handle.fill_value,
            self._recipe and (self._recipe.token if self._reads_objects else self._recipe.identity),
        )

    def _opening(self, writable: bool) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        self._shared |= writable
        return open_array, (self._handle.url, self._location.options, "r+" if writable else "r")

    def _axis_number(self, axis: int | str) -> int:
        if isinstance(axis, str) and axis in (self.dims or ()):
            return self._handle.dims.index(axis)
        if isinstance(axis, str) or not -self.ndim <= to_integer(axis, "axis") < self.ndim:
            raise InvalidArgumentError(
                f"{self._name()} has no axis {axis!r}. It has {self.dims or self.ndim}."
            )
        return int(axis) % self.ndim

    def _check_read(self, handle: _native.Array, selection: Selection, out: object) -> Index:
        index = parse_index(selection, handle.shape)
        if out is None:
            return index
        if not isinstance(out, np.ndarray):
            raise InvalidTypeError(f"out must be a NumPy array, not {type(out).__name__}")
        if out.shape != index.shape or out.dtype != self._dtype:
            raise InvalidArgumentError(
                f"out has shape {out.shape} and type {out.dtype}, but the selection has shape"
                f" {index.shape} and type {self._dtype}"
            )
        if not out.flags.writeable:
            raise InvalidArgumentError("out is read-only")
        return index

    def _read(self, handle: _native.Array, index: Index, out: NDArray[Any] | None) -> Any:
        values = np.empty(index.shape, self._dtype) if out is None else np.asarray(out)
        if self._code in VARIABLE_LENGTH:
            read_strings(handle, index, values)
        else:
            handle.read(index.native_selection(), index.orient(values), self._code, run_options())
        if out is not None:
            return out
        return values[()] if index.scalar else values


def open_array(
    location: PathOrUrl, storage_options: StorageOptions | None, mode: Literal["r", "r+"]
) -> Array:
    """Opens an array that has been pickled."""
    where = Location(location, storage_options)
    array = Array(_native.Array.open(where.native, mode == "r+", run_options()), where)
    array._shared = mode == "r+"
    return array


def create(
    location: LocationLike,
    shape: ShapeLike,
    dtype: DTypeLike,
    *,
    chunks: Blocking = "auto",
    shards: Blocking = None,
    codec: Codec = "blosc-zstd:1",
    checksum: bool = True,
    format: str | None = None,
    fill_value: Any = 0,
    dims: Sequence[str | None] | None = None,
    attrs: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
) -> Array:
    """Makes an array that holds `fill_value` everywhere, and opens it for writing.

    A `dtype` of `str` or `bytes` holds values of any length.
    `chunks` and `shards` are shapes, "auto" or None. `codec` is NAME[:LEVEL], None, or the
    format's own JSON. With `checksum`, Zarr v3 chunks that are compressed by NAME get a crc32c.
    `overwrite` replaces an array, a group or an unfinished copy, nothing else.
    """
    where = Location(*resolve(location, storage_options, writes=True))
    code = to_code(dtype)
    lengths = to_shape(shape, "shape")
    if isinstance(dims, str) and len(lengths) > 1:
        dims = (
            list(dims) if len(dims) == len(lengths) and "," not in dims else to_texts(dims, "dims")
        )
    spec = _native.ArraySpec(
        lengths,
        code,
        to_layout(format, chunks, shards, codec, checksum),
        to_fill_bytes(fill_value, code),
        to_dims(dims),
        attributes_json({} if attrs is None else attrs),
        bool(overwrite),
    )
    return Array(_native.Array.create(where.native, spec, run_options()), where)
