"""What native/stream.cc binds."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from . import Layout, Location, Pyramid, Run, StatsFields

__all__ = ["Stream", "frame_metadata"]

class Stream:
    @staticmethod
    def open(
        location: Location,
        frame_shape: Sequence[int] | None,
        code: str | None,
        inner_shape: Sequence[int],
        layout: Layout,
        dims: Sequence[str | None],
        attributes: str,
        pyramid: Pyramid | None,
        append: bool,
        overwrite: bool,
        positions: Sequence[tuple[str, dict[str, float]]],
        channels: Sequence[str],
        run: Run,
    ) -> Stream: ...
    @property
    def frame_shape(self) -> tuple[int, ...]: ...
    @property
    def inner_shape(self) -> tuple[int, ...]: ...
    @property
    def code(self) -> str: ...
    @property
    def frames(self) -> int: ...
    @property
    def safe_frames(self) -> int: ...
    @property
    def closed(self) -> bool: ...
    def stats(self) -> StatsFields: ...
    # Returns how many frames it took before the time was up.
    def append(
        self,
        frames: NDArray[Any],
        code: str,
        swapped: bool,
        metadata: Sequence[str],
        borrow: bool,
        timeout: float,
        run: Run,
        /,
    ) -> int: ...
    def skip(self, count: int, run: Run, /) -> None: ...
    def flush(self, run: Run, /) -> None: ...
    def close(self, run: Run, /) -> None: ...

def frame_metadata(location: Location, run: Run, /) -> list[str | None]: ...
