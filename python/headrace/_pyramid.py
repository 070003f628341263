"""Replacing the coarser levels of an OME-Zarr image in place."""

from typing import Literal

from . import _native
from ._arguments import Size
from ._copy_options import to_level_count
from ._location import Location, PathOrUrl, StorageOptions
from ._progress import ProgressListener, progress_listener
from ._run import run_options, to_limits
from ._stats import Stats


def pyramid(
    image: PathOrUrl,
    levels: Literal["auto"] | int | None = "auto",
    *,
    memory: Size | None = None,
    threads: int | None = None,
    scratch: PathOrUrl | None = None,
    sync: bool | None = None,
    progress: bool | ProgressListener | None = False,
    trace: PathOrUrl | None = None,
    storage_options: StorageOptions | None = None,
) -> Stats:
    """Gives an OME-Zarr image new coarser levels, and leaves its full resolution untouched.

    Its label images get the same levels. The image never lists a level that is incomplete, and
    after any failure the same call finishes the job.

    Args:
        image: The location of an image, a plate or a series.
        levels: How many levels, the full resolution among them. "auto" adds until one is small.
        memory, threads, scratch, sync, progress, trace: As in `copy`.
        storage_options: As in `open`.
    """
    location = Location(image, storage_options)
    count = None if levels is None else to_level_count(levels, "levels")
    with progress_listener(progress) as listener:
        run = run_options(to_limits(memory, threads, sync, scratch), listener, trace)
        return Stats(**_native.pyramid(location.native, count, run))
