"""A variable's encoding: what the backend puts into it, and what a copy makes of it."""

import pickle

import numpy as np
import pytest

import headrace as hr
from datasets_for_xarray import quietly

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore:.*(specification|without any _FillValue)"),
]
zarr = pytest.importorskip("zarr")
numcodecs = pytest.importorskip("numcodecs")
netCDF4 = pytest.importorskip("netCDF4")

VALUES = np.arange(4096, dtype="i4").reshape(64, 64)


def ours(xr, location, **options):
    return xr.open_dataset(location, engine="headrace", **options)


def theirs(xr, location, **options):
    return quietly(xr.load_dataset, location, engine="zarr", **options)


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"compression": "zlib", "complevel": 7, "fletcher32": True, "chunksizes": (16, 32)},
        {"compression": "zlib", "shuffle": False, "least_significant_digit": 2},
        {"compression": "zstd", "complevel": 5},
        {"compression": "bzip2", "complevel": 2},
        {"compression": "blosc_lz4", "complevel": 3, "blosc_shuffle": 2},
        {"compression": "szip", "szip_coding": "ec", "szip_pixels_per_block": 16},
    ],
    ids=lambda storage: storage.get("compression", "contiguous"),
)
def test_netcdf_is_written_again_as_it_was_stored(xr, storage):
    with netCDF4.Dataset("a.nc", "w") as file:
        name = storage.get("compression", "").partition("_")[0]
        if not getattr(file, f"has_{name}_filter", lambda: True)():
            pytest.skip(f"netCDF4 has no {name}")
        file.createDimension("y", 64), file.createDimension("x", 64)
        file.createVariable("v", "f4", ("y", "x"), **storage)[...] = VALUES
    with xr.open_dataset("a.nc", engine="netcdf4") as reference:
        expected = reference["v"].encoding
        expected.pop("preferred_chunks", None)
    dataset = ours(xr, "a.nc")
    assert {key: dataset["v"].encoding[key] for key in expected} == expected
    if name == "szip":
        return  # xarray does not write it from its own encoding either.
    dataset.to_netcdf("b.nc", engine="netcdf4")
    with netCDF4.Dataset("a.nc") as first, netCDF4.Dataset("b.nc") as second:
        assert second["v"].filters() == first["v"].filters()
        assert second["v"].chunking() == first["v"].chunking()


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_an_unlimited_dimension_stays_so(xr, format):
    data = xr.Dataset({"v": (("t", "x"), VALUES), "s": ("t", ["ab"] * 64), "w": ("x", VALUES[0])})
    data.to_netcdf("a.nc", format=format, engine="netcdf4", unlimited_dims=["t"])
    ours(xr, "a.nc").to_netcdf("b.nc", format=format, engine="netcdf4")
    with netCDF4.Dataset("b.nc") as file:
        assert [name for name, dim in file.dimensions.items() if dim.isunlimited()] == ["t"]


def test_an_enum_keeps_its_names(xr):
    members = {"unknown": -1, "clear": 0, "cumulus": 300}
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createEnumType("i2", "other_t", {"a": 1})
        clouds = file.createEnumType("i2", "cloud_t", members)
        group = file.createGroup("g")
        group.createDimension("x", 2)
        group.createVariable("v", clouds, ("x",))[...] = [300, -1]
    ours(xr, "a.nc", group="g").to_netcdf("b.nc", engine="netcdf4")
    with netCDF4.Dataset("b.nc") as file:
        assert (file["v"].datatype.name, file["v"].datatype.enum_dict) == ("cloud_t", members)


def codecs_for(version):
    if version == 2:
        return {"compressors": (numcodecs.Zlib(3),), "filters": (numcodecs.Delta("<i4"),)}
    delta = quietly(zarr.codecs.numcodecs.Delta, dtype="<i4", astype="<i4")
    return {"compressors": (zarr.codecs.GzipCodec(level=3),), "filters": (delta,)}


@pytest.mark.parametrize("version", [2, 3])
def test_to_zarr_keeps_the_codecs_in_either_version(xr, version):
    data = xr.Dataset({"v": (("y", "x"), VALUES), "s": ("x", np.array(["ab"] * 64, object))})
    quietly(data.to_zarr, "a", zarr_format=version, encoding={"v": codecs_for(version)})
    dataset = pickle.loads(pickle.dumps(ours(xr, "a")))
    for key, codecs in codecs_for(version).items():
        assert dataset["v"].encoding[key] == codecs
    assert dataset["v"].encoding["compressors"][0].level == 3
    for again in (2, 3):
        quietly(dataset.to_zarr, f"b{again}", zarr_format=again)
        xr.testing.assert_equal(theirs(xr, f"b{again}"), data)
        assert hr.open(f"b{again}/v").codec.replace("zlib", "gzip") == "delta+gzip:3"


def test_a_checksum_is_kept_by_a_copy_and_does_not_hinder_zarr_v2(xr):
    hr.copy(xr.Dataset({"v": (("y", "x"), VALUES)}), "a", codec="zstd:2")
    quietly(ours(xr, "a").to_zarr, "b", zarr_format=2)
    assert zarr.open_array("b/v").compressors == (numcodecs.Zstd(2),)
    hr.copy(ours(xr, "a"), "c")
    assert zarr.open_array("c/v").compressors == zarr.open_array("a/v").compressors


@pytest.mark.parametrize("version", [2, 3])
def test_a_copy_honours_compressors_and_filters(xr, da, version):
    data = xr.Dataset(dict.fromkeys(("v", "raw", "plain"), (("y", "x"), VALUES))).chunk(y=32)
    data["v"].encoding = codecs_for(version)
    data["raw"].encoding = {"compressor" if version == 2 else "compressors": None}
    for overwrite in (False, True):
        hr.copy(data, "a", format=f"zarr{version}", overwrite=overwrite)
        found = theirs(xr, "a")
        xr.testing.assert_equal(found, data)
        assert {key: found["v"].encoding[key] for key in codecs_for(version)} == codecs_for(version)
        assert found["raw"].encoding["compressors"] == ()
        assert hr.open("a/plain").codec == "blosc-zstd:1"
    hr.copy(data, "b", codec="zstd:2")
    assert hr.open("b/v").codec == hr.open("b/raw").codec == "zstd:2"


def test_a_changed_compressor_replaces_the_one_that_was_opened(xr):
    hr.copy(xr.Dataset({"v": (("y", "x"), VALUES)}), "a")
    dataset = ours(xr, "a")
    dataset["v"].encoding["compressors"] = zarr.codecs.BloscCodec(cname="lz4", clevel=2)
    hr.copy(dataset, "b")
    expected = zarr.codecs.BloscCodec(cname="lz4", clevel=2, typesize=4, shuffle="shuffle")
    assert zarr.open_array("b/v").compressors[0] == expected


def test_a_codec_that_we_lack_is_named(xr):
    data = xr.Dataset({"v": ("x", [1, 2], None, {"compressors": [{"name": "numcodecs.pcodec"}]})})
    with pytest.warns(hr.HeadraceWarning, match="pcodec"):
        hr.copy(data, "a")
    assert theirs(xr, "a")["v"].values.tolist() == [1, 2]


def test_a_filter_never_overflows(xr):
    data = xr.Dataset({"v": ("x", [1.04, 25.0])})
    data["v"].encoding["filters"] = [numcodecs.FixedScaleOffset(0, 10, "f8", "u1")]
    hr.copy(data, "a", format="zarr2")
    assert theirs(xr, "a")["v"].values.tolist() == [1.0, 25.0]
    data["v"][1] = 26
    with pytest.raises(hr.InvalidArgumentError, match="Remove 'filters'"):
        hr.copy(data, "b", format="zarr2")
    del data["v"].encoding["filters"]
    hr.copy(data, "b", format="zarr2")


def dates(*texts):
    return np.array(texts, "M8[ns]")


PACKED = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 260.0, "_FillValue": -32767}
DAYS = {"units": "days since 2000-01-01"}
MISFITS = {
    "beyond the packing": ([260.0, 300.0], PACKED),
    "infinite": ([260.0, np.inf], PACKED),
    "on the fill value": ([260.0, 260 - 32.767], PACKED),
    "on the missing value": ([1.0, 8.9], {"dtype": "i1", "missing_value": 9}),
    "NaN without a fill value": ([1.0, np.nan], {"dtype": "i2", "scale_factor": 0.5}),
    "beyond the integers": ([1, 2**40], {"dtype": "i4"}),
    "negative": ([1, -1], {"dtype": "u8"}),
    "beyond unsigned": ([200.0, 256.0], {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1}),
    "beyond the floats": ([1.0, 1e300], {"dtype": "f4"}),
    "too late": (dates("2000-01-02", "2100-01-01"), {"dtype": "i2", **DAYS}),
    "too fine": (dates("2000-01-02", "2090-01-01T01:01"), {"dtype": "f4", **DAYS}),
    "NaT without a fill value": (dates("2000-01-02", "NaT"), {"dtype": "i4", **DAYS}),
    "too long": (np.array([1, 400], "m8[D]").astype("m8[ns]"), {"dtype": "i1", "units": "days"}),
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("case", MISFITS)
def test_packing_never_overflows(xr, da, case, lazy):
    values, encoding = MISFITS[case]
    data = xr.Dataset({"t2m": ("x", values, None, encoding)})
    data = data.chunk(x=1) if lazy else data
    hr.copy(data.isel(x=[0]), "fits")
    with pytest.raises(hr.InvalidArgumentError, match=r"'t2m' does not fit.*\.encoding\.clear\(\)"):
        hr.copy(data, "a")
    with pytest.raises(hr.Error):
        hr.open("a")
    data["t2m"].encoding.clear()
    hr.copy(data, "a")
    xr.testing.assert_identical(theirs(xr, "a"), data.compute())


FITS = {
    "the ends of the packing": (np.float32([227.234, 292.767, np.nan]), PACKED),
    "marked as missing": ([1, -9], {"dtype": "i2", "_FillValue": -9}),
    "unsigned": ([254.0, np.nan], {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1}),
    "single precision": ([0.1, 1e-60, -np.inf, np.nan], {"dtype": "f4"}),
    "NaT": (dates("2000-01-02", "NaT"), {"dtype": "i4", "_FillValue": -1, **DAYS}),
    "nanoseconds": (dates("2030-01-02T00:00:00.000000001", "NaT"), {}),
    "fractions of days": (dates("2030-01-02T01:01", "NaT"), {"dtype": "f8", **DAYS}),
    "a scalar": (260.0, PACKED),
    "nothing": (np.empty(0), PACKED),
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("case", FITS)
def test_what_fits_is_packed_as_xarray_does(xr, da, case, lazy):
    values, encoding = FITS[case]
    data = xr.Dataset({"v": (("x",)[: np.ndim(values)], values, None, encoding)})
    data = data.chunk(1) if lazy else data
    hr.copy(data, "a")
    quietly(data.to_zarr, "b")
    xr.testing.assert_identical(theirs(xr, "a", decode_cf=False), theirs(xr, "b", decode_cf=False))


def test_times_get_finer_units_or_are_refused_but_are_never_cut(xr, da):
    times = dates("2000-01-02", "2000-01-02T06")
    data = xr.Dataset({"t": ("x", times, None, {"dtype": "i4", **DAYS})})
    with pytest.warns(UserWarning, match="hours since"):
        hr.copy(data, "a")
    xr.testing.assert_identical(theirs(xr, "a"), data)
    with pytest.raises(hr.InvalidArgumentError, match="would be rounded"):
        hr.copy(data.chunk(1), "b")


def test_strings_are_not_cut_to_the_length_in_their_encoding(xr):
    data = xr.Dataset({"s": ("x", np.array(["a", "longer"], object), None, {"dtype": "U1"})})
    hr.copy(data, "a")
    assert theirs(xr, "a")["s"].values.tolist() == ["a", "longer"]


def day(xr, name, date, values, offset):
    data = xr.Dataset(
        {"t2m": ("time", values, {"units": "K"})}, {"time": [np.datetime64(date)] * 2}
    )
    data.to_netcdf(name, encoding={"t2m": PACKED | {"add_offset": offset}})


@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
@pytest.mark.parametrize("options", [{}, {"chunks": 1}, {"decode_cf": False}])
def test_a_copy_into_an_array_takes_its_packing(xr, da, format, options):
    day(xr, "jan.nc", "2023-01-01", [260.0, 261.0], 260.0)
    day(xr, "may.nc", "2023-05-01", [285.0, np.nan], 280.0)
    day(xr, "jul.nc", "2023-07-01", [300.0, 301.0], 300.0)
    hr.copy("jan.nc", "all", format=format)
    may = ours(xr, "may.nc", **options)
    hr.copy(may["t2m"], "all/t2m", at=0)
    hr.copy(may["time"][1:], hr.open("all/time", "r+"), at=1)
    with pytest.raises(hr.InvalidArgumentError, match=r"destination's encoding.*add_offset=260"):
        hr.copy(ours(xr, "jul.nc", **options)["t2m"], "all/t2m", at=0)
    found = theirs(xr, "all")
    np.testing.assert_allclose(found["t2m"], [285.0, np.nan])
    np.testing.assert_array_equal(found["time"], dates("2023-01-01", "2023-05-01"))


def test_packed_values_are_unpacked_for_a_plain_array_and_kept_for_their_own(xr):
    day(xr, "jan.nc", "2023-01-01", [261.0, np.nan], 260.0)
    packed = ours(xr, "jan.nc", decode_cf=False)["t2m"]
    hr.copy(packed, hr.create("plain", (2,), "f4"))
    np.testing.assert_array_equal(zarr.open_array("plain")[...], [261.0, np.nan])
    hr.copy("jan.nc", "all")
    hr.copy(packed[::-1], "all/t2m", at=0)
    assert zarr.open_array("all/t2m")[...].tolist() == [-32767, 1000]


def test_what_an_array_cannot_take_is_refused(xr):
    day(xr, "jan.nc", "2023-01-01", [260.0, 261.0], 260.0)
    hr.copy("jan.nc", "all")
    celsius = xr.DataArray([-13.0], dims="time", attrs={"units": "degC"})
    with pytest.raises(hr.InvalidArgumentError, match=r"'degC'.*'K'"):
        hr.copy(celsius, "all/t2m", at=0)
    hr.copy((celsius + 273.15).assign_attrs(units="K"), "all/t2m", at=0)
    with pytest.raises(hr.InvalidArgumentError, match="would be rounded"):
        hr.copy(xr.DataArray(dates("2023-01-02T12"), dims="time"), "all/time", at=0)
    times = xr.date_range("2023-03-01", periods=1, calendar="noleap", use_cftime=True)
    noleap = xr.Dataset(coords={"time": times})
    with pytest.raises(hr.InvalidArgumentError, match="convert_calendar"):
        hr.copy(noleap["time"], "all/time", at=0)
    hr.copy(noleap.convert_calendar("standard")["time"], "all/time", at=0)
    found = theirs(xr, "all").isel(time=0)
    assert (found["t2m"], found["time"]) == (pytest.approx(260.15), dates("2023-03-01")[0])


def test_the_arguments_of_other_engines_are_honoured_or_refused(xr):
    data = xr.Dataset({"s": ("x", np.array(["é"], object)), "z": (("x", "ri"), [[1.0, 2.0]])})
    data.to_netcdf("a.nc", engine="netcdf4")
    hr.copy(data, "a.zarr")
    harmless = {"mode": "r", "lock": False, "autoclose": True, "format": "NETCDF4", "mmap": False}
    harmless |= {"phony_dims": "sort", "cache_members": False, "chunk_store": None}
    xr.testing.assert_equal(ours(xr, "a.nc", **harmless), data)
    tree = xr.open_datatree("a.zarr", engine="headrace", zarr_format=3, **harmless)
    xr.testing.assert_equal(tree.to_dataset(), data)
    assert ours(xr, "a.nc", decode_vlen_strings=False)["s"].values.tolist() == ["é".encode()]
    for name, value in {
        "mode": "w",
        "zarr_format": 2,
        "phony_dims": "no",
        "chunk_store": {},
        "driver": "ros3",
        "auto_complex": True,
        "group": 1,
        "nonsense": 1,
    }.items():
        with pytest.raises(hr.Error, match=name):
            ours(xr, "a.zarr", **{name: value})
