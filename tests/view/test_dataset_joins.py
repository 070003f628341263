"""A join of CF datasets means to xarray what xarray's own join of them does."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from distributed import Client

import headrace as hr
from cli_process import refused, run
from view_samples import day, joined, loaded, save, stored_objects

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")


def test_times_are_rebased_and_equal_packing_is_kept():
    paths = [save(day(n), f"era5/{n}.nc") for n in range(11)]
    assert run("copy 'era5/*.nc' out.zarr --concat time -q").stderr == ""
    xr.testing.assert_identical(loaded("out.zarr"), joined(paths))
    assert hr.open("out.zarr/t2m").dtype == "i2"


def test_packing_that_differs_is_unpacked_and_one_line_says_so():
    paths = [save(day(n), f"{n}.nc", 0.01 * (n + 1), 270.0 + n) for n in range(3)]
    (line,) = run(["copy", *paths, "out.zarr", "--concat", "time", "-q"]).stderr.splitlines()
    assert "t2m" in line and "unpacked to float64" in line
    xr.testing.assert_identical(loaded("out.zarr"), joined(paths))
    run(
        [
            "copy",
            *paths,
            "small.zarr",
            "--concat",
            "time",
            "--unpack",
            "--dtype",
            "f4",
            "--variables",
            "t2m",
        ]
    )
    xr.testing.assert_identical(loaded("small.zarr"), joined(paths)[["t2m"]].astype("f4"))


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "standard"])
def test_times_and_their_bounds_in_other_calendars(calendar):
    for number, origin in enumerate(["1500-02-27", "2000-03-01 06:00:00", "2101-01-01"]):
        attrs = {"units": f"days since {origin}", "calendar": calendar, "bounds": "edges"}
        time = np.arange(3)
        edges = (("time", "nv"), np.stack([time, time + 1], 1))
        xr.Dataset(
            {"v": ("time", time * 1.5), "edges": edges}, {"time": ("time", time, attrs)}
        ).to_netcdf(f"{number}.nc")
    hr.copy("*.nc", "out.zarr", concat="time")
    options = {"decode_times": xr.coders.CFDatetimeCoder(use_cftime=True)}
    expected = xr.concat([xr.load_dataset(f"{n}.nc", **options) for n in range(3)], "time", "all")
    xr.testing.assert_equal(xr.open_zarr("out.zarr", consolidated=False, **options), expected)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data.assign_coords(lat=data.lat + 0.1), "lat"),
        (lambda data: data.isel(lon=slice(7)), "different grids"),
        (lambda data: data.assign(land=data.land * 0), "--exclude"),
        (lambda data: data.assign(t2m=data.t2m.assign_attrs(units="degC")), "degC"),
        (lambda data: data.drop_vars("count"), "count"),
        (lambda data: data.assign(extra=data["count"]), "extra"),
        (lambda data: data.convert_calendar("noleap"), "calendar"),
    ],
)
def test_a_source_that_does_not_fit_is_named_before_anything_is_written(change, words):
    for n in range(6):
        save(change(day(n)) if n in (3, 5) else day(n), f"day{n}.nc")
    error = refused("copy 'day*.nc' out.zarr --concat time", 2)
    assert "day3.nc" in error and "day5.nc" not in error and words in error


def test_variables_bring_their_coordinates_and_a_selection_follows():
    paths = [save(day(n), f"{n}.nc") for n in range(3)]
    run("copy '*.nc' out.zarr --concat time --variables t2m --select time=2:9,lat=3")
    xr.testing.assert_identical(
        loaded("out.zarr"), joined(paths)[["t2m"]].isel(time=slice(2, 9), lat=3)
    )
    assert "t2m" in refused("copy 0.nc other.zarr --variables t2n", None)


def test_files_with_one_time_each_and_an_ensemble():
    days = [day(n, hours=1) for n in range(3)]
    for number, data in enumerate(days):
        save(data.drop_vars("land").isel(time=0), f"{number}.nc", scale=None)
    hr.copy("*.nc", "series.zarr", concat="time")
    xr.testing.assert_identical(
        loaded("series.zarr"), xr.concat(days, "time", "all").drop_vars("land")
    )
    members = [days[0], days[0] * 2]
    hr.copy(members, "ensemble.zarr", stack="member", exclude="land")
    xr.testing.assert_equal(
        loaded("ensemble.zarr"), xr.concat(members, "member", "all").drop_vars("land")
    )


def test_a_member_that_cannot_be_read_can_be_left_out():
    with h5py.File("a.h5", "w") as file:
        file["X"] = np.arange(6)
        file.create_dataset("uns/ragged", (2,), h5py.vlen_dtype("i4"))
    assert "ragged" in refused("copy a.h5 out.zarr")
    run("copy a.h5 out.zarr --exclude 'uns/*'")
    np.testing.assert_array_equal(hr.open("out.zarr/X"), np.arange(6))


def test_a_joined_dataset_feeds_the_loader():
    paths = [save(day(n), f"{n}.nc") for n in range(3)]
    (batch,) = hr.Loader(hr.concat(paths, "time"), fields=["count"], batch_size=12, shuffle=False)
    np.testing.assert_array_equal(batch["count"], joined(paths)["count"])


def test_parts_processes_and_dask_give_the_same_objects():
    for n in range(9):
        save(day(n), f"era5/{n}.nc", scale=0.01 * (n + 1))
    job = {"concat": "time", "chunks": {"time": 5, "lat": 2}, "shards": {"time": 10, "lat": 2}}
    with pytest.warns(hr.HeadraceWarning, match="unpacked"):
        hr.copy("era5/*.nc", "whole", **job)
        for index in (2, 0, 1):
            hr.copy("era5/*.nc", "parts", part=(index, 3), **job)
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            hr.copy("era5/*.nc", "processes", executor=pool, **job)
        with Client(n_workers=1, processes=False, dashboard_address=None) as client:
            hr.copy("era5/*.nc", "dask", executor=client, **job)
    expected = stored_objects(Path("whole"))
    assert len(expected) > 24
    for name in ("parts", "processes", "dask"):
        assert stored_objects(Path(name)) == expected, name


@pytest.mark.parametrize("step", ["D", "h"])
def test_a_missing_time_stays_missing(step):
    for n in range(2):
        seen = np.array([f"202{n}-01-01", "NaT", f"202{n}-01-01", f"202{n}-01-01"], "M8[ns]")
        seen[2] += np.timedelta64(1, step if n else "D")
        day(n).assign(seen=("time", seen)).to_netcdf(f"{n}.nc")
    hr.copy("*.nc", "joined.zarr", concat="time")
    hr.copy("1.nc", "appended.zarr")
    with pytest.warns(hr.HeadraceWarning, match="out of order"):
        hr.copy("0.nc", "appended.zarr", append="time")
    xr.testing.assert_identical(loaded("joined.zarr"), joined(["0.nc", "1.nc"]))
    xr.testing.assert_identical(loaded("appended.zarr"), joined(["1.nc", "0.nc"]))


def test_flags_with_other_meanings_do_not_join():
    for n, words in enumerate(["good bad", "bad good"]):
        flags = ("time", np.int8([0, 1, 1, 0]), {"flag_values": [0, 1], "flag_meanings": words})
        save(day(n).assign(quality=flags), f"{n}.nc")
    assert "flag_meanings" in refused("copy 0.nc 1.nc out.zarr --concat time", 2)
    run("copy 0.nc out.zarr")
    assert "flag_meanings" in refused("copy 1.nc out.zarr --append time", 2)


def test_ranges_are_converted_or_left_out():
    for n in range(2):
        data = day(n).assign_attrs(time_coverage_end=f"2020-01-0{n + 1}")
        data.t2m.attrs |= {"valid_range": np.int16([-100, 200]), "actual_range": [270.0, 290.0]}
        save(data, f"{n}.nc", scale=0.5)
    assert hr.open("0.nc").unpack()["t2m"].attrs["valid_range"] == [230, 380]
    both = hr.concat("*.nc", "time")
    assert both["t2m"].attrs["valid_range"] == [-100, 200]
    assert "actual_range" not in both["t2m"].attrs and "time_coverage_end" not in both.attrs


def test_shorter_strings_are_padded():
    parts = [day(n).assign(code=("time", [text] * 4)) for n, text in enumerate(["ab", "cdé", "f"])]
    hr.copy(parts[:2], "out.zarr", concat="time")
    hr.copy(parts[2], "out.zarr", append="time")
    assert loaded("out.zarr").code.values[::4].tolist() == ["ab", "cdé", "f"]


def test_a_boolean_cannot_hold_a_missing_value():
    save(day(0), "a.nc", scale=None)
    hr.copy("a.nc", "out.zarr", dtype=bool, select={"time": slice(1, None)})
    assert loaded("out.zarr").t2m.values.all() and loaded("out.zarr").t2m.dtype == bool
    with pytest.raises(hr.ValueOverflowError, match="nan"):
        hr.copy("a.nc", "other.zarr", dtype=bool)


def test_an_excluded_column_leaves_its_table():
    anndata = pytest.importorskip("anndata")
    table = anndata.AnnData(np.ones((2, 2)), {"kept": [1, 2], "gone": [3, 4]})
    table.write_h5ad("a.h5ad")
    hr.copy("a.h5ad", "out.zarr", exclude="obs/gone")
    assert list(anndata.read_zarr("out.zarr").obs) == ["kept"]


def test_a_forgotten_destination_is_not_advised_away():
    for n in range(3):
        np.save(f"{n}.npy", np.arange(3))
    assert "add DST" in refused("copy 0.npy 1.npy 2.npy --concat 0")
