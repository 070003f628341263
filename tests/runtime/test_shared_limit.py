"""Calls that share one memory limit, and the limits that errors name."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from children import PATIENCE, run_python
from fault_server import files
from samples import ramp, stored

pytestmark = pytest.mark.usefixtures("without_sync", "in_tmp_path")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self")
def test_remote_group_copies_from_many_threads_end_and_keep_to_the_limit(serve):
    hr.copy(ramp((1024, 1024), "u2"), "g", pyramid=4, chunks=(128, 256))
    code = """
        import warnings
        from concurrent.futures import ThreadPoolExecutor

        def status(field):
            with open("/proc/self/status") as lines:
                return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

        warnings.simplefilter("ignore")
        hr.configure(memory="32MiB", threads=8, sync=False)
        work = lambda n: hr.copy(sys.argv[1], str(n), chunks=(512, 64))
        hr.open(sys.argv[1])["0"][0, 0]
        before = status("VmRSS")
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(work, range(16)))
        print(status("VmHWM") - before)
    """
    assert int(run_python(code, f"{serve(files('.')).url}/g")) <= 32 << 20
    assert all(hr.verify("g", str(n)) for n in range(16))


def limits_named(*arguments):
    """Runs the copy with each limit that the error before it has named."""
    limits = [40]
    while len(limits) < 4:
        command = ["headrace", "copy", *arguments, f"--memory={limits[-1]}MiB"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        if done.returncode == 0:
            return limits
        limits.append(int(re.search(r"(?:at least|Raise it to) (\d+) MiB", done.stderr)[1]))
    return limits


def test_the_limit_that_large_attributes_ask_for_works():
    stored("a", np.ones(4, "u1"), attrs={f"key{n}": [n, n] for n in range(100_000)})
    assert len(limits_named("a", "b")) == 2
    assert len(hr.open("b").attrs) == 100_000


def test_so_does_the_one_for_strings_that_are_long_only_late():
    array = hr.create("a", 400, str, chunks=100)
    array[:300] = "short"
    array[300:] = [f"{n:04}" * 25_000 for n in range(100)]
    assert len(limits_named("a", "b", "--chunks=200")) == 2
    assert Path("b/zarr.json").exists()
