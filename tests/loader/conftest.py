import importlib

import pytest

from loader_data import Images


@pytest.fixture(autouse=True)
def always_without_sync(without_sync):
    pass


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return Images(tmp_path_factory.mktemp("images"), 11)


@pytest.fixture
def torch():
    module = importlib.import_module("torch")
    # Its threads spin while they wait for one another, which is slow beside other tests.
    module.set_num_threads(1)
    return module


@pytest.fixture
def hrt(torch):
    return importlib.import_module("headrace.torch")
