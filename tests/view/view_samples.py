"""Daily NetCDF files, and a kill in the middle of a copy."""

import multiprocessing
import time
from pathlib import Path

import numpy as np
import xarray as xr

DIMS = ("time", "lat", "lon")
START = np.datetime64("2020-01-01", "ns")


def day(number, hours=4, shape=(6, 8)):
    rng = np.random.default_rng(number)
    values = rng.normal(280 + number, 5, (hours, *shape))
    values[0, 0, 0] = np.nan
    times = START + np.timedelta64(number, "D") + np.arange(hours) * np.timedelta64(1, "h")
    return xr.Dataset(
        {
            "t2m": (DIMS, values, {"units": "K"}),
            "count": (DIMS, rng.integers(1, 99, values.shape, "i4")),
            "land": (DIMS[1:], np.eye(*shape, dtype="u1")),
        },
        {"time": times, "lat": np.arange(shape[0]) * 0.5, "lon": np.arange(shape[1]) * 0.25},
        {"title": "weather"},
    )


def save(dataset, path, scale=0.01, offset=280.0, units=None):
    """Packs t2m, and counts time from the file's own first day."""
    units = units or f"hours since {str(dataset.time.values.flat[0])[:10]}"
    encoding = {"time": {"units": units}}
    if scale and "t2m" in dataset:
        encoding["t2m"] = {
            "dtype": "i2",
            "scale_factor": scale,
            "add_offset": offset,
            "_FillValue": -32767,
        }
    Path(path).parent.mkdir(exist_ok=True)
    dataset.to_netcdf(path, encoding=encoding)
    return str(path)


def joined(paths):
    """What xarray makes of the files."""
    parts = [xr.load_dataset(path) for path in paths]
    return xr.concat(parts, "time", data_vars="minimal", coords="minimal", compat="equals")


def loaded(path):
    return xr.open_zarr(path, consolidated=False, chunks=None).load()


def stored_objects(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def killed(action, reached):
    """Runs `action` in a child, which is killed once `reached()`. False if it ended before."""
    child = multiprocessing.get_context("fork").Process(target=action)
    child.start()
    while child.is_alive() and not reached():
        time.sleep(0.0005)
    child.kill()
    child.join()
    assert child.exitcode in (0, -9)
    return child.exitcode != 0
