"""Checking stored arrays and groups."""

import os

from . import _native
from ._arguments import Size
from ._array import Array
from ._group import Group
from ._location import PathOrUrl, StorageOptions
from ._node import location_of
from ._progress import Listener, listening
from ._results import Fault, Verdict
from ._run import run, to_limits
from ._stats import Stats


def verify(
    path: PathOrUrl | Array | Group,
    other: PathOrUrl | Array | Group | None = None,
    *,
    memory: Size | None = None,
    threads: int | None = None,
    scratch: PathOrUrl | None = None,
    progress: bool | Listener | None = False,
    src_options: StorageOptions | None = None,
    dst_options: StorageOptions | None = None,
) -> Verdict:
    """Checks that every stored chunk decodes, and that no copy into the array is unfinished.

    With `other`, it checks both, and that all values are equal: bit for bit, but any NaN equals
    any NaN. `src_options` are the storage options of `path`, and `dst_options` those of `other`.
    For a group that goes for all its arrays; one that is unreadable or on one side only is a fault.
    """
    first = location_of(path, src_options, "src_options")
    second = None if other is None else location_of(other, dst_options, "dst_options")
    with listening(progress) as listener:
        faults, stats = _native.verify(
            first.native,
            None if second is None else second.native,
            run(to_limits(memory, threads, scratch=scratch), listener),
        )
    return Verdict([Fault(os.fsdecode(name), cause) for name, cause in faults], Stats(**stats))
