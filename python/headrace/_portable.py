"""An array for a task graph, which travels to other processes as its location."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._array import Array


class Portable:
    """Unpickled, it is opened on first use, so a scheduler that only passes it on never does."""

    def __init__(
        self, reopen: Callable[..., "Array"], arguments: tuple[Any, ...], array: "Array | None"
    ) -> None:
        self._reopen = reopen
        self._arguments = arguments
        self._array = array
        self._lock = threading.Lock()

    def get(self) -> "Array":
        if self._array is None:
            with self._lock:
                if self._array is None:
                    self._array = self._reopen(*self._arguments)
        return self._array

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._reopen, self._arguments, None)

    def __deepcopy__(self, memo: object) -> "Portable":
        return self
