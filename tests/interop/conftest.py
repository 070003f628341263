import pytest

import headrace as hr


@pytest.fixture(autouse=True)
def without_sync(known_defaults):
    hr.configure(sync=False)


@pytest.fixture
def path(tmp_path):
    """Where nothing is yet."""
    return tmp_path / "a.zarr"


@pytest.fixture
def web(serve, tmp_path):
    """A web server for the test's folder, which logs its requests."""
    from fault_server import files

    return serve(files(tmp_path))


@pytest.fixture
def xr():
    return pytest.importorskip("xarray", minversion="2024.10")


@pytest.fixture
def da():
    return pytest.importorskip("dask.array")
