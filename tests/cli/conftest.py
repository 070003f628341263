"""These tests drive the `headrace` on PATH. TensorStore and zarr-python make and read the data."""

import shutil
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("cli_arrays", "cli_jobs", "cli_process")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, which goes afterwards because some grow large."""
    assert shutil.which("headrace"), "no headrace on PATH: run `make test`"
    monkeypatch.chdir(tmp_path)
    yield
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def values():
    """What a.zarr holds, in Zarr v2 chunks of (1, 32, 32)."""
    from cli_arrays import noise, write_v2

    result = noise((20, 50, 70))
    write_v2("a.zarr", result, (1, 32, 32))
    return result
