"""Seeded jobs on a few million values, against NumPy.

Kernels, blocks and slices have fast ways that Hypothesis's small arrays never reach.
"""

import math

import numpy as np
import pytest

import headrace as hr
from peers import read_tensorstore
from pyramid_model import assert_pyramid
from samples import DTYPES, assert_same, noise, ramp
from stream_frames import read_with_tensorstore

pytestmark = [
    pytest.mark.parametrize("seed", range(8)),
    pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning"),
]
CODECS = ["none", "blosc-lz4", "blosc-lz4", "blosc-zstd:1", "zstd:1", "gzip:1"]


class Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, rank, size=2_000_000):
        shares = self.rng.dirichlet([3] * rank)
        return tuple(max(1, round(size**share)) for share in shares)

    def values(self, shape, dtypes=DTYPES):
        return self.pick([ramp, noise])(shape, self.pick(dtypes), self.between(0, 99))

    def extent(self, length):
        """Half are powers of two, which aligned stores need."""
        extent = -(-length // self.between(1, 5)) + self.between(0, 2)
        return self.pick([extent, 1 << extent.bit_length() - 1])

    def layout(self, shape, formats=("zarr2", "zarr3", "zarr3")):
        chunks = tuple(map(self.extent, shape))
        layout = {"format": self.pick(formats), "chunks": chunks, "codec": self.pick(CODECS)}
        if layout["format"] == "zarr3" and self.pick([False, True]):
            layout["shards"] = tuple(n * self.between(1, 3) for n in chunks)
        return layout | {"sync": False}

    def slice(self, length):
        start = self.between(0, length // 3)
        stop = self.between(max(start + 1, 2 * length // 3), length)
        return self.pick([slice(None), slice(start, stop), slice(start, stop, self.between(2, 3))])

    def indices(self, length, count):
        return self.rng.permutation(length)[:count]


@pytest.fixture
def dice(seed):
    return Dice(seed)


def test_outer_picks(dice, path):
    model = dice.values(dice.shape(dice.between(2, 4)))
    hr.copy(model, path, **dice.layout(model.shape))
    array = hr.open(path, "r+")
    for _ in range(4):
        picks = [
            dice.pick([dice.slice(n), dice.indices(n, dice.between(1, 9))]) for n in model.shape
        ]
        where = np.ix_(*(np.arange(n)[pick] for n, pick in zip(model.shape, picks, strict=True)))
        assert_same(array.oindex[tuple(picks)], model[where])
        model[where] = values = noise(model[where].shape, model.dtype, dice.between(0, 99))
        array.oindex[tuple(picks)] = values
    assert_same(read_tensorstore(path), model)


def test_point_picks(dice, path):
    model = dice.values(dice.shape(dice.between(2, 4)))
    hr.copy(model, path, **dice.layout(model.shape))
    array = hr.open(path, "r+")
    for _ in range(4):
        listed = dice.between(1, model.ndim)
        count = dice.between(1, min(model.shape[:listed]))
        lists = (dice.indices(n, count) for n in model.shape[:listed])
        picks = (*lists, *map(dice.slice, model.shape[listed:]))
        assert_same(array.vindex[picks], model[picks])
        array.vindex[picks] = model[picks] = noise(model[picks].shape, model.dtype, count)
    assert_same(read_tensorstore(path), model)


def test_small_reads_between_writes(dice, path):
    model = dice.values(dice.shape(dice.between(1, 3), 6_000_000))
    hr.copy(model, path, **dice.layout(model.shape))
    array = hr.open(path, "r+")
    centre = [dice.between(0, n - 1) for n in model.shape]
    for turn in range(30):
        window = tuple(
            slice(max(0, at - dice.between(0, 60)), at + dice.between(1, 60), dice.pick([1, 1, 2]))
            for at in centre
        )
        if turn % 10 == 5:
            array[window] = model[window] = noise(model[window].shape, model.dtype, turn)
        assert_same(array[window], model[window])


def test_dask_both_ways(dice, tmp_path):
    pytest.importorskip("dask.array")
    model = dice.values(dice.shape(dice.between(1, 3)))
    hr.copy(model, tmp_path / "a", **dice.layout(model.shape))
    lazy = hr.open(tmp_path / "a").to_dask(tuple(map(dice.extent, model.shape)))
    part = tuple(map(dice.slice, model.shape))
    hr.copy(lazy[part], tmp_path / "b", **dice.layout(model[part].shape))
    assert_same(read_tensorstore(tmp_path / "b"), model[part])


def test_a_pyramid_in_parts(dice, tmp_path):
    model = ramp(dice.shape(dice.between(2, 3)), dice.pick(["u1", "u2", "i2", "u4", "f4"]))
    model = np.pad(model, (0, 4), "wrap")
    labels = model.dtype.kind != "f" and dice.pick([False, True])
    hr.copy(model, tmp_path / "a", **dice.layout(model.shape))
    layout, count = dice.layout(model.shape), dice.pick([1, 1, 3])
    for index in range(count):
        part = (index, count) if count > 1 else None
        image = {"pyramid": 3, "labels": labels, "dims": "zyx"[-model.ndim :]}
        hr.copy(tmp_path / "a", tmp_path / "b", part=part, **image, **layout)
    assert_pyramid(tmp_path / "b", model, 3, labels)


def test_a_stream_with_large_layers(dice, path):
    dtype = np.dtype(dice.pick(["u1", "u2", "u2", "u2", "f4", "f8"]))
    frame = (dice.pick([1024, 1000, 777]), dice.pick([2048, 2000, 2432]) // dtype.itemsize)
    depth = dice.between(10, 12)
    model = noise((depth + dice.between(1, depth), *frame), dtype)
    layout = dice.layout((depth, *frame), ("n5", "zarr2", "zarr3", "zarr3"))
    for name in {"chunks", "shards"} & layout.keys():
        layout[name] = (depth * (2 if name == "shards" else 1), *layout[name][1:])
    flush_after = dice.between(1, len(model))
    with hr.stream(path, frame, dtype, **layout) as stream:
        for values in model:
            stream.append(dice.pick([values, values, np.asfortranarray(values)]))
            if stream.frames == flush_after:
                stream.flush()
    assert_same(read_with_tensorstore(path), model)


def test_a_loader_of_images(dice, tmp_path):
    sample = (dice.between(30, 130), dice.between(30, 130), dice.pick([1, 2, 3, 3, 4, 7]))
    dtype = dice.pick(["u1", "u1", "u2", "i2", "f4"])
    stores = [ramp((dice.between(5, 30), *sample), dtype, number) for number in range(3)]
    for number, values in enumerate(stores):
        hr.copy(values, tmp_path / f"{number}.zarr", **dice.layout(values.shape))
    axes, cast = tuple(dice.rng.permutation(3).tolist()), dice.pick(["f4", "f4", "f2"])
    mean, std = dice.rng.uniform(1, 2, (2, sample[2])).astype("f4")
    field = hr.Field(
        axes=axes, dtype=cast, scale=0.25, mean=mean, std=std, channel_axis=axes.index(2)
    )
    scaled = (np.concatenate(stores).astype("f4") * np.float32(0.25) - mean) / std
    expected = scaled.astype(cast).transpose(0, *(1 + axis for axis in axes))
    shuffle = dice.pick([False, True, "window"])
    seen = []
    for batch in hr.Loader(tmp_path / "*.zarr", field, batch_size=7, shuffle=shuffle):
        assert_same(batch["data"], expected[batch.indices])
        seen += batch.indices.tolist()
    assert sorted(seen) == list(range(len(expected)))


def test_a_loader_of_patches(dice, path):
    model = dice.values(dice.shape(dice.between(2, 3)))
    hr.copy(model, path, **dice.layout(model.shape))
    patch = tuple(dice.between(-(-n // 4), -(-n // 2)) for n in model.shape)
    grid = math.prod(n // size for n, size in zip(model.shape, patch, strict=True))
    count = dice.pick([None, grid])
    shuffle = dice.pick([False, True, "window"]) if count is None else False
    loader = hr.Loader(path, patch=patch, random_patches=count, batch_size=5, shuffle=shuffle)
    seen = 0
    for batch in loader:
        for values, (_, *corner) in zip(batch["data"], loader.locate(batch.indices), strict=True):
            assert_same(values, model[tuple(map(slice, corner, np.add(corner, patch)))])
            seen += 1
    assert seen == grid
