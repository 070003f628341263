import os
import shutil
from pathlib import Path

import pytest

import headrace as hr


@pytest.fixture(autouse=True)
def without_sync(known_defaults, in_tmp_path):
    hr.configure(sync=False)


@pytest.fixture
def simulating():
    """The environment for a child process on a file system of tests/preload/file_system.cc."""
    library = Path(shutil.which("headrace")).parent / "tests" / "libsimulated_file_system.so"
    if not library.exists():
        pytest.skip("this build has no simulated file system")
    return lambda words: os.environ | {"LD_PRELOAD": str(library), "SIMULATED_FILE_SYSTEM": words}
