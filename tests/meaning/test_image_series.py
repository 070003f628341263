"""Files and folders with several images, and what other readers see in our images."""

from pathlib import Path

import bioio
import bioio_ome_zarr
import ngff_zarr
import numpy as np
import ome_types
import pytest
import tifffile
import zarr

import headrace as hr
from cli_process import refused, run
from ome_stores import assert_models_accept, convert, ome_of, ramp
from pyramid_model import assert_pyramid
from tiff_files import write_micromanager

pytestmark = pytest.mark.usefixtures("in_tmp_path")
IMAGE = Path("p.ome.zarr")
POSITIONS = [ramp((2, 3, 8, 10 + 2 * p)) + p for p in range(3)]


def write_positions(count=3):
    with tifffile.TiffWriter("a.ome.tif") as file:
        for p, values in enumerate(POSITIONS[:count]):
            metadata = {"axes": "CZYX", "Name": f"Pos{p}", "Channel": {"Name": ["DAPI", "GFP"]}}
            metadata |= {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
            file.write(values, photometric="minisblack", metadata=metadata)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_bioio_and_ngff_zarr_read_the_axes_sizes_and_channels(version):
    write_positions(1)
    assert convert("a.ome.tif", IMAGE, pyramid=2, ome_version=version) == []
    assert_models_accept(IMAGE)

    image = bioio.BioImage(IMAGE, reader=bioio_ome_zarr.Reader)
    assert (image.channel_names, image.physical_pixel_sizes) == (["DAPI", "GFP"], (2, 0.5, 0.25))
    np.testing.assert_array_equal(image.get_image_data("CZYX"), POSITIONS[0])

    multiscales = ngff_zarr.from_ngff_zarr(str(IMAGE), validate=True)
    level = multiscales.images[1]
    assert [level.scale[axis] for axis in level.dims] == [1, 2, 1, 0.5]
    assert (list(level.dims), level.axes_units["x"]) == (list("czyx"), "micrometer")
    assert [each.label for each in multiscales.metadata.omero.channels] == ["DAPI", "GFP"]


@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
def test_a_pyramid_takes_all_images_and_their_ome_xml(version):
    write_positions()
    assert convert("a.ome.tif", IMAGE, pyramid=2, ome_version=version, verify=True) == []
    assert ome_of(IMAGE)["bioformats2raw.layout"] == 3
    assert ome_of(IMAGE / "OME")["series"] == ["0", "1", "2"]
    assert_models_accept(IMAGE)
    described = ome_types.from_xml(IMAGE / "OME/METADATA.ome.xml").images
    for p, values in enumerate(POSITIONS):
        assert_pyramid(IMAGE / str(p), values, 2)
        assert ome_of(IMAGE / str(p))["multiscales"][0]["name"] == described[p].name == f"Pos{p}"
        assert described[p].pixels.metadata_only and not described[p].pixels.tiff_data_blocks


def test_a_plain_copy_takes_the_first_unless_told_otherwise():
    write_positions()
    assert "--series all" in run("copy a.ome.tif first.zarr").stderr
    assert "warning" not in run("copy a.ome.tif last.zarr --series 2 --select 1").stderr
    assert "warning" not in run("copy a.ome.tif all.zarr --series ALL").stderr
    np.testing.assert_array_equal(zarr.open_array("first.zarr"), POSITIONS[0])
    np.testing.assert_array_equal(zarr.open_array("last.zarr"), POSITIONS[2][1])
    assert_pyramid("all.zarr/1", POSITIONS[1], 1)
    assert "numbered 0 to 2" in refused("copy a.ome.tif b.zarr --series 3", 1)


def test_an_unfinished_copy_of_one_image_is_not_resumed_with_another():
    with tifffile.TiffWriter("a.ome.tif") as file:
        for plane in ramp((2, 8, 8)):
            file.write(plane)
    run("copy a.ome.tif b.zarr --chunks 4 --series 0 --part 0/2")
    assert "unfinished" in refused("copy a.ome.tif b.zarr --chunks 4 --series 1 --part 1/2", 1)


def test_each_position_of_micromanager_gets_its_own_pixels():
    values = ramp((2, 2, 3, 2, 8, 9))
    Path("run").mkdir()
    write_micromanager(Path("run"), values)
    convert("run", IMAGE, pyramid=1)
    for p in range(2):
        assert_pyramid(IMAGE / str(p), values[p].swapaxes(1, 2), 1)
        placement = ome_of(IMAGE / str(p))["multiscales"][0]["datasets"][0]
        assert placement["coordinateTransformations"][1]["translation"][-2:] == [-7, 100 * p]


def write_folder(pattern, values):
    Path("a").mkdir()
    for index in np.ndindex(values.shape[:-2]):
        tifffile.imwrite(Path("a", pattern.format(*index)), values[index])


def test_the_names_of_files_arrange_a_folder():
    values = ramp((2, 2, 11, 8, 8))
    write_folder("pos{}_c{}_z{}.tif", values)
    convert("a", IMAGE, pyramid=2)
    for p in range(2):
        assert_pyramid(IMAGE / str(p), values[p], 2)
        assert zarr.open_array(IMAGE / f"{p}/1").shape == (2, 6, 4, 4)


def test_a_folder_that_cannot_be_arranged_is_refused_with_a_way_out():
    values = ramp((2, 3, 8, 8))
    write_folder("a{}_b{}.tif", values)
    assert "--dims" in refused("copy a p.zarr --pyramid 2", 1)
    run("copy a p.zarr --pyramid 2 --dims t,c,y,x")
    assert_pyramid("p.zarr", values, 2)


def test_ndtiff_is_refused_with_a_way_out():
    values = ramp((6, 8, 8))
    Path("a").mkdir()
    Path("a/NDTiff.index").touch()
    tifffile.imwrite("a/a_NDTiffStack.tif", values, metadata=None)
    for source in ("a", "a/a_NDTiffStack.tif"):
        assert "--dims" in refused(f"copy {source} b.zarr", 1)
    run("copy a/a_NDTiffStack.tif b.zarr --dims t,y,x")
    np.testing.assert_array_equal(hr.open("b.zarr"), values)
