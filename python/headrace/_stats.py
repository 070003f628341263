"""What calls did, and where their time went."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from . import _native

# How the library's sentence begins for each time, and advice for when no sentence has any.
_CAUSES = {
    "storage_seconds": ("Waiting for storage", "run nearer to the source, or use larger chunks."),
    "decode_seconds": ("Decoding", "use more cores, or store the source with a faster codec."),
    "encode_seconds": ("Encoding", "choose a faster codec, or use more cores."),
    "write_seconds": ("Writing", "write fewer and larger objects, or to faster storage."),
    "memory_seconds": ("Waiting for memory", "raise the shared limit with configure()."),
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

    @classmethod
    def _from_json(cls, text: str) -> Self:
        members = json.loads(text)
        return cls(**{field.name: members[field.name] for field in fields(cls)})

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __add__(self, other: "Stats") -> "Stats":
        if not isinstance(other, Stats):
            return NotImplemented
        sums = {field.name: self[field.name] + other[field.name] for field in fields(Stats)}
        sums["peak_memory"] = max(self.peak_memory, other.peak_memory)
        sums["bottleneck"] = _bottleneck_of_sum(sums, [self, other])
        return Stats(**sums)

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
        times = (f"{name.lower()} {self[key]:.3f} s" for key, (name, _) in _CAUSES.items())
        return (
            f"{self.seconds:.3f} s: {', '.join(counts)}; peak memory {size(self.peak_memory)}\n"
            f"over all threads: {', '.join(times)}\n"
            f"{self.bottleneck}"
        )


def stats() -> Stats:
    """The sums over all calls of this process that have ended, reads and writes among them.

    `peak_memory` is the peak resident size. A forked child starts from zero.
    """
    return Stats._from_json(_native.process_stats())


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _bottleneck_of_sum(sums: Mapping[str, Any], parts: list[Stats]) -> str:
    """The cause and its share follow from the sums; the advice is that of the part worst hit."""
    timed = sum(sums[key] for key in _CAUSES)
    if timed <= sums["seconds"] / 4:
        return max(parts, key=lambda p: p.seconds - 4 * sum(p[key] for key in _CAUSES)).bottleneck
    most = max(_CAUSES, key=sums.__getitem__)
    name, advice = _CAUSES[most]
    if alike := [part for part in parts if part.bottleneck.startswith(name)]:
        advice = max(alike, key=lambda part: part[most]).bottleneck.partition(": ")[2]
    return f"{name} took {sums[most] / timed:.0%} of the threads' time: {advice}"
