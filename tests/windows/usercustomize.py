"""Runs at the start of each Python under Wine 8, and works around what Wine does differently."""

import _winapi
import asyncio
import sys
import time

# `platform` and `shutil` have other ways than these two, which would crash.
sys.modules["_wmi"] = None
del _winapi.CopyFile2

# Dask waits until the clock repeats a value, as that of Windows does within each tick.
# Like the builtin, this does not become a method when a class holds it.
time.time = staticmethod(lambda: time.time_ns() // 1_000_000 / 1000)

# An event loop now and then misses the byte that wakes it, and zarr-python would wait for ever.
_select = asyncio.IocpProactor.select
asyncio.IocpProactor.select = lambda self, timeout=None: _select(
    self, 0.1 if timeout is None else timeout
)
