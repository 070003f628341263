"""The arguments of xarray's own engines, so that a program need only change the engine's name."""

from collections.abc import Mapping
from typing import Any

from .errors import InvalidArgumentError, InvalidTypeError, UnsupportedError

# They matter only for writing, or tune the locks, caches and file handles of other libraries.
_IGNORED = (
    "autoclose",
    "cache_members",
    "clobber",
    "diskless",
    "format",
    "invalid_netcdf",
    "lock",
    "mmap",
    "open_kwargs",
    "persist",
    "synchronizer",
)
# These values ask for what the backend does anyway.
_ACCEPTED = {"mode": ("r", "r+", "a"), "phony_dims": ("sort", "access")}
# They bring a store or a driver of another library.
_REFUSED = ("chunk_store", "driver", "driver_kwds", "store")


def check_other_arguments(arguments: Mapping[str, Any]) -> None:
    """Refuses those of the arguments, none of which the backend acts on, that would matter."""
    for name, value in arguments.items():
        if name not in (*_IGNORED, *_ACCEPTED, *_REFUSED):
            raise InvalidTypeError(f"unexpected keyword argument {name!r}")
        if value is None:
            continue
        if name in _REFUSED:
            raise UnsupportedError(
                f"engine='headrace' reads from a path or a URL, and cannot use {name}. Leave it"
                " out, or use the engine that it is meant for."
            )
        if name in _ACCEPTED and value not in _ACCEPTED[name]:
            choices = " or ".join(map(repr, _ACCEPTED[name]))
            raise InvalidArgumentError(f"{name} must be {choices}, not {value!r}")
