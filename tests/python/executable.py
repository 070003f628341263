"""Runs the `headrace` on PATH."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from children import LAUNCHER, PATIENCE


def headrace(*arguments, status=0, through=()):
    command = [*through, "headrace", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == status, result.stderr
    return result


def measured(*arguments):
    """The command's stats, with its peak memory as the kernel tells it."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report")
        launcher = [sys.executable, "-I", "-S", LAUNCHER, report]
        stats = json.loads(headrace(*arguments, "--stats", "-", through=launcher).stdout)
        return stats | {"peak_memory": json.loads(report.read_text())["peak_memory"]}
