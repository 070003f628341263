"""Imaris and BigDataViewer files, written here by their formats' descriptions."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import headrace as hr
from cli_arrays import noise
from ome_stores import assert_models_accept, ome_of
from pyramid_model import assert_pyramid

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")


def set_texts(group, **texts):
    for name, text in texts.items():
        group.attrs[name] = np.frombuffer(str(text).encode(), "S1")


def write_imaris(path, values):
    times, channels, z, y, x = values.shape
    with h5py.File(path, "w") as file:
        for t, c in np.ndindex(times, channels):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {t}/Channel {c}")
            data = group.create_dataset(
                "Data", (8, 32, 32), values.dtype, chunks=(4, 16, 16), compression="gzip"
            )
            data[:z, :y, :x] = values[t, c]
            set_texts(group, ImageSizeX=x, ImageSizeY=y, ImageSizeZ=z)
        low = {f"ExtMin{axis}": 10 for axis in range(3)}
        high = {"ExtMax0": 10 + x / 4, "ExtMax1": 10 + y / 2, "ExtMax2": 10 + z * 2}
        set_texts(file.create_group("DataSetInfo/Image"), X=x, Y=y, Z=z, Unit="um", **low, **high)
        for c, (name, color) in enumerate([("α-tubulin", "1.000 0.000 0.000"), ("GFP", "0 1 0")]):  # noqa: RUF001
            set_texts(file.create_group(f"DataSetInfo/Channel {c}"), Name=name, Color=color)
        stamps = {f"TimePoint{t + 1}": f"2020-01-01 00:{t:02}:00.000" for t in range(times)}
        set_texts(file.create_group("DataSetInfo/TimeInfo"), **stamps)


def transformations(path):
    dataset = ome_of(path)["multiscales"][0]["datasets"][0]
    return [each[each["type"]] for each in dataset["coordinateTransformations"]]


def test_imaris_has_its_true_size_and_its_meaning():
    values = noise((11, 2, 5, 20, 30))
    write_imaris("a.ims", values)
    assert hr.open("a.ims").dims == tuple("tczyx")
    np.testing.assert_array_equal(hr.open("a.ims"), values, strict=True)
    hr.copy("a.ims", "out.zarr", pyramid=2)
    assert_models_accept("out.zarr")
    assert_pyramid("out.zarr", values, 2)
    assert transformations("out.zarr") == [[60, 1, 2, 0.5, 0.25], [0, 0, 11, 10.25, 10.125]]
    channels = [(each["label"], each["color"]) for each in ome_of("out.zarr")["omero"]["channels"]]
    assert channels == [("α-tubulin", "FF0000"), ("GFP", "00FF00")]  # noqa: RUF001
    assert hr.open("a.ims/DataSet/ResolutionLevel 0/TimePoint 0/Channel 0/Data").shape == (
        8,
        32,
        32,
    )


def test_imaris_that_states_more_than_it_stores_is_damaged():
    write_imaris("a.ims", noise((1, 2, 5, 20, 30)))
    with h5py.File("a.ims", "r+") as file:
        set_texts(file["DataSet/ResolutionLevel 0/TimePoint 0/Channel 0"], ImageSizeX=33)
    with pytest.raises(hr.DamagedError, match="33 along X"):
        hr.open("a.ims")


def write_bdv(values):
    """`values` has the axes tile, t, c, z, y, x."""
    tiles, times, channels, z, y, x = values.shape
    setups = ""
    with h5py.File("a.h5", "w") as file:
        for setup, (tile, c) in enumerate(np.ndindex(tiles, channels)):
            file[f"s{setup:02}/resolutions"] = [[1.0, 1.0, 1.0]]
            for t in range(times):
                file[f"t{t:05}/s{setup:02}/0/cells"] = values[tile, t, c].view("i2")
            setups += (
                f"<ViewSetup><id>{setup}</id><name>{['DAPI', 'GFP'][c]}</name>"
                f"<size>{x} {y} {z}</size>"
                "<voxelSize><unit>µm</unit><size>0.25 0.5 2</size></voxelSize>"
                f"<attributes><channel>{c}</channel><tile>{tile}</tile></attributes></ViewSetup>"
            )
    Path("a.xml").write_text(
        '<?xml version="1.0" encoding="UTF-8"?><SpimData version="0.2"><SequenceDescription>'
        '<ImageLoader format="bdv.hdf5"><hdf5 type="relative">a.h5</hdf5></ImageLoader>'
        f"<ViewSetups>{setups}</ViewSetups></SequenceDescription></SpimData>"
    )


@pytest.mark.parametrize("name", ["a.xml", "a.h5"])
def test_bigdataviewer_is_unsigned(name):
    values = noise((1, 3, 2, 4, 20, 30), below=65535)
    write_bdv(values)
    np.testing.assert_array_equal(hr.open(name), values[0], strict=True)
    hr.copy(name, "out.zarr", pyramid=2)
    assert_models_accept("out.zarr")
    assert_pyramid("out.zarr", values[0], 2)
    assert transformations("out.zarr")[0][2:] == [2, 0.5, 0.25]
    assert [each["label"] for each in ome_of("out.zarr")["omero"]["channels"]] == ["DAPI", "GFP"]


def test_bigdataviewer_tiles_are_a_series():
    values = noise((2, 1, 2, 4, 20, 30), below=65535)
    write_bdv(values)
    with pytest.warns(hr.HeadraceWarning, match="has 2 images"):
        hr.open("a.xml")
    hr.copy("a.xml", "out.zarr", pyramid=1)
    for tile in range(2):
        assert_pyramid(f"out.zarr/{tile}", values[tile], 1)
