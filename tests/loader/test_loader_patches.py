"""Patches at the edges of their arrays, and patches that share chunks."""

import itertools

import numpy as np
import pytest

import headrace as hr
from loader_data import check, flat, random, write

FRAME = (64, 256)


def corners_along(extent, patch, stride, edge):
    corners = [0]
    while corners[-1] + patch < extent and corners[-1] + stride < extent:
        corners.append(corners[-1] + stride)
    return [max(min(at, extent - patch), 0) for at in corners] if edge == "shift" else corners


def windows(values, length, axis=0):
    return np.moveaxis(
        np.lib.stride_tricks.sliding_window_view(values, length, axis), (axis, -1), (0, axis + 1)
    )


@pytest.mark.parametrize("seed", range(24))
def test_patches_reach_the_edge_of_volumes_of_any_size(tmp_path, seed):
    rng = np.random.default_rng(seed)
    edge, patch = ("pad", "shift")[seed % 2], rng.integers(2, 9, 3)
    stride = patch if seed % 3 == 0 else rng.integers(2, 10, 3)
    stores, places, expected = [], [], []
    for store in range(3):
        values = random((2, *rng.integers(1, 16, 3)), "u2", seed)
        chunks = [int(rng.integers(-(-n // 3), n + 1)) for n in values.shape]
        stores.append(write(tmp_path / str(store), values, chunks, fill_value=200 + store))
        padded = np.pad(values, [(0, 0), *[(0, 9)] * 3], constant_values=200 + store)
        for corner in itertools.product(
            *map(corners_along, values.shape[1:], patch, stride, [edge] * 3)
        ):
            places.append([store, *corner])
            expected.append(padded[:, *map(slice, corner, corner + patch)])
    expected = np.stack(expected)
    field = hr.Field(axes=(3, 0, 2, 1), scale=0.5 if seed % 4 < 2 else None)
    shuffle = (False, True, "window")[seed // 8]
    options = {"patch": patch, "stride": stride, "edge": edge, "shuffle": shuffle}
    loader = hr.Loader(stores, field, batch_size=7, **options)
    assert loader.locate(range(loader.num_samples)).tolist() == places
    expected = expected.transpose(0, 4, 1, 3, 2)
    expected = expected.astype("f4") / 2 if field.scale else expected
    assert sorted(check(loader, data=expected)) == list(range(len(places)))
    assert check([loader.read([-1])], data=expected) == [len(places) - 1]


def test_a_volume_thinner_than_a_patch_needs_an_edge(tmp_path):
    np.save(tmp_path / "a.npy", np.array(["a", "b"]))
    with pytest.raises(ValueError, match=r'too short for a patch of 3\. Use edge="pad"'):
        hr.Loader(tmp_path / "a.npy", patch=3)
    loader = hr.Loader(tmp_path / "a.npy", patch=3, edge="shift", random_patches=1)
    assert [batch["data"].tolist() for batch in loader] == [[["a", "b", ""]]]
    for options in ({"edge": "pad"}, {"patch": 1, "edge": "wrap"}, {"patch": 1, "block": 2}):
        with pytest.raises(ValueError, match=r"edge|block"):
            hr.Loader(tmp_path / "a.npy", **options)


@pytest.mark.parametrize("edge", ["drop", "pad"])
@pytest.mark.parametrize("stride", [1, 4])
def test_a_store_without_samples_has_no_patches(tmp_path, stride, edge):
    stores = [hr.create(tmp_path / str(n), (n, 20), "u1") for n in (0, 2)]
    loader = hr.Loader(stores, sample_ndim=1, patch=4, stride=stride, edge=edge, shuffle="window")
    assert len(flat(loader)) == 2 * (16 // stride + 1)


@pytest.fixture(scope="module")
def hours(tmp_path_factory):
    """24 MiB of frames, with one in each chunk."""
    values, path = random((384, *FRAME), "f4"), tmp_path_factory.mktemp("hours") / "a"
    hr.copy(values, path, chunks=(1, *FRAME), sync=False)
    return path, values


def load_windows(stores, axis=0, **options):
    field = hr.Field(patch_axes=(axis,))
    return hr.Loader(stores, field, patch=12, stride=1, batch_size=2, **options)


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"memory": "12MiB"}, 1),
        ({"memory": "12MiB", "rank": 1, "world_size": 2}, 0.52),
        ({"shuffle": True}, 1),
        ({"shuffle": "window"}, 1),
        ({"shuffle": "window", "block": 32, "window": 64, "memory": "20MiB"}, 1.35),
        # Eviction by least recent use would decode over seven times the values.
        ({"shuffle": True, "memory": "20MiB"}, 5.5),
    ],
)
def test_overlapping_windows_decode_each_chunk_about_once(hours, options, most):
    path, values = hours
    loader = load_windows(path, **options)
    assert len(set(check(loader, data=windows(values, 12)))) == 373 // options.get("world_size", 1)
    assert loader.stats.bytes_decoded <= most * values.nbytes


def test_windows_that_are_far_apart_get_advice(hours):
    with pytest.warns(hr.HeadraceWarning, match=r"decoded about \d+ times.*block=\(?88"):
        flat(load_windows(hours[0], shuffle="window", memory="12MiB"))


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("shuffle", [False, "window"])
def test_variables_become_channels_and_yearly_files_one_axis(tmp_path, web, shuffle, remote):
    values = random((2, 75, 8, 16), "f4")
    for v, year in itertools.product(range(2), range(3)):
        write(tmp_path / f"{v}-{year}", values[v, 25 * year :][:25], (10, 8, 8))
    root = web.url if remote else tmp_path
    years = [hr.concat([f"{root}/{v}-{year}" for year in range(3)], 0) for v in range(2)]
    loader = load_windows(hr.stack(years, "c").select(np.s_[:, 3:]), axis=1, shuffle=shuffle)
    assert sorted(check(loader, data=windows(values[:, 3:], 12, axis=1))) == list(range(61))
    assert loader.stats.bytes_decoded == 2 * 3 * 30 * 8 * 16 * 4


def test_windows_of_a_view_with_a_step(hours):
    path, values = hours
    loader = load_windows(hr.open(path).select(np.s_[5::6, ::2]), shuffle=True)
    assert len(check(loader, data=windows(values[5::6, ::2], 12))) == 53


def test_random_patches_of_a_volume_that_fits_decode_it_once(tmp_path):
    values = random((64, 64, 64), "u2")
    hr.copy(values, tmp_path / "v", chunks=(16, 16, 16), codec="zstd")
    loader = hr.Loader(tmp_path / "v", patch=(20, 20, 20), random_patches=500, batch_size=8)
    for batch in loader:
        for patch, (_, z, y, x) in zip(batch["data"], loader.locate(batch.indices), strict=True):
            np.testing.assert_array_equal(patch, values[z : z + 20, y : y + 20, x : x + 20])
    assert loader.stats.bytes_decoded == values.nbytes


def test_a_few_small_patches_of_raw_data_read_no_whole_chunks(tmp_path):
    np.save(tmp_path / "a.npy", random((4096, 4096)))
    loader = hr.Loader(tmp_path / "a.npy", patch=(4, 4), random_patches=30)
    assert len(flat(loader)) == 30 and loader.stats.bytes_read < 1 << 20
