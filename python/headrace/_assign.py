"""`array[selection] = values`, with NumPy's broadcasting and casting, in bounded memory."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._index import Index, parse_index
from ._pieces import Box, cut_into_pieces
from ._run import run_options, to_limits
from ._strings import bytes_per_object, mean_length, read_strings
from ._types import VARIABLE_LENGTH, buffer_dtype
from .errors import Error, InvalidArgumentError, InvalidTypeError, ValueOverflowError

# Values that need a cast are converted and written in pieces. One of this size keeps all threads
# busy, and makes the overhead of a call negligible.
_PREFERRED_PIECE_BYTES = 32 << 20
# A piece may take this fraction of the memory limit, which leaves most of it for the write.
_PIECE_MEMORY_DIVISOR = 4
# A cast below this fraction of the limit is too small to be worth charging to it.
_SMALL_CAST_DIVISOR = 64


def assign_values(target: _native.Array, index: Index, given: Any) -> None:
    dtype = buffer_dtype(target.code)
    ready = type(given) is np.ndarray and not index.scalar
    values = given if ready else _to_ndarray(given, dtype, index)
    if values.shape != index.shape:
        _check_broadcast(values.shape, index.shape)
    if values.dtype == dtype:
        _write(target, index, values, run_options())
        return

    # A value that is repeated is cast only once.
    values = _without_repeats(values)
    value_bytes = (
        bytes_per_object(mean_length(values)) if target.code in VARIABLE_LENGTH else dtype.itemsize
    )
    if (
        values.size <= 1
        or values.size * value_bytes <= _native.default_memory() // _SMALL_CAST_DIVISOR
    ):
        _write(target, index, _cast(values, dtype), run_options())
        return
    for box, limits in _pieces(target, index, value_bytes):
        piece = values[_within(values.shape, box)]
        _write(target, index.part(box), _cast(piece, dtype), run_options(limits))


def assign_array(target: _native.Array, index: Index, source: _native.Array) -> None:
    """The library copies it if it can. Casts and broadcasts go through NumPy, in pieces."""
    if index.simple and source.shape == index.shape and source.code == target.code:
        target.write_array(index.native_selection(), source, run_options())
        return
    _check_broadcast(source.shape, index.shape)
    if os.path.realpath(source.url) == os.path.realpath(target.url):
        raise InvalidArgumentError(
            "an array cannot be assigned to itself. Read the values first, or go through a copy."
        )

    stored, dtype = buffer_dtype(source.code), buffer_dtype(target.code)
    for box, limits in _pieces(target, index, stored.itemsize + dtype.itemsize):
        wanted = parse_index(_within(source.shape, box), source.shape)
        piece = np.empty(wanted.shape, dtype if source.code in VARIABLE_LENGTH else stored)
        if source.code in VARIABLE_LENGTH:
            with _conversion_errors(dtype):
                read_strings(source, wanted, piece)
        else:
            source.read(wanted.native_selection(), piece, source.code, run_options(limits))
        _write(target, index.part(box), _cast(piece, dtype), run_options(limits))
        del piece  # Frees it before the next one is allocated.


def broadcast_values(given: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """What NumPy would assign to a selection of this shape. It is cast all at once."""
    values = _to_ndarray(given, dtype, Index((), shape, scalar=False, simple=True))
    _check_broadcast(values.shape, shape)
    return _broadcast(_cast(_without_repeats(values), dtype), shape)


def cast_values(given: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The values in this type and their own shape."""
    with _conversion_errors(dtype):
        return np.asarray(given, dtype)


def _write(target: _native.Array, index: Index, values: NDArray[Any], run: _native.Run) -> None:
    target.write(
        index.native_selection(), index.orient(_broadcast(values, index.shape)), target.code, run
    )


def _broadcast(values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    if values.shape == shape:
        return values
    extra_axes = max(values.ndim - len(shape), 0)
    return np.broadcast_to(values.reshape(values.shape[extra_axes:]), shape)


def _without_repeats(values: NDArray[Any]) -> NDArray[Any]:
    """Undoes broadcasting: each axis of stride zero shrinks to length one."""
    if 0 not in values.strides:
        return values
    return values[tuple(slice(None if step else 1) for step in values.strides)]


def _pieces(
    target: _native.Array, index: Index, bytes_per_value: int
) -> Iterator[tuple[Box, _native.Limits]]:
    """Yields each piece of the selection, with the memory limit less what the piece holds."""
    if 0 in index.shape:
        return
    memory = _native.default_memory()
    max_values = max(memory // _PIECE_MEMORY_DIVISOR // bytes_per_value, 1)
    preferred = min(_PREFERRED_PIECE_BYTES // bytes_per_value, max_values)
    grids = [grid for grid in (target.shards, target.chunks) if grid is not None]
    for box in cut_into_pieces(index, grids, lambda: preferred, max_values):
        held = math.prod(cut.stop - cut.start for cut in box) * bytes_per_value
        yield box, to_limits(max(memory - held, 1))


def _within(shape: tuple[int, ...], box: Box) -> Box:
    """The part of values of `shape` that is broadcast to `box` of the result."""
    return tuple(
        slice(None) if length == 1 else box[axis] for axis, length in enumerate(shape, -len(shape))
    )


def _check_broadcast(given: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    padded = (1,) * (len(given) - len(wanted)) + wanted
    if any(have not in (1, want) for have, want in zip(given[::-1], padded[::-1], strict=False)):
        raise InvalidArgumentError(
            f"could not broadcast values of shape {given} into a selection of shape {wanted}"
        )


def _to_ndarray(given: Any, dtype: np.dtype[Any], index: Index) -> NDArray[Any]:
    """Leaves what is already an array in its own type, and lets NumPy convert anything else."""
    with _conversion_errors(dtype):
        if index.scalar:
            one = np.empty(1, dtype)
            one[0] = given
            return one.reshape(())
        if not isinstance(given, list | tuple | range) and not np.isscalar(given):
            return np.asarray(given)
        # Only the type tells a record from a row of values.
        found = np.asarray(given, dtype if dtype.kind in "OV" else None)
        # NumPy checks Python's numbers as it assigns them, and limits the depth of lists.
        values = np.empty(found.shape[max(found.ndim - len(index.shape), 0) :], dtype)
        values[...] = given
        return values


def _cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    with _conversion_errors(dtype):
        return values.astype(dtype, copy=False)


@contextmanager
def _conversion_errors(dtype: np.dtype[Any]) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except OverflowError as error:
        raise ValueOverflowError(f"cannot store the values as {dtype}: {error}") from error
    except TypeError as error:
        raise InvalidTypeError(f"cannot store the values as {dtype}: {error}") from error
    except ValueError as error:
        raise InvalidArgumentError(f"cannot store the values as {dtype}: {error}") from error
