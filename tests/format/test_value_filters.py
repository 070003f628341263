"""The codecs scale_offset and cast_value, against zarr-python's."""

import itertools
import json

import numpy as np
import pytest
from zarr.codecs import BytesCodec, ShardingCodec

import headrace as hr
from samples import assert_same

zarr = pytest.importorskip("zarr", minversion="3.5")
CastValue, ScaleOffset = zarr.codecs.CastValue, zarr.codecs.ScaleOffset
pytestmark = pytest.mark.usefixtures("without_sync")

NAN_AS_ZERO = {"encode": [["NaN", 0]], "decode": [[0, "NaN"]]}
PACKING = [ScaleOffset(offset=-10, scale=0.1), CastValue(data_type="uint8", scalar_map=NAN_AS_ZERO)]
ROUNDINGS = ["nearest-even", "nearest-away", "towards-zero", "towards-positive", "towards-negative"]


def assert_as_zarr_python(folder, values, filters, **options):
    """Both store the same bytes, and read the same from them."""
    layout = {"shape": values.shape, "dtype": values.dtype, "chunks": values.shape, **options}
    theirs = zarr.create_array(folder / "theirs", filters=filters, compressors=None, **layout)
    theirs[...] = values
    codecs = json.loads((folder / "theirs/zarr.json").read_text())["codecs"]
    hr.create(folder / "ours", codec=codecs, **layout)[...] = values
    assert (folder / "ours/c/0").read_bytes() == (folder / "theirs/c/0").read_bytes()
    assert_same(hr.open(folder / "theirs")[...], zarr.open_array(folder / "ours")[...])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "i8", "u8"])
def test_scale_offset_computes_in_the_type_of_the_values(tmp_path, dtype):
    is_float = dtype[0] == "f"
    values = np.random.default_rng(0).uniform(5, 900, 1500).astype(dtype)
    values += 2**60 if dtype[1] == "8" and not is_float else 0
    filters = [ScaleOffset(offset=5, scale=0.3 if is_float else 3)]
    assert_as_zarr_python(tmp_path, values, filters, fill_value=5)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_cast_value_rounds_clamps_and_wraps(tmp_path, rounding):
    random = np.random.default_rng(0)
    reals = np.concatenate([np.arange(-600, 600) / 4, random.normal(0, 1e4, 300)])
    wide = random.integers(-(2**62), 2**62, 600)
    cases = [
        *(
            (reals, to, rule)
            for to, rule in itertools.product(["int8", "uint8"], ["clamp", "wrap"])
        ),
        *((wide, to, None) for to in ("float32", "float64")),
        (wide, "int16", "wrap"),
        (reals, "float32", None),
        (reals / 7, "float16", None),
    ]
    for number, (values, to, rule) in enumerate(cases):
        filters = [CastValue(data_type=to, rounding=rounding, out_of_range=rule)]
        assert_as_zarr_python(tmp_path / str(number), values, filters)


@pytest.mark.parametrize("serializer", [BytesCodec(endian="big"), ShardingCodec(chunk_shape=(2,))])
@pytest.mark.filterwarnings("ignore:Combining")
def test_the_fill_value_goes_through_both_codecs(tmp_path, serializer):
    values = np.array([np.nan, np.nan, 0, 1270, 2540, np.nan])
    layout = {"filters": PACKING, "serializer": serializer, "fill_value": np.nan, "chunks": (4,)}
    zarr.create_array(tmp_path / "a", data=values, **layout)
    assert_same(hr.open(tmp_path / "a")[...], values)
    hr.open(tmp_path / "a", "r+")[3] = np.nan
    values[3] = np.nan
    assert_same(zarr.open_array(tmp_path / "a")[...], values)


def test_a_copy_keeps_the_filters_only_on_request(tmp_path):
    values = np.arange(0.0, 600, 10)
    zarr.create_array(tmp_path / "a", data=values, filters=PACKING, fill_value=np.nan)
    with pytest.warns(hr.HeadraceWarning, match="without the filter"):
        hr.copy(tmp_path / "a", tmp_path / "plain", format="zarr2")
    hr.copy(tmp_path / "a", tmp_path / "kept", codec="keep-all", chunks=7, shards=14)
    for name, filters in (("plain", 0), ("kept", 2)):
        assert len(zarr.open_array(tmp_path / name).filters) == filters
        assert_same(zarr.open_array(tmp_path / name)[...], values)
    with pytest.raises(hr.InvalidArgumentError, match="Zarr v2 has no codec scale_offset"):
        hr.copy(tmp_path / "a", tmp_path / "b", codec="keep-all", format="zarr2")


def codec(name, **configuration):
    return [{"name": name, "configuration": configuration}, {"name": "bytes"}]


@pytest.mark.parametrize(
    ("dtype", "codecs", "value"),
    [
        ("f8", codec("cast_value", data_type="uint8"), 255.5),
        ("f8", codec("cast_value", data_type="uint8", out_of_range="clamp"), np.nan),
        ("f8", codec("cast_value", data_type="float32"), 1e39),
        ("f4", codec("cast_value", data_type="float8_e4m3fn"), np.inf),
        ("i2", codec("cast_value", data_type="int4"), 8),
        ("u1", codec("scale_offset", scale=2), 128),
        ("f4", codec("scale_offset", scale=1e30), 1e30),
    ],
)
def test_a_value_that_cannot_be_stored_is_an_error(path, dtype, codecs, value):
    array = hr.create(path, 2, dtype, codec=codecs)
    array[:] = 1
    with pytest.raises(hr.ValueOverflowError, match=codecs[0]["name"]):
        array[0] = value
    assert array[:].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("codecs", "fill", "words"),
    [
        (codec("cast_value", data_type="uint8"), np.nan, "fill value"),
        (codec("cast_value", data_type="uint8"), 0.5, "fill value"),
        (codec("cast_value", data_type="float32", out_of_range="wrap"), 0, "wrap"),
        (codec("cast_value", data_type="bool"), 0, "real numbers"),
        (codec("scale_offset", scale=0), 0, "zero"),
        (codec("scale_offset", shift=1), 0, "shift"),
    ],
)
def test_settings_that_the_registry_forbids_are_refused(path, codecs, fill, words):
    with pytest.raises(ValueError, match=words):
        hr.create(path, 2, "f8", codec=codecs, fill_value=fill)
