"""How far a job has come, and a display of it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO, TypeAlias

from ._native import format_size
from .errors import InvalidTypeError

_BAR_WIDTH = 20
_SECONDS_BETWEEN_LOG_LINES = 10


@dataclass(frozen=True)
class Progress:
    """What a `progress` callable is told, about ten times a second. Amounts are in bytes."""

    activity: str
    done: int
    total: int
    skipped: int
    """The part of `done` that needed no work; leave it out of rates."""
    memory: int


Listener: TypeAlias = Callable[[Progress], object]


@contextmanager
def listening(progress: bool | Listener | None) -> Iterator[Listener | None]:
    """The listener that a `progress` argument asks for."""
    if callable(progress):
        yield progress
    elif progress not in (True, False, None):
        raise InvalidTypeError("progress must be True, False or a callable")
    elif progress and sys.stderr is not None:
        display = _Display(sys.stderr)
        try:
            yield display.show
        finally:
            display.close()
    else:
        yield None


class _Display:
    """A bar on a terminal or in a notebook; elsewhere, a line now and then."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._redraws = stream.isatty() or type(stream).__module__.startswith("ipykernel")
        self._activity: str | None = None
        self._started = self._heard = self._printed = time.monotonic()
        self._unprinted = ""
        self._width = 0

    def show(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.activity != self._activity:
            self.close()
            self._activity, self._started = progress.activity, self._heard
        self._heard = now
        line = self._describe(progress, now - self._started)
        if self._redraws:
            self._write("\r" + line.ljust(self._width))
            self._width = len(line)
        else:
            self._unprinted = line
            if now - self._printed >= _SECONDS_BETWEEN_LOG_LINES:
                self.close()
                self._printed = now

    def close(self) -> None:
        """Leaves the latest state on a line of its own."""
        if self._width or self._unprinted:
            self._write(self._unprinted + "\n")
        self._width, self._unprinted = 0, ""

    def _describe(self, progress: Progress, seconds: float) -> str:
        share = progress.done / progress.total if progress.total else 1.0
        bar = f"[{'#' * int(share * _BAR_WIDTH):{_BAR_WIDTH}}] " if self._redraws else ""
        parts = [f"{progress.activity} {bar}{int(share * 100)}% of {format_size(progress.total)}"]
        rate = (progress.done - progress.skipped) / max(seconds, 1e-3)
        if rate >= 1:
            parts.append(f"{format_size(int(rate))}/s")
            if progress.done < progress.total:
                minutes, rest = divmod(round((progress.total - progress.done) / rate), 60)
                parts.append(f"{minutes}:{rest:02} left")
        parts.append(f"{format_size(progress.memory)} held")
        return ", ".join(parts)

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()
