"""Validates the user's arguments, and converts them to what the extension takes.

A `name` parameter is the argument's name, for error messages.
"""

import datetime
import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from . import _native
from .errors import InvalidArgumentError, InvalidTypeError

ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex] | str
Blocking: TypeAlias = ShapeLike | Mapping[str, SupportsIndex] | None
Codec: TypeAlias = str | Mapping[str, Any] | Sequence[Mapping[str, Any] | str] | None
Size: TypeAlias = int | str


def to_integer(value: Any, name: str, bits: int = 64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidTypeError(f"{name} takes whole numbers, not {value!r}") from None
    if abs(number) >= 1 << (bits - 1):
        raise InvalidArgumentError(f"{number} is too large for {name}")
    return number


def to_shape(value: Any, name: str) -> tuple[int, ...]:
    """One number stands for a shape of one axis. Text is read as on the command line."""
    if isinstance(value, str):
        try:
            return tuple(_native.parse_shape(to_text(value, name)))
        except InvalidArgumentError:
            raise InvalidTypeError(f"{name} takes whole numbers, not {value!r}") from None
    # A dict would give its keys, and a set any order.
    if isinstance(value, Mapping | set | frozenset):
        raise InvalidTypeError(f"{name} takes numbers in order, not a {type(value).__name__}")
    numbers = value if np.iterable(value) and not isinstance(value, bytes) else (value,)
    return tuple(to_integer(number, name) for number in numbers)


def to_dims(value: Any) -> list[str | None]:
    """One string stands for the name of one axis."""
    names = () if value is None else (value,) if isinstance(value, str) else value
    if not np.iterable(names) or isinstance(names, set | frozenset):
        raise InvalidTypeError(f"dims takes names in order, not {value!r}")
    return [None if name is None else to_text(name, "a dimension's name") for name in names]


def to_size(value: Size, name: str) -> int:
    if isinstance(value, str):
        return _native.parse_size(to_text(value, name))
    size = to_integer(value, name)
    if size < 0:
        raise InvalidArgumentError(f"{name} cannot be negative")
    return size


def to_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InvalidTypeError(f"{name} must be a string, not {type(value).__name__}")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{name} is not valid Unicode") from None
    return value


def to_texts(texts: Any, name: str) -> list[str]:
    """One string is split at its commas."""
    if isinstance(texts, str):
        texts = [text.strip() for text in texts.split(",")]
    return [] if texts is None else [to_text(text, name) for text in texts]


def to_json(value: object, name: str, *, times_as_text: bool = False) -> str:
    """NumPy's scalars and arrays are stored as numbers and lists, and times as in ISO 8601."""

    def to_builtin(item: object) -> object:
        if times_as_text and isinstance(item, datetime.date | datetime.time | np.datetime64):
            return str(item) if isinstance(item, np.datetime64) else item.isoformat()
        if isinstance(item, np.ndarray | np.generic) and item.dtype.char not in "gG":
            return item.tolist()
        if isinstance(item, Mapping):
            return dict(item)
        raise TypeError(f"it holds a value of type {type(item).__name__}")

    try:
        text = json.dumps(value, default=to_builtin, ensure_ascii=False)
    except TypeError as error:
        raise InvalidTypeError(f"{name} cannot be stored as JSON: {error}") from None
    except ValueError as error:
        raise InvalidArgumentError(f"{name} cannot be stored as JSON: {error}") from None
    return to_text(text, name)


def to_layout(
    format: str | None, chunks: Blocking, shards: Blocking, codec: Codec, checksum: bool
) -> _native.Layout:
    if codec is None:
        codec = "none"
    elif isinstance(codec, Mapping | list | tuple):
        codec = to_json(codec, "codec")
    return _native.Layout(
        "" if format is None else to_text(format, "format"),
        _to_blocking(chunks, "chunks"),
        _to_blocking(shards, "shards"),
        to_text(codec, "codec"),
        bool(checksum),
    )


def _to_blocking(value: Blocking, name: str) -> "_native.Blocking":
    if value is None:
        return "none"
    if isinstance(value, Mapping):
        return [(to_text(axis, "an axis"), to_integer(size, name)) for axis, size in value.items()]
    if isinstance(value, str):
        return to_text(value, name)
    # One number is for all axes, unlike a sequence of one.
    return to_shape(value, name) if np.iterable(value) else str(to_integer(value, name))
