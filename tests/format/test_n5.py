"""N5, against TensorStore and z5py."""

import json

import numpy as np
import pytest
import tensorstore as ts
import z5py

import headrace as hr

SHAPE, CHUNKS = (7, 45, 37), (4, 32, 16)
DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def sample(dtype="u2"):
    return np.random.default_rng(1).integers(1, 100, SHAPE).astype(dtype)


def tensorstore(path, **options):
    spec = {"driver": "n5", "kvstore": {"driver": "file", "path": str(path)}, **options}
    return ts.open(spec, create=bool(options)).result()


def read_tensorstore(path):
    return tensorstore(path).read().result().T


def read_z5py(path):
    return z5py.File(str(path.parent), "r")[path.name][...]


@pytest.mark.parametrize("read", [read_tensorstore, read_z5py])
@pytest.mark.parametrize(
    "codec", ["none", "gzip:2", "zlib:5", "bzip2:3", "xz:1", "zstd:3", "blosc-lz4:5", "keep"]
)
def test_others_read_each_codec_that_we_write(tmp_path, codec, read):
    path = tmp_path / "a.n5/s0"
    hr.copy(sample(), path, chunks=CHUNKS, codec=codec)
    assert hr.open(path).format == "n5"
    assert np.array_equal(read(path), sample())


@pytest.mark.parametrize("dtype", DTYPES)
def test_others_read_each_type_after_partial_writes(tmp_path, dtype):
    path, expected = tmp_path / "a.n5/s0", np.zeros(SHAPE, dtype)
    array = hr.create(path, SHAPE, dtype, chunks=CHUNKS)
    for part in (np.s_[1:6, 20:, 3:], np.s_[::2, 40, ::5]):
        array[part] = expected[part] = sample(dtype)[part]
    for read in (read_tensorstore, read_z5py):
        assert read(path).dtype == dtype
        assert np.array_equal(read(path), expected)


@pytest.mark.parametrize("compression", ["raw", "gzip", "bzip2", "xz", "lz4", "zstd", "blosc"])
def test_we_read_and_extend_what_z5py_wrote(tmp_path, compression):
    expected = sample()
    container = z5py.File(str(tmp_path / "a.n5"), "w")
    container.create_dataset("x", data=expected, chunks=CHUNKS, compression=compression)
    array = hr.open(tmp_path / "a.n5/x", "r+")
    assert array.chunks == CHUNKS
    assert np.array_equal(array[...], expected)
    array[3:, 30:] = expected[3:, 30:] = 7
    assert np.array_equal(container["x"][...], expected)


def test_we_read_the_full_edge_blocks_and_the_axes_of_tensorstore(tmp_path):
    metadata = {
        "dimensions": SHAPE[::-1],
        "blockSize": CHUNKS[::-1],
        "dataType": "uint16",
        "compression": {"type": "gzip", "useZlib": True},
        "axes": ["x", "y", "z"],
    }
    tensorstore(tmp_path / "a", metadata=metadata).write(sample().T).result()
    array = hr.open(tmp_path / "a")
    assert (array.dims, array.codec) == (("z", "y", "x"), "zlib:6")
    assert np.array_equal(array[...], sample())


def test_attributes_lie_beside_the_metadata_and_cannot_replace_it(tmp_path):
    path = tmp_path / "a.n5/group/s0"
    array = hr.create(path, (4, 6), "u1", dims=("y", "x"), attrs={"id": 2**63 + 1})
    array.attrs["unit"] = "µm"
    array.resize((5, 6))
    with pytest.raises(ValueError, match="keeps the attribute 'dimensions' for itself"):
        array.attrs["dimensions"] = [1]
    assert dict(hr.open(path).attrs) == {"axes": ["x", "y"], "id": 2**63 + 1, "unit": "µm"}
    assert tensorstore(path).domain.labels == ("x", "y")
    assert tensorstore(path).shape == (6, 5)
    assert json.loads((tmp_path / "a.n5/attributes.json").read_text()) == {"n5": "2.0.0"}


def test_a_copy_writes_out_a_fill_value_that_n5_cannot_state(tmp_path):
    source = hr.create(tmp_path / "a.zarr", (9,), "i2", chunks=(2,), shards=(4,), fill_value=-1)
    source[2] = 5
    with pytest.warns(match="no fill value"), pytest.warns(match="no shards"):
        hr.copy(source, tmp_path / "a.n5/s0")
    assert read_tensorstore(tmp_path / "a.n5/s0").tolist() == [-1, -1, 5, *[-1] * 6]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dtype": "c8"}, "not complex64"),
        ({"dtype": bool}, "not bool"),
        ({"shape": ()}, "without axes"),
        ({"shards": (4,), "chunks": (2,)}, "no shards"),
        ({"fill_value": 3}, "no fill value"),
        ({"shape": (1 << 31,), "chunks": None}, "under 2 GiB"),
    ],
)
def test_what_n5_cannot_hold_is_refused_before_anything_is_written(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        hr.create(tmp_path / "a.n5/s0", **{"shape": (4,), "dtype": "u1", **options})
    assert not list(tmp_path.iterdir())


def test_overwrite_leaves_alone_a_folder_that_merely_has_attributes(tmp_path):
    (tmp_path / "attributes.json").write_text('{"owner": "me"}')
    with pytest.raises(FileExistsError, match="is not an array or a group"):
        hr.copy(sample(), tmp_path, overwrite=True)
    assert (tmp_path / "attributes.json").exists()


@pytest.mark.parametrize("shape", [(9, 70, 38), (5, 33, 40), (8, 64, 20), (7, 40, 37)])
def test_others_read_a_resized_array(tmp_path, shape):
    path, expected = tmp_path / "a.n5/s0", np.zeros(shape, "u2")
    hr.copy(sample(), path, chunks=CHUNKS, codec="gzip:1")
    hr.open(path, "r+").resize(shape)
    both = tuple(slice(min(sides)) for sides in zip(shape, SHAPE, strict=True))
    expected[both] = sample()[both]
    for read in (read_tensorstore, read_z5py):
        assert np.array_equal(read(path), expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [("units", "K"), ("resolution", 0.5), ("axes", ["y", "x"]), ("axes", "YX"), ("blockSize", 1)],
)
def test_an_attribute_that_n5_would_misread_is_renamed(tmp_path, name, value):
    source = hr.create(tmp_path / "a.zarr", (2, 3), "u1", dims=("y", "x"), attrs={name: value})
    with pytest.warns(match=f"written as 'original_{name}'"):
        hr.copy(source, tmp_path / "a.n5/s0")
    assert hr.open(tmp_path / "a.n5/s0").attrs[f"original_{name}"] == value
    assert tensorstore(tmp_path / "a.n5/s0").domain.labels == ("x", "y")


def test_a_repeated_dimension_name_is_left_out(tmp_path):
    with pytest.warns(match="two dimensions one name"):
        hr.create(tmp_path / "a.n5/s0", (2, 2), "u1", dims=("x", "x"))
    assert tensorstore(tmp_path / "a.n5/s0").domain.labels == ("", "")
