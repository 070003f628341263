"""The inputs that the manual's examples name, written by other programs than ours."""

import numpy as np
import tifffile
import zarr

from ome_stores import new_group, ramp, write_image

# Two frames of 2048 x 2048 uint16.
CAMERA = "#!/bin/sh\nhead -c 16777216 /dev/zero | tr '\\0' '\\1'\n"


def scan(path):
    """Large enough for the examples' indices, but with only two chunks stored."""
    array = zarr.create_array(
        path, shape=(128, 1280, 640), dtype="u2", chunks=(1, 640, 640), zarr_format=2
    )
    array[100] = ramp((1280, 640))


def tokens(length):
    def write(path):
        array = zarr.create_array(path, shape=(length,), dtype="u4", chunks=(1 << 18,))
        array[:1000] = np.arange(1000)

    return write


def weather(path):
    import netCDF4

    shape = {"time": 48, "latitude": 32, "longitude": 64}
    with netCDF4.Dataset(path, "w") as file:
        for name, length in shape.items():
            file.createDimension(name, length)
        variable = file.createVariable("t2m", "f4", tuple(shape), chunksizes=(1, 32, 64))
        variable[:] = ramp(variable.shape)


def daily_file(path, day):
    """Each day has its own origin of time."""
    import netCDF4

    shape = {"time": 24, "latitude": 32, "longitude": 64}
    with netCDF4.Dataset(path, "w") as file:
        for name, length in shape.items():
            file.createDimension(name, length)
        file.createVariable("time", "i4", "time")[:] = range(24)
        file["time"].units = f"hours since 2021-01-{day:02}"
        for name in ("t2m", "u10"):
            variable = file.createVariable(name, "i2", tuple(shape))
            variable.scale_factor = 0.01
            variable[:] = ramp(variable.shape) % 100


def daily_files(path):
    path.mkdir()
    for day in (1, 2, 3):
        daily_file(path / f"2021-01-{day:02}.nc", day)


def cache_list(path):
    tokens(5000)(path.with_name("cache.zarr"))
    path.write_text(f"{path.with_name('cache.zarr')}\n" * 2)


def planes(path):
    path.mkdir()
    for t, c, z in np.ndindex(2, 2, 3):
        tifffile.imwrite(path / f"img_t{t}_c{c}_z{z}.tif", ramp((30, 40)))


def stack(path):
    tifffile.imwrite(path, ramp((20, 300, 400)))


def image(path):
    write_image(path, "tczyx", (1, 2, 8, 128, 128), chunks=(1, 1, 1, 64, 64))


def plate(path):
    layout = {
        "version": "0.4",
        "rows": [{"name": "A"}],
        "columns": [{"name": "1"}],
        "wells": [{"path": "A/1", "rowIndex": 0, "columnIndex": 0}],
    }
    new_group(path, {"plate": layout})
    new_group(path / "A")
    new_group(path / "A/1", {"well": {"version": "0.4", "images": [{"path": "0"}]}})
    image(path / "A/1/0")


SAMPLES = {
    "scan.zarr": scan,
    "backup.zarr": scan,
    "more.zarr": tokens(1_200_000),
    "tokens.zarr": tokens(1_400_000_000),
    "era5.nc": weather,
    "era5": daily_files,
    "tomorrow.nc": lambda path: daily_file(path, 4),
    "caches.txt": cache_list,
    "acq": planes,
    **dict.fromkeys(("stack.tif", "dapi.tif", "gfp.tif"), stack),
    "in.zarr": image,
    "image.ome.zarr": image,
    "plate.zarr": plate,
}
# By key, in whichever S3 bucket an example names.
REMOTE_SAMPLES = {"scan.zarr": "scan.zarr", "path/to/image.zarr": "in.zarr"}
