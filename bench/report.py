"""The results as Markdown tables, and their places in docs/performance.md."""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from contest import Result
from measure import Run, format_size

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
COLUMNS = (
    *("row", "time", "peak", "floor", "time / floor", "best peer"),
    *("speed-up (range)", "against the others", "wheel / conda"),
)
# A row should have this lead over its best peer, or be this near to its floor.
LEAD, NEAR_FLOOR = 1.5, 1.15
NEAR_OTHER_BUILD = 1.1
Table = list[Sequence[str]]


def format_time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.2 else f"{seconds * 1000:.3g} ms"


def format_ratio(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.{1 if ratio >= 2 else 2}f}"


def time_and_memory(runs: Sequence[Run]) -> list[str]:
    memory = format_size(max(run.peak_memory for run in runs))
    if scratch := max(run.peak_scratch for run in runs):
        memory += f", {format_size(scratch)} of scratch"
    return [format_time(statistics.median(run.seconds for run in runs)), memory]


def cpu_cost(runs: Sequence[Run]) -> str:
    cost = statistics.median(run.cpu_seconds_per_gb for run in runs)
    return f" ({cost:.2f} CPU s/GB)" if cost else ""


def cells(result: Result) -> list[str]:
    time, peak = time_and_memory(result.ours)
    limit = f" (limit {format_size(result.limit)})" if result.limit else ""
    line = [f"`{result.row}`", time + cpu_cost(result.ours), peak + limit]
    line += [format_time(statistics.median(result.floors)), f"{result.over(result.floors):.2f}"]
    if best := result.best:
        low, high = map(format_ratio, (min(best.ratios), max(best.ratios)))
        spread = f" ({low} to {high})" if len(best.pairs) > 1 else ""
        others = (
            f"{rival.label} {format_ratio(rival.speed_up)}{cpu_cost(rival.runs)}"
            for rival in result.rivals
            if rival is not best
        )
        time, peak = time_and_memory(best.runs)
        line.append(f"{best.label}: {time}{cpu_cost(best.runs)}, {peak}")
        line += [f"**{format_ratio(best.speed_up)}**{spread}", "; ".join(others)]
    else:
        line += [""] * 3
    return [*line, f"{result.over(result.other_build):.2f}" if result.other_build else ""]


def misses(result: Result) -> Iterator[str]:
    """The targets that a row does not meet."""
    over, best = result.over(result.floors), result.best
    if over > NEAR_FLOOR and not (best and best.speed_up >= LEAD):
        lead = f"a speed-up of {best.speed_up:.2f} over {best.label}" if best else "no peer"
        yield f"`{result.row}` meets neither target: {over:.2f} times its floor, and {lead}"
    for rival in result.rivals:
        if rival.speed_up < rival.target:
            lead = f"a speed-up of {rival.speed_up:.2f} over {rival.label}"
            yield f"`{result.row}` has {lead}, and its target is {rival.target}"
    if result.other_build and (over := result.over(result.other_build)) > NEAR_OTHER_BUILD:
        yield f"`{result.row}` takes {over:.2f} times as long as with the other build"


def markdown(table: Table) -> str:
    lines = ["| " + " | ".join(line) + " |\n" for line in table]
    return "".join([lines[0], "|---" * len(table[0]) + "|\n", *lines[1:]])


def place_of(name: str) -> re.Match[str]:
    """The table that follows the comment <!-- NAME -->."""
    found = re.search(rf"<!-- {name} -->\n((?:\|.*\n)*)", PAGE.read_text())
    if not found:
        raise SystemExit(f"{PAGE} has no place for the table '{name}'")
    return found


def publish(name: str, table: Table) -> None:
    place = place_of(name)
    page = place.string
    PAGE.write_text(page[: place.start(1)] + markdown(table) + page[place.end(1) :])


def publish_row(result: Result, order: Iterable[str]) -> None:
    """The other rows keep their figures, in the columns that still exist."""
    header, _, *stood = (line[2:-2].split(" | ") for line in place_of("rows")[1].splitlines())
    named = (dict(zip(header, line, strict=True)) for line in stood)
    kept = ([line.get(column, "") for column in COLUMNS] for line in named)
    lines = {line[0].strip("`"): line for line in [*kept, cells(result)]}
    publish("rows", [COLUMNS, *(lines[row] for row in order if row in lines)])
