"""Runs a command on Windows and measures it: python launch.py REPORT COMMAND...

As bench/launch.py does elsewhere, it writes peak_memory to REPORT as JSON, and exits as it did.
"""

import ctypes
import json
import subprocess
import sys
import time
from pathlib import Path


def peak_working_set(process):
    """Zero under Wine once the process has ended."""
    counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS
    handle = ctypes.c_void_p(process._handle)
    ctypes.windll.kernel32.K32GetProcessMemoryInfo(handle, counters, ctypes.sizeof(counters))
    return counters[1]


def main(report, *command):
    peak = 0
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            peak = max(peak, peak_working_set(process))
            time.sleep(0.002)
    assert peak > 0
    Path(report).write_text(json.dumps({"peak_memory": peak}))
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
