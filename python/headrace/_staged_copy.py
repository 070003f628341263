"""Copying from a source that may read its own destination, as any Python object may.

Existing data is not touched until all values are read: they are staged in a new Zarr array first,
and copied into place from there.
"""

import dataclasses
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import _native
from ._arguments import to_text
from ._array import Array
from ._copy_job import plan_copy, run_copy
from ._copy_options import VIEW_OPTIONS, CopyOptions, copy_limits
from ._location import Location, PathOrUrl, display_name, is_store_url, to_path
from ._node import location_of
from ._run import run_options
from ._sources import Sources
from ._stats import Stats
from .errors import AlreadyExistsError, Error, UnfinishedError


def archive_extension(dst: PathOrUrl | Array) -> str:
    return "" if isinstance(dst, Array) else _native.archive_extension(to_path(dst, "a location"))


def is_npy(dst: PathOrUrl, options: CopyOptions) -> bool:
    if archive_extension(dst):
        return False
    format = to_text(options.get("format") or "", "format")
    return _native.is_npy_destination(to_path(dst, "a location"), format)


def joins_image(dst: PathOrUrl, options: CopyOptions) -> bool:
    destination = Location(dst, options.get("dst_options")).native
    return _native.joins_image(destination, bool(options.get("labels")), run_options())


def needs_staging(source: Sources, dst: PathOrUrl | Array, options: CopyOptions) -> bool:
    """True if the copy changes values that are stored, which an append does not.

    A label image is staged too, because each of its levels may be read from the source.
    """
    if options.get("append") is not None:
        return False
    if isinstance(dst, Array) or options.get("at") is not None or joins_image(dst, options):
        return True
    if options.get("overwrite"):
        try:
            plan_copy(source, dst, options | {"overwrite": False})
        except (AlreadyExistsError, UnfinishedError):
            return True
    return False


def copy_staged(
    source: Sources,
    dst: PathOrUrl | Array,
    options: CopyOptions,
    stage: Callable[[bytes, CopyOptions], Stats],
) -> Stats:
    """`stage` copies the source to a hidden folder, with the options that it is given."""
    # Planning checks the type, the offset and all else before anything is computed.
    plan = plan_copy(source, dst, options)
    destination = location_of(dst, options.get("dst_options"), "dst_options")
    joins = options.get("concat") is not None or options.get("stack") is not None
    applied = (*VIEW_OPTIONS, "dims", "series") if joins else VIEW_OPTIONS
    passed = (*applied, "src_options", "memory", "threads", "scratch", "sync", "progress")
    first: Any = {name: value for name, value in options.items() if name in passed}
    if plan.format == "npy" or archive_extension(dst) or is_store_url(destination.url):
        staging = Location(_staging_url(_folder_for_file(destination, options.get("scratch"))))
        # The destination is synced itself, and this array is gone by the end of the call.
        first["sync"] = False
    else:
        staging = Location(_staging_url(destination.url), destination.options)
        if source.is_one_array() and not plan.axes and not joins:
            # With the destination's own layout, the second copy has little to do.
            first |= {"chunks": plan.chunks, "shards": plan.shards}
        if options.get("codec") == "keep-all" and plan.format != "n5":
            first |= {"codec": "keep-all", "format": plan.format}
    first["dst_options"] = staging.options
    erase_options = run_options(copy_limits(first))

    try:
        staged = stage(staging.url, first)
    except BaseException:
        with suppress(Error):
            _native.erase_staged(staging.native, erase_options)
        raise
    second: Any = {name: value for name, value in options.items() if name not in applied}
    try:
        placed = run_copy(Sources(staging.url, staging.options, "src_options"), dst, second)
    except BaseException as error:
        # The data that they were computed from may be overwritten by now.
        error.add_note(f"The computed values are kept in {display_name(staging.url)}.")
        raise
    _native.erase_staged(staging.native, erase_options)

    # What was staged counts as scratch, not as output.
    return dataclasses.replace(
        staged + placed,
        bytes_spilled=staged.bytes_spilled + staged.bytes_written + placed.bytes_spilled,
        bytes_written=placed.bytes_written,
        objects_written=placed.objects_written,
    )


def _staging_url(folder: bytes) -> bytes:
    return _native.url_below(folder, _native.STAGED_PREFIX + os.urandom(8).hex().encode())


def _folder_for_file(file: Location, scratch: PathOrUrl | None) -> bytes:
    if scratch:
        return to_path(scratch, "scratch")
    if _native.url_scheme(file.url):
        return tempfile.gettempdirb()
    return os.path.dirname(_native.absolute_url(file.url))
