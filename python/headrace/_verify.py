"""Checking stored arrays and groups."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from . import _native
from ._arguments import Size
from ._array import Array
from ._group import Group
from ._location import Location, PathOrUrl, StorageOptions
from ._node import location_of
from ._progress import ProgressListener, progress_listener
from ._run import run_options, to_limits
from ._stats import Stats, counted
from ._zarr_store import LocationLike

# More would push everything else off the screen. All are in `Verdict.faults`.
_MAX_FAULTS_SHOWN = 20


@dataclass(frozen=True)
class Fault:
    """A bad object: its path or URL, and what is wrong with it."""

    object: str
    cause: str

    def __str__(self) -> str:
        return f"{_native.printable(os.fsencode(self.object))}: {self.cause}"


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if no fault was found. Iterating gives its faults."""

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
        lines = [f"{counted(count, 'fault')}:", *map(str, self.faults[:_MAX_FAULTS_SHOWN])]
        if count > _MAX_FAULTS_SHOWN:
            lines.append(f"and {count - _MAX_FAULTS_SHOWN} more, in .faults")
        return "\n  ".join(lines)


def verify(
    path: LocationLike | Array | Group,
    other: LocationLike | Array | Group | None = None,
    *,
    values_only: bool = False,
    memory: Size | None = None,
    threads: int | None = None,
    scratch: PathOrUrl | None = None,
    progress: bool | ProgressListener | None = False,
    src_options: StorageOptions | None = None,
    dst_options: StorageOptions | None = None,
) -> Verdict:
    """Checks that every chunk decodes, no copy is unfinished, and no listed member is missing.

    With `other`, it checks both, and compares them. Values must be equal bit for bit, but any NaN
    equals any NaN. Attributes and side files must be equal apart from what a conversion changes,
    unless `values_only`. `src_options` are the storage options of `path`, and `dst_options` those
    of `other`.
    """
    first = location_of(path, src_options, "src_options")
    second = None if other is None else location_of(other, dst_options, "dst_options")
    with progress_listener(progress) as listener:
        faults, stats = _native.verify(
            _to_native(path, first),
            None if second is None else _to_native(other, second),
            bool(values_only),
            run_options(to_limits(memory, threads, scratch=scratch), listener),
        )
    return Verdict([Fault(os.fsdecode(name), cause) for name, cause in faults], Stats(**stats))


def _to_native(
    given: object, location: Location
) -> _native.Array | _native.Group | _native.Location:
    """What is stored is opened anew, so that its metadata is checked as it now is."""
    if isinstance(given, Array | Group) and given._recipe is not None:
        return given._handle
    return location.native
