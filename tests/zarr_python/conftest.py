import pytest

from headrace.zarr import stats

zarr = pytest.importorskip("zarr", minversion="3.5")

OURS = {"codec_pipeline.path": "headrace.zarr.Pipeline"}


@pytest.fixture(autouse=True)
def always_without_sync(without_sync):
    pass


@pytest.fixture
def pipeline():
    """Sets the pipeline, and gives a function that returns the fallbacks since then."""
    before = stats().fallbacks
    with zarr.config.set(OURS):
        yield lambda: stats().fallbacks - before


@pytest.fixture
def served(pipeline):
    """The same, for a test in which headrace must serve every call."""
    before = stats()
    yield
    assert not pipeline()
    assert stats().reads + stats().writes > before.reads + before.writes
