"""Runs the `headrace` on PATH."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from children import PATIENCE

LAUNCHER = Path(__file__).resolve().parents[2] / "bench/launch.py"


def headrace(*arguments, status=0, through=()):
    command = [*through, "headrace", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == status, result.stderr
    return result


def measured(*arguments):
    """The command's stats, with its peak memory as the kernel tells it."""
    with tempfile.NamedTemporaryFile("r") as report:
        launcher = [sys.executable, "-I", "-S", LAUNCHER, report.name]
        stats = json.loads(headrace(*arguments, "--stats", "-", through=launcher).stdout)
        return stats | {"peak_memory": json.load(report)["peak_memory"]}
