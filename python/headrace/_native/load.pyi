"""What native/load.cc binds."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import Array, Location, Run, StatsFields

__all__ = ["Epoch", "Loader", "LoaderField", "LoaderOptions"]

# The indices as int64, and for each field its bytes, or a list of its strings.
_Batch: TypeAlias = tuple[bytes, list[NDArray[Any] | list[str] | list[bytes]]]
_Shape: TypeAlias = tuple[int, ...]

class LoaderField:
    def __init__(
        self,
        name: str,
        path: bytes,
        axes: Sequence[int] | None,
        code: str | None,
        scale: float,
        mean: Sequence[float],
        deviation: Sequence[float],
        channel_axis: int | None,
        patch_axes: Sequence[int] | None,
    ) -> None: ...

class LoaderOptions:
    # `shuffle` is 0 (none), 1 (exact) or 2 (window), and `edge` 0 (drop), 1 (pad) or 2 (shift).
    def __init__(
        self,
        fields: Sequence[LoaderField],
        sample_ndim: int | None,
        patch: Sequence[int],
        stride: Sequence[int],
        random_patches: int | None,
        batch_size: int,
        drop_last: bool,
        shuffle: int,
        window: int | None,
        seed: int,
        edge: int,
        block: Sequence[int],
        cache: bytes | None,
        cache_size: int | None,
    ) -> None: ...

class Epoch:
    # None at the end, after stop(), and in a forked child.
    def next(self, run: Run, /) -> _Batch | None: ...
    def memory_wanted(self) -> list[int]: ...
    def supply(self, addresses: Sequence[int], /) -> None: ...
    def stop(self) -> None: ...
    def stats(self) -> StatsFields: ...

class Loader:
    @staticmethod
    def glob(pattern: Location, run: Run, /) -> list[bytes]: ...
    @staticmethod
    def open(
        stores: list[Location | list[Array]], options: LoaderOptions, run: Run, /
    ) -> Loader: ...
    # A tuple has the first number and the count of a range.
    def select(
        self,
        indices: tuple[int, int] | NDArray[np.int64] | None,
        weights: NDArray[np.float64] | None,
        store_weights: NDArray[np.float64] | None,
        samples: int | None,
    ) -> Loader: ...
    def for_rank(self, rank: int, world_size: int, /) -> Loader: ...
    def remainder(self, batches_done: int, rank: int, world_size: int, /) -> Loader: ...
    # For each field: the stored code and shape, the delivered ones, the axes and the channel axis.
    @property
    def columns(self) -> list[tuple[str, _Shape, str, _Shape, _Shape, int]]: ...
    @property
    def samples(self) -> int: ...
    @property
    def batches(self) -> int: ...
    @property
    def window(self) -> int: ...
    @property
    def fingerprint(self) -> int: ...
    def locate(self, indices: Sequence[int], /) -> list[list[int]]: ...
    def start(
        self,
        epoch: int,
        first_batch: int,
        as_stored: Sequence[bool],
        supplied_memory: bool,
        run: Run,
        /,
    ) -> Epoch: ...
    def read(self, indices: Sequence[int], run: Run, /) -> _Batch: ...
    def read_all(self, epoch: int, run: Run, /) -> _Batch: ...
