"""Which samples each epoch of a loader has, and how a place in it is saved and found again."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from . import _native
from ._arguments import to_integer
from ._loader_samples import SampleSource
from ._loader_selection import Order, Selection, digest, to_numbers
from .errors import InvalidArgumentError, InvalidTypeError

_STATE_VERSION = 2
# What a state of version 1 lacks.
_ADDED_IN_VERSION_2: dict[str, Any] = {
    **dict.fromkeys(("indices", "weights", "store_weights", "samples", "numbers")),
    "edge": "drop",
    "block": [],
    "order": False,
    "earlier": [],
}
_START_AFRESH = "To start an epoch afresh, use set_epoch()."


@dataclass
class Position:
    epoch: int
    # The batches that each of `world_size` ranks has taken.
    batch: int = 0
    world_size: int = 0  # Zero until a loop has begun.
    # If the epoch began on other world sizes: the `world_size` and the last `batch` of each.
    earlier: list[list[int]] = field(default_factory=list)
    # With the caller's own order: a digest of this epoch's numbers.
    numbers: str | None = None


class SampleOrder:
    """A selection from opened stores, or the caller's own order of their samples."""

    def __init__(self, source: SampleSource, selection: Selection, order: Order | None) -> None:
        self.source, self.selection, self.order = source, selection, order
        self.handle = selection.apply(source.handle)
        self._described = selection.describe(source.handle.samples)
        # The latest epoch that `order` was asked for, its handle, and the digest of its numbers.
        self._asked: tuple[int, _native.Loader, str | None] | None = None
        self._is_divided = False  # Whether it gave a DistributedSampler.
        if order is None:
            return
        if not callable(order):
            raise InvalidTypeError(
                "order must be a function of the epoch's number, such as lambda epoch: sampler,"
                f" not {type(order).__name__}"
            )
        others = {key: getattr(source.ordering, key) for key in ("shuffle", "random_patches")}
        if clash := [key for key, value in (others | self._described).items() if value]:
            raise InvalidArgumentError(f"order chooses the samples, so it excludes {clash[0]}")

    def __reduce__(self) -> tuple[Any, ...]:
        return SampleOrder, (self.source, self.selection, self.order)

    def of_epoch(self, epoch: int) -> tuple[_native.Loader, str | None]:
        if self.order is None:
            return self.handle, None
        asked = self._asked
        if asked is None or asked[0] != epoch:
            given = self.order(epoch)
            self._is_divided = getattr(given, "num_replicas", 1) > 1
            numbers = to_numbers(given, "the result of order")
            asked = self._asked = epoch, Selection(numbers).apply(self.handle), digest(numbers)
        return asked[1:]

    def resume(self, position: Position, rank: int, world_size: int) -> _native.Loader:
        """The handle that has this rank's batches. `position` is changed to count in those."""
        handle, numbers = self.of_epoch(position.epoch)
        if self._is_divided and world_size > 1:
            raise InvalidArgumentError(
                "order gives only this rank's samples, which would be divided again. Pass"
                " world_size=1, or give the samples of all ranks."
            )
        if position.batch > 0 and position.numbers != numbers:
            if not self.is_finished(position):
                raise InvalidArgumentError(
                    f"order({position.epoch}) gives other numbers than when the state was saved, so"
                    f" that epoch cannot be resumed. Seed it with the epoch. {_START_AFRESH}"
                )
            position.batch = self._divide(handle, position, 0).batches
        if position.batch > 0 and position.world_size != world_size:
            position.earlier.append([position.world_size, position.batch])
            position.batch = 0
        position.world_size, position.numbers = world_size, numbers
        return self._divide(handle, position, rank)

    def is_finished(self, position: Position) -> bool:
        if position.batch == 0:
            return False
        return position.batch >= self._divide(self.of_epoch(position.epoch)[0], position, 0).batches

    @staticmethod
    def _divide(handle: _native.Loader, position: Position, rank: int) -> _native.Loader:
        sizes = [size for size, _ in position.earlier] + [position.world_size]
        ranks = [0] * len(position.earlier) + [rank]
        handle = handle.for_rank(ranks[0], sizes[0])
        for later, (_, done) in enumerate(position.earlier, 1):
            handle = handle.remainder(done, ranks[later], sizes[later])
        return handle

    def to_state(self, position: Position) -> dict[str, Any]:
        return {"headrace_loader": _STATE_VERSION, **asdict(position), **self._arguments()}

    def from_state(self, state: Mapping[str, Any]) -> Position:
        if not isinstance(state, Mapping):
            raise InvalidTypeError(f"a state is a dict, not {type(state).__name__}")
        version = state.get("headrace_loader")
        if version not in (None, 1, _STATE_VERSION):
            raise InvalidArgumentError(f"the state has version {version!r}, of a later headrace")
        state = {**(_ADDED_IN_VERSION_2 if version == 1 else {}), **state}
        if missing := [key for key in self.to_state(Position(0)) if key not in state]:
            raise InvalidArgumentError(f"this is not a loader's state: it has no {missing[0]!r}")
        for key, own in self._arguments().items():
            if state[key] != own:
                raise InvalidArgumentError(f"{_difference(key, state[key], own)} {_START_AFRESH}")
        try:
            earlier = [
                [to_count(n, "world size"), to_count(k, "batch")] for n, k in state["earlier"]
            ]
        except (TypeError, ValueError):
            raise InvalidArgumentError("the state's earlier world sizes are damaged") from None
        counts = (to_count(state[key], key) for key in ("epoch", "batch", "world_size"))
        position = Position(next(counts), next(counts), next(counts), earlier, state["numbers"])
        if self.order is None:
            batches = self._divide(self.handle, position, 0).batches
            if position.batch > batches:
                raise InvalidArgumentError(f"the state is at batch {position.batch} of {batches}")
        return position

    def _arguments(self) -> dict[str, Any]:
        """All that decides the order of samples, and so must match for a state to apply."""
        ordering = asdict(self.source.ordering) | {"sample_ndim": self.source.sample_ndim}
        # The default window follows from the data, so the data is compared first.
        del ordering["window"]
        data = {"data": self.source.fingerprint, "window": self.handle.window or None}
        return {**ordering, **data, **self._described, "order": self.order is not None}


def _difference(key: str, saved: Any, own: Any) -> str:
    if key == "data":
        return (
            "the state is of other data: the stores' names or their arrays' shapes, types or chunks"
            " differ."
        )
    if key in ("indices", "weights", "store_weights"):
        return f"the state was saved with other {key}."
    return f"the state was saved with {key}={saved!r}, but this loader has {own!r}."


def to_count(value: Any, name: str) -> int:
    count = to_integer(value, name)
    if count < 0:
        raise InvalidArgumentError(f"the {name} cannot be negative")
    return count
