"""Batches hold what NumPy makes of the stored values."""

import copy
import gc
import itertools
import pickle

import h5py
import ml_dtypes
import netCDF4
import numpy as np
import pytest
import tifffile
import zarr
from numcodecs import Blosc

import headrace as hr
from loader_data import check, random, write

SHUFFLES = [False, True, "window"]


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("threads", [1, 5])
def test_each_sample_comes_once_with_its_label(images, shuffle, threads):
    loader = images.loader(shuffle=shuffle, threads=threads)
    seen = images.check(loader)
    assert sorted(seen) == list(range(275)) and (seen == sorted(seen)) == (shuffle is False)
    assert (len(loader), loader.num_samples) == (18, 275)


@pytest.mark.parametrize("target", ["f2", "f4", "f8"])
@pytest.mark.parametrize(
    "stored", ["?", "u1", "i1", ">u2", "i2", "u4", "i4", "i8", "f2", ">f4", "f8"]
)
def test_the_arithmetic_is_numpys_to_the_bit(tmp_path, stored, target):
    values = random((5, 19, 21, 3), stored)
    path = write(tmp_path / "a", values, (2, 8, 21, 3))
    wide = "f8" if target == "f8" else "f4"
    mean, std = np.array([0.4, 0.5, -0.6], wide), np.array([0.2, 0.3, 0.7], wide)
    expected = ((values.astype(wide) * np.array(1 / 255, wide) - mean) / std).astype(target)
    for axes in [(0, 1, 2), (2, 0, 1), (1, 2, 0)]:
        field = hr.Field(axes=axes, dtype=target, scale=1 / 255, mean=mean, std=std)
        turned = expected.transpose(0, *(axis + 1 for axis in axes))
        assert check(hr.Loader(path, field, batch_size=3), data=turned) == list(range(5))


@pytest.mark.parametrize("dtype", ["u1", "i8", "c8", "M8[s]", "S3", "U2", "i2,f4"])
def test_any_fixed_type_keeps_its_values_in_any_order_of_axes(tmp_path, dtype):
    values = random((4, 5, 40, 3)).astype(dtype)
    np.save(tmp_path / "a.npy", values)
    for axes in itertools.permutations(range(3)):
        loader = hr.Loader(tmp_path / "a.npy", hr.Field(axes=axes), batch_size=3, shuffle=True)
        assert len(check(loader, data=values.transpose(0, *np.add(axes, 1)))) == 4


def test_defaults_and_other_spellings(tmp_path):
    values = random((4, 3, 3, 2), "u2")
    path = write(tmp_path / "a", values, (2, 3, 3, 2))
    floats, mean = values.astype("f4"), np.array([1, 2, 3], "f4")
    for field, expected in [
        (hr.Field(scale=0.5), floats / 2),
        (hr.Field(scale=1), floats),
        (hr.Field(mean=2, std=[4, 8]), (floats - 2) / np.array([4, 8], "f4")),
        (hr.Field(mean=mean.reshape(3, 1, 1)), floats - mean.reshape(3, 1, 1)),
        (hr.Field(mean=mean, channel_axis=-2), floats - mean.reshape(3, 1)),
        (hr.Field(dtype=np.int64, axes=(-1, 0, 1)), values.transpose(0, 3, 1, 2).astype("i8")),
        (hr.Field(dtype=bool), values != 0),
    ]:
        assert len(check(hr.Loader(path, field, batch_size=4), data=expected)) == 4


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_strings_keep_step_with_numbers(tmp_path, shuffle):
    names = np.array([f"é{'x' * (n % 40)}{n}" for n in range(90)], object)
    group = zarr.create_group(tmp_path / "g")
    group.create_array("name", shape=(90,), dtype=str, chunks=(7,))[:] = names
    group.create_array("n", data=np.arange(90), chunks=(20,))
    batches = list(hr.Loader(tmp_path / "g", ["name", "n"], batch_size=8, shuffle=shuffle))
    assert sorted(np.concatenate([batch["n"] for batch in batches])) == list(range(90))
    assert all(batch["name"].tolist() == names[batch["n"]].tolist() for batch in batches)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_stores_of_every_format_and_length_mix(tmp_path, shuffle):
    parts = [random((length, 9, 8), "u2", seed=length) for length in (7, 6, 5, 4, 3, 2, 0, 9, 8)]
    write(tmp_path / "0", parts[0], (2, 4, 8), shards=(4, 8, 8))
    write(tmp_path / "1", parts[1], (4, 5, 3), zarr_format=2, order="F")
    with h5py.File(tmp_path / "2.h5", "w") as file:
        file.create_dataset("x", data=parts[2].astype(">u2"), chunks=(2, 5, 8), compression="gzip")
    with netCDF4.Dataset(tmp_path / "3.nc", "w") as file:
        dims = [file.createDimension(*each) for each in zip("tyx", parts[3].shape, strict=True)]
        file.createVariable("x", "u2", dims)[:] = parts[3]
    tifffile.imwrite(tmp_path / "4.tif", parts[4], photometric="minisblack", rowsperstrip=4)
    np.save(tmp_path / "5.npy", np.asfortranarray(parts[5]))
    np.save(tmp_path / "6.npy", parts[6])
    hr.copy(parts[7], tmp_path / "7.n5", chunks=(4, 4, 5), codec="gzip")
    sparse = zarr.create_array(
        tmp_path / "8", shape=(8, 9, 8), dtype="u2", chunks=(3, 5, 8), fill_value=9
    )
    parts[8][3:] = 9
    sparse[:3] = parts[8][:3]
    names = ["0", "1", "2.h5/x", "3.nc/x", "4.tif", "5.npy", "6.npy", "7.n5", "8"]
    loader = hr.Loader([tmp_path / name for name in names], batch_size=5, shuffle=shuffle)
    assert sorted(check(loader, data=np.concatenate(parts))) == list(range(44))
    assert loader.locate([0, 26, 27]).tolist() == [[0, 0], [5, 1], [7, 0]]


def test_each_store_can_be_one_sample(tmp_path):
    images, labels = random((4, 6, 5)), np.arange(4.0)
    for number in range(4):
        np.savez(tmp_path / f"{number}.npz", image=images[number], label=labels[number])
    loader = hr.Loader(tmp_path / "*.npz", ["image", "label"], sample_ndim=0, batch_size=3)
    assert check(loader, image=images, label=labels) == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(25))
def test_patches_under_any_layout_and_limit(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(3, 30, 3).tolist())
    patch, stride = ([int(rng.integers(1, n + 1)) for n in shape[1:]] for _ in "ab")
    volume, mask = random((2, shape[0], 2, *shape[1:]), "u2"), random((2, *shape, 2))
    codec = {"zarr_format": 2, "compressors": Blosc("lz4", blocksize=128), "order": "CF"[seed % 2]}
    for store in range(2):
        for name, values in (("x", volume), ("y", mask), ("z", mask[:, :, 0, 0, 0])):
            chunks = tuple(int(rng.integers(-(-n // 3), n + 1)) for n in values.shape[1:])
            write(tmp_path / f"{store}/{name}", values[store], chunks, **codec)
    shuffle = SHUFFLES[seed % 3]
    loader = hr.Loader(
        tmp_path / "*",
        {"x": hr.Field(), "y": hr.Field(patch_axes=(0, 1)), "z": hr.Field()},
        sample_ndim=1,
        patch=patch,
        stride=stride,
        batch_size=int(rng.integers(1, 20)),
        shuffle=shuffle,
        window=int(rng.integers(1, 30)) if shuffle == "window" else None,
    )
    starts = (range(0, n - p + 1, s) for n, p, s in zip(shape[1:], patch, stride, strict=True))
    places = list(itertools.product(range(2), range(shape[0]), *starts))
    assert loader.locate(range(loader.num_samples)).tolist() == [list(place) for place in places]
    h, w = patch
    seen = check(
        loader,
        x=np.stack([volume[s, t, :, i : i + h, j : j + w] for s, t, i, j in places]),
        y=np.stack([mask[s, t, i : i + h, j : j + w] for s, t, i, j in places]),
        z=np.stack([mask[s, t, 0, 0, 0] for s, t, _, _ in places]),
    )
    assert sorted(seen) == list(range(len(places)))


def test_random_patches_of_a_volume_too_large_to_list(tmp_path):
    volume = hr.create(tmp_path / "v", (10**5,) * 3, "u1", chunks=(32,) * 3, fill_value=7)
    loader = hr.Loader(volume, patch=(4, 5, 6), random_patches=500, batch_size=64, memory="32MiB")
    whole = loader.load_all()
    first, second = (np.concatenate([batch.indices for batch in loader]) for _ in "ab")
    assert first.tolist() == whole.indices.tolist() and len({*first, *second}) == 1000
    assert whole["data"].shape == (500, 4, 5, 6) and (whole["data"] == 7).all()
    corners = loader.locate(first)[:, 1:]
    assert (corners.min(0) < 5000).all() and (corners.max(0) > 95000).all()


def test_random_patches_lie_where_locate_says(tmp_path):
    values = random((40, 50, 60), "u2")
    loader = hr.Loader(
        write(tmp_path / "v", values, (16, 16, 16)),
        patch=(9, 8, 20),
        random_patches=99,
        batch_size=10,
    )
    for batch in loader:
        for patch, (_, z, y, x) in zip(batch["data"], loader.locate(batch.indices), strict=True):
            np.testing.assert_array_equal(patch, values[z : z + 9, y : y + 8, x : x + 20])
    assert len(loader) == 10


def test_bfloat16_is_rounded_as_ml_dtypes_does_and_converts_back(tmp_path):
    # Every upper half, with the lower halves around a tie.
    halves = np.arange(1 << 16, dtype="u4")[:, None] << 16
    values = (halves | np.array([0, 0x7FFF, 0x8000, 0x8001, 0xFFFF], "u4")).view("f4")
    with np.errstate(invalid="ignore"):
        expected = values.astype(ml_dtypes.bfloat16)
    for shape in ((5, -1), (-1, 5)):
        hr.copy(values.reshape(shape), tmp_path / "a", overwrite=True)
        found = hr.Loader(tmp_path / "a", hr.Field(dtype="bfloat16")).load_all()["data"]
        assert found.dtype == expected.dtype
        np.testing.assert_array_equal(found.astype("f4").ravel(), expected.astype("f4").ravel())
    hr.copy(expected, tmp_path / "b")
    wide = hr.Loader(tmp_path / "b", hr.Field(dtype="f4")).load_all()["data"]
    np.testing.assert_array_equal(wide, expected.astype("f4"), strict=True)


def test_load_all_gives_everything_in_order_with_progress(images):
    reports = []
    batch = images.loader(shuffle=True, rank=1, world_size=2).load_all(progress=reports.append)
    assert images.check([batch]) == list(range(275))
    assert reports[-1].done == reports[-1].total == images.data.nbytes + images.label.nbytes


def test_a_batch_is_a_dict_that_can_be_changed_rebuilt_and_pickled(images):
    batch = images.loader().read([4, 2])
    assert images.check([pickle.loads(pickle.dumps(batch)), copy.copy(batch)]) == [4, 2, 4, 2]
    batch["weight"] = 0.5
    assert isinstance(batch, dict) and "weight: float" in repr(batch)
    assert list(type(batch)({**batch})) == ["data", "label", "weight"]


def test_read_takes_any_samples(images):
    loader = images.loader()
    assert images.check([loader.read([7, 270, 7, -1, 6])]) == [7, 270, 7, 274, 6]
    assert loader.read([])["data"].shape == (0, 3, 12, 10)
    with pytest.raises(IndexError, match="no sample 275"):
        loader.read([275])


@pytest.mark.parametrize("batch_size", [2, 200])
def test_a_batch_is_kept_by_any_view_and_outlives_its_loader(tmp_path, batch_size):
    values = random((12 * batch_size, 2000))
    loader = hr.Loader(write(tmp_path / "a", values, (50, 2000)), batch_size=batch_size)
    views = [lambda a: a[1:], memoryview, np.from_dlpack, lambda a: None]
    kept = []
    for batch, view in zip(loader, itertools.cycle(views), strict=False):
        data = batch["data"]
        assert data.flags.writeable and data.flags.c_contiguous and data.ctypes.data % 64 == 0
        kept.append((view(data), batch.indices))
    del loader, batch, data
    gc.collect()
    for view, indices in kept:
        if view is not None:
            np.testing.assert_array_equal(view, values[indices[-len(view) :]])
