"""The threads behind `read_async`. They only wait: the library's own pools do the work."""

import os
from concurrent.futures import ThreadPoolExecutor

_MOST_CALLS_AT_ONCE = 32

# By process, since a forked child inherits the executor but not its threads.
_executors: dict[int, ThreadPoolExecutor] = {}


def executor() -> ThreadPoolExecutor:
    pid = os.getpid()
    return _executors.get(pid) or _executors.setdefault(
        pid, ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, "headrace")
    )
