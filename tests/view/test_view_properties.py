"""Random nests of views give what NumPy and xarray give: read, pickled, copied and killed."""

import itertools
import pickle
import random
import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import headrace as hr
from cli_arrays import opens, read
from view_samples import day, killed, loaded, save

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path", "without_sync"),
    pytest.mark.filterwarnings("ignore"),
]
TYPES = ["u1", "i2", "u4", "i8", "f4", "f8"]


def random_slice(rng, length, count):
    """Picks `count` of `length` indices."""
    step = rng.choice([1, 1, rng.randint(1, max((length - 1) // max(count - 1, 1), 1))])
    start = rng.randint(0, length - 1 - (count - 1) * step)
    return slice(start, start + (count - 1) * step + 1, step)


def random_layout(rng, shape, smallest=1):
    chunks = [rng.randint(min(smallest, n), n + 1) for n in shape]
    layout = {"chunks": chunks, "shards": None, "codec": rng.choice([None, "zstd", "blosc-lz4"])}
    if rng.random() < 0.4:
        layout["shards"] = [n * rng.randint(1, 3) for n in chunks]
    return layout


class ArrayNest:
    """Makes a view of a given shape and type, with the values that it must have."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = (f"source{number}" for number in itertools.count())

    def make(self, shape, dtype, depth):
        ways = [self.select, self.cast, self.concat, self.concat, self.stack, self.unpack]
        way = self.rng.choice(ways) if depth else self.stored
        return way(shape, dtype, depth - 1)

    def stored(self, shape, dtype, _depth, attrs=None):
        rng = self.rng
        values = np.random.default_rng(rng.getrandbits(32)).integers(1, 100, shape).astype(dtype)
        path = next(self.names)
        kind = rng.choice(["zarr3", "zarr2"] if attrs else ["zarr3", "zarr3", "zarr2", "npy"])
        if kind == "npy":
            swapped = values.astype(values.dtype.newbyteorder(rng.choice("<>")))
            np.save(path, np.asfortranarray(swapped) if rng.random() < 0.5 else swapped)
            return hr.open(f"{path}.npy"), values
        layout = random_layout(rng, shape)
        if kind == "zarr2":
            layout["shards"] = None
        fill = 0 if attrs else rng.choice([0, 0, 7])
        array = hr.create(path, shape, dtype, format=kind, fill_value=fill, attrs=attrs, **layout)
        written = tuple(slice(rng.choice([0, 0, 0, n // 2]), None) for n in shape)
        sparse = np.full_like(values, fill)
        array[written] = sparse[written] = values[written]
        return hr.open(path), sparse

    def select(self, shape, dtype, depth):
        larger = [n + self.rng.randint(0, n) for n in shape]
        index = [random_slice(self.rng, *pair) for pair in zip(larger, shape, strict=True)]
        if len(shape) < 4 and self.rng.random() < 0.3:
            at = self.rng.randint(0, len(shape))
            larger.insert(at, 3)
            index.insert(at, self.rng.randint(-3, 2))
        view, values = self.make(larger, dtype, depth)
        return view.select(tuple(index)), values[tuple(index)]

    def cast(self, shape, dtype, depth):
        view, values = self.make(shape, self.rng.choice(TYPES), depth)
        return view.astype(dtype), values.astype(dtype)

    def unpack(self, shape, dtype, _depth):
        view, values = self.stored(shape, "i2", 0, {"scale_factor": 0.5, "add_offset": 3.0})
        if view.format == "zarr2":  # Its fill value may mark missing data.
            return self.stored(shape, dtype, 0)
        return view.unpack("f8").astype(dtype), (values * 0.5 + 3).astype(dtype)

    def concat(self, shape, dtype, depth):
        axis = self.rng.randrange(len(shape))
        cuts = sorted(self.rng.sample(range(1, shape[axis]), min(shape[axis] - 1, 2)))
        lengths = np.diff([0, *cuts, shape[axis]]).tolist()
        parts = [self.make([*shape[:axis], n, *shape[axis + 1 :]], dtype, depth) for n in lengths]
        views, values = zip(*parts, strict=True)
        return hr.concat(map(self.unnamed, views), axis), np.concatenate(values, axis)

    def stack(self, shape, dtype, depth):
        if len(shape) == 1 or shape[0] > 4:
            return self.concat(shape, dtype, depth)
        parts = [self.make(shape[1:], dtype, depth) for _ in range(shape[0])]
        views, values = zip(*parts, strict=True)
        return hr.stack(map(self.unnamed, views), f"axis{len(shape)}"), np.stack(values)

    def unnamed(self, view):
        """Axes with different names do not join, so those views are stored without names."""
        if not any(view.dims or ()):
            return view
        path = next(self.names)
        hr.create(path, view.shape, view.dtype, chunks=view.chunks)[...] = view
        return hr.open(path)


def random_view(seed, largest=12):
    nest = ArrayNest(seed)
    rng = nest.rng
    shape = [
        rng.choice([rng.randint(1, 4), rng.randint(5, largest)]) for _ in range(rng.randint(1, 3))
    ]
    return rng, *nest.make(shape, rng.choice(TYPES), rng.randint(1, 3))


def random_limits(rng, *arguments, **options):
    least = hr.plan(*arguments, **options).minimum_memory
    return {
        "memory": rng.choice([least, least + rng.randrange(1 << 20), 1 << 30]),
        "threads": rng.randint(1, 4),
    }


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("seed", range(100))
def test_a_nest_of_array_views(seed):
    rng, view, values = random_view(seed)
    assert_same(view[...], values)
    assert_same(pickle.loads(pickle.dumps(view))[...], values)
    index = tuple(random_slice(rng, n, rng.randint(1, n)) for n in values.shape)
    assert_same(view[index], values[index])
    rows = [rng.randrange(len(values)) for _ in range(3)]
    assert_same(view.oindex[rows], values[rows])

    layout = rng.choice([{}, random_layout(rng, values.shape), random_layout(rng, values.shape)])
    limits = random_limits(rng, view, "copy", **layout)
    stats = hr.copy(view, "copy", **layout, **limits)
    assert_same(read("copy"), values)
    assert stats.objects_written == sum(path.is_file() for path in Path("copy/c").rglob("*"))
    assert hr.verify(view, "copy", values_only=True)


@pytest.mark.parametrize("seed", range(6))
def test_a_large_nest_under_the_least_memory(seed):
    nest = ArrayNest(seed)
    view, values = nest.concat([24, 300, 400], "f4", 0)
    layout = {"chunks": (24, 20, nest.rng.randint(5, 50)), "shards": None, "codec": "zstd"}
    least = hr.plan(view, "copy", **layout).minimum_memory
    assert hr.plan(view, "copy", memory=least, **layout).memory <= least
    hr.copy(view, "copy", memory=least, **layout)
    assert_same(read("copy"), values)


def random_dataset(rng, numbers, depth):
    """A view of a few days, and the dataset that xarray makes in the same way."""
    way = rng.choice(["concat", "concat", "select", "unpack"]) if depth else "file"
    if way == "concat" and len(numbers) > 1:
        cut = rng.randint(1, len(numbers) - 1)
        views, datasets = zip(
            *(random_dataset(rng, part, depth - 1) for part in (numbers[:cut], numbers[cut:])),
            strict=True,
        )
        return hr.concat(views, "time"), xr.concat(datasets, "time", "minimal", "minimal", "equals")
    if way == "select":
        view, dataset = random_dataset(rng, numbers, depth - 1)
        length = dataset.sizes["time"]
        part = random_slice(rng, length, rng.randint(1, length))
        return view.select(time=part), dataset.isel(time=part)
    if way == "unpack":
        view, dataset = random_dataset(rng, numbers, depth - 1)
        return view.unpack(), dataset
    path = save(
        day(numbers[0], rng.randint(1, 6)),
        f"{numbers[0]}.nc",
        scale=rng.choice([0.01, 0.01, 0.02, None]),
        units=rng.choice([None, "minutes since 2019-12-31 12:00", "seconds since 1970-01-01"]),
    )
    return hr.open(path), xr.load_dataset(path)


def assert_same_dataset(found, expected):
    xr.testing.assert_allclose(found, expected, rtol=1e-12)
    assert found.attrs == expected.attrs and found.t2m.attrs == expected.t2m.attrs


@pytest.mark.parametrize("seed", range(30))
def test_a_nest_of_dataset_views(seed):
    rng = random.Random(seed)
    view, expected = random_dataset(rng, range(6), 3)
    part = {"lat": rng.choice([2, random_slice(rng, 6, 3)]), "lon": random_slice(rng, 8, 4)}
    view, expected = pickle.loads(pickle.dumps(view.select(**part))), expected.isel(part)
    assert_same(view["count"][...], expected["count"].values)
    options = {"chunks": {"time": rng.randint(1, 9)}, "format": rng.choice(["zarr2", "zarr3"])}
    hr.copy(view, "copy", **options, **random_limits(rng, view, "copy", **options))
    assert_same_dataset(loaded("copy"), expected)


def placed(folder):
    try:
        return sum(bool(re.fullmatch(r"[\d.]+", path.name)) for path in Path(folder).rglob("*"))
    except FileNotFoundError:
        return 0


def test_copies_of_nests_resume_after_kills(monkeypatch):
    unfinished = 0
    for seed in range(12):
        Path(f"seed{seed}").mkdir()
        monkeypatch.chdir(f"seed{seed}")
        rng = random.Random(seed)
        if seed % 3:
            view, expected = ArrayNest(seed).make([4, 16, 20], "i2", 3)
            chunks = (1, 2, 3)
        else:
            view, expected = random_dataset(rng, range(6), 3)
            chunks = {"time": 1, "lat": 1, "lon": 1}
        options = {"chunks": chunks, "shards": None}
        total = hr.plan(view, "copy", **options).objects
        for share in sorted(rng.random() / 2 for _ in range(2)):
            limits = random_limits(rng, view, "copy", **options)
            killed(
                lambda: hr.copy(view, "copy", **options, **limits),  # noqa: B023
                lambda: placed("copy") > share * total,  # noqa: B023
            )
            if Path("copy/zarr.json").exists():
                break
            unfinished += 1
            assert not opens("copy")
        if Path("copy/.headrace").exists() or not Path("copy/zarr.json").exists():
            hr.copy(pickle.loads(pickle.dumps(view)), "copy", **options)
        if seed % 3:
            assert_same(zarr.open("copy", mode="r")[...], expected)
        else:
            assert_same_dataset(loaded("copy"), expected)
        monkeypatch.chdir("..")
    assert unfinished >= 6
