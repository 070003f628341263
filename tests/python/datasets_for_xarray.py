"""A dataset with a bit of all that CF encodes, and a strict comparison."""

import warnings

import numpy as np


def weather(xr):
    rng = np.random.default_rng(0)
    heat = rng.normal(280, 5, (6, 4, 5)).round(2)
    heat[1, 2, 3] = np.nan
    days = np.arange("2020-02-27", "2020-03-04", dtype="M8[D]").astype("M8[ns]")
    dataset = xr.Dataset(
        {
            "heat": (("time", "y", "x"), heat, {"units": "K", "range": np.array([1.5, 9], "f4")}),
            "rain": (("time", "y", "x"), np.where(heat > 280, heat, np.nan).astype("f4")),
            "count": (("y", "x"), np.arange(20, dtype="i4").reshape(4, 5)),
            "land": (("y", "x"), np.eye(4, 5, dtype=bool)),
            "name": ("x", np.array(["a", "bc", "déf", "", "g"], object)),
            "code": ("y", np.array([b"ab", b"c", b"", b"def"])),
            "wait": ("time", np.arange(6).astype("m8[h]").astype("m8[ns]")),
            "level": ((), 2.5),
        },
        {"time": days, "y": np.arange(4.0), "x": np.arange(5), "tilt": ("x", np.ones(5, "f4"))},
        {"title": "weather", "version": 3},
    )
    packing = {"scale_factor": np.float32(0.01), "add_offset": np.float32(280)}
    dataset["heat"].encoding = {"dtype": "i2", "_FillValue": -9999, **packing}
    dataset["rain"].encoding = {"_FillValue": -1.0}
    return dataset


def quietly(function, *arguments, **keywords):
    """For the peers, which warn of much."""
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **keywords)


def assert_alike(ours, theirs):
    """Identical, and with the same types of values and of attributes."""
    import xarray as xr

    xr.testing.assert_identical(ours, theirs)
    for name, variable in theirs.variables.items():
        assert ours[name].dtype == variable.dtype, name
        assert _types(ours[name].attrs) == _types(variable.attrs), name
    assert _types(ours.attrs) == _types(theirs.attrs)


def _types(attrs):
    return {name: (type(value), getattr(value, "dtype", None)) for name, value in attrs.items()}
