"""The lazy values of an xarray variable."""

import asyncio
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from ._array import Array
from .errors import IndexingError


class IndexPrefetcher:
    """xarray loads index coordinates one by one. At the first, this reads all in parallel."""

    def __init__(self) -> None:
        self._waiting: list[Array] = []
        self._reads: dict[int, Future[Any]] = {}

    def add(self, array: Array) -> None:
        self._waiting.append(array)

    def load(self, array: Array) -> Any:
        waiting, self._waiting = self._waiting, []
        if len(waiting) > 1:
            reads = {id(each): each.read_async() for each in waiting}
            wait(reads.values())
            self._reads = reads
        read = self._reads.pop(id(array), None)
        return array[...] if read is None else read.result()


class LazyValues(BackendArray):
    """What xarray indexes. `indexes` is given for an index coordinate only."""

    def __init__(self, array: Array, dtype: np.dtype[Any], indexes: IndexPrefetcher | None) -> None:
        self.shape = array.shape
        self.dtype = dtype
        self._array = array._reference()
        self._indexes = indexes
        if indexes is not None:
            indexes.add(array)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        array = self._array.get()
        # An unpickled array may have grown since.
        items = tuple(map(_bounded, key.tuple, self.shape))
        if isinstance(key, indexing.VectorizedIndexer):
            values = array.vindex[items]
        elif self._indexes is not None and isinstance(items[0], slice) and items == self._whole():
            values = self._indexes.load(array)
        elif isinstance(key, indexing.OuterIndexer):
            values = array.oindex[(*items, ...)]
        else:
            values = array[(*items, ...)]
        element = dict(self.dtype.metadata or ()).get("element_type")
        if element is bytes or (element is str and array.dtype.kind == "O"):
            strings = [_converted(value, element) for value in values.flat]
            values = np.array(strings, object).reshape(values.shape)
        return np.asarray(values, self.dtype)

    async def async_getitem(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        return await asyncio.to_thread(self.__getitem__, key)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_indexes": None}

    def _whole(self) -> tuple[slice, ...]:
        return tuple(slice(0, length, 1) for length in self.shape)


def _converted(string: str | bytes, wanted: type) -> str | bytes:
    if isinstance(string, str):
        return string if wanted is str else string.encode()
    return string.decode(errors="backslashreplace") if wanted is str else string


def _bounded(item: Any, length: int) -> Any:
    """The same index, without counting from the end."""
    if not isinstance(item, slice):
        if np.any(item >= length) or np.any(item < -length):
            raise IndexingError(f"an index is out of bounds for an axis with size {length}")
        return item + length * (item < 0)
    picked = range(*item.indices(length))
    if not picked:
        return slice(0, 0, 1)
    return slice(picked.start, picked.stop if picked.stop >= 0 else None, picked.step)
