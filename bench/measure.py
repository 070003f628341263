"""One measured run, and putting the machine in the same state before each."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

MIB, GIB = 1 << 20, 1 << 30


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_memory: int
    peak_scratch: int
    stdout: str
    stored_bytes: int = 0
    # Of the job alone, in the rows that report it.
    cpu_seconds_per_gb: float = 0


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def measure(
    command: Sequence[str | Path],
    environment: Mapping[str, str] | None = None,
    watch_scratch: bool = False,
    cores: Sequence[int] = (),
) -> Run:
    """Time and peak memory of the whole process, pinned to `cores` if any. Raises if it fails."""
    with tempfile.NamedTemporaryFile("r") as report:
        launcher = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launch.py"))]
        stdout = subprocess.check_output(
            [*launcher, report.name, *(["--scratch"] if watch_scratch else []), *command],
            env={**os.environ, **(environment or {})},
            text=True,
            preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
        )
        return Run(**json.load(report), stdout=stdout)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def distinct_files(folder: Path) -> list[Path]:
    """Counts hard links once."""
    found = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            found[os.stat(os.path.join(parent, name)).st_ino] = Path(parent, name)
    return list(found.values())


def stored_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in distinct_files(folder))


def settle(inputs: Sequence[Path], touch: int, cold: bool = False) -> None:
    """Flushes what earlier runs wrote, brings `inputs` into the page cache, and touches memory.

    On a virtual machine, pages that have not been used lately are slow, which would flatter the
    program that takes less memory. `cold` drops the inputs from the page cache instead.
    """
    os.sync()
    cores = core_count()

    def prepare(first: int) -> None:
        buffer = bytearray(4 * MIB)
        for path in inputs[first::cores]:
            with open(path, "rb", buffering=0) as file:
                if cold:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                while not cold and file.readinto(buffer):
                    pass

    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(prepare, range(cores)))
        pages = np.empty(min(touch, machine_memory() // 2), np.uint8)[::4096]
        list(pool.map(lambda part: part.fill(1), np.array_split(pages, cores)))


def format_size(size: float) -> str:
    return f"{size / GIB:.2f} GiB" if size >= GIB else f"{size / MIB:.0f} MiB"
