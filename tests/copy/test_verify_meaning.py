"""verify checks what the metadata lists and says, and allows for what a conversion changes."""

import itertools
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import xarray as xr
import zarr

import headrace as hr
from cli_process import run
from ome_stores import convert, new_group, ramp, write_image, write_label

pytestmark = pytest.mark.usefixtures("in_tmp_path")
A = Path("a.zarr")


def faults(*paths, **options):
    verdict = hr.verify(*paths, **options)
    return {each.object.removeprefix(f"{Path.cwd().as_posix()}/"): each.cause for each in verdict}


def write_labelled_image():
    omero = {"channels": [{"label": "DAPI", "color": "0000FF"}]}
    write_image(A, "yx", (8, 8), attributes={"omero": omero, "lab": {"room": 3}})
    write_label(A, "yx", (8, 8))
    (A / "notes.txt").write_bytes(bytes(200_000))
    return A


def write_netcdf():
    attrs = {"scale_factor": 0.5, "_FillValue": -1, "units": "K", "valid_max": np.inf}
    variables = {"p": ("time", np.int16([1, -1]), attrs), "q": ((), 1.5)}
    xr.Dataset(variables, attrs={"title": "t"}).to_netcdf("a.nc")
    return "a.nc"


def write_hdf5():
    with h5py.File("a.h5", "w") as file:
        file["p"] = ramp((2, 3, 4))
        file["p"].attrs.update({"resolution": [40, 5, 4], "dimensions": "old", "n": [1]})
    return "a.h5"


@pytest.mark.parametrize("member", ["0", "labels/cells", "labels/cells/1"])
def test_a_listed_member_must_be_there(member):
    write_labelled_image()
    shutil.rmtree(A / member)
    assert list(faults(A)) == [f"a.zarr/{member}"]
    assert "is missing, but" in run("verify a.zarr", 1).stderr
    run("verify a.zarr --values-only")


@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
def test_so_must_one_in_the_consolidated_metadata(format):
    convert(write_netcdf(), A, format=format)
    shutil.rmtree(A / "p")
    assert faults(A) == {"a.zarr/p": "is missing, but the consolidated metadata lists it"}


@pytest.mark.parametrize(
    ("write", "member"),
    [(write_labelled_image, "0"), (write_netcdf, "p"), (write_hdf5, "p")],
)
def test_every_conversion_agrees_with_its_source(write, member):
    root = write()
    for source, format in itertools.product([root, f"{root}/{member}"], ["zarr2", "zarr3", "n5"]):
        if (source, format) == ("a.nc", "n5"):
            continue  # N5 has no scalars.
        convert(source, "b", format=format, overwrite=True)
        convert("b", "c", format="zarr3", overwrite=True)
        assert faults(source, "b") == faults("b", source) == faults("b", "c") == {}, format


@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
def test_so_does_every_version_of_ome_zarr(version):
    convert(write_labelled_image(), "b.zip", ome_version=version)
    assert faults(A, "b.zip") == faults("b.zip", A) == {}


@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
@pytest.mark.parametrize(
    "change", [{"scale_factor": 100}, {"units": "degC"}, {"extra": 1}], ids=str
)
def test_an_attribute_that_differs_is_named(format, change):
    convert(write_netcdf(), "b", format=format)
    zarr.open_array("b/p").attrs.update(change)
    for pair in [("a.nc", "b"), ("a.nc/p", "b/p")]:
        assert f"in {next(iter(change))}: it is" in faults(*pair)["b/p"]
        assert faults(*pair, values_only=True) == {}


def test_so_are_the_missing_value_and_the_dimension_names():
    hr.create(A / "p", (2,), "i2", dims=["t"], fill_value=-1, format="zarr2")[:] = 1
    hr.create("b/p", (2,), "i2", dims=["t"], fill_value=-1)[:] = 1
    hr.create("c/p", (2,), "i2", dims=["x"], attrs={"_FillValue": -1})[:] = 1
    for path, version in [(A, 2), ("b", 3), ("c", 3)]:
        zarr.open_group(path, mode="a", zarr_format=version)
    assert "in _FillValue" in faults(A, "b")["b/p"]
    assert "in dimension names" in faults(A, "c")["c/p"]


def test_so_are_a_scale_a_side_file_and_a_lost_group():
    write_labelled_image()
    new_group(A / "empty", {"note": 1})
    convert(A, "b")
    group = zarr.open_group("b")
    ome = group.attrs["ome"]
    ome["multiscales"][0]["datasets"][1]["coordinateTransformations"][0]["scale"][0] = 3
    group.attrs["ome"] = ome
    Path("b/notes.txt").write_bytes(bytes(199_999) + b"!")
    Path("b/more.txt").touch()
    shutil.rmtree("b/empty")
    found = faults(A, "b")
    assert found.keys() == {"b", "b/notes.txt", "a.zarr/more.txt", "b/empty"}
    assert "datasets/1/coordinateTransformations/0/scale/0: it is 3" in found["b"]
    assert faults(A, "b", values_only=True) == {}


def write_slide(size, images):
    with tifffile.TiffWriter("a.ome.tif") as file:
        for number in range(images):
            metadata = {"axes": "YXS", "PhysicalSizeX": size, "PhysicalSizeY": size}
            file.write(ramp((3, 3, 3), "u1") + number, photometric="rgb", metadata=metadata)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("images", [1, 2])
def test_a_file_is_compared_with_the_images_that_were_made_of_it(images):
    write_slide(0.5, images)
    convert("a.ome.tif", "b", pyramid=2)
    assert faults("a.ome.tif", "b") == faults("b", "a.ome.tif") == {}
    last = "b/0" if images == 1 else "b/1/0"
    write_slide(0.25, images)
    assert ("in description", "in voxel_size")[images - 1] in faults("a.ome.tif", "b")[last]
    zarr.open_array(last)[2, 0, 1] = 99
    (cause,) = faults("a.ome.tif", "b", values_only=True).values()
    assert "at index (2, 0, 1)" in cause
    write_slide(0.5, 3)
    assert "a.ome.tif has 3" in faults("a.ome.tif", "b")["b"]
