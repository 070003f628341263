"""The attributes of an array or a group."""

import copy
import json
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from functools import lru_cache
from typing import Any

from ._arguments import to_json, to_text
from .errors import InvalidTypeError


class Attributes(MutableMapping[str, Any]):
    """A mapping of JSON values that stores every change at once.

    Values come out as copies, so to change a list or a dict, assign it again.
    """

    def __init__(
        self, load: Callable[[], str], store: Callable[[str, Sequence[str]], None]
    ) -> None:
        """`load` gives all of them as JSON. `store` takes JSON to set, and names to remove."""
        self._load = load
        self._store = store
        self._parse = lru_cache(maxsize=1)(json.loads)

    def _members(self) -> dict[str, Any]:
        members: dict[str, Any] = self._parse(self._load())
        return members

    def __getitem__(self, key: str) -> Any:
        return copy.deepcopy(self._members()[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._members())

    def __len__(self) -> int:
        return len(self._members())

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        if key not in self._members():
            raise KeyError(key)
        self._store("{}", [key])

    def update(self, other: Any = (), /, **more: Any) -> None:
        """As for a dict, in one write."""
        self._store(attributes_json(dict(other, **more)), [])

    def clear(self) -> None:
        self._store("{}", list(self))

    def __repr__(self) -> str:
        return repr(self._members())

    def __reduce__(self) -> tuple[Any, ...]:
        # Copied or pickled, they are plain values that no longer write to the array.
        return dict, (dict(self),)


def attributes_json(members: Mapping[str, Any]) -> str:
    if not isinstance(members, Mapping):
        raise InvalidTypeError(f"attrs must be a dict, not {type(members).__name__}")
    for key in members:
        to_text(key, "the name of an attribute")
    return to_json(members, "an attribute")
