"""The samples that the caller chooses for a loader: numbers, weights, a sampler and splits."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Real
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import to_integer
from .errors import InvalidArgumentError, InvalidTypeError

Indices: TypeAlias = Iterable[SupportsIndex]
Order: TypeAlias = Callable[[int], Indices]
# Consecutive numbers are a range, however many they are.
Numbers: TypeAlias = range | NDArray[np.int64]
Weights: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Selection:
    numbers: Numbers
    # One for each of `numbers`.
    weights: Weights | None = None
    store_weights: Weights | None = None
    samples: int | None = None

    def apply(self, handle: _native.Loader) -> _native.Loader:
        numbers = self.numbers
        native = (numbers.start, len(numbers)) if isinstance(numbers, range) else numbers
        return handle.select(native, self.weights, self.store_weights, self.samples)

    def describe(self, total: int) -> dict[str, Any]:
        """JSON values that differ between selections. Each is None by default."""
        is_all = isinstance(self.numbers, range) and self.numbers == range(total)
        return {
            "indices": None if is_all else digest(self.numbers),
            "weights": digest(self.weights),
            "store_weights": digest(self.store_weights),
            "samples": self.samples,
        }

    def split(
        self, fractions: Sequence[Any], seed: int | None, random_patches: int | None
    ) -> Iterator["Selection"]:
        """Consecutive parts, or random ones if there is a seed."""
        shares = _to_shares(fractions)
        size = len(self.numbers)
        cuts = [0, *(round(share * size) for share in itertools.accumulate(shares))]
        shuffled = None
        if seed is not None:
            # NumPy promises that this generator, unlike its newer ones, never changes.
            shuffled = np.random.RandomState(divmod(seed, 2**32)).permutation(size)
        for share, (start, end) in zip(shares, itertools.pairwise(cuts), strict=True):
            if start == end:
                raise InvalidArgumentError(f"{float(share):g} of {size} samples is none")
            places = slice(start, end) if shuffled is None else np.sort(shuffled[start:end])
            part = Selection(to_numbers(self._numbers_at(places), "indices"))
            if draws := self.samples or random_patches:
                is_distinct = random_patches and self.weights is None and self.store_weights is None
                count = max(round(share * draws), 1)
                part = replace(part, samples=min(count, end - start) if is_distinct else count)
            weights = None if self.weights is None else self.weights[places]
            yield replace(part, weights=weights, store_weights=self.store_weights)

    def _numbers_at(self, places: slice | NDArray[Any]) -> Numbers:
        if isinstance(places, slice):
            return self.numbers[places]
        if isinstance(self.numbers, range):
            return np.asarray(places + self.numbers.start, np.int64)
        return np.asarray(self.numbers[places], np.int64)


def to_selection(
    total: int,
    indices: Indices | None,
    weights: ArrayLike | None,
    store_weights: ArrayLike | None,
    samples: int | None,
) -> Selection:
    """`weights` has one for each of the `total` samples, or else one for each of `indices`."""
    numbers = range(total) if indices is None else to_numbers(indices, "indices")
    own = _to_weights(weights, "weights")
    if own is not None and indices is not None and len(own) == total:
        if len(numbers) == total and not isinstance(numbers, range):
            raise InvalidArgumentError(
                f"the {total} weights could be for the stores' samples or for those of indices."
                " Leave out indices, and give the weights by sample number."
            )
        if bad := np.flatnonzero(~(np.isfinite(own) & (own >= 0)))[:1].tolist():
            raise InvalidArgumentError(
                f"weights[{bad[0]}] is {own[bad[0]]:g}, but weights must be finite and not negative"
            )
        # A number that is out of range is refused later.
        own = own.take(np.asarray(numbers, np.int64), mode="clip")
    return Selection(
        numbers,
        own,
        _to_weights(store_weights, "store_weights"),
        None if samples is None else to_integer(samples, "samples"),
    )


def to_numbers(indices: Any, name: str) -> Numbers:
    """A copy of the numbers of samples."""
    if isinstance(indices, range) and indices.step == 1:
        return range(to_integer(indices.start, name), to_integer(indices.stop, name))
    if isinstance(indices, set | frozenset):
        raise InvalidTypeError(f"{name} needs numbers in order, not a set. Sort it.")
    if isinstance(indices, str | bytes) or not isinstance(indices, Iterable):
        raise InvalidTypeError(f"{name} must be a list of numbers, not {indices!r}")
    given = _on_host(indices) if hasattr(indices, "__array__") else list(indices)
    try:
        numbers = np.asarray(given)
    except ValueError:
        raise InvalidArgumentError(f"{name} must be one flat list of numbers") from None
    if numbers.dtype.kind == "b":
        raise InvalidTypeError(
            f"{name} must be the numbers of samples, not a mask. Use np.flatnonzero(mask)."
        )
    if numbers.ndim != 1:
        raise InvalidArgumentError(f"{name} must be one flat list, but has shape {numbers.shape}")
    if not np.can_cast(numbers.dtype, np.int64):
        numbers = np.array([to_integer(number, name) for number in given], np.int64)
    numbers = numbers.astype(np.int64)
    if len(numbers) > 0 and (np.diff(numbers) == 1).all():
        return range(int(numbers[0]), int(numbers[-1]) + 1)
    numbers.flags.writeable = False
    return numbers


def digest(values: range | NDArray[Any] | None) -> str | None:
    if values is None:
        return None
    data = f"{values.start}:{values.stop}".encode() if isinstance(values, range) else values.data
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _on_host(values: Any) -> Any:
    """NumPy takes no tensor that is on a GPU, has a gradient or is bfloat16."""
    if not hasattr(values, "detach"):
        return values
    values = values.detach().cpu()
    return (values.double() if values.is_floating_point() else values).numpy()


def _to_weights(weights: ArrayLike | None, name: str) -> Weights | None:
    if weights is None:
        return None
    try:
        numbers = np.asarray(_on_host(weights))
    except ValueError:
        raise InvalidArgumentError(f"{name} is not an array of numbers") from None
    if numbers.dtype.kind not in "bfiu" or numbers.ndim == 0:
        raise InvalidTypeError(f"{name} must be a list of real numbers, not {weights!r}")
    # Samples are numbered in C order, so weights may have the shape of their grid.
    return numbers.astype(np.float64).ravel()


def _to_shares(fractions: Sequence[Any]) -> list[Fraction]:
    """Fractions whose sum is exactly one."""
    if len(fractions) == 1 and np.iterable(fractions[0]):
        fractions = list(fractions[0])
    if not all(isinstance(fraction, Real) for fraction in fractions):
        raise InvalidTypeError(f"split takes fractions such as 0.9, 0.1, not {fractions!r}")
    if not all(f > 0 for f in fractions) or not math.isclose(sum(fractions), 1, abs_tol=1e-6):
        raise InvalidArgumentError(
            f"the fractions of a split must be above zero and add up to 1, unlike {list(fractions)}"
        )
    exact = [Fraction(str(float(fraction))) for fraction in fractions]
    return [fraction / sum(exact) for fraction in exact]
