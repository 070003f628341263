"""A disk that a test can fill."""

import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def small_disk():
    """A 6 MiB tmpfs at disk/, in a mount namespace that ends with the test.

    Gives the program that runs a command there, and the path at which we can see the disk.
    """
    here = Path.cwd()
    (here / "disk").mkdir()
    script = "mount -t tmpfs -o size=6m tmpfs disk && echo mounted && exec cat"
    with subprocess.Popen(
        ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system does not let us mount a tmpfs")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield [*enter, "--wd"], Path(f"/proc/{holder.pid}/root{here}/disk")
