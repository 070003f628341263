"""Runs headrace and its peers in turn."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from measure import Run, format_size, note

# A peer that is slower than the best by more than this is not run again.
STILL_IN_THE_RACE = 1.25


@dataclass
class Rival:
    label: str
    run: Callable[[], Run]
    # The reference is what the row's target names, and runs in every round. An aside runs once,
    # under other conditions than the rest, and so cannot be the best. Nor can the floor, which does
    # only part of the work and runs in every round.
    role: Literal["reference", "peer", "aside", "floor"] = "peer"
    # headrace under the same conditions, where those differ for it too.
    ours: Callable[[], Run] | None = None
    # Our run and theirs, for each round that it took part in.
    pairs: list[tuple[Run, Run]] = field(default_factory=list)

    @property
    def ratios(self) -> list[float]:
        return [theirs.seconds / ours.seconds for ours, theirs in self.pairs]

    @property
    def speed_up(self) -> float:
        return statistics.median(self.ratios)

    @property
    def runs(self) -> list[Run]:
        return [theirs for _, theirs in self.pairs]


@dataclass
class Result:
    row: str
    limit: int | None
    ours: list[Run]
    rivals: Sequence[Rival]
    # What the measured process holds that the limit is not for.
    beside_limit: int = 0

    @property
    def best(self) -> Rival | None:
        peers = (rival for rival in self.rivals if rival.role in ("reference", "peer"))
        return min(peers, key=lambda rival: rival.speed_up, default=None)


def contest(
    row: str, limit: int | None, ours: Callable[[], Run], rivals: Sequence[Rival], rounds: int
) -> Result:
    def noted(label: str, runner: Callable[[], Run]) -> Run:
        run = runner()
        stored = f", {run.stored_bytes:,} bytes stored" if run.stored_bytes else ""
        note(f"{row}: {label}: {run.seconds:.4g} s, {format_size(run.peak_memory)}{stored}")
        return run

    result, racing = Result(row, limit, [], rivals), rivals
    for _ in range(rounds):
        result.ours.append(noted("headrace", ours))
        for rival in racing:
            own = noted(f"headrace for {rival.label}", rival.ours) if rival.ours else None
            rival.pairs.append((own or result.ours[-1], noted(rival.label, rival.run)))
        reach = STILL_IN_THE_RACE * result.best.speed_up if result.best else 0
        racing = [
            rival
            for rival in racing
            if rival.role in ("reference", "floor")
            or (rival.role == "peer" and rival.speed_up <= reach)
        ]
    return result
