"""Batches of samples for training, straight from stored arrays."""

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Generic, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import ShapeLike, Size
from ._loader_batch import Batch as Batch
from ._loader_batch import indices_for
from ._loader_epoch import Allocate, Epoch, run_ahead
from ._loader_epoch_counter import EpochCounter
from ._loader_fields import Field as Field
from ._loader_fields import Fields
from ._loader_order import SampleOrder
from ._loader_ranks import Ranks
from ._loader_samples import Edge, RawBatch, Resources, SampleSource, to_ordering
from ._loader_selection import Indices, Numbers, Order, to_selection
from ._loader_stores import Stores
from ._location import PathOrUrl, StorageOptions
from ._progress import ProgressListener, progress_listener
from ._run import run_options
from ._stats import Stats, counted
from .errors import InvalidArgumentError, InvalidTypeError

T = TypeVar("T")


class BaseLoader(ABC, Generic[T]):
    """What the NumPy and PyTorch loaders share. `T` is the type of a batch's arrays."""

    # For each field, whether it is delivered unconverted; and where batches are decoded to.
    _as_stored: Sequence[bool] = ()
    _allocate: Allocate | None = None
    # Lightning expects this wherever there is a `sampler`.
    batch_sampler = None

    def __init__(
        self,
        stores: Stores,
        fields: Fields = None,
        *,
        sample_ndim: int | None = None,
        batch_size: int = 1,
        shuffle: bool | Literal["window"] = False,
        window: int | None = None,
        block: ShapeLike | None = None,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        indices: Indices | None = None,
        weights: ArrayLike | None = None,
        store_weights: ArrayLike | None = None,
        samples: int | None = None,
        order: Order | None = None,
        patch: ShapeLike | None = None,
        stride: ShapeLike | None = None,
        edge: Edge = "drop",
        random_patches: int | None = None,
        transform: Callable[[Batch[T]], Any] | None = None,
        memory: Size | None = None,
        threads: int | None = None,
        cache: PathOrUrl | None = None,
        cache_size: Size | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        if transform is not None and not callable(transform):
            raise InvalidTypeError(f"transform must be a function, not {type(transform).__name__}")
        ordering = to_ordering(
            sample_ndim=sample_ndim,
            patch=patch,
            stride=stride,
            random_patches=random_patches,
            batch_size=batch_size,
            drop_last=drop_last,
            shuffle=shuffle,
            window=window,
            seed=seed,
            edge=edge,
            block=block,
        )
        self._transform = transform
        self._ranks = Ranks.of(rank, world_size)
        resources = Resources(memory, threads, storage_options, cache, cache_size)
        self._source = SampleSource(stores, fields, ordering, resources)
        # Refuses a rank that is out of range.
        self._source.handle.for_rank(*self._ranks.current())
        total = self._source.handle.samples
        selection = to_selection(total, indices, weights, store_weights, samples)
        self._use_order(SampleOrder(self._source, selection, order))

    def _use_order(self, order: SampleOrder) -> None:
        self._order = order
        self._epochs = EpochCounter(order)
        self._latest: Epoch | Stats | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": None}

    @abstractmethod
    def _to_batch(self, raw: RawBatch) -> Batch[T]: ...

    def _batches(self, epoch: Epoch) -> Generator[Batch[T], None, None]:
        batches = map(self._to_batch, epoch)
        if self._transform is None:
            yield from batches
        else:
            yield from run_ahead(self._transformed(batch) for batch in batches)

    def _transformed(self, batch: Batch[T]) -> Any:
        if self._transform is None:
            return batch
        result = self._transform(batch)
        if result is None:
            raise InvalidTypeError("transform must return the batch, but returned None")
        if type(result) is dict or (isinstance(result, Batch) and result.indices is None):
            return Batch(result, indices_for(result, batch))
        return result

    def _own_batches(self, batches: range) -> range:
        """Those of this rank's batches that this process yields."""
        return batches

    def __len__(self) -> int:
        """The number of batches in a whole epoch, which is the same for every rank."""
        start = (
            self._epochs.position if isinstance(self._latest, Epoch) else self._epochs.next_start
        )
        return self._order.of_epoch(start.epoch)[0].for_rank(*self._ranks.current()).batches

    def __iter__(self) -> Generator[Batch[T], None, None]:
        """Runs one epoch. The next loop runs the next one, unless `set_epoch` says otherwise.

        Nothing happens until the first batch is asked for.
        """
        handle = self._order.resume(self._epochs.next_start, *self._ranks.current())
        position = self._epochs.begin_loop()
        left = self._own_batches(range(position.batch, handle.batches))
        # An Epoch ends early in a forked child, which then starts its own.
        while left:
            self._latest = epoch = Epoch(
                self._source, handle, position.epoch, left.start, self._as_stored, self._allocate
            )
            try:
                # Closing the epoch first ends any wait for it on another thread.
                with closing(self._batches(epoch)) as batches, closing(epoch):
                    for batch in itertools.islice(batches, len(left)):
                        position.batch, left = left.start + 1, left[1:]
                        yield batch
                        del batch  # Frees its memory for the next one.
            finally:
                if self._latest is epoch:
                    self._latest = epoch.stats()
        self._epochs.end_loop(position)

    @property
    def num_samples(self) -> int:
        """The number of samples to choose from. With patches, each position counts."""
        return self._order.handle.samples

    @property
    def indices(self) -> Numbers:
        """The numbers of those samples: a range if they are consecutive, or else an array."""
        return self._order.selection.numbers

    @property
    def stores(self) -> list[Any]:
        """The stores in the order in which their samples are numbered, with patterns expanded."""
        return list(self._source.stores)

    @property
    def window(self) -> int | None:
        """How many samples a windowed shuffle mixes."""
        return self._source.handle.window or None

    @property
    def epoch(self) -> int:
        """The epoch that is running or was left early, or else the next one."""
        return self._epochs.position.epoch

    @property
    def stats(self) -> Stats | None:
        """What the latest epoch has done so far."""
        latest = self._latest
        return latest.stats() if isinstance(latest, Epoch) else latest

    @property
    def sampler(self) -> EpochCounter:
        """Where Lightning announces its epochs."""
        return self._epochs

    def split(self, *fractions: float, shuffle: bool = False) -> tuple[Self, ...]:
        """Loaders like this one, for consecutive runs of its samples or for random subsets.

        They share its open stores. Any number of draws or random patches is divided too.
        """
        if self._order.order is not None:
            raise InvalidArgumentError("a loader with its own order cannot be split")
        ordering = self._source.ordering
        seed = ordering.seed if shuffle else None
        parts = []
        for selection in self._order.selection.split(fractions, seed, ordering.random_patches):
            parts.append(copy.copy(self))
            parts[-1]._use_order(SampleOrder(self._source, selection, None))
        return tuple(parts)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next loop. A state loaded for that epoch still applies."""
        self._epochs.choose(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch returned, as JSON values. It suits any rank."""
        world_size = self._epochs.position.world_size or self._ranks.current()[1]
        return self._order.to_state(replace(self._epochs.position, world_size=world_size))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop resume from there. Refuses the state of other data or arguments."""
        self._epochs.load(self._order.from_state(state))

    def load_all(self, progress: bool | ProgressListener | None = None) -> Batch[T]:
        """The samples of `indices` as one batch, whatever the shuffle, the weights or the rank.

        With `random_patches`, those that the current epoch draws.
        """
        with progress_listener(progress) as listener:
            raw = self._order.handle.read_all(
                self.epoch, run_options(self._source.limits, listener)
            )
        batch: Batch[T] = self._transformed(self._to_batch(raw))
        return batch

    def read(self, indices: Indices) -> Batch[T]:
        """The samples with these numbers as one batch."""
        batch: Batch[T] = self._transformed(self._to_batch(self._source.read(indices)))
        return batch

    def locate(self, indices: Indices) -> NDArray[np.int64]:
        """A row for each sample: its store's number, its leading indexes, and a patch's corner."""
        places = self._source.handle.locate(self._source.to_indices(indices))
        width = 1 + self._source.sample_ndim + len(self._source.ordering.patch)
        return np.array(places, np.int64).reshape(-1, width)

    def __repr__(self) -> str:
        stores = counted(len(self._source.stores), "store")
        return (
            f"<headrace.Loader {self.num_samples} samples of {list(self._source.fields)} in"
            f" {stores}, {len(self)} batches>"
        )


class Loader(BaseLoader[NDArray[Any]]):
    """Batches of samples from one array or thousands of stores, prefetched on other threads.

    `stores` is a location, a glob pattern, an opened array or group, a dict of arrays, or a list of
    those. `fields` maps the name of an array in each store to its `Field`; without it the stores
    are arrays, and a batch has the one field "data".

    Samples are numbered store by store, in C order over the first `sample_ndim` axes. With `patch`,
    they are the boxes of that shape that lie `stride` apart, or `random_patches` of them.

    `indices` chooses among them. `weights` or `store_weights` draw `samples` of them in each epoch,
    with replacement. `order` is a function from the epoch's number to the samples' numbers.

    `shuffle=True` is a uniform permutation. "window" decodes each chunk once, and mixes within
    `window` samples. The order follows from the data's layout, these arguments and the epoch, and
    never from `memory` or `threads`. Each of `world_size` ranks gets a share of it. By default,
    those are the ranks of PyTorch's process group, if there is one.

    `transform` is called with each batch on another thread, ahead of the loop. `cache` is a local
    folder that keeps up to `cache_size` of compressed chunks from remote stores.

    The caller owns each batch: its memory is reused only once no view of it is left.
    """

    def _to_batch(self, raw: RawBatch) -> Batch[NDArray[Any]]:
        indices = np.frombuffer(raw[0], np.int64).copy()
        parts = zip(self._source.fields, self._source.columns, raw[1], strict=True)
        return Batch(
            {name: column.to_array(data, len(indices)) for name, column, data in parts}, indices
        )
