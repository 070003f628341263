"""Runs Python code in a process of its own."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

_PRELUDE = "import os, sys\nimport numpy as np\nimport headrace as hr\n"
# Only there to end a test that hangs.
PATIENCE = 120
# Runs a command, and reports its peak memory.
LAUNCHER = Path(__file__).resolve().parents[2] / (
    "tests/windows/launch.py" if sys.platform == "win32" else "bench/launch.py"
)
# Windows has no SIGKILL, but there Python ends a process outright for SIGTERM.
# KILLED is the exit status that it then has.
KILL, KILLED = (signal.SIGTERM, 1) if sys.platform == "win32" else (signal.SIGKILL, -signal.SIGKILL)
UNDER_WINE = sys.platform == "win32" and "WINEPREFIX" in os.environ
# Wine 8 zeroes 960 KiB of each new thread's stack, which Windows leaves untouched. This is the part
# beyond the 384 KiB that plans allow for a thread (kThreadMemory).
WINE_STACK_EXCESS = (960 - 384) << 10 if UNDER_WINE else 0


def start_python(code, *arguments, **options):
    """The code finds os, sys, np and hr imported, and `arguments` in sys.argv."""
    command = [sys.executable, "-c", _PRELUDE + textwrap.dedent(code), *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes, **options)


def finish(child):
    """Returns what the child printed, which must end well and without complaint."""
    try:
        output, errors = child.communicate(timeout=PATIENCE)
    finally:
        child.kill()
    assert (child.returncode, errors) == (0, ""), errors
    return output


def run_python(code, *arguments, **options):
    return finish(start_python(code, *arguments, **options))


def growth(prepare, call, *arguments):
    """By how much the peak resident size during `call` exceeds the size before it.

    WINE_STACK_EXCESS is subtracted for each new thread that is still alive after `call`. The
    engine's threads are, since they wait ten seconds for more work.
    """
    code = f"""
        def status(field):
            if sys.platform == "win32":
                import psutil
                process = psutil.Process()
                sizes = process.memory_info()
                excess = process.num_threads() * {WINE_STACK_EXCESS}
                return {{"VmRSS": sizes.wset, "VmHWM": sizes.peak_wset}}[field] - excess
            with open("/proc/self/status") as lines:
                return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

        hr.configure(sync=False)
        {prepare}
        before = status("VmRSS")
        {call}
        print(status("VmHWM") - before)
    """
    return int(run_python(code, *arguments))
