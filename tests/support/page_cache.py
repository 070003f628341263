"""Counts the bytes of files that are in Linux's page cache."""

import ctypes
import mmap
import os
import sys
from pathlib import Path

import numpy as np
import pytest


def cached_bytes(path):
    """Of a file, or of all files below a folder. Counting reads nothing."""
    path = Path(path)
    if path.is_dir():
        return sum(cached_bytes(member) for member in path.iterdir())
    size = path.stat().st_size
    if size == 0:
        return 0
    pages = np.zeros(-(-size // mmap.PAGESIZE), "u1")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        address = ctypes.c_void_p(np.frombuffer(mapped, "u1").ctypes.data)
        vector = ctypes.c_void_p(pages.ctypes.data)
        assert ctypes.CDLL(None).mincore(address, ctypes.c_size_t(size), vector) == 0
    return int((pages & 1).sum()) * mmap.PAGESIZE


def skip_unless_pages_can_be_evicted(folder):
    """They cannot on tmpfs, for example, and some file systems have a cache of their own."""
    if sys.platform != "linux":
        pytest.skip("only Linux evicts pages on request")
    probe = Path(folder, "probe")
    with probe.open("wb", buffering=0) as file:
        file.write(bytes(1 << 16))
        os.fsync(file.fileno())
        before = cached_bytes(probe)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    after = cached_bytes(probe)
    probe.unlink()
    if before == 0 or after > 0:
        pytest.skip("this file system does not evict pages on request")
