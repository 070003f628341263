"""HDF5's layouts, filters and links, against h5py."""

import ctypes
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest

import headrace as hr
from samples import assert_same

# Once netCDF4 is imported, h5py would otherwise take its plugins, which belong to another libhdf5.
hdf5plugin.register()

SHAPE, CHUNKS = (7, 45, 37), (4, 32, 15)


def sample(dtype="i4", shape=SHAPE):
    return np.random.default_rng(1).integers(1, 20, shape).astype(dtype)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def check(path, name="x"):
    """Reading, copying and verifying all agree with h5py. Only a copy relies on the listing."""
    with h5py.File(path) as file:
        expected = file[name][...]
    array = hr.open(path / name)
    assert_same(array[...], expected)
    part = (slice(1, None, 3),) * expected.ndim
    assert_same(array[part], expected[part])
    hr.copy(array, "memory://hdf5-copy", codec="none", overwrite=True)
    assert_same(hr.open("memory://hdf5-copy")[...], expected)
    assert hr.verify(path / name)
    return array


FILTERS = {
    "none": {},
    "deflate": {"compression": "gzip"},
    "shuffle": {"shuffle": True},
    "fletcher32": {"fletcher32": True},
    "all three": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "szip": {"compression": "szip"},
    "scaleoffset": {"scaleoffset": 0, "compression": "gzip"},
    "bzip2": hdf5plugin.BZip2(),
    "zstd": hdf5plugin.Zstd(),
    "lz4": hdf5plugin.LZ4(),
    "lz4 in blocks": hdf5plugin.LZ4(nbytes=24),
    "blosc": hdf5plugin.Blosc("zstd"),
    "blosc bits": hdf5plugin.Blosc("blosclz", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle lz4": hdf5plugin.Bitshuffle(cname="lz4"),
    "bitshuffle zstd": hdf5plugin.Bitshuffle(64, cname="zstd"),
}


@pytest.mark.parametrize("dtype", ["<u2", ">i4"])
@pytest.mark.parametrize("name", FILTERS)
def test_filters(path, name, dtype):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=sample(dtype), chunks=(5, 33, 15), **FILTERS[name])
    array = check(path)
    assert (array.format, array.chunks, array.dims) == ("hdf5", (5, 33, 15), None)


@pytest.mark.filterwarnings("ignore::headrace.errors.HeadraceWarning")
@pytest.mark.parametrize("name", ["all three", "lzf", "szip", "blosc", "zstd"])
def test_a_copy_stays_compressed(path, tmp_path, name):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=sample(), chunks=CHUNKS, **FILTERS[name])
    hr.copy(path / "x", tmp_path / "b.zarr", sync=False)
    assert hr.open(tmp_path / "b.zarr").codec != "none"
    assert_same(hr.open(tmp_path / "b.zarr")[...], sample())


def test_a_missing_filter_is_named(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=sample("f4"), **hdf5plugin.Zfp(reversible=True))
    with pytest.raises(hr.errors.UnsupportedError, match=r"a\.h5/x: .*filter 32013 \('H5Z-ZFP"):
        hr.open(path / "x")


def test_each_chunk_has_its_own_filter_mask(path):
    values = sample("u2", (4, 50))
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(
            "x", (4, 50), "u2", chunks=(1, 50), shuffle=True, compression=4
        )
        for mask, row in enumerate(values):
            stored = (row if mask & 1 else row.view("u1").reshape(-1, 2).T).tobytes()
            dataset.id.write_direct_chunk(
                (mask, 0), stored if mask & 2 else zlib.compress(stored), mask
            )
    assert_same(check(path)[...], values)


@pytest.mark.parametrize("szip", [False, True])
def test_edge_chunks_may_be_unfiltered(path, szip):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk(CHUNKS)
    creation.set_szip(h5py.h5z.SZIP_NN_OPTION_MASK, 8) if szip else creation.set_deflate(4)
    assert ctypes.CDLL(h5py.h5p.__file__).H5Pset_chunk_opts(ctypes.c_int64(creation.id), 2) == 0
    with h5py.File(path, "w", libver=("v110", "v110")) as file:
        file.create_dataset("x", data=sample(), dcpl=creation)
        assert file["x"].id.get_chunk_info_by_coord((4, 0, 0)).size == 4 * np.prod(CHUNKS)
    check(path)


@pytest.mark.parametrize("libver", ["earliest", "v110"])
@pytest.mark.parametrize(
    "maxshape", [SHAPE, (9, 90, 90), (None, 45, 37), (7, None, 50), (7, 45, None), (None, None, 37)]
)
@pytest.mark.parametrize("written", [np.s_[:0], np.s_[5:, 11:30, 20:], np.s_[:]])
def test_every_kind_of_index_after_a_user_block(path, libver, maxshape, written):
    with h5py.File(path, "w", libver=(libver, "v110"), userblock_size=2048) as file:
        layout = {"chunks": (2, 11, 10), "maxshape": maxshape, "compression": "gzip"}
        file.create_dataset("x", SHAPE, ">f4", fillvalue=-7, **layout)[written] = sample()[written]
    assert check(path).fill_value == -7


@pytest.mark.parametrize("chunks", [SHAPE, CHUNKS])
def test_chunks_without_an_index(path, chunks):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    with h5py.File(path, "w", libver=("v110", "v110")) as file:
        file.create_dataset("x", data=sample(), chunks=chunks, dcpl=creation)
    check(path)


def test_a_huge_sparse_array_costs_what_it_holds(path, tmp_path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (1 << 24, 1 << 24), "u1", chunks=(16, 16))[12345678, 99] = 5
    assert hr.copy(path / "x", tmp_path / "b.zarr", sync=False).objects_written == 1
    assert hr.open(tmp_path / "b.zarr")[12345678, 98:100].tolist() == [0, 5]


@pytest.mark.parametrize("user_block", [0, 512, 1 << 16])
def test_contiguous_compact_scalar_and_empty(path, user_block):
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    with h5py.File(path, "w", userblock_size=user_block) as file:
        file["contiguous"] = sample(">f8")
        file["scalar"] = np.float32(1.5)
        file["null"] = h5py.Empty("i2")
        file.create_dataset("compact", data=sample(">i2"), dcpl=compact)
        file.create_dataset("unwritten", SHAPE, "i2", fillvalue=9)
        file.create_dataset("empty", (0, 5), "i2")
        file.create_dataset("growing", (0, 5), "i2", maxshape=(None, 5))
    for name in ("contiguous", "scalar", "compact", "unwritten", "empty", "growing"):
        check(path, name)
    assert_same(hr.open(path / "null")[...], np.empty(0, "i2"))


def virtual(file, name, source_file, source_name):
    layout = h5py.VirtualLayout((9, *SHAPE[1:]), "i4")
    layout[1:8] = h5py.VirtualSource(source_file, source_name, SHAPE)
    file.create_virtual_dataset(name, layout, fillvalue=-1)


def test_a_virtual_dataset_within_the_file(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("g/source", data=sample("i2"), chunks=CHUNKS, compression="gzip")
        virtual(file, "x", ".", "g/source")
    assert check(path)[0, 0, 0] == -1


@pytest.mark.parametrize("name", ["lzf", "bzip2", "zstd", "lz4", "blosc", "bitshuffle lz4"])
def test_a_virtual_dataset_over_a_filter_that_libhdf5_lacks(path, name):
    with h5py.File(path, "w") as file:
        file.create_dataset("source", data=sample(), chunks=CHUNKS, **FILTERS[name])
        virtual(file, "x", ".", "source")
    check(path)
    with h5py.File(path, "r+") as file:
        mask, stored = file["source"].id.read_direct_chunk((0, 0, 0))
        file["source"].id.write_direct_chunk((0, 0, 0), stored[: len(stored) // 2], mask)
    with pytest.raises(hr.errors.DamagedError, match=r"a\.h5/x"):
        hr.open(path / "x")[...]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("link", "external link.*other.h5"),
        ("soft", "external link"),
        ("raw", "external storage.*raw.bin"),
        ("virtual", "other files.*other.h5"),
        ("virtual by link", "external link"),
        ("virtual of raw", "external storage"),
        ("virtual of virtual", "other files"),
        ("virtual of nothing", "source 'nothing' is missing"),
        ("circle", "circle"),
    ],
)
def test_nothing_leads_out_of_the_file(path, tmp_path, name, words):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["x"] = sample()
    with h5py.File(path, "w") as file:
        file["link"] = h5py.ExternalLink(other, "x")
        file["soft"] = h5py.SoftLink("/link")
        file["circle"] = h5py.SoftLink("circle")
        file.create_dataset("raw", data=sample(), external=str(tmp_path / "raw.bin"))
        virtual(file, "virtual", other, "x")
        for target in ("raw", "virtual", "nothing"):
            virtual(file, f"virtual of {target}", ".", target)
        virtual(file, "virtual by link", ".", "link")
    with pytest.raises(hr.Error, match=f"a.h5/{name}: .*{words}"):
        hr.open(path / name)


def test_links_and_groups(path):
    with h5py.File(path, "w", track_order=True) as file:
        file["g/h/x"] = sample()
        file["g/h/up"] = file["g"]
        file["g/h/near"] = h5py.SoftLink("x")
        file["far"] = h5py.SoftLink("/g/h")
        file["dangling"] = h5py.SoftLink("/nothing")
        file["type"] = np.dtype("i4")
    for name in ("g/h/near", "far/x", "g/h/up/h/up/h/x"):
        check(path, name)
    for name in ("dangling", "type", "g/y", "g/h/x/y"):
        with pytest.raises(FileNotFoundError, match=name):
            hr.open(path / name)
    assert sorted(hr.open(path)) == ["far", "g"]
    assert sorted(hr.open(path / "g/h")) == ["near", "x"]


def test_dimensions_come_from_labels_and_scales(path):
    with h5py.File(path, "w") as file:
        file["g/x"] = sample()
        file["elsewhere/row"] = np.arange(50)
        file["elsewhere/row"].make_scale("Rows")
        file["g/x"].dims[1].attach_scale(file["elsewhere/row"])
        file["g/x"].dims[2].label = "column"
    array = check(path, "g/x")
    assert (array.dims, dict(array.attrs)) == ((None, "row", "column"), {})
    scale = hr.open(path / "elsewhere/row")
    assert (scale.dims, dict(scale.attrs)) == (("row",), {})
