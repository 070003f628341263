"""One job beyond each of the sizes at which picks, small reads and the loader change their ways."""

import numpy as np
import pytest

import headrace as hr
from samples import assert_same, noise

CUTTABLE = ["none", "blosc-lz4"]


@pytest.mark.parametrize("codec", CUTTABLE)
def test_picks_leap_over_the_gaps_in_a_chunk_of_4_mib(path, codec):
    model = noise((2100, 1024), "u2")
    hr.copy(model, path, chunks=(2048, 1024), codec=codec)
    array = hr.open(path, "r+")
    rows, columns = [2099, 3, 1500, 4, 2047, 2048, 3], [1023, 0, 7, 500, 9, 1, 64]
    assert_same(array.oindex[rows, 5:900], model[rows, 5:900])
    assert_same(array.oindex[rows, columns], model[np.ix_(rows, columns)])
    assert_same(array.vindex[rows, columns], model[rows, columns])
    array.oindex[rows, 5:900:3] = model[rows, 5:900:3] = noise((7, 299), "u2", 1)
    assert_same(array[...], model)


def test_points_that_are_sorted_in_pieces_keep_the_last_of_repeated_values(path):
    model = noise((300, 400), "u4")
    hr.copy(model, path, chunks=(64, 64), shards=(128, 256), codec="blosc-lz4")
    array = hr.open(path, "r+")
    count = 2**18 + 1000
    points = tuple(np.random.default_rng(n).integers(-n, n, count) for n in model.shape)
    assert_same(array.vindex[points], model[points])
    array.vindex[points] = model[points] = np.arange(count, dtype="u4")
    assert_same(array[...], model)


def test_small_reads_share_the_kept_parts_of_chunks_over_1_mib(path):
    model = noise((1100, 1100), "u2")
    hr.copy(model, path, chunks=(1024, 1024), codec="blosc-lz4")
    array = hr.open(path)
    around, within, beside = (
        np.s_[990:1060, 980:1070],
        np.s_[1001:1030, 1003:1040],
        np.s_[985:, 999],
    )
    for window in [around, around, within, beside, within]:
        assert_same(array[window], model[window])


@pytest.mark.parametrize("cast", ["f4", "f2"])
def test_a_batch_over_8_mib_has_samples_at_any_alignment(path, cast):
    model = noise((150, 101, 99, 3), "u1")
    hr.copy(model, path, chunks=(16, 101, 99, 3), codec="none")
    field = hr.Field(axes=(2, 0, 1), dtype=cast, scale=0.25)
    (batch,) = hr.Loader(path, field, batch_size=150, shuffle=True)
    scaled = (np.arange(256) / 4).astype(cast)
    assert_same(batch["data"], scaled[model[batch.indices].transpose(0, 3, 1, 2)])
