"""An array that is copied by itself keeps its meaning."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import rioxarray
import tensorstore as ts
import tifffile
import xarray as xr
import zarr

import headrace as hr
from cli_process import refused
from ome_stores import convert, ome_of, ramp
from pyramid_model import assert_pyramid

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize("source", ["b.nc/b", "b2.zarr/b", "b3.zarr/b"])
@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
@pytest.mark.parametrize("encoding", [{}, {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}])
def test_a_variable_joins_a_dataset(source, format, encoding):
    data = xr.Dataset({"b": ("x", [0.0, np.nan, 1.5], {"units": "K"})})
    data.b.encoding = dict(encoding)
    data.to_netcdf("b.nc")
    for version in (2, 3):
        data.to_zarr(f"b{version}.zarr", zarr_format=version, consolidated=False)
    convert(xr.Dataset({"a": ("x", [1, 2, 3])}), "ds.zarr", format=format)
    assert convert(source, "ds.zarr/b") == []
    assert xr.open_zarr("ds.zarr").b.identical(data.b)
    assert hr.verify(source, "ds.zarr/b")


def test_a_selection_moves_and_scales_the_voxels():
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
    tifffile.imwrite("a.tif", ramp((6, 8, 8)), imagej=True, resolution=(10, 10), metadata=metadata)
    convert("a.tif", "b.zarr", select=np.s_[1:, ::2, 3::4])
    convert("b.zarr", "p.zarr", pyramid=1)
    level = ome_of(Path("p.zarr"))["multiscales"][0]["datasets"][0]
    scale, translation = level["coordinateTransformations"]
    assert scale["scale"] == pytest.approx([2, 0.2, 0.4])
    assert translation["translation"] == pytest.approx([2, 0, 0.3])


@pytest.mark.parametrize("source", ["a.zarr", "a.zarr/s0"])
def test_voxel_sizes_follow_their_axes_into_n5_and_back(source):
    stated = {"resolution": [40, 5, 4], "units": ["nm", "nm", "um"]}
    zarr.create_group("a.zarr").create_array("s0", data=ramp((2, 3, 4)), attributes=stated)
    convert(source, source.replace(".zarr", ".n5"))
    stored = ts.open({"driver": "n5", "kvstore": f"file://{Path.cwd()}/a.n5/s0/"}).result()
    assert stored.shape == (4, 3, 2)
    assert stored.dimension_units == (ts.Unit(4, "um"), ts.Unit(5, "nm"), ts.Unit(40, "nm"))
    convert("a.n5/s0", "b.zarr")
    assert zarr.open_array("b.zarr").attrs == stated


def write_geotiff():
    values = ramp((6, 8), "i2")
    values[:, :3] = -9999
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -20, 4e6)}
    with rasterio.open(
        "a.tif", "w", "GTiff", 8, 6, 1, dtype="int16", nodata=-9999, **place
    ) as file:
        file.write(values, 1)
    return values


def assert_same_map(ours, theirs):
    assert ours.rio.crs == theirs.rio.crs
    assert ours.rio.transform() == theirs.rio.transform(recalc=True)
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
def test_rioxarray_finds_a_geotiff_in_its_place(format):
    write_geotiff()
    with rioxarray.open_rasterio("a.tif", masked=True) as opened:
        expected = opened[0].load()
    data = xr.open_dataset("a.tif", engine="headrace", decode_coords="all")
    assert_same_map(data.a, expected)
    np.testing.assert_array_equal(data.y, expected.y)

    convert(data, "ds.zarr", format=format)
    assert_same_map(xr.open_zarr("ds.zarr", decode_coords="all").a, expected)

    hr.create_group("group.zarr", format=format)
    convert("a.tif", "group.zarr/a", select=np.s_[1::2, 2:])
    assert_same_map(xr.open_zarr("group.zarr", consolidated=False).a, expected[1::2, 2:])

    convert("ds.zarr/a", "alone.zarr")
    assert_same_map(
        xr.open_dataarray("alone.zarr", engine="headrace", decode_coords="all"), expected
    )


def test_a_pyramid_of_a_map_leaves_out_nodata_and_names_what_it_cannot_hold():
    values = write_geotiff()
    (warning,) = convert("a.tif", "p.zarr", pyramid=2)
    assert "coordinate system" in warning
    assert_pyramid("p.zarr", values, 2, missing=-9999)


HOURS = {"units": "hours since 2000-01-01", "scale_factor": 0.5, "_FillValue": -1}


def write_packed(path, **changes):
    xr.Dataset({"v": ("x", np.int16([2, 4]), HOURS | changes)}).to_netcdf(path)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("scale_factor", 2.0),
        ("add_offset", 300.0),
        ("units", "days since 2000-01-01"),
        ("units", "hours since 2001-01-01"),
        ("calendar", "noleap"),
        ("_FillValue", 4),
    ],
)
def test_values_are_not_written_under_another_encoding(key, value):
    write_packed("a.nc")
    write_packed("b.nc", **{key: value})
    convert("a.nc", "all.zarr")
    assert f"has the {key}" in refused("copy b.nc/v all.zarr/v --at 0", 2)


def test_the_advice_to_decode_first_works():
    write_packed("a.nc")
    write_packed("b.nc", units="days since 2000-01-01")
    convert("a.nc", "all.zarr")
    decoded = xr.open_dataset("b.nc").v
    convert(decoded, "all.zarr/v", at=(0,))
    np.testing.assert_array_equal(xr.open_zarr("all.zarr").v, decoded)


def test_another_spelling_of_the_same_encoding_is_accepted():
    write_packed("a.nc")
    write_packed("b.nc", units="hour since 2000-1-1 00:00:00.0", calendar="Gregorian")
    convert("a.nc", "all.zarr")
    assert convert("b.nc/v", "all.zarr/v", at=(0,)) == []
