"""These tests run headrace.exe under Wine, so only `make windows-test` collects them."""

import os
import shutil
from pathlib import Path

import pytest

collect_ignore_glob = [] if "HEADRACE_WINDOWS_BUILD" in os.environ else ["test_*.py"]


@pytest.fixture(autouse=True)
def disk(tmp_path, monkeypatch):
    r"""The current folder, which Wine also shows as the drive T: and as the share \\lab\data."""
    folder = tmp_path / "disk"
    folder.mkdir()
    devices = Path(os.environ["WINEPREFIX"], "dosdevices")
    for link in (devices / "t:", devices / "unc/lab/data"):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(folder)
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(tmp_path)
