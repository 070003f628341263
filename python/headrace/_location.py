"""Where an array is, and how to reach it."""

import os
import weakref
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

from . import _native
from ._arguments import to_text
from ._fsspec import translate_options
from .errors import InvalidTypeError

PathOrUrl: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
OptionValue: TypeAlias = str | bool | float | datetime | os.PathLike[str] | None
Credentials: TypeAlias = Callable[[], Mapping[str, OptionValue]]
StorageOptions: TypeAlias = Mapping[str, OptionValue | Credentials | Mapping[str, Any]]


class Location:
    """A path or URL with its storage options. Keep it alive for as long as `native` is in use."""

    def __init__(self, where: PathOrUrl, options: StorageOptions | None = None) -> None:
        if options is not None and not isinstance(options, Mapping):
            raise InvalidTypeError(f"storage options must be a dict, not {type(options).__name__}")
        self.options = dict(options or {})
        self.url = to_path(where, "a location")
        translated = translate_options(_native.url_scheme(self.url), self.options)
        store = translated.pop("store", None) if is_store_url(self.url) else None
        credentials = translated.get("credentials")
        callback = None
        if callable(credentials):
            del translated["credentials"]
            self._credentials = credentials
            # The collector cannot see into the extension. With a strong reference there, an object
            # that opens an array with one of its own methods would never be freed.
            callback = partial(_fetch_credentials, weakref.ref(self))
        elif credentials is not None:
            raise InvalidTypeError("the storage option 'credentials' must be a callable")
        self.native = _native.Location(self.url, _to_strings(translated), callback, store)


def is_store_url(url: object) -> bool:
    """Whether a StoreAdapter serves it. The option "store" holds that."""
    return isinstance(url, bytes) and url.startswith(b"store://")


def to_path(value: PathOrUrl, name: str) -> bytes:
    try:
        return os.path.expanduser(os.fsencode(value))
    except TypeError:
        raise InvalidTypeError(
            f"{name} must be a string or a path, not {type(value).__name__}"
        ) from None


def display_name(url: bytes) -> str:
    """The URL or path as it may be shown, without any password or signature."""
    return os.fsdecode(_native.redact_url(url))


def _fetch_credentials(reference: weakref.ref[Location]) -> dict[str, str]:
    location = reference()
    if location is None:
        raise ReferenceError
    return _to_strings(location._credentials())


def _to_strings(options: Mapping[str, object]) -> dict[str, str]:
    strings = {}
    for key, value in options.items():
        name = f"the storage option {to_text(key, 'the name of a storage option')!r}"
        if isinstance(value, bool):
            strings[key] = "true" if value else "false"
        elif isinstance(value, Real):
            strings[key] = str(value)
        elif isinstance(value, datetime):
            strings[key] = str(value.timestamp())
        elif value is not None:
            strings[key] = to_text(
                os.fspath(value) if isinstance(value, os.PathLike) else value, name
            )
    return strings
