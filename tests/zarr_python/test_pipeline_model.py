"""A state machine does the same to two arrays: with our pipeline, and with the default one."""

import tempfile

import hypothesis.extra.numpy as npst
import hypothesis.strategies as st
import numpy as np
import pytest
import zarr
from hypothesis import settings
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from zarr.codecs import BloscCodec, TransposeCodec
from zarr.core.sync import collect_aiterator
from zarr.storage import LocalStore, MemoryStore

from headrace.zarr import stats

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")

PIPELINES = ("headrace.zarr.Pipeline", "zarr.core.codec_pipeline.BatchedCodecPipeline")
TYPES = ["u1", ">i2", "f4", "c16", "?", "M8[s]", "U3", "T", [("a", "i2"), ("b", "f8")]]


def axis_selections(length, with_lists):
    index = st.integers(-length, length - 1)
    slices = st.builds(slice, st.none() | index, st.none() | index, st.none() | st.integers(1, 4))
    lists = st.lists(index, min_size=1, max_size=6).map(np.array)
    return st.one_of(slices, index, *([lists, npst.arrays(bool, length)] if with_lists else []))


@st.composite
def selections(draw, shape):
    """The name of an indexer, and what to give it."""
    kind = draw(st.sampled_from(["whole", "basic", "outer", "points", "mask"]))
    if kind == "whole" or not shape:
        return None, ...
    if kind == "mask":
        return "vindex", draw(npst.arrays(bool, shape))
    if kind == "points":
        count = draw(st.integers(1, 6))
        axes = (npst.arrays(int, count, elements=st.integers(0, length - 1)) for length in shape)
        return "vindex", draw(st.tuples(*axes))
    picks = draw(st.tuples(*(axis_selections(length, kind == "outer") for length in shape)))
    return ("oindex" if kind == "outer" else None), picks


@st.composite
def layouts(draw):
    shape = draw(npst.array_shapes(min_dims=0, max_dims=3, max_side=7))
    chunks = tuple(draw(st.integers(1, 4)) for _ in shape)
    layout = {"shape": shape, "chunks": chunks, "dtype": np.dtype(draw(st.sampled_from(TYPES)))}
    separator = draw(st.sampled_from("./"))
    if draw(st.booleans()):
        layout |= {"zarr_format": 2, "order": draw(st.sampled_from("CF"))}
        return layout | {"chunk_key_encoding": {"name": "v2", "separator": separator}}
    name = draw(st.sampled_from(["default", "v2"]))
    layout["chunk_key_encoding"] = {"name": name, "separator": separator}
    layout["compressors"] = draw(st.sampled_from(["auto", None, BloscCodec()]))
    if shape and draw(st.booleans()):
        layout["shards"] = tuple(extent * draw(st.integers(1, 3)) for extent in chunks)
    if shape and draw(st.booleans()):
        layout["filters"] = [TransposeCodec(order=draw(st.permutations(range(len(shape)))))]
    return layout


def indexer(array, name):
    return getattr(array, name) if name else array


class TwoPipelines(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.random = np.random.default_rng(0)
        self.arrays = []

    def teardown(self):
        self.folder.cleanup()

    @initialize(
        layout=layouts(), on_disk=st.booleans(), order=st.sampled_from("CF"), data=st.data()
    )
    def create(self, layout, on_disk, order, data):
        config = {"write_empty_chunks": data.draw(st.booleans())}
        config |= {} if "order" in layout else {"order": order}
        for name in PIPELINES:
            store = LocalStore(f"{self.folder.name}/{name}") if on_disk else MemoryStore()
            with zarr.config.set({"codec_pipeline.path": name}):
                self.arrays.append(zarr.create_array(store, name="g/1", config=config, **layout))

    def values(self, shape, largest):
        """With a small `largest`, many are the fill value."""
        numbers, dtype = self.random.integers(0, largest + 1, shape), self.arrays[0].dtype
        if dtype.kind in "UT":
            return np.asarray(np.array(["", "é", "two"])[numbers], dtype)
        return np.asarray(numbers).astype(dtype)

    @rule(data=st.data(), largest=st.integers(0, 2), is_scalar=st.booleans())
    def write(self, data, largest, is_scalar):
        name, selection = data.draw(selections(self.arrays[0].shape))
        shape = np.shape(indexer(self.arrays[1], name)[selection])
        values = self.values(() if is_scalar else shape, largest)
        for array in self.arrays:
            indexer(array, name)[selection] = values

    @rule(data=st.data())
    def read(self, data):
        name, selection = data.draw(selections(self.arrays[0].shape))
        ours, theirs = (indexer(array, name)[selection] for array in self.arrays)
        assert type(ours) is type(theirs)
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert np.asarray(ours).flags.f_contiguous == np.asarray(theirs).flags.f_contiguous

    @rule(data=st.data())
    def resize(self, data):
        shape = data.draw(st.tuples(*(st.integers(1, 7) for _ in self.arrays[0].shape)))
        for array in self.arrays:
            array.resize(shape)

    @invariant()
    def store_the_same(self):
        """The default pipeline reads both, also beyond the edge, which a resize can show."""
        found = []
        for array in self.arrays:
            wider = array.metadata.update_shape(tuple(length + 2 for length in array.shape))
            values = zarr.Array(zarr.AsyncArray(wider, array.store_path))[...]
            found.append((sorted(collect_aiterator(array.store.list())), values))
        assert found[0][0] == found[1][0]
        np.testing.assert_array_equal(found[0][1], found[1][1], strict=True)


def test_both_pipelines_read_and_store_the_same():
    before = stats()
    limits = settings(
        max_examples=60,
        stateful_step_count=12,
        deadline=None,
        derandomize=True,
    )
    run_state_machine_as_test(TwoPipelines, settings=limits)
    assert stats().fallbacks == before.fallbacks
    assert stats().reads > before.reads and stats().writes > before.writes
