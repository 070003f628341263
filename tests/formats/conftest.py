import contextlib

import pytest

from fault_server import FaultServer, files


@pytest.fixture
def server(tmp_path):
    """Serves the test's folder over HTTP."""
    with contextlib.closing(FaultServer(files(tmp_path))) as running:
        yield running
