"""Any zarr `Store`, as the library's ExternalStore.

The library's threads call the methods, which start a coroutine on zarr-python's event loop.
"""

import asyncio
import json
import os
import re
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import wait
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from types import MethodType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from zarr.abc.store import RangeByteRequest, Store, SuffixByteRequest
from zarr.core.buffer import cpu
from zarr.core.sync import _get_loop
from zarr.storage import MemoryStore, WrapperStore, ZipStore

_Bytes: TypeAlias = NDArray[np.uint8]
_Loop: TypeAlias = asyncio.AbstractEventLoop

# How long the library waits for a request before it looks for an interrupt.
_POLL_SECONDS = 0.02
# A reply that is shorter than its range shows the object's size. So this much is always asked for,
# which spares small objects a second request. kerchunk also misstates the size of inlined ones.
_MIN_RANGE = 16 << 10
# The entries of a page are examined concurrently.
_PAGE_ENTRIES = 64
_METADATA_NAMES = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")
_CHUNK_KEY = re.compile(r"(^|/)c(/\d+)*$")
_EMPTY_GROUP = cpu.Buffer.from_bytes(b'{"zarr_format": 3, "node_type": "group", "attributes": {}}')


@dataclass
class _Contents:
    """What all adapters of the same contents share. It stays the same when it is pickled."""

    store: Store
    token: str = field(default_factory=lambda: os.urandom(6).hex())
    pid: int = field(default_factory=os.getpid)
    own_files: dict[str, bytes] = field(default_factory=dict)
    """Our journals and probes, where the store cannot hold them."""


# By the store's text, since `==` alone takes two MemoryStores with equal values for the same.
_contents: weakref.WeakValueDictionary[str, _Contents] = weakref.WeakValueDictionary()


def adapt(store: Store, loop: _Loop | None = None) -> "StoreAdapter":
    """`loop` is the event loop on which the store is used, if not zarr-python's own."""
    inner = store
    while isinstance(inner, WrapperStore):
        inner = inner._store
    contents = _contents.setdefault(str(inner), _Contents(inner))
    if contents.store is not inner and contents.store != inner:
        contents = _contents[str(inner)] = _Contents(inner)
    kind = _IcechunkAdapter if type(inner).__name__ == "IcechunkStore" else StoreAdapter
    return kind(store, contents, loop)


class Request:
    def __init__(self, coroutine: Coroutine[Any, Any, Any], loop: _Loop) -> None:
        self._future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        self.result = self._future.result
        self.cancel = self._future.cancel

    def wait(self) -> bool:
        """Waits briefly, and returns whether it has ended."""
        return not wait([self._future], _POLL_SECONDS).not_done


class StoreAdapter:
    needs_metadata_first = False

    def __init__(self, store: Store, contents: _Contents, loop: _Loop | None) -> None:
        self._store = store
        self._contents = contents
        self._loop = loop
        self.latest_error: Exception | None = None
        """What the store last raised in a write."""

    @property
    def read_only(self) -> bool:
        return bool(self._store.read_only or not self._store.supports_writes)

    @property
    def is_private(self) -> bool:
        inner = self._contents.store
        backend = getattr(getattr(inner, "fs", None), "sync_fs", getattr(inner, "store", None))
        return isinstance(inner, MemoryStore | ZipStore) or type(backend).__name__ in (
            "MemoryFileSystem",  # fsspec's
            "MemoryStore",  # obstore's
        )

    @property
    def knows_sizes(self) -> bool:
        """False if the store inherits `Store.getsize`, which fetches the whole object."""
        inner = self._contents.store
        return isinstance(inner, MemoryStore) or inner.getsize != MethodType(Store.getsize, inner)

    def url(self, path: str) -> bytes:
        name = re.sub(r"\W", "", type(self._contents.store).__name__)
        return f"store://{name}~{self._contents.token}/{path}".rstrip("/").encode()

    def open(self, key: str, head: int, from_end: bool) -> Request:
        """Gives None, or the object's size and its first or last bytes."""
        return self._start(self._open(key, head, from_end))

    def read(self, key: str, offset: int, size: int) -> Request:
        return self._start(self._get(key, RangeByteRequest(offset, offset + size)))

    def write(self, key: str, data: bytes) -> Request:
        return self._start(self._change(lambda: self._set(key, data)))

    def erase(self, key: str) -> Request:
        return self._start(self._change(lambda: self._delete(key)))

    def list(self, prefix: str, recursive: bool, with_sizes: bool) -> Callable[[], Request] | None:
        """Each request gives a page of (key, whether it is a folder, size)."""
        if not self._store.supports_listing:
            return None
        keys = self._keys(prefix.rpartition("/")[0], recursive)

        async def describe(key: str) -> tuple[str, bool, int]:
            is_object = recursive or key.rpartition("/")[2] in _METADATA_NAMES
            if is_object and not with_sizes:
                return key, False, 0
            found = await self._open(key, 0, False)
            return (key, not is_object, 0) if found is None else (key, False, found[0])

        async def next_page() -> Any:
            page = []
            async for key in keys:
                page += [key] if key.startswith(prefix) else []
                if len(page) == _PAGE_ENTRIES:
                    break
            return await asyncio.gather(*map(describe, page))

        return lambda: self._start(next_page())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store, self._contents, None)

    def __repr__(self) -> str:
        return self.url("").decode()

    def _start(self, coroutine: Coroutine[Any, Any, Any]) -> Request:
        return Request(coroutine, self._loop or _get_loop())

    async def _change(self, change: Callable[[], Coroutine[Any, Any, None]]) -> None:
        # Within the pipeline, the store is the caller's own, and never one that we have pickled.
        if self.is_private and self._loop is None and self._contents.pid != os.getpid():
            raise PermissionError("it lives in another process, which would not see this change")
        try:
            await change()
        except Exception as error:
            self.latest_error = error
            raise

    async def _open(self, key: str, head: int, from_end: bool) -> tuple[int, _Bytes] | None:
        if from_end:
            return await self._open_at_end(key, head)
        asked = max(head + 1, _MIN_RANGE)
        data = await self._get(key, RangeByteRequest(0, asked)) if key else None
        if data is None:
            return None
        return await self._store.getsize(key) if len(data) == asked else len(data), data[:head]

    async def _open_at_end(self, key: str, tail: int) -> tuple[int, _Bytes] | None:
        """A shard's size is asked for together with its index."""
        data, size = await asyncio.gather(
            self._get(key, SuffixByteRequest(tail)),
            self._store.getsize(key),
            return_exceptions=True,
        )
        if data is None:
            return None
        if isinstance(size, BaseException):
            raise size
        if isinstance(data, BaseException):  # fsspec's caches cannot count from the end.
            data = await self._get(key, RangeByteRequest(max(size - tail, 0), size))
        return None if data is None else (size, data)

    async def _get(self, key: str, wanted: Any) -> _Bytes | None:
        buffer = await self._store.get(key, cpu.buffer_prototype, wanted)
        return None if buffer is None else np.ascontiguousarray(buffer.as_numpy_array()).view("u1")

    async def _set(self, key: str, data: bytes) -> None:
        if not self._store.supports_deletes:
            raise PermissionError("it cannot delete. Name a path, or one that ends in .zip.")
        await self._store.set(key, cpu.Buffer.from_bytes(data))

    async def _delete(self, key: str) -> None:
        await self._store.delete(key)

    async def _keys(self, folder: str, recursive: bool) -> AsyncIterator[str]:
        start = folder + "/" if folder else ""
        if recursive:
            async for key in self._store.list_prefix(start):
                yield key
        else:
            async for name in self._store.list_dir(folder):
                yield start + name


def _is_zarr3_key(key: str) -> bool:
    return PurePosixPath(key).name == "zarr.json" or _CHUNK_KEY.search(key) is not None


class _IcechunkAdapter(StoreAdapter):
    """A session holds only Zarr v3's metadata and chunks, and refuses all other keys and ranges.

    Nobody else sees its changes before they are committed, so our journals need not outlast it.
    """

    needs_metadata_first = True
    is_private = True

    async def _open(self, key: str, head: int, from_end: bool) -> tuple[int, _Bytes] | None:
        if not _CHUNK_KEY.search(key):
            data = await self._get(key, None)
            return None if data is None else (len(data), data[-head:] if from_end else data[:head])
        try:
            size = await self._store.getsize(key)
        except (KeyError, ValueError):
            if await self._node_type(_CHUNK_KEY.sub("", key)) == "array":
                raise
            return None
        if size == 0:
            return None
        count = max(min(head, size), 1)
        start = size - count if from_end else 0
        data = await self._get(key, RangeByteRequest(start, start + count))
        return None if data is None else (size, data[:head])

    async def _get(self, key: str, wanted: Any) -> _Bytes | None:
        if _is_zarr3_key(key):
            return await super()._get(key, wanted)
        if (own := self._contents.own_files.get(key)) is None:
            return None
        return np.frombuffer(own[wanted.start : wanted.end] if wanted else own, np.uint8)

    async def _set(self, key: str, data: bytes) -> None:
        if PurePosixPath(key).name == "zarr.json":
            # Icechunk would not keep it up to date.
            document = json.loads(data)
            if document.pop("consolidated_metadata", None) is not None:
                data = json.dumps(document, indent=2).encode()
            # zarr-python finds a node only through the groups above it.
            for parent in PurePosixPath(key).parents[1:]:
                await self._store.set_if_not_exists(str(parent / "zarr.json"), _EMPTY_GROUP)
        if _is_zarr3_key(key):
            await super()._set(key, data)
        elif "headrace-" in key:
            self._contents.own_files[key] = data
        else:
            raise ValueError("Icechunk holds only the arrays and groups of Zarr v3, and no files")

    async def _delete(self, key: str) -> None:
        self._contents.own_files.pop(key, None)
        if _is_zarr3_key(key):
            await super()._delete(key)

    async def _keys(self, folder: str, recursive: bool) -> AsyncIterator[str]:
        for key in [*self._contents.own_files]:
            if recursive or key.rpartition("/")[0] == folder:
                yield key
        while recursive and folder and not await self._node_type(folder):
            folder = folder.rpartition("/")[0]
        async for key in super()._keys(folder, recursive):
            yield key

    async def _node_type(self, folder: str) -> str | None:
        document = await self._get(str(PurePosixPath(folder, "zarr.json")), None)
        return None if document is None else str(json.loads(document.tobytes())["node_type"])
