import pytest

from loader_data import Images


@pytest.fixture(autouse=True)
def always_without_sync(without_sync):
    pass


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return Images(tmp_path_factory.mktemp("images"), 11)
