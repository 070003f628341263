"""A reference to a stored array, for task graphs that travel to other processes."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._array import Array


class ArrayRef:
    """Pickles as the call that opens the array, `reopen(*arguments)`, and makes it on first use.

    So a scheduler that only passes the reference on never touches the store. `array` is the open
    array, if this process has it already.
    """

    def __init__(
        self, reopen: Callable[..., "Array"], arguments: tuple[Any, ...], array: "Array | None"
    ) -> None:
        self._reopen = reopen
        self._arguments = arguments
        self._array = array
        self._lock = threading.Lock()  # Keeps threads from opening the array twice.

    def get(self) -> "Array":
        if self._array is None:
            with self._lock:
                if self._array is None:
                    self._array = self._reopen(*self._arguments)
        return self._array

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._reopen, self._arguments, None)

    def __deepcopy__(self, memo: object) -> "ArrayRef":
        # xarray deep-copies variables, and each copy would otherwise open the array again.
        return self
