import pytest

import headrace as hr
from loader_data import Images


@pytest.fixture(autouse=True)
def without_sync(known_defaults):
    hr.configure(sync=False)


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return Images(tmp_path_factory.mktemp("images"), 11)
