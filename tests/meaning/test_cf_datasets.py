"""xarray must see in a copy the dataset that it saw in the source."""

import json

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

from ome_stores import convert, new_group
from peers import read_tensorstore

pytestmark = pytest.mark.filterwarnings("ignore")
both_formats = pytest.mark.parametrize("format", ["zarr3", "zarr2"])


def weather():
    values = np.arange(24.0).reshape(2, 3, 4)
    values[0, 1] = np.nan
    dims = ("time", "lat", "lon")
    dataset = xr.Dataset(
        {
            "plain": (dims, values.astype("f4"), {"units": "K", "valid_range": [0.5, 99.5]}),
            "marked": (dims, values),
            "packed": (dims, values),
            "unmarked": (dims, np.nan_to_num(values)),
            "count": ("lon", np.array([0, 0, 5, -1], "i4")),
            "flag": ("lon", [True, False, False, True]),
            "name": ("lat", np.array(["", "Zürich", "Bern"], object)),
            "code": ("lat", np.array([b"ab", b"", b"c"])),
            "height": ((), 2.0),
            "crs": ((), np.int32(0), {"grid_mapping_name": "latitude_longitude"}),
        },
        {"time": np.array(["2020-01-01", "2020-01-02"], "M8[ns]"), "lat": [0.0, 1.5, 3.0]},
        {"title": "weather", "sizes": [1, 2]},
    )
    dataset.marked.encoding = {"_FillValue": -9999.0}
    dataset.unmarked.encoding = {"_FillValue": None}
    dataset.packed.encoding = {"dtype": "i2", "scale_factor": 0.5, "add_offset": 1.0}
    dataset.packed.encoding["_FillValue"] = -32767
    return dataset.set_coords("height")


def assert_same_dataset(source, target, engine, group=None):
    for options in ({}, {"decode_cf": False}):
        expected = xr.load_dataset(source, engine=engine, group=group, **options)
        copied = xr.load_dataset(target, engine="zarr", group=group, consolidated=True, **options)
        xr.testing.assert_identical(copied, expected)
    unconsolidated = xr.load_dataset(target, engine="zarr", group=group, consolidated=False)
    xr.testing.assert_identical(unconsolidated, xr.load_dataset(source, engine=engine, group=group))


@both_formats
@pytest.mark.parametrize("version", [2, 3])
def test_zarr_datasets(tmp_path, version, format):
    dataset = weather().assign(wave=("lat", [1j, np.nan, 2]), half=("lat", np.ones(3, "f2")))
    dataset.wave.encoding = {"_FillValue": complex(-1, np.inf)}
    dataset.to_zarr(tmp_path / "a", zarr_format=version, consolidated=False)
    convert(tmp_path / "a", tmp_path / "b", format=format, chunks={"lon": 2})
    assert_same_dataset(tmp_path / "a", tmp_path / "b", "zarr")
    assert read_tensorstore(tmp_path / "b/plain").shape == (2, 3, 4)


@both_formats
@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF4_CLASSIC", "NETCDF4"])
def test_netcdf_datasets(tmp_path, kind, format):
    weather().to_netcdf(tmp_path / "a.nc", format=kind, engine="netcdf4", unlimited_dims=["time"])
    assert convert(tmp_path / "a.nc", tmp_path / "b", format=format) == []
    assert_same_dataset(tmp_path / "a.nc", tmp_path / "b", "netcdf4")
    assert read_tensorstore(tmp_path / "b/plain").shape == (2, 3, 4)


@both_formats
def test_netcdf_groups_and_values_that_were_never_written(tmp_path, format):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 6)
        file.createVariable("x", "f8", "x")[:] = range(6)
        inner = file.createGroup("inner")
        inner.createDimension("n", 2)
        inner.createVariable("default", "i4", "x", chunksizes=[2])[:2] = 0
        inner.createVariable("marked", "f4", "x", chunksizes=[2], fill_value=1e20)[:2] = 0
        inner.createVariable("letters", "S1", ("x", "n"), fill_value=b"-")[0] = [b"a", b"b"]
        inner.createVariable("words", str, "x", fill_value="none")[1] = "one"
        inner.createVariable("rounded", "f4", "x", least_significant_digit=1)[:] = 1.5
        signed = inner.createVariable("unsigned", "i1", "x", fill_value=-1)
        signed[:3] = [-2, 3, 4]
        signed._Unsigned = "true"
    convert(tmp_path / "a.nc", tmp_path / "b", format=format)
    for group in (None, "inner"):
        assert_same_dataset(tmp_path / "a.nc", tmp_path / "b", "netcdf4", group)
    xr.testing.assert_identical(
        xr.open_datatree(tmp_path / "b", engine="zarr"),
        xr.open_datatree(tmp_path / "a.nc", engine="netcdf4"),
    )


@both_formats
def test_attributes_that_are_not_finite_stay_numbers(tmp_path, format):
    dataset = weather().assign_attrs(worst=np.nan)
    dataset.plain.attrs |= {"valid_range": [-np.inf, np.inf], "typical": np.nan}
    dataset.to_netcdf(tmp_path / "a.nc", engine="netcdf4")
    (warning,) = convert(tmp_path / "a.nc", tmp_path / "b", format=format)
    assert "NaN or Infinity" in warning
    assert_same_dataset(tmp_path / "a.nc", tmp_path / "b", "netcdf4")


def test_a_scalar_among_plain_arrays_is_no_variable(tmp_path):
    group = new_group(tmp_path / "a", version=3)
    group.create_array("x", data=np.arange(3))
    group.create_array("settings/seed", shape=(), dtype="i4", fill_value=5)
    assert convert(tmp_path / "a", tmp_path / "b", format="zarr2") == []
    seed = zarr.open_array(tmp_path / "b/settings/seed")
    assert (seed.fill_value, seed.attrs) == (5, {})


def test_other_groups_get_strict_json(tmp_path):
    new_group(tmp_path / "a", {"worst": np.nan})
    assert len(convert(tmp_path / "a", tmp_path / "b")) == 1
    assert json.loads((tmp_path / "b/zarr.json").read_text()) == {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": {"worst": "NaN"},
    }


@both_formats
def test_plain_hdf5_gets_the_dimensions_that_netcdf_makes_up(tmp_path, format):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["square"] = np.arange(9).reshape(3, 3)
        file["wide"] = np.ones((3, 5))
        file["one"] = 4
        file["sub/line"] = np.arange(5.0)
        file["wide"].attrs.update(scale_factor=[2.0], _FillValue=[-1.0], units=["K"])
        file["wide"][0, 0] = -1
    convert(tmp_path / "a.h5", tmp_path / "b", format=format)
    for group in (None, "sub"):
        assert_same_dataset(tmp_path / "a.h5", tmp_path / "b", "netcdf4", group)


@both_formats
def test_netcdf_rules_leave_the_attributes_of_plain_hdf5_alone(tmp_path, format):
    attributes = {"gain": [2.0], "columns": ["a"], "least_significant_digit": 2}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = np.arange(3)
        for node in (file, file["x"]):
            node.attrs.update(attributes)
    assert convert(tmp_path / "a.h5", tmp_path / "b", format=format) == []
    assert zarr.open_group(tmp_path / "b").attrs == attributes
    assert xr.load_dataset(tmp_path / "b", engine="zarr").x.attrs == attributes


def test_a_fill_value_that_is_no_mask_is_written_out_in_zarr2(tmp_path):
    group = new_group(tmp_path / "a", version=3)
    group.create_array("v", shape=6, chunks=2, dtype="i2", fill_value=7, dimension_names=["x"])[
        0
    ] = 0
    group.create_array("unnamed/v", shape=6, chunks=2, dtype="i2", fill_value=7)
    (warning,) = convert(tmp_path / "a", tmp_path / "b", format="zarr2")
    assert "a/v: " in warning and "written out" in warning
    assert_same_dataset(tmp_path / "a", tmp_path / "b", "zarr")
    assert zarr.open_array(tmp_path / "b/unnamed/v").fill_value == 7


@both_formats
@pytest.mark.parametrize("consolidated", [True, False])
def test_other_groups_are_consolidated_if_they_were(tmp_path, format, consolidated):
    new_group(tmp_path / "a").create_array("deep/er/v", data=np.arange(3), attributes={"k": 1})
    if consolidated:
        zarr.consolidate_metadata(tmp_path / "a")
    convert(tmp_path / "a", tmp_path / "b", format=format, chunks=(2,))
    root = zarr.open_group(tmp_path / "b", mode="r")
    assert (root.metadata.consolidated_metadata is not None) == consolidated
    assert root["deep/er/v"].metadata == zarr.open_array(tmp_path / "b/deep/er/v").metadata


@both_formats
def test_consolidated_metadata_leads_to_every_member_of_a_deep_tree(tmp_path, format):
    paths = ["a", "a/inner", "a-b", "a-b/inner", "b", "b/inner", "b/inner/most"]
    tree = xr.DataTree.from_dict({path: xr.Dataset({"v": ("x", [len(path)])}) for path in paths})
    tree.to_netcdf(tmp_path / "a.nc", engine="netcdf4")
    convert(tmp_path / "a.nc", tmp_path / "b", format=format)
    root = zarr.open_group(tmp_path / "b", mode="r", use_consolidated=True)
    assert sorted(root) == ["a", "a-b", "b"]
    assert sorted(root["a"]) == ["inner", "v"]
    copied = xr.open_datatree(tmp_path / "b", engine="zarr", consolidated=True)
    xr.testing.assert_identical(copied, tree)
