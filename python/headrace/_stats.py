"""What calls did, and where their time went."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Any, Literal, Self

from . import _native

_NOT_FIELDS = ("axes", "outside_limit", "_evidence")
_TIME_LABELS = {
    "storage_seconds": "waiting for storage",
    "decode_seconds": "decoding",
    "encode_seconds": "encoding",
    "write_seconds": "writing",
    "memory_seconds": "waiting for memory",
}


@dataclass(frozen=True, eq=False)
class Stats(Mapping[str, Any]):
    """What a call did. Use `stats.bytes_read`, `stats["bytes_read"]` or `dict(stats)`.

    `print(stats)` explains it. `a + b` and `sum(parts)` add all but `peak_memory`, which is the
    larger one.
    """

    seconds: float
    bytes_read: int
    """From stores, metadata included."""
    bytes_decoded: int
    """Produced by codecs; chunks passed through add nothing."""
    bytes_written: int
    bytes_spilled: int
    """Written to scratch."""
    read_requests: int
    objects_written: int
    """Chunks or shards; metadata is not counted."""
    objects_skipped: int
    """Finished by an earlier run of the same job."""
    chunks_passed_through: int
    retries: int
    """Requests sent again, and objects merged again."""
    peak_memory: int
    storage_seconds: float
    """Waiting for the source. This and the next four are summed over the threads that compute."""
    decode_seconds: float
    encode_seconds: float
    write_seconds: float
    """Writing, and waiting for the destination."""
    memory_seconds: float
    """Waiting for other calls to give memory back."""
    bottleneck: str
    """One sentence: what held the call back most, and what to change."""

    _: KW_ONLY
    # An InitVar is not a field, but `replace` and pickling keep it.
    axes: InitVar[str] = ""
    """If a copy made an OME-Zarr image from an array: the axes that it took, such as "c, y, x"."""
    outside_limit: InitVar[str] = ""
    """If the source held memory that the limit does not cover, a sentence that says so."""
    _evidence: InitVar[str] = ""
    """The measurements from which the library names the bottleneck of a sum."""

    def __post_init__(self, axes: str, outside_limit: str, _evidence: str) -> None:
        object.__setattr__(self, "outside_limit", outside_limit)
        object.__setattr__(self, "axes", axes)
        object.__setattr__(self, "_evidence", _evidence)

    def __getitem__(self, name: str) -> Any:
        if name in _NOT_FIELDS:
            raise KeyError(name)
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in vars(self) if name not in _NOT_FIELDS)

    def __len__(self) -> int:
        return len(vars(self)) - len(_NOT_FIELDS)

    def __add__(self, other: "Stats") -> "Stats":
        return sum_stats([self, other]) if isinstance(other, Stats) else NotImplemented

    def __radd__(self, other: Literal[0]) -> Self:
        return self if other == 0 else NotImplemented

    def __str__(self) -> str:
        size = _native.format_size
        counts = [
            f"read {size(self.bytes_read)} in {counted(self.read_requests, 'request')}",
            f"decoded {size(self.bytes_decoded)}",
            f"wrote {size(self.bytes_written)} in {counted(self.objects_written, 'object')}",
        ]
        if self.bytes_spilled:
            counts.append(f"spilled {size(self.bytes_spilled)}")
        if self.objects_skipped:
            counts.append(f"{self.objects_skipped} done earlier")
        if self.retries:
            counts.append(f"{self.retries} retried")
        if axes := vars(self)["axes"]:
            counts.append(f"took the axes {axes}")
        times = (f"{label} {self[name]:.3f} s" for name, label in _TIME_LABELS.items())
        return (
            f"{self.seconds:.3f} s: {', '.join(counts)}; peak memory {size(self.peak_memory)}\n"
            f"over all threads: {', '.join(times)}\n"
            f"{self.bottleneck}\n{vars(self)['outside_limit']}"
        ).rstrip()


def stats() -> Stats:
    """The sums over all calls of this process that have ended, reads and writes among them.

    `peak_memory` is the peak resident size. A forked child starts from zero.
    """
    return Stats(**_native.process_stats())


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def sum_stats(parts: Iterable[Stats]) -> Stats:
    return Stats(**_native.sum_stats(vars(part) for part in parts))
