"""The C++ library, bound as it is. Arguments are checked and converted before they get here."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .group import *  # noqa: F403
from .group import Group
from .load import *  # noqa: F403
from .pick import *  # noqa: F403
from .preview import *  # noqa: F403
from .stream import *  # noqa: F403

# For each axis, an index or (start, stop, step) with a positive step.
_Picks: TypeAlias = list[int | tuple[int, int, int]]
# Values in memory come with their type's code, such as "u2", and whether their bytes are swapped.
_Source: TypeAlias = Array | Group | tuple[NDArray[Any], str, bool]

# The keyword arguments of Stats.
StatsFields: TypeAlias = dict[str, Any]

class Limits:
    def __init__(
        self, memory: int | None, threads: int | None, sync: bool | None, scratch: bytes | None
    ) -> None: ...

class Run:
    # `progress` gets the fields of Progress. The levels are 0 (debug), 1 (info) and 2 (warning).
    def __init__(
        self,
        limits: Limits,
        progress: Callable[[str, int, int, int, int], object] | None,
        log: Callable[[int, str], object],
        least_level: int,
        interruptible: bool,
        trace: bytes | None = None,
    ) -> None: ...

class Location:
    def __init__(
        self, url: bytes, options: dict[str, str], credentials: Callable[[], dict[str, str]] | None
    ) -> None: ...

class Layout:
    def __init__(
        self,
        format: str,
        chunks: str | Sequence[int],
        shards: str | Sequence[int],
        codec: str,
        checksum: bool,
        /,
    ) -> None: ...

# Never changes, so threads can share it.
class Array:
    @staticmethod
    def open(location: Location, writable: bool, run: Run, /) -> Array: ...
    @staticmethod
    def create(
        location: Location,
        shape: Sequence[int],
        code: str,
        layout: Layout,
        fill_value: bytes,
        dims: Sequence[str | None],
        attributes: str,
        overwrite: bool,
        run: Run,
        /,
    ) -> Array: ...
    @property
    def url(self) -> bytes: ...
    @property
    def writable(self) -> bool: ...
    @property
    def format(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def code(self) -> str: ...
    @property
    def chunks(self) -> tuple[int, ...]: ...
    @property
    def shards(self) -> tuple[int, ...] | None: ...
    @property
    def codec(self) -> str: ...
    @property
    def checksum(self) -> bool: ...
    @property
    def fill_value(self) -> bytes | None: ...
    @property
    def dims(self) -> list[str | None]: ...
    @property
    def attributes(self) -> str: ...
    @property
    def attribute_types(self) -> str: ...
    def read(self, picks: _Picks, out: NDArray[Any], code: str, run: Run, /) -> None: ...
    def write(self, picks: _Picks, values: NDArray[Any], code: str, run: Run, /) -> None: ...
    # The same, and returns the stats.
    def write_counted(
        self, picks: _Picks, values: NDArray[Any], code: str, run: Run, /
    ) -> StatsFields: ...
    def write_array(self, picks: _Picks, values: Array, run: Run, /) -> None: ...
    def resized(self, shape: Sequence[int], run: Run, /) -> Array: ...
    def with_attributes(self, set: str, remove: Sequence[str], run: Run, /) -> Array: ...

class Pyramid:
    def __init__(self, levels: int | None, voxel_size: str, labels: bool) -> None: ...

class Part:
    def __init__(self, index: int, count: int, /) -> None: ...
    @staticmethod
    def parse(text: str, /) -> Part: ...

class CopyOptions:
    def __init__(
        self,
        layout: Layout,
        picks: _Picks,
        at: Sequence[int] | None,
        overwrite: bool,
        verify: bool,
        pyramid: Pyramid | None,
        part: Part | None,
    ) -> None: ...

class Unfinished:
    @staticmethod
    def begin(
        model: Array | Group, destination: Location, options: CopyOptions, run: Run, /
    ) -> Unfinished: ...
    # For each array: the URL of its model, its own, and its description for open_slot().
    def slots(self) -> list[tuple[bytes, bytes, str]]: ...
    def finish(self, run: Run, /) -> StatsFields: ...

def erase_staged(location: Location, run: Run, /) -> None: ...
def open_slot(location: Location, description: str, /) -> Array: ...

# Returns the number of parts, and the bytes of all their values.
def prepare_parts(
    source: _Source, destination: Location, options: CopyOptions, run: Run, /
) -> tuple[int, int]: ...
def copy(
    source: _Source, destination: Location, options: CopyOptions, run: Run, /
) -> StatsFields: ...

# Returns the fields of Plan.
def plan(
    source: _Source, destination: Location, options: CopyOptions, run: Run, /
) -> dict[str, Any]: ...

# Returns (object, cause) for each fault, and the stats.
def verify(
    location: Location, other: Location | None, run: Run
) -> tuple[list[tuple[bytes, str]], StatsFields]: ...
def configure(limits: Limits, /) -> None: ...
def process_stats() -> StatsFields: ...
def sum_stats(parts: Iterable[StatsFields], /) -> StatsFields: ...
def default_memory() -> int: ...
def note_changes() -> None: ...
def count_changes() -> int: ...
def empty_trace(path: bytes, /) -> None: ...
def keep_to_share(workers: int, memory: int | None, threads: int | None) -> None: ...
def parse_size(text: str, /) -> int: ...
def format_size(size: int, /) -> str: ...
def printable(text: bytes, /) -> str: ...
def version() -> str: ...
