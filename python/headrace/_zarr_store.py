"""zarr-python's stores, arrays and groups as locations."""

import os
import sys
from contextlib import suppress
from typing import Any, TypeAlias

from . import _native
from ._location import Location, PathOrUrl, StorageOptions
from ._run import run_options
from .errors import AccessError, Error, NotFoundError, UnfinishedError, UnsupportedError

# A path or URL, zarr-python's Store, StorePath, Array or Group, or Icechunk's Session.
LocationLike: TypeAlias = PathOrUrl | Any

_TYPES = {
    "icechunk": ("Session",),
    "zarr": ("Array", "AsyncArray", "Group", "AsyncGroup"),
    "zarr.abc.store": ("Store",),
    "zarr.storage": ("StorePath",),
}


def is_zarr(given: object) -> bool:
    """It imports nothing: whoever has such an object has loaded zarr-python."""
    return any(
        isinstance(given, getattr(sys.modules.get(module), name, ()))
        for module, names in _TYPES.items()
        for name in names
    )


def resolve(
    given: LocationLike, options: StorageOptions | None, writes: bool = False
) -> tuple[Any, StorageOptions | None]:
    """For one of zarr-python's objects, a URL and its options. Anything else stays as it is."""
    if not is_zarr(given):
        return given, options
    from zarr.abc.store import Store
    from zarr.core.sync import sync
    from zarr.storage import StorePath, ZipStore

    from ._store_adapter import adapt
    from ._store_urls import native_location

    place: Any = getattr(given, "store_path", given)
    store = place if isinstance(place, Store) else place.store
    path = place.path if isinstance(place, StorePath) else ""
    is_v2 = getattr(getattr(given, "metadata", None), "zarr_format", None) == 2
    if is_v2 and sync((place / "zarr.json").exists()):
        raise UnsupportedError(
            f"{path or 'the store'!r} has the metadata of both Zarr v2 and v3. Remove one of them."
        )
    if writes and store.read_only:
        raise AccessError(f"the {type(store).__name__} is read-only")
    if type(store) is ZipStore and store.read_only and store.path:
        return _native.url_below(os.fsencode(store.path.absolute()), os.fsencode(path)), options
    with suppress(Error):  # The store may have options or credentials that we cannot use.
        if native := native_location(store, path):
            url, merged = native[0], {**native[1], **(options or {})}
            location = Location(url, merged)
            with suppress(NotFoundError, UnfinishedError):
                if _native.url_scheme(url):
                    _native.open_any(location.native, False, run_options())
            return url, merged
    adapter = adapt(store)
    own: Any = {**(options or {}), "store": adapter}
    return adapter.url(path), own
