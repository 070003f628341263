"""What `copy`, `plan` and `verify` return."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from ._native import printable
from ._stats import Stats, counted

_MOST_FAULTS_SHOWN = 20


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
