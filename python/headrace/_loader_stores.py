"""The stores that a loader is given, from patterns to opened arrays."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from . import _native
from ._array import Array
from ._group import Group, open
from ._location import Location, StorageOptions
from ._run import run_options
from ._zarr_store import LocationLike, is_zarr
from .errors import InvalidArgumentError, InvalidTypeError

Store: TypeAlias = LocationLike | Array | Group | Mapping[str, LocationLike | Array]
Stores: TypeAlias = Store | Iterable[Store]

_LOCATIONS = (str, bytes, os.PathLike)


def list_stores(stores: Stores, options: StorageOptions | None) -> list[Any]:
    """Expands patterns. Each result is an absolute path or URL, a node, or a dict of arrays."""
    if isinstance(stores, (*_LOCATIONS, Array, Mapping)) or is_zarr(stores):
        stores = [stores]
    if isinstance(stores, set | frozenset):
        raise InvalidTypeError("a set has no order in which to number the samples. Sort it.")
    if not isinstance(stores, Iterable) or getattr(stores, "ndim", 1) != 1:
        raise _not_a_store(stores)
    listed: list[Any] = []
    for store in stores:
        if isinstance(store, _LOCATIONS):
            pattern = Location(store, options)
            listed += map(os.fsdecode, _native.Loader.glob(pattern.native, run_options()))
        elif is_zarr(store):
            listed.append(open(store, storage_options=options))
        elif isinstance(store, Array | Group):
            listed.append(store)
        elif isinstance(store, Mapping):
            listed.append({name: _to_array(member, options) for name, member in store.items()})
        else:
            raise _not_a_store(store)
    return listed


def to_native_input(
    store: Any, names: list[str], options: StorageOptions | None, keep: list[Location]
) -> _native.Location | list[_native.Array]:
    """Appends to `keep` any Location that must stay alive while the result is in use."""
    # The members of a view are not where its location says.
    if isinstance(store, str) or (isinstance(store, Group) and store._recipe is None):
        keep.append(
            Location(store, options) if isinstance(store, str) else store._current_location()
        )
        return keep[-1].native
    if isinstance(store, Array):
        if len(names) > 1:
            raise InvalidArgumentError(
                f"{store._name()} is one array, and there are {len(names)} fields. Give its group,"
                " or a dict with an array for each."
            )
        return [store._handle]
    if missing := [name for name in names if name not in store]:
        raise InvalidArgumentError(
            f"a dict of the arrays {list(store)} lacks the field {missing[0]!r}"
        )
    return [store[name]._handle for name in names]


def _to_array(member: Any, options: StorageOptions | None) -> Array:
    if isinstance(member, _LOCATIONS) or is_zarr(member):
        member = open(member, storage_options=options)
    if not isinstance(member, Array):
        raise InvalidTypeError(f"a field needs a stored array, not a {type(member).__name__}")
    return member


def _not_a_store(value: object) -> InvalidTypeError:
    return InvalidTypeError(
        f"a store is a location, a Group, an Array or a dict of arrays, not {type(value).__name__}"
    )
