"""A loader's opened stores, and the arguments that they were opened with."""

import atexit
import threading
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import ShapeLike, Size, to_integer, to_shape
from ._loader_fields import Batch, Column, Field, Fields, to_fields, to_native
from ._loader_stores import Stores, list_stores, to_native_input
from ._location import Location, StorageOptions
from ._progress import ProgressListener, progress_listener
from ._run import run_options, to_limits
from ._stats import Stats
from .errors import ChangedError, InvalidArgumentError, InvalidTypeError

NumpyBatch = Batch[NDArray[Any]]

_running: set[_native.Epoch] = set()
_exiting = False


@atexit.register
def _stop_epochs() -> None:
    """Workers must not be in the codec and network libraries while those are torn down."""
    global _exiting
    _exiting = True
    for epoch in _running.copy():
        epoch.stop()


@dataclass(frozen=True)
class Ordering:
    """The arguments that decide which samples each batch has, apart from the rank."""

    sample_ndim: int | None
    patch: list[int]
    stride: list[int]
    random_patches: int | None
    batch_size: int
    drop_last: bool
    shuffle: bool | Literal["window"]
    window: int | None
    seed: int
    world_size: int


def to_ordering(
    sample_ndim: int | None = None,
    patch: ShapeLike | None = None,
    stride: ShapeLike | None = None,
    random_patches: int | None = None,
    batch_size: int = 1,
    drop_last: bool = False,
    shuffle: bool | Literal["window"] = False,
    window: int | None = None,
    seed: int = 0,
    world_size: int = 1,
) -> Ordering:
    if not isinstance(shuffle, str | int | np.bool_) or shuffle not in (True, False, "window"):
        raise InvalidArgumentError(f"shuffle must be True, False or 'window', not {shuffle!r}")
    return Ordering(
        None if sample_ndim is None else to_integer(sample_ndim, "sample_ndim", bits=32),
        [] if patch is None else list(to_shape(patch, "patch")),
        [] if stride is None else list(to_shape(stride, "stride")),
        None if random_patches is None else to_integer(random_patches, "random_patches"),
        to_integer(batch_size, "batch_size"),
        bool(drop_last),
        "window" if shuffle == "window" else bool(shuffle),
        None if window is None else to_integer(window, "window"),
        to_integer(seed, "seed", bits=65) % 2**64,
        to_integer(world_size, "world_size"),
    )


class SampleSource:
    """The opened stores. It pickles as its arguments, with patterns expanded, and reopens them."""

    def __init__(
        self,
        stores: Stores,
        fields: Fields,
        ordering: Ordering,
        rank: int,
        memory: Size | None,
        threads: int | None,
        storage_options: StorageOptions | None,
    ) -> None:
        listed = list_stores(stores, storage_options)
        if fields is None and listed and isinstance(listed[0], dict):
            fields = list(listed[0])
        self._open(listed, to_fields(fields), ordering, rank, memory, threads, storage_options)

    def _open(self, *arguments: Any) -> None:
        self._arguments = arguments
        stores, fields, ordering, rank, memory, threads, storage_options = arguments
        self.stores: list[Any] = stores
        self.fields: dict[str, Field] = fields
        self.ordering: Ordering = ordering
        self._limits = to_limits(memory, threads)
        self._locations: list[Location] = []
        options = _native.LoaderOptions(
            [to_native(name, field) for name, field in self.fields.items()],
            **{**vars(ordering), "shuffle": (False, True, "window").index(ordering.shuffle)},
            rank=to_integer(rank, "rank"),
        )
        inputs = [
            to_native_input(one, list(fields), storage_options, self._locations) for one in stores
        ]
        self.handle = _native.Loader.open(inputs, options, run_options(self._limits))
        self.columns = [Column(*column) for column in self.handle.columns]
        self.fingerprint = f"{self.handle.fingerprint:016x}"
        self._latest: _native.Epoch | Stats | None = None

    def __getstate__(self) -> tuple[Any, ...]:
        return self._arguments, self.fingerprint

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._open(*state[0])
        if self.fingerprint != state[1]:
            raise ChangedError("the loader's stores have changed since it was pickled")

    def stats(self) -> Stats | None:
        latest = self._latest
        return Stats(**latest.stats()) if isinstance(latest, _native.Epoch) else latest

    def batches(
        self, epoch: int, first: int, as_stored: Sequence[bool] = ()
    ) -> Generator[NumpyBatch, None, None]:
        # An epoch ends early only in a forked child, which starts its own, and at exit.
        while first < self.handle.batches:
            if _exiting and threading.current_thread() is not threading.main_thread():
                # A daemon thread must not start an epoch now, nor see its loop end too soon.
                threading.Event().wait()
            self._latest = running = self.handle.start(
                epoch, first, as_stored, run_options(self._limits)
            )
            try:
                _running.add(running)
                while (found := running.next(run_options())) is not None:
                    first += 1
                    yield self._to_batch(found, as_stored)
                    del found
            finally:
                running.stop()
                _running.discard(running)
                if self._latest is running:
                    self._latest = Stats(**running.stats())

    def read(self, indices: Iterable[SupportsIndex]) -> NumpyBatch:
        return self._to_batch(self.handle.read(self.to_indices(indices), run_options(self._limits)))

    def read_all(self, epoch: int, progress: bool | ProgressListener | None) -> NumpyBatch:
        with progress_listener(progress) as listener:
            return self._to_batch(self.handle.read_all(epoch, run_options(self._limits, listener)))

    def to_indices(self, indices: Iterable[SupportsIndex]) -> list[int]:
        """Validates the numbers of samples. Negative ones count from the end."""
        if not np.iterable(indices):
            raise InvalidTypeError(f"indices must be a list of numbers, not {indices!r}")
        if hasattr(indices, "tolist"):
            indices = indices.tolist()
        size = self.handle.samples
        numbers = []
        for index in indices:
            if isinstance(index, bool | np.bool_):
                raise InvalidTypeError("indices must be the numbers of samples, not a mask")
            number = to_integer(index, "an index")
            numbers.append(number + size if -size <= number < 0 else number)
        return numbers

    def _to_batch(self, found: Any, as_stored: Sequence[bool] = ()) -> NumpyBatch:
        indices = np.frombuffer(found[0], np.int64).copy()
        stored = as_stored or [False] * len(self.columns)
        parts = zip(self.fields, self.columns, found[1], stored, strict=True)
        return Batch(
            {name: column.to_array(data, len(indices), raw) for name, column, data, raw in parts},
            indices,
        )
