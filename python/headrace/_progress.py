"""How far a job has come, and a display of it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO, TypeAlias

from . import _native
from .errors import InvalidTypeError

# For a stream that has no width of its own. A notebook's cell shows about this many.
_NOTEBOOK_COLUMNS = 100


@dataclass(frozen=True)
class Progress:
    """What a `progress` callable receives, about ten times a second. Amounts are in bytes."""

    activity: str
    done: int
    total: int
    skipped: int
    """The part of `done` that needed no work; leave it out of rates."""
    memory: int


ProgressListener: TypeAlias = Callable[[Progress], object]


@contextmanager
def progress_listener(
    progress: bool | ProgressListener | None,
) -> Iterator[ProgressListener | None]:
    """The callable for a `progress` argument: the user's own, a display, or None."""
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
        self._text = _native.ProgressText()
        self._activity: str | None = None
        self._unprinted = ""
        self._width = 0

    def show(self, progress: Progress) -> None:
        if progress.activity != self._activity:
            self.close()
            self._activity = progress.activity
        line = self._text.line(**vars(progress), columns=self._columns() if self._redraws else None)
        if self._redraws:
            self._write("\r" + line.ljust(self._width))
            self._width = len(line)
        else:
            self._unprinted = line
            if self._text.log_line_due():
                self.close()

    def close(self) -> None:
        """Leaves the latest state on a line of its own."""
        if self._width or self._unprinted:
            self._write(self._unprinted + "\n")
        self._width, self._unprinted = 0, ""

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self._stream.fileno()).columns or _NOTEBOOK_COLUMNS
        except OSError:
            return _NOTEBOOK_COLUMNS

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()
