import pytest
from hypothesis import HealthCheck, settings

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
def always_without_sync(without_sync):
    pass


@pytest.fixture
def xr():
    return pytest.importorskip("xarray", minversion="2024.10")


@pytest.fixture
def da():
    return pytest.importorskip("dask.array")
