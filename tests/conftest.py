"""What every Python test shares."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from cli_disks import small_disk  # noqa: F401
from cloud_fixtures import certificate, gcs, minio, no_proxy, serve, service, tls, web  # noqa: F401

# Set on import, so that they also hold during collection and in every child process: no client
# may find real credentials, or ask a cloud's metadata service for them.
for name in list(os.environ):
    if name.startswith(("AWS_", "GOOGLE_", "GCE_", "CLOUDSDK_", "FSSPEC_")):
        del os.environ[name]
os.environ.pop("HEADRACE_MEMORY", None)
os.environ.pop("HEADRACE_THREADS", None)
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_EC2_METADATA_SERVICE_ENDPOINT="http://127.0.0.1:9",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    CLOUDSDK_CONFIG=os.devnull,
    FSSPEC_CONFIG_DIR=os.devnull,
    NETRC=os.devnull,
    GCE_METADATA_HOST="127.0.0.1:9",
    GCE_METADATA_ROOT="127.0.0.1:9",
    STORAGE_EMULATOR_HOST="http://127.0.0.1:9",
)
# A shell that starts the tests in the background has them, and their children, ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    if sys.platform == "win32":
        for item in items:
            for mark in item.iter_markers("posix"):
                item.add_marker(pytest.mark.skip(*mark.args))


@pytest.fixture(autouse=True)
def known_defaults():
    """Whatever the machine. Afterwards too, since a wider fixture is made before this one."""

    def reset():
        # The tests of the executable alone run without the package.
        if package := sys.modules.get("headrace"):
            package.configure(memory="1GiB", threads=2, sync=True)

    reset()
    yield
    reset()


@pytest.fixture(scope="session")
def shared():
    """The folder of public test files, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "corpus").is_dir():
        pytest.skip("the public test files in ../shared are absent")
    return folder


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_sync(known_defaults):
    """For tests that do not check durability, and need not wait for the disk."""
    import headrace as hr

    hr.configure(sync=False)


@pytest.fixture
def path(tmp_path):
    """Where nothing is yet."""
    return tmp_path / "a.zarr"


@pytest.fixture
def simulating():
    """The environment for a child process on a file system of tests/preload/file_system.cc."""
    library = Path(shutil.which("headrace")).parent / "tests" / "libsimulated_file_system.so"
    if not library.exists():
        pytest.skip("this build has no simulated file system")
    return lambda words: os.environ | {"LD_PRELOAD": str(library), "SIMULATED_FILE_SYSTEM": words}
