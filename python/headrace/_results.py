"""What `copy`, `plan` and `verify` return."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._native import printable
from ._stats import Stats, counted

_MOST_FAULTS_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Plan:
    """What a copy will do. The counts are estimates, made as if every source chunk were stored."""

    source: str
    destination: str
    arrays: int
    side_files: int
    nbytes: int
    """Of the values in all arrays."""
    shape: tuple[int, ...]
    """From here to `tile`, the fields are those of the largest array."""
    dtype: np.dtype[Any]
    format: str
    chunks: tuple[int, ...]
    shards: tuple[int, ...] | None
    codec: str
    method: str
    """One of "pass through", "tiles" and "spill"."""
    tile: tuple[int, ...]
    """The box that is held in memory at a time; empty for "pass through"."""
    threads: int
    memory: int
    """The most that the copy will hold."""
    minimum_memory: int
    """The smallest limit under which it can run."""
    memory_limit: int
    scratch: int
    """Bytes of scratch disk."""
    objects: int
    """Destination chunks or shards."""
    objects_done: int
    """Of those, finished by an earlier run."""
    read_requests: int
    bytes_decoded: int
    _text: str

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


@dataclass(frozen=True)
class Fault:
    """A bad object: its path or URL, and what is wrong with it."""

    object: str
    cause: str

    def __str__(self) -> str:
        return f"{printable(os.fsencode(self.object))}: {self.cause}"


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if the array is sound. Iterating gives its faults."""

    faults: list[Fault]
    stats: Stats

    def __bool__(self) -> bool:
        return not self.faults

    def __iter__(self) -> Iterator[Fault]:
        return iter(self.faults)

    def __repr__(self) -> str:
        if self:
            return "sound"
        count = len(self.faults)
        lines = [f"{counted(count, 'fault')}:", *map(str, self.faults[:_MOST_FAULTS_SHOWN])]
        if count > _MOST_FAULTS_SHOWN:
            lines.append(f"and {count - _MOST_FAULTS_SHOWN} more, in .faults")
        return "\n  ".join(lines)
