"""A loader's opened stores, and the arguments that they were opened with."""

import os
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._arguments import ShapeLike, Size, to_integer, to_shape, to_size
from ._loader_fields import Column, Field, Fields, to_fields, to_native
from ._loader_selection import Indices, to_numbers
from ._loader_stores import Stores, list_stores, to_native_input
from ._location import Location, PathOrUrl, StorageOptions, to_path
from ._run import run_options, to_limits
from .errors import ChangedError, InvalidArgumentError

Edge: TypeAlias = Literal["drop", "pad", "shift"]
# The samples' numbers as int64, and for each field its bytes, or a list of its strings.
RawBatch: TypeAlias = tuple[bytes, list[Any]]

_SHUFFLES = (False, True, "window")
_EDGES = ("drop", "pad", "shift")


@dataclass(frozen=True)
class Ordering:
    """The arguments that number the samples, shuffle them and put them into batches."""

    sample_ndim: int | None
    patch: list[int]
    stride: list[int]
    random_patches: int | None
    batch_size: int
    drop_last: bool
    shuffle: bool | Literal["window"]
    window: int | None
    seed: int
    edge: Edge
    block: list[int]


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
    edge: Edge = "drop",
    block: ShapeLike | None = None,
) -> Ordering:
    if not isinstance(shuffle, str | int | np.bool_) or shuffle not in _SHUFFLES:
        raise InvalidArgumentError(f"shuffle must be True, False or 'window', not {shuffle!r}")
    if not isinstance(edge, str) or edge not in _EDGES:
        raise InvalidArgumentError(f"edge must be 'drop', 'pad' or 'shift', not {edge!r}")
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
        edge,
        [] if block is None else list(to_shape(block, "block")),
    )


@dataclass(frozen=True)
class Resources:
    """The arguments that affect only speed and access."""

    memory: Size | None
    threads: int | None
    storage_options: StorageOptions | None
    cache: PathOrUrl | None
    cache_size: Size | None


class SampleSource:
    """The opened stores. It pickles as its arguments, with patterns expanded, and reopens them."""

    def __init__(
        self, stores: Stores, fields: Fields, ordering: Ordering, resources: Resources
    ) -> None:
        listed = list_stores(stores, resources.storage_options)
        if fields is None and listed and isinstance(listed[0], dict):
            fields = list(listed[0])
        if resources.cache is not None:
            resources = replace(resources, cache=_to_folder(resources.cache))
        self._open(listed, to_fields(fields), ordering, resources)

    def _open(
        self, stores: list[Any], fields: dict[str, Field], ordering: Ordering, resources: Resources
    ) -> None:
        self.stores, self.fields, self.ordering = stores, fields, ordering
        self._resources = resources
        self.limits = to_limits(resources.memory, resources.threads)
        self._locations: list[Location] = []
        numbered: dict[str, Any] = {
            "shuffle": _SHUFFLES.index(ordering.shuffle),
            "edge": _EDGES.index(ordering.edge),
        }
        cache, cache_size = resources.cache, resources.cache_size
        options = _native.LoaderOptions(
            [to_native(name, field) for name, field in fields.items()],
            **(vars(ordering) | numbered),
            cache=None if cache is None else to_path(cache, "cache"),
            cache_size=None if cache_size is None else to_size(cache_size, "cache_size"),
        )
        inputs = [
            to_native_input(one, list(fields), resources.storage_options, self._locations)
            for one in stores
        ]
        self.handle = _native.Loader.open(inputs, options, run_options(self.limits))
        self.columns = [Column(*column) for column in self.handle.columns]
        self.fingerprint = f"{self.handle.fingerprint:016x}"

    def __getstate__(self) -> tuple[Any, ...]:
        return (self.stores, self.fields, self.ordering, self._resources), self.fingerprint

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._open(*state[0])
        if self.fingerprint != state[1]:
            raise ChangedError("the loader's stores have changed since it was pickled")

    @property
    def sample_ndim(self) -> int:
        given = self.ordering.sample_ndim
        return (0 if self.ordering.patch else 1) if given is None else given

    def read(self, indices: Indices) -> RawBatch:
        return self.handle.read(self.to_indices(indices), run_options(self.limits))

    def to_indices(self, indices: Indices) -> list[int]:
        """Validates the numbers of samples. Negative ones count from the end."""
        numbers = np.array(
            to_numbers(
                list(indices) if isinstance(indices, set | frozenset) else indices, "indices"
            ),
            np.int64,
        )
        size = self.handle.samples
        numbers[(-size <= numbers) & (numbers < 0)] += size
        listed: list[int] = numbers.tolist()
        return listed


def _to_folder(cache: PathOrUrl) -> str:
    """An absolute path, which means the same in any process that unpickles the loader."""
    folder = os.fsdecode(to_path(cache, "cache"))
    if not folder or "://" in folder:
        raise InvalidArgumentError(f"cache must be a folder on this machine, not {folder!r}")
    return os.path.abspath(folder)
