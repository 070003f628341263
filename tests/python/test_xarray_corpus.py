"""Wherever xarray's own engines open a public file, ours gives the same."""

import os
from pathlib import Path

import pytest

from datasets_for_xarray import assert_alike, quietly

SOURCES = [
    *("georust-gdal", "netcdf4-python", "ngio", "ome-zarr-models-py", "ome2024-ngff-challenge"),
    *("pizzarr", "vcztools", "viv", "zarr-python", "zarr_implementations", "zarrita.js", "zarrs"),
]
# So that a change in xarray cannot quietly leave nothing to compare.
KNOWN = {"georust-gdal": 2, "netcdf4-python": 2, "pizzarr": 1, "vcztools": 3}


def candidates(folder):
    for parent, folders, names in os.walk(folder):
        files = [Path(parent, name) for name in names]
        yield from ((file, "netcdf4") for file in files if file.suffix in (".nc", ".h5"))
        if ".zgroup" in names or '"group"' in "".join(
            file.read_text() for file in files if file.name == "zarr.json"
        ):
            yield Path(parent), "zarr"
        elif {".zarray", "zarr.json"} & {*names}:
            folders.clear()


@pytest.mark.parametrize("source", SOURCES)
def test_every_dataset_is_identical_to_xarrays_own(shared, xr, source):
    compared = 0
    for location, engine in candidates(shared / "corpus" / source):
        for options in ({}, {"decode_cf": False}):
            try:
                theirs = quietly(xr.load_dataset, location, engine=engine, **options)
            except Exception:
                continue
            ours = quietly(xr.load_dataset, location, engine="headrace", **options)
            try:
                assert_alike(ours, theirs)
            except AssertionError as error:
                error.add_note(f"{location} {options}")
                raise
            compared += not options
    assert compared >= KNOWN.get(source, 0)


@pytest.mark.parametrize(
    "name",
    [
        "ngio/v04/images/test_image_czyx.zarr",
        "ngio/v05/images/test_image_tyx.zarr",
        "ome2024-ngff-challenge/hcs.zarr",
        "viv/bioformats-zarr/data.zarr",
        "georust-gdal/cf_nasa_4326.zarr",
        "zarr_implementations/z5py.n5",
    ],
)
def test_trees_that_xarray_refuses_open_too(shared, xr, name):
    import headrace as hr

    location = shared / "corpus" / name
    tree = quietly(xr.open_datatree, location, engine="headrace")
    members = hr.open(location).members()
    arrays = {path: node for path, node in members.items() if isinstance(node, hr.Array)}
    assert arrays
    assert {path: tree[path].shape for path in arrays} == {p: a.shape for p, a in arrays.items()}
