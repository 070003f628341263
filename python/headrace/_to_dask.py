"""Stored arrays as Dask arrays."""

import importlib
import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._index import Selection
from ._task_shapes import task_shape, task_unit
from .errors import InvalidArgumentError

if TYPE_CHECKING:
    from ._array import Array

# With this many tasks, Dask takes seconds and over a gigabyte to compute even one of them.
_MAX_TASKS = 1 << 22


def dask_array_module() -> Any:
    try:
        return importlib.import_module("dask.array")
    except ImportError as error:
        raise ImportError("this needs Dask: pip install 'dask[array]'") from error


def to_dask(array: "Array", chunks: Any) -> Any:
    module = dask_array_module()
    default_shape = task_shape(array)
    if chunks is None:
        chunks = default_shape
    elif isinstance(chunks, dict):
        axes = {name: axis for axis, name in enumerate(array.dims or ())}
        given = {axes.get(key, key): extent for key, extent in chunks.items()}
        if unknown := [key for key in given if key not in range(-array.ndim, array.ndim)]:
            raise InvalidArgumentError(f"{array._name()} has no axis {unknown[0]!r}")
        chunks = tuple(
            given.get(axis, given.get(axis - array.ndim, n)) for axis, n in enumerate(default_shape)
        )
    _require_few_tasks(array, chunks, default_shape)
    blocks = module.core.normalize_chunks(
        chunks, array.shape, dtype=array.dtype, previous_chunks=task_unit(array)
    )
    # A cluster caches results by name, so the name must change with every write. Those of other
    # processes cannot be counted, so an array that they may write to gets a random name.
    version = os.urandom(16) if array._shared else _native.count_changes()
    token = importlib.import_module("dask.base").tokenize(array, blocks, version)
    meta = np.empty((0,) * array.ndim, array.dtype)
    return module.from_array(
        _BlockReader(array), blocks, f"headrace-{token}", fancy=False, meta=meta
    )


def _require_few_tasks(array: "Array", chunks: Any, default_shape: tuple[int, ...]) -> None:
    """Where Dask is left to choose an extent, it is taken to choose the default."""

    def blocks_along(length: int, extent: Any, default: int) -> int:
        if isinstance(extent, tuple | list):
            return len(extent)
        extent = default if isinstance(extent, str) else extent
        return -(-length // int(extent)) if extent and extent > 0 else 1

    extents = chunks if isinstance(chunks, tuple | list) else (chunks,) * array.ndim
    count = math.prod(map(blocks_along, array.shape, extents, default_shape))
    if count > _MAX_TASKS:
        raise InvalidArgumentError(
            f"{array._name()} would take {count:,} Dask tasks, and the most is {_MAX_TASKS:,}."
            " Take a part with select() first, or give larger chunks."
        )


class _BlockReader:
    """The array-like object that Dask's tasks index."""

    def __init__(self, array: "Array") -> None:
        self.shape, self.dtype, self.ndim = array.shape, array.dtype, array.ndim
        self._array = array._reference()

    def __getitem__(self, selection: Selection) -> Any:
        return np.asarray(self._array.get()[selection], self.dtype)
