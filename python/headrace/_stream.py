"""Saving frames as they arrive."""

import json
import math
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from types import TracebackType
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._arguments import (
    Blocking,
    Codec,
    ShapeLike,
    Size,
    to_dims,
    to_integer,
    to_json,
    to_layout,
    to_shape,
    to_text,
    to_texts,
)
from ._attributes import attributes_json
from ._copy_options import VoxelSize, to_pyramid
from ._location import Location, PathOrUrl, StorageOptions
from ._run import run_options, to_limits
from ._stats import Stats
from ._types import to_code, to_dtype, to_native_values
from .errors import Error, InvalidArgumentError, InvalidTypeError, StallError

FrameMetadata: TypeAlias = Mapping[str, Any]
Positions: TypeAlias = str | Sequence[str] | Mapping[str, Mapping[str, float | None]]


@dataclass(frozen=True, eq=False)
class StreamStats(Stats):
    """What a stream has done since it was opened."""

    frames: int
    frames_per_second: float
    """Measured from the first append."""
    backlog: int
    """Frames that are accepted, and not yet encoded and written."""
    peak_backlog: int
    stall_seconds: float
    """How long appends have waited for memory."""
    longest_stall: float
    """The longest wait of a single append, in seconds."""

    def __str__(self) -> str:
        return (
            f"{self.frames} frames at {self.frames_per_second:.1f}/s; backlog {self.backlog}, at"
            f" most {self.peak_backlog}; longest stall {self.longest_stall:.3f} s\n"
            f"{super().__str__()}"
        )


class Stream:
    """A growing array, from `stream`. Threads may share it, but a forked child cannot use it.

    Once a write has failed, `append`, `flush` and `close` raise that error, which says how many
    frames are safe. Any other error leaves the stream as it was.
    """

    def __init__(self, handle: _native.Stream, location: Location, name: str, timeout: float):
        self._handle = handle
        self._name = name
        self._timeout = timeout
        self._code = handle.code
        self._dtype = to_dtype(self._code)
        self._frame_shape = handle.frame_shape
        # A stream that is garbage collected, or still open at exit, keeps its frames too.
        self._closer = weakref.finalize(self, _finalize, handle, location, os.getpid())
        self._location = location

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self._frame_shape

    @property
    def inner_shape(self) -> tuple[int, ...]:
        return self._handle.inner_shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def frames(self) -> int:
        """The array's frames so far, with those that it had at the start."""
        return self._handle.frames

    @property
    def safe_frames(self) -> int:
        """How many frames would survive a kill, or with `sync`, a power cut."""
        return self._handle.safe_frames

    @property
    def closed(self) -> bool:
        return self._handle.closed

    @property
    def stats(self) -> StreamStats:
        return StreamStats(**self._handle.stats())

    def append(
        self,
        frames: ArrayLike,
        timeout: float | None = None,
        *,
        metadata: FrameMetadata | Sequence[FrameMetadata | None] | None = None,
        borrow: bool = False,
    ) -> None:
        """Copies one frame or a stack of them; the caller's buffer is free on return.

        `metadata` is a dict for all of these frames, or a list with an entry for each. With
        `borrow`, the frames are not copied, and must not change until they are written. The stream
        keeps a reference until then, and at the latest until `flush` or `close`.

        It waits while memory is full. After `timeout` seconds of that (by default the stream's),
        it raises `StallError`, whose `taken` says how much of a stack was taken.
        """
        values, _, swapped = to_native_values(self._as_stack(frames))
        texts = _to_metadata(metadata, len(values))
        seconds = self._timeout if timeout is None else _to_seconds(timeout)
        taken = self._handle.append(
            values, self._code, swapped, texts, bool(borrow), seconds, run_options()
        )
        if taken < len(values):
            error = StallError(
                f"{self._name}: had no room after {seconds:g} s, and took {taken} of {len(values)}"
                " frames. Append the rest again; more memory or a faster codec would help."
            )
            error.taken = taken
            raise error

    def skip(self, count: int = 1) -> None:
        """Passes over frames that the camera dropped. They get the fill value."""
        self._handle.skip(to_integer(count, "skip"), run_options())

    def flush(self) -> None:
        """Makes all frames so far safe, and readable by any reader."""
        self._handle.flush(run_options())

    def close(self) -> StreamStats:
        """Flushes, and removes the stream's temporary files. Closing again does nothing."""
        self._handle.close(run_options())
        self._closer.detach()
        return self.stats

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.close()
        except Error as failure:
            # The block may be ending because an append has raised this very failure.
            if error is None or failure.args != error.args:
                raise

    def __repr__(self) -> str:
        return (
            f"<headrace.Stream {self._name!r} frames={self.frames} frame_shape={self.frame_shape}"
            f" dtype={self.dtype}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        raise InvalidTypeError("a stream belongs to one process, so it cannot be pickled")

    def _as_stack(self, frames: ArrayLike) -> NDArray[Any]:
        try:
            values = np.asarray(frames)
        except ValueError as error:
            raise InvalidArgumentError(f"{self._name}: these are not frames: {error}") from None
        outer = values.shape[: max(values.ndim - len(self._frame_shape), 0)]
        fits = values.shape[len(outer) :] == self._frame_shape and (
            len(outer) <= 1 or outer[1:] == self.inner_shape[1 - len(outer) :]
        )
        if not fits or not np.can_cast(values.dtype, self._dtype, "equiv"):
            raise InvalidArgumentError(
                f"{self._name}: takes frames of {self._frame_shape} {self._dtype}, not"
                f" {values.shape} {values.dtype}"
            )
        return values.reshape(math.prod(outer), *self._frame_shape)


def stream(
    location: PathOrUrl,
    frame_shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    *,
    inner_shape: ShapeLike = (),
    chunks: Blocking = "auto",
    shards: Blocking = None,
    codec: Codec = "blosc-zstd:1",
    checksum: bool = True,
    format: str | None = None,
    dims: Sequence[str | None] | None = None,
    positions: Positions | None = None,
    channels: str | Sequence[str] | None = None,
    attrs: Mapping[str, Any] | None = None,
    pyramid: Literal["auto"] | int | None = None,
    voxel_size: VoxelSize | None = None,
    append: bool = False,
    overwrite: bool = False,
    timeout: float | None = None,
    memory: Size | None = None,
    threads: int | None = None,
    sync: bool | None = None,
    scratch: PathOrUrl | None = None,
    trace: PathOrUrl | None = None,
    storage_options: StorageOptions | None = None,
) -> Stream:
    """Starts an array of the shape (0, *inner_shape, *frame_shape), whose first axis grows.

    Frames fill the axes of `inner_shape`, such as channel and z, in C order. `dims`, `chunks` and
    `shards` have all axes, in that order of acquisition.

    `pyramid`, `channels` or `positions` make the location OME-Zarr, with the axes in its order.
    Each index of the axis "p" is then an image of its own. `positions` names them, as wells such
    as "A/1" for a plate. It may map each name to its "x", "y" and "z" on the stage, in micrometres.

    With `append`, it continues the existing array after its last safe frame, in the same layout.
    """
    where = Location(location, storage_options)
    seconds = math.inf if timeout is None else _to_seconds(timeout)
    places, channel_names = _to_positions(positions), to_texts(channels, "channels")
    if (places or channel_names) and (pyramid is None or pyramid is False):
        pyramid = 1
    handle = _native.Stream.open(
        where.native,
        None if frame_shape is None else to_shape(frame_shape, "frame_shape"),
        None if dtype is None else to_code(dtype),
        to_shape(inner_shape, "inner_shape"),
        to_layout(format, chunks, shards, codec, checksum),
        to_dims(dims.replace(" ", "").split(",") if isinstance(dims, str) else dims),
        attributes_json({} if attrs is None else attrs),
        to_pyramid({"pyramid": pyramid, "voxel_size": voxel_size}),
        bool(append),
        bool(overwrite),
        places,
        channel_names,
        run_options(to_limits(memory, threads, sync, scratch), trace=trace),
    )
    name = _native.printable(_native.redact_url(where.url))
    return Stream(handle, where, name, seconds)


def frame_metadata(
    location: PathOrUrl, *, storage_options: StorageOptions | None = None
) -> list[dict[str, Any] | None]:
    """What `append` was given for each safe frame of a stream, in the order of acquisition."""
    where = Location(location, storage_options)
    texts = _native.frame_metadata(where.native, run_options())
    return [None if text is None else json.loads(text) for text in texts]


def _to_positions(positions: object) -> list[tuple[str, dict[str, float]]]:
    if positions is None:
        return []
    if isinstance(positions, set | frozenset) or not isinstance(positions, Iterable):
        raise InvalidTypeError(f"positions takes names in order, not {positions!r}")
    names = to_texts(positions, "a position's name")
    if not names:
        raise InvalidArgumentError("positions is empty")
    stages = positions.values() if isinstance(positions, Mapping) else [{}] * len(names)
    return [(name, _to_stage(name, stage)) for name, stage in zip(names, stages, strict=True)]


def _to_stage(name: str, stage: object) -> dict[str, float]:
    if isinstance(stage, Mapping):
        stated = {axis: value for axis, value in stage.items() if value is not None}
        if all(isinstance(value, Real) for value in stated.values()):
            return {to_text(axis, "an axis").lower(): float(stated[axis]) for axis in stated}
    raise InvalidTypeError(
        f"the position {name!r} takes coordinates such as {{'x': 100, 'y': 0}}, not {stage!r}"
    )


def _to_metadata(metadata: object, count: int) -> list[str]:
    """A JSON text for each frame, which is empty for none."""

    def text_of(entry: object) -> str:
        if entry is None:
            return ""
        if not isinstance(entry, Mapping):
            raise InvalidTypeError(f"a frame's metadata must be a dict, not {type(entry).__name__}")
        return to_json(entry, "a frame's metadata", times_as_text=True)

    if not isinstance(metadata, list | tuple):
        return [] if metadata is None else [text_of(metadata)] * count
    if len(metadata) != count:
        raise InvalidArgumentError(f"metadata needs {count} entries, and has {len(metadata)}")
    return [text_of(entry) for entry in metadata]


def _to_seconds(timeout: object) -> float:
    if not isinstance(timeout, Real):
        raise InvalidTypeError(f"timeout must be a number of seconds, not {timeout!r}")
    if not float(timeout) >= 0:
        raise InvalidArgumentError("timeout must be zero or more")
    return float(timeout)


def _finalize(handle: _native.Stream, location: Location, process: int) -> None:
    """`location` is here so that its credentials outlive the stream."""
    if os.getpid() == process:
        handle.close(run_options())
