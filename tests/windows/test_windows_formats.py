"""headrace.exe reads the formats that need libhdf5, libtiff and OpenJPEG, as others do."""

import h5py
import netCDF4
import numpy as np
import pytest
import tifffile
from PIL import Image

from under_wine import assert_holds, frames, run, text_at

COLOURS = (np.indices((48, 80, 3)).sum(axis=0) * 2).astype("u1")


@pytest.mark.parametrize(
    "filters",
    [{}, {"compression": "gzip", "shuffle": True}, {"compression": "szip"}, {"scaleoffset": 0}],
    ids=["contiguous", "deflate", "szip", "scaleoffset"],
)
def test_hdf5(filters):
    with h5py.File("größe.h5", "w") as file:
        file.create_dataset("inner/x", data=frames(5), **filters)
    run(r"copy T:\größe.h5\inner\x out.zarr")
    assert_holds("out.zarr", frames(5))


def test_netcdf_4():
    with netCDF4.Dataset("in.nc", "w") as file:
        for name, length in zip("tyx", frames(5).shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("v", "f8", tuple("tyx"), compression="zlib")[:] = frames(5) / 8
        file["v"].valid_max = 127.875
    run("copy in.nc out.zarr")
    assert_holds("out.zarr/v", frames(5) / 8)
    assert '"valid_max": 127.875' in text_at("out.zarr/v/zarr.json")


@pytest.mark.parametrize(
    ("compression", "options"),
    [
        ("jpeg", {}),
        ("jpeg2000", {}),
        ("webp", {"lossless": True}),
        ("lerc", {}),
        ("lerc", {"compression": "deflate"}),
        ("lerc", {"compression": "zstd"}),
    ],
)
def test_tiff(compression, options):
    tifffile.imwrite("in.tif", COLOURS, compression=compression, compressionargs=options)
    run("copy in.tif out.zarr")
    assert_holds("out.zarr", tifffile.imread("in.tif"))


def test_a_fax():
    bits = frames(1)[0] > 500
    Image.fromarray(bits).save("in.tif", compression="group4")
    run("copy in.tif out.zarr")
    assert_holds("out.zarr", bits)
