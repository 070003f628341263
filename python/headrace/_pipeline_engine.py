"""Serves the reads and writes of one array for `headrace.zarr.Pipeline`."""

import asyncio
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import le
from typing import Any, NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.core.buffer import cpu
from zarr.storage import StorePath

from . import _native
from ._location import Location
from ._pipeline_selection import ChunkKeys, Part, Selection, join_parts, round_up, shape_for_write
from ._run import background_executor, is_reading_objects, run_options, to_limits
from ._store_adapter import StoreAdapter, adapt
from ._store_urls import native_location
from ._types import buffer_dtype
from .errors import AccessError, ChangedError, Error, StorageError, UnsupportedError

# zarr-python does not sync what it writes to a disk.
_UNSYNCED = to_limits(sync=False)
# A codec of another package may go by the name of one of ours, and differ from it.
_CODEC_PACKAGES = ("zarr", "numcodecs", "imagecodecs")

# zarr-python has one event loop for all threads, so a call that blocks it holds up the others. But
# handing a call to a thread takes longer than a small read from the page cache. So such a read runs
# on the loop, once this many in a row have been this quick.
_MAX_SMALL_READ = 1 << 20
_QUICK_SECONDS = 0.001
_QUICK_READS_NEEDED = 8


class Refusal(NamedTuple):
    """Why zarr-python's own pipeline must take a call."""

    reason: str
    """One of a few, to count them by."""
    detail: str = ""


class Engine:
    def __init__(self, metadata: Any) -> None:
        self._metadata = metadata
        rank = len(metadata.shape)
        self._keys = ChunkKeys(metadata.encode_chunk_key((0,) * rank), rank)
        # The latest context in which the array was used, and what it was opened as there.
        self._latest: tuple[tuple[Any, ...], _OpenArray | Refusal] | None = None

    async def serve(
        self, parts: Sequence[Part], buffer: Any, drop_axes: tuple[int, ...], writes: bool
    ) -> Refusal | None:
        loop = asyncio.get_running_loop()
        if refusal := _refuse_call(parts[0], buffer, writes):
            return refusal
        array = self._open(parts[0], loop)
        if isinstance(array, Refusal):
            return array
        if array.read_refusal and not writes:
            return array.read_refusal
        selection = join_parts(parts, self._keys, drop_axes)
        values = np.asarray(buffer.as_ndarray_like())
        if selection is None or not (
            values.shape == selection.shape or (writes and not values.ndim)
        ):
            return Refusal("the values do not have the shape of one whole selection")
        work = array.write if writes else array.read
        try:
            if writes or not array.read_at_once(selection, values):
                await _in_background(partial(work, parts, selection, values))
        except Error as error:
            return array.explain(error, writes)
        return None

    def _open(self, part: Part, loop: asyncio.AbstractEventLoop) -> "_OpenArray | Refusal":
        store, path, config = part[0].store, self._keys.array_path(part), part[1].config
        # A local store's root may be relative, and may move.
        root = getattr(store, "root", None)
        folder = os.path.abspath(root) if isinstance(root, os.PathLike) else None
        context = (id(store), folder, path, config, loop)
        latest = self._latest
        if latest is None or latest[0] != context:
            array: _OpenArray | Refusal
            try:
                array = _refuse_metadata(self._metadata) or _OpenArray(
                    self._metadata, store, path, config, loop
                )
            except Error as error:
                array = Refusal(str(error))
            latest = self._latest = context, array
        return latest[1]


async def _in_background(work: Callable[[_native.Run], None]) -> None:
    """It stops once the task is cancelled or the program ends, as after Ctrl-C."""
    is_awaited = True

    def poll() -> None:
        # Python waits for this thread before it runs any public exit hook.
        if not is_awaited or getattr(threading, "_SHUTTING_DOWN", False):
            raise RuntimeError("the call was cancelled, or the interpreter is shutting down")

    try:
        await asyncio.wrap_future(background_executor().submit(lambda: work(_run_options(poll))))
    finally:
        is_awaited = False


def _refuse_call(part: Part, buffer: Any, writes: bool) -> Refusal | None:
    where, spec = part[:2]
    if type(where) is not StorePath:
        return Refusal("the chunks are not in a store")
    if spec.prototype != cpu.buffer_prototype or not isinstance(
        buffer.as_ndarray_like(), np.ndarray | np.generic
    ):
        return Refusal("the buffers are not NumPy's")
    if writes and (where.store.read_only or not where.store.supports_deletes):
        return Refusal("the store is read-only, or cannot delete")
    if zarr.config.config["codec_pipeline"].get("max_decompressed_nbytes") is not None:
        return Refusal("codec_pipeline.max_decompressed_nbytes is set")
    return None


def _refuse_metadata(metadata: Any) -> Refusal | None:
    is_v2 = metadata.zarr_format == 2
    if not is_v2 and not hasattr(metadata.chunk_grid, "chunk_shape"):
        return Refusal("the chunk grid is not regular")
    codecs = [*(metadata.filters or ()), metadata.compressor] if is_v2 else metadata.codecs
    for codec in _with_inner_codecs(filter(None, codecs)):
        if type(codec).__module__.partition(".")[0] not in _CODEC_PACKAGES:
            return Refusal(f"the codec {type(codec).__name__} is of another package")
    return None


def _with_inner_codecs(codecs: Iterable[Any]) -> Iterable[Any]:
    for codec in codecs:
        yield codec
        yield from _with_inner_codecs(getattr(codec, "codecs", ()))


class _OpenArray:
    def __init__(
        self, metadata: Any, store: Any, path: str, config: Any, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._store = store  # Keeps its id from being used again.
        self._adapter: StoreAdapter | None = None
        self.read_refusal: Refusal | None = None
        if metadata.fill_value is None:
            metadata = replace(metadata, fill_value=metadata.dtype.default_scalar())
        documents = metadata.to_buffer_dict(cpu.buffer_prototype)
        document = (documents.get("zarr.json") or documents[".zarray"]).to_bytes().decode()
        # zarr-python writes a shard in part only if sharding is the array's only codec.
        names = [codec["name"] for codec in json.loads(document).get("codecs", ())]
        rules = _native.ChunkRules(
            config.write_empty_chunks,
            not getattr(config, "read_missing_chunks", True),
            names != ["sharding_indexed"],
        )

        def open_at(url: bytes, options: Any) -> _native.Array:
            self._location = Location(url, options)
            return _native.Array.open_unwatched(self._location.native, document, rules)

        try:
            native = native_location(store, path)
            handle = native and open_at(*native)
        except Error:
            handle = None  # It has an option that only the store itself knows.
        if not handle:
            self._adapter = adapt(store, loop)
            # It cannot keep other processes out, but nor does the default pipeline.
            handle = open_at(self._adapter.url(path), {"store": self._adapter, "sole_writer": True})
            if handle.shards and not self._adapter.knows_sizes:
                raise UnsupportedError("the store tells a shard's size only by reading all of it")
        self._handle: _native.Array = handle
        self._code = handle.code
        self._dtype = buffer_dtype(self._code)
        self._is_local = not _native.url_scheme(handle.url)
        self._quick_reads = 0

    def read_at_once(self, selection: Selection, out: NDArray[Any]) -> bool:
        """Returns False if `read` must do it, on a thread. It never waits long, even for memory."""
        handle = self._handle
        if not (
            self._quick_reads >= _QUICK_READS_NEEDED
            and selection.kind == "basic"
            and out.nbytes <= _MAX_SMALL_READ
            and out.dtype == self._dtype
            and all(map(le, selection.ends, handle.shape))
        ):
            return False
        started = time.perf_counter()
        done = handle.read_briefly(selection.picks, out, self._code, _run_options())
        self._note_read(started)
        return done

    def read(
        self, parts: Sequence[Part], selection: Selection, out: NDArray[Any], run: _native.Run
    ) -> None:
        handle, started = self._handle, time.perf_counter()
        if not all(map(le, selection.ends, handle.shape)):
            ends = map(round_up, selection.ends, parts[0][1].shape)
            handle = self._handle = handle.with_assumed_shape([*map(max, ends, handle.shape)])
        values = out if out.dtype == self._dtype else np.empty(out.shape, self._dtype)
        if selection.kind == "basic":
            handle.read(selection.picks, values, self._code, run)
        else:
            _native.read_picked(handle, *_to_picked(selection, values), run)
        if values is not out:
            out[...] = values
        self._note_read(started)

    def write(
        self, parts: Sequence[Part], selection: Selection, given: NDArray[Any], run: _native.Run
    ) -> None:
        handle = self._handle.with_assumed_shape(shape_for_write(parts, selection))
        values = np.broadcast_to(given.astype(self._dtype, copy=False), selection.shape)
        if selection.kind == "basic":
            handle.write(selection.picks, values, self._code, run)
        else:
            _native.write_picked(handle, *_to_picked(selection, values), run)

    def _note_read(self, started: float) -> None:
        is_quick = self._is_local and time.perf_counter() - started < _QUICK_SECONDS
        self._quick_reads = self._quick_reads + 1 if is_quick else 0

    def explain(self, error: Error, writes: bool) -> Refusal:
        """zarr-python tries again, and either raises its own error or has a way that we lack.

        But its write could undo those of others, so after a failure of the storage this raises.
        """
        if writes and isinstance(error, StorageError | ChangedError):
            raise (self._adapter and self._adapter.latest_error) or error
        refusal = Refusal(f"headrace raised {type(error).__name__}", str(error))
        if isinstance(error, AccessError) and not writes:
            self.read_refusal = refusal  # Only the store itself may have the credentials.
        return refusal


def _to_picked(selection: Selection, values: NDArray[Any]) -> tuple[list[Any], bool, NDArray[Any]]:
    """The arguments of `read_picked`, which takes a single index as a slice of one."""
    single = tuple(axis for axis, pick in enumerate(selection.picks) if isinstance(pick, int))
    picks = [(pick, pick + 1, 1) if isinstance(pick, int) else pick for pick in selection.picks]
    return picks, selection.kind == "pointwise", np.expand_dims(values, single)


def _run_options(poll: Callable[[], None] | None = None) -> _native.Run:
    # A copy may be waiting for this call while it holds the shared budget.
    if is_reading_objects():
        return run_options(to_limits(_native.default_memory(), sync=False), poll=poll)
    return run_options(_UNSYNCED, poll=poll)
