"""A quick picture of what is stored."""

from dataclasses import dataclass
from typing import Literal

from . import _native
from ._arguments import Size, to_integer, to_text
from ._array import Array
from ._group import Group, open
from ._index import Selection, parse_index, to_picks
from ._location import PathOrUrl, StorageOptions, to_path
from ._progress import ProgressListener, progress_listener
from ._run import run_options, to_limits
from ._stats import Stats
from .errors import InvalidArgumentError


@dataclass(frozen=True, repr=False)
class Preview:
    """A picture, which a notebook shows."""

    png: bytes
    width: int
    height: int
    description: str
    """Which values are shown, and with what contrast."""
    stats: Stats

    def __repr__(self) -> str:
        return f"<headrace.Preview {self.width} x {self.height}: {self.description}>"

    def _repr_png_(self) -> bytes:
        return self.png


def preview(
    src: PathOrUrl | Array | Group,
    out: PathOrUrl | None = None,
    *,
    select: Selection = ...,
    project: Literal["max", "mean"] | None = None,
    size: int = 1024,
    labels: bool = False,
    memory: Size | None = None,
    threads: int | None = None,
    progress: bool | ProgressListener | None = False,
    trace: PathOrUrl | None = None,
    src_options: StorageOptions | None = None,
) -> Preview:
    """Draws a slice or a projection, with the contrast set from the values shown.

    Args:
        src: An array, an OME-Zarr image, or a group, whose first image or largest array is drawn.
        out: A file for the PNG.
        select: Only this part, at full resolution, such as `np.s_[0, :, 40]`. Of the axes that are
            left, two make the picture, channels are blended, and the others are cut in the middle.
        project: Along z, in place of its middle slice.
        size: The most pixels on a side.
        labels: Gives each value a colour of its own.
    """
    if not isinstance(src, Array | Group):
        src = open(src, storage_options=src_options)
    elif src_options:
        raise InvalidArgumentError("src_options goes with a location, not with what is open")
    if isinstance(src, Array):
        parse_index(select, src.shape)
    with progress_listener(progress) as listener:
        png, width, height, description, stats = _native.preview(
            src._handle,
            None if out is None else to_path(out, "out"),
            to_picks(select)[0],
            None if project is None else to_text(project, "project"),
            to_integer(size, "size", bits=32),
            bool(labels),
            run_options(to_limits(memory, threads), listener, trace),
        )
    return Preview(png, width, height, description, Stats(**stats))
