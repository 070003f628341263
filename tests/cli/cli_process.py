"""Running the executable: to its end, under measurement, or up to a chosen point."""

import ctypes
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from children import LAUNCHER
from cli_arrays import snapshot

MIB = 1 << 20
WINDOWS = sys.platform == "win32"
# Only ends a test that hangs.
PATIENCE = 300


def command(arguments):
    if isinstance(arguments, str):
        # On Windows, a backslash is part of a path.
        arguments = shlex.split(arguments.replace("\\", "\\\\") if WINDOWS else arguments)
    return ["headrace", *arguments]


def run(arguments, status=0, through=(), **options):
    """Checks the exit status, unless that is None. `through` is a program that starts headrace."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    result = subprocess.run(
        [*through, *command(arguments)],
        stdin=subprocess.DEVNULL,
        text=True,
        timeout=PATIENCE,
        **options,
    )
    assert status in (None, result.returncode), result.stderr
    return result


def stats(arguments, **options):
    return json.loads(run(f"{arguments} --stats -", **options).stdout)


def info(path):
    return json.loads(run(f"info {path} --json").stdout)


def error_of(result):
    """The error that ends stderr."""
    assert result.stdout == ""
    lines = result.stderr.splitlines()
    assert lines and lines[-1].startswith("headrace: "), result.stderr
    return lines[-1]


def refused(arguments, status=1, **options):
    """The error of a command that must fail without changing anything in the current folder."""
    before = snapshot()
    result = run(arguments, status, **options)
    assert snapshot() == before
    return error_of(result)


def least_memory(arguments):
    """The limit that the refusal of a tiny one names, such as '24 MiB'."""
    error = error_of(run(f"{arguments} --memory 1MiB", 1))
    return re.search(r"at least ([\d.]+ [KMG]iB)", error)[1]


def measured(arguments, **options):
    """The command's stats, and its peak resident size as the kernel tells it."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report")
        launcher = [sys.executable, "-I", "-S", LAUNCHER, report]
        result = stats(arguments, through=launcher, **options)
        return result, json.loads(report.read_text())["peak_memory"]


class Running(subprocess.Popen):
    def bytes_written(self):
        try:
            return int(re.search(r"wchar: (\d+)", Path(f"/proc/{self.pid}/io").read_text())[1])
        except (PermissionError, ProcessLookupError):  # It has ended.
            return 0

    def _report(self, flags):
        return os.waitid(os.P_PID, self.pid, flags | os.WEXITED | os.WNOWAIT)

    def _has_ended(self):
        return self._report(os.WNOHANG)

    def _thaw(self):
        self.send_signal(signal.SIGCONT)

    def _freeze(self):
        os.kill(self.pid, signal.SIGSTOP)
        return self._report(os.WSTOPPED).si_code == os.CLD_STOPPED

    def freeze_when(self, reached):
        """Stops the process soon after `reached()`. False if it ended first."""
        deadline = time.monotonic() + PATIENCE
        while not reached():
            if self._has_ended():
                return False
            assert time.monotonic() < deadline, "headrace hangs"
            time.sleep(0.0002)
        return self._freeze()

    def step(self):
        """Lets the process run for a moment, and stops it again. False if it ended."""
        os.kill(self.pid, signal.SIGCONT)
        time.sleep(0.003)
        return self._freeze()

    def finish(self, *signals):
        """Sends the signals, lets the process go on, and waits for its end."""
        for number in signals:
            self.send_signal(number)
        self._thaw()
        stdout, stderr = self.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(self.args, self.returncode, stdout, stderr)


class RunningOnWindows(Running):
    def __init__(self, *arguments, **options):
        self._earlier = set(Path().iterdir())
        super().__init__(*arguments, **options)

    def bytes_written(self):
        """Wine does not count them. This is the size of the folders that are new in ours."""
        total = 0
        for folder in set(Path().iterdir()) - self._earlier:
            for file in folder.rglob("*"):
                with suppress(OSError):  # It has been renamed.
                    total += file.stat().st_size
        return total

    def _has_ended(self):
        return self.poll() is not None

    def _thaw(self):
        ctypes.windll.ntdll.NtResumeProcess(ctypes.c_void_p(self._handle))

    def _freeze(self):
        ctypes.windll.ntdll.NtSuspendProcess(ctypes.c_void_p(self._handle))
        return not self._has_ended()


@contextmanager
def started(arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    kind = RunningOnWindows if WINDOWS else Running
    with kind(command(arguments), stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
