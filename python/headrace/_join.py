"""Views that join several sources."""

from typing import Any

from . import _native
from ._array import Array
from ._copy_options import CopyOptions, copy_limits, native_options
from ._group import Group, wrap_handle
from ._location import Location, StorageOptions
from ._run import run_options
from ._sources import Sources, SourcesLike
from .errors import InvalidArgumentError

# The options of a copy that its join uses up, and those that it only looks at.
_APPLIED = ("concat", "stack", "variables", "exclude", "series")
_CONSULTED = ("dims", "dtype", "unpack")


def concat(
    sources: SourcesLike, axis: str | int = 0, *, storage_options: StorageOptions | None = None
) -> Any:
    """A view that joins arrays or groups along an axis that they have, by name or by number.

    `sources` is a pattern such as "era5/*.nc", or a list of locations, arrays, groups and objects
    with `shape`, `dtype` and slicing. The first that does not fit raises `InvalidArgumentError`.
    """
    return _join_given(sources, {"concat": axis}, storage_options)


def stack(sources: SourcesLike, axis: str, *, storage_options: StorageOptions | None = None) -> Any:
    """As `concat`, but along a new first axis with this name."""
    return _join_given(sources, {"stack": axis}, storage_options)


def join_for_copy(sources: Sources, options: CopyOptions) -> tuple[Array | Group, CopyOptions]:
    """The join that the options ask for, and the options for a copy from that."""
    sources.expand()
    own: Any = {name: value for name, value in options.items() if name in _APPLIED + _CONSULTED}
    native = native_options(own)
    handle = _native.join(sources.native(), native, run_options(copy_limits(options)))
    view = wrap_handle(handle, Location(handle.url))
    rest: Any = {name: value for name, value in options.items() if name not in _APPLIED}
    rest |= {"dims": native.dims, "src_options": None}
    return view._made_by(_join, (sources, own), sources.reads_objects), rest


def _join(sources: Sources, options: CopyOptions) -> Array | Group:
    return join_for_copy(sources, options)[0]


def _join_given(
    sources: SourcesLike, options: CopyOptions, storage_options: StorageOptions | None
) -> Array | Group:
    if None in options.values():
        raise InvalidArgumentError("a join needs its axis, not None")
    return _join(Sources(sources, storage_options, "storage_options"), options)
