"""Batches of samples for training, straight from stored arrays."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any, Generic, Literal, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._arguments import ShapeLike, Size, to_integer
from ._loader_fields import Batch as Batch
from ._loader_fields import Field as Field
from ._loader_fields import Fields
from ._loader_samples import NumpyBatch, SampleSource, to_ordering
from ._loader_stores import Stores
from ._location import StorageOptions
from ._progress import ProgressListener
from ._stats import Stats, counted
from .errors import InvalidArgumentError, InvalidTypeError

T = TypeVar("T")

_STATE_VERSION = 1


@dataclass
class _Position:
    epoch: int
    batch: int = 0


class BaseLoader(ABC, Generic[T]):
    """What the NumPy and PyTorch loaders share. `T` is the type of a batch's arrays."""

    def __init__(
        self,
        stores: Stores,
        fields: Fields = None,
        *,
        sample_ndim: int | None = None,
        batch_size: int = 1,
        shuffle: bool | Literal["window"] = False,
        window: int | None = None,
        seed: int = 0,
        drop_last: bool = False,
        rank: int = 0,
        world_size: int = 1,
        patch: ShapeLike | None = None,
        stride: ShapeLike | None = None,
        random_patches: int | None = None,
        memory: Size | None = None,
        threads: int | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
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
            world_size=world_size,
        )
        self._samples = SampleSource(
            stores, fields, ordering, rank, memory, threads, storage_options
        )
        # `_next_start` is where the next loop will start. `_position` is what a state saves: it
        # advances during a loop, and stays put if that loop is left early.
        self._next_start = self._position = _Position(0)

    @abstractmethod
    def _batches(self, epoch: int, first: int) -> Generator[Batch[T], None, None]: ...

    @abstractmethod
    def _convert_batch(self, batch: NumpyBatch) -> Batch[T]: ...

    def __len__(self) -> int:
        """The number of batches in an epoch, which is the same for every rank."""
        return self._samples.handle.batches

    def __iter__(self) -> Generator[Batch[T], None, None]:
        """Runs one epoch. The next loop runs the next one, unless `set_epoch` says otherwise."""
        position = self._position = self._next_start
        self._next_start = _Position(position.epoch + 1)
        return self._iterate_from(position)

    def _iterate_from(self, position: _Position) -> Generator[Batch[T], None, None]:
        with closing(self._batches(position.epoch, position.batch)) as batches:
            for batch in batches:
                position.batch += 1
                yield batch
                del batch  # Frees its memory for the next one.
        if self._position is position:
            self._position = self._next_start

    @property
    def num_samples(self) -> int:
        """The number of samples in all stores. With patches, each position counts."""
        return self._samples.handle.samples

    @property
    def stores(self) -> list[Any]:
        """The stores in the order in which their samples are numbered, with patterns expanded."""
        return list(self._samples.stores)

    @property
    def window(self) -> int | None:
        """How many samples a windowed shuffle mixes."""
        return self._samples.handle.window or None

    @property
    def epoch(self) -> int:
        """The epoch that is running or was left early, or else the next one."""
        return self._position.epoch

    @property
    def stats(self) -> Stats | None:
        """What the latest epoch has done so far."""
        return self._samples.stats()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next loop. A state loaded for that epoch still applies."""
        if _to_count(epoch, "epoch") != self._next_start.epoch:
            self._next_start = _Position(int(epoch))
        self._position = self._next_start

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch returned, as JSON values. It suits any rank."""
        return {**asdict(self._position), **self._state_arguments()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop resume from there. Refuses the state of other data or arguments."""
        if not isinstance(state, Mapping):
            raise InvalidTypeError(f"a state is a dict, not {type(state).__name__}")
        arguments = self._state_arguments()
        if missing := [key for key in ("epoch", "batch", *arguments) if key not in state]:
            raise InvalidArgumentError(f"this is not a loader's state: it has no {missing[0]!r}")
        for key, own in arguments.items():
            if state[key] == own:
                continue
            if key == "data":
                raise InvalidArgumentError(
                    "the state is of other data: the stores' names or their arrays' shapes, types"
                    " or chunks differ. To start an epoch afresh, use set_epoch()."
                )
            raise InvalidArgumentError(
                f"the state was saved with {key}={state[key]!r}, but this loader has {own!r}."
                " To start an epoch afresh, use set_epoch()."
            )
        position = _Position(_to_count(state["epoch"], "epoch"), _to_count(state["batch"], "batch"))
        if position.batch > len(self):
            raise InvalidArgumentError(f"the state is at batch {position.batch} of {len(self)}")
        self._next_start = self._position = position

    def _state_arguments(self) -> dict[str, Any]:
        """All that decides the order of samples, and so must match for a state to apply."""
        ordering = asdict(self._samples.ordering)
        if ordering["sample_ndim"] is None:
            ordering["sample_ndim"] = 0 if ordering["patch"] else 1
        # The default window follows from the data, so the data is compared first.
        del ordering["window"]
        data = {"data": self._samples.fingerprint, "window": self.window}
        return {"headrace_loader": _STATE_VERSION, **ordering, **data}

    def load_all(self, progress: bool | ProgressListener | None = None) -> Batch[T]:
        """All samples as one batch, in the order of their numbers, whatever the shuffle or rank.

        With `random_patches`, those that the current epoch draws.
        """
        return self._convert_batch(self._samples.read_all(self.epoch, progress))

    def read(self, indices: Iterable[SupportsIndex]) -> Batch[T]:
        """The samples with these numbers as one batch."""
        return self._convert_batch(self._samples.read(indices))

    def locate(self, indices: Iterable[SupportsIndex]) -> NDArray[np.int64]:
        """A row for each sample: its store's number, its leading indexes, and a patch's corner."""
        places = self._samples.handle.locate(self._samples.to_indices(indices))
        arguments = self._state_arguments()
        width = 1 + arguments["sample_ndim"] + len(arguments["patch"])
        return np.array(places, np.int64).reshape(-1, width)

    def __repr__(self) -> str:
        stores = counted(len(self._samples.stores), "store")
        return (
            f"<headrace.Loader {self.num_samples} samples of {list(self._samples.fields)} in"
            f" {stores}, {len(self)} batches>"
        )


class Loader(BaseLoader[NDArray[Any]]):
    """Batches of samples from one array or thousands of stores, prefetched on other threads.

    `stores` is a location, a glob pattern, an opened array or group, a dict of arrays, or a list of
    those. `fields` maps the name of an array in each store to its `Field`; without it the stores
    are arrays, and a batch has the one field "data".

    Samples are numbered store by store, in C order over the first `sample_ndim` axes. With `patch`,
    they are the boxes of that shape that lie `stride` apart, or `random_patches` of them.

    `shuffle=True` is a uniform permutation. "window" decodes each chunk once, and mixes within
    `window` samples. The order follows from the data's layout, these arguments and the epoch, and
    never from `memory` or `threads`.

    The caller owns each batch: its memory is reused only once no view of it is left.
    """

    def _batches(self, epoch: int, first: int) -> Generator[NumpyBatch, None, None]:
        return self._samples.batches(epoch, first)

    def _convert_batch(self, batch: NumpyBatch) -> NumpyBatch:
        return batch


def _to_count(value: Any, name: str) -> int:
    count = to_integer(value, name)
    if count < 0:
        raise InvalidArgumentError(f"the {name} cannot be negative")
    return count
