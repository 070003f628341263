"""The workloads on disk, and behind a slow server."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import note

HERE = Path(__file__).resolve().parent


def workload_folder(data: Path, name: str, scale: float) -> Path:
    """DATA/planes, or DATA/wide4 at scale 4. Generates it if it is not there."""
    folder = data.resolve() / (name if scale == 1 else f"{name}{scale:g}")
    if not folder.exists():
        note(f"generating {folder}")
        data.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=data) as unfinished:
            made = Path(unfinished, name)
            command = [sys.executable, str(HERE / "workloads.py"), name, str(made)]
            subprocess.run([*command, f"--scale={scale}"], check=True)
            made.rename(folder)
    return folder


@contextmanager
def slow_server(folder: Path) -> Iterator[str]:
    command = [sys.executable, str(HERE / "slow_http.py"), str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()
