import pytest
from hypothesis import HealthCheck, settings

import headrace as hr

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=list(HealthCheck),
)
# For a longer hunt with new examples: pytest tests/python --hypothesis-profile=thorough
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def without_sync(known_defaults):
    hr.configure(sync=False)


@pytest.fixture
def path(tmp_path):
    """Where nothing is yet."""
    return tmp_path / "a.zarr"
