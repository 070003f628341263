"""What one epoch of each loader benchmark delivers, whichever tool loads it."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

LIMIT = 256 << 20
# For a peer's decoded chunks. With its batches, it then holds about as much as our limit.
CACHE = 128 << 20
PER_STORE, SCALE = 25, np.float32(1 / 255)
VARIABLES = ("t1000", "t850", "t700", "t500")
ROWS_PER_CHUNK = 64

# The samples' numbers, their values and their labels, which are zeros if the job has none.
Batch = tuple[np.ndarray, np.ndarray, np.ndarray]
Epoch = Callable[[], Iterable[Batch]]


@dataclass(frozen=True)
class Job:
    workload: str
    # Their paths in a store. Several are stacked along a new second axis.
    arrays: tuple[str, ...]
    batch: int
    shape: tuple[int, ...]
    dtype: str
    # The values of a sample that are checked: some from each of its chunks, at next to no cost.
    probed: tuple[slice, ...]
    # The extent of a sample along the first axes. Without it, a sample is one row.
    patch: tuple[int, ...] = ()
    random_patches: int | None = None
    # The number of samples that are shuffled together, where peers have such a setting too.
    window: int | None = None
    # The number of consecutive overlapping samples that stay together in such a shuffle.
    block: int | None = None

    @property
    def batch_bytes(self) -> int:
        return self.batch * math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def new_batch(self) -> np.ndarray:
        return np.empty((self.batch, *self.shape), self.dtype)

    def probe(self, values: Any) -> np.ndarray:
        """A copy of the checked values of a sample or a batch."""
        return np.array(values[..., *self.probed], order="C")

    def positions(self, shape: tuple[int, ...]) -> list[int]:
        """How many samples fit along each of the first axes of an array."""
        return [n - size + 1 for n, size in zip(shape, self.patch or (1,), strict=False)]

    def box(self, shape: tuple[int, ...], index: int) -> tuple[slice, ...]:
        """Where the patch with this number lies."""
        corner = np.unravel_index(index, self.positions(shape))
        return tuple(slice(at, at + size) for at, size in zip(corner, self.patch, strict=True))

    def cut(self, array: Any, index: int) -> Any:
        """The sample with this number, from a NumPy or TensorStore array."""
        if not self.patch:
            return array[index]
        return array[self.box(array.shape, index)]


IMAGES = Job("samples", ("data",), 128, (3, 224, 224), "f4", np.s_[3::73, 5::71])
JOBS = {
    "images": IMAGES,
    "weather": Job(
        "weather", VARIABLES, 4, (12, 4, 128, 256), "f4", np.s_[3::99, 5::199], (12,), block=16
    ),
    "patches": Job(
        "cubes", ("",), 8, (64,) * 3, "u2", np.s_[::21, ::21, ::21], (64,) * 3, random_patches=2000
    ),
    "matrix": Job("cells", ("X",), 1024, (2048,), "f4", (np.s_[3::127],), window=8192),
}


@dataclass
class Task:
    """What a tool is given."""

    job: Job
    stores: list[str]
    # The samples' numbers in headrace's order, for the peers that can follow one.
    order: np.ndarray
    # An empty folder, for a cache.
    scratch: str

    def batches(self) -> list[np.ndarray]:
        return np.split(self.order, range(self.job.batch, len(self.order), self.job.batch))

    def loads(self) -> Iterator[tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]]:
        """Groups consecutive batches whose rows fit in CACHE, for a peer that reads each row once.

        Yields a group's sorted rows, with each batch's numbers and its positions among those rows.
        """
        steps = np.arange(*self.job.patch or (1,))
        room = CACHE * len(steps) * self.job.batch // self.job.batch_bytes
        size = self.job.window and self.job.window // self.job.batch
        groups: list[list[np.ndarray]] = [[]]
        rows: set[int] = set()
        for indices in self.batches():
            wanted = set(np.add.outer(indices, steps).ravel().tolist())
            if len(groups[-1]) == size or len(rows) + len(wanted - rows) > room:
                groups.append([])
                rows = set()
            groups[-1].append(indices)
            rows |= wanted
        for group in groups:
            read = np.unique(np.add.outer(np.concatenate(group), steps))
            yield read, [(each, read.searchsorted(np.add.outer(each, steps))) for each in group]


def unlabelled(indices: np.ndarray, values: np.ndarray) -> Batch:
    return indices, values, np.zeros(len(indices), np.int8)


def digest(probed: np.ndarray, label: int = 0) -> int:
    return zlib.crc32(probed.tobytes(), int(label))
