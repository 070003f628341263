"""`append`, and `at` by name."""

import contextlib
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import headrace as hr
from cli_arrays import assert_holds, noise, write_v2
from cli_process import refused, run
from view_samples import day, joined, killed, loaded, save

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path", "without_sync"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
]


@pytest.mark.parametrize(
    "layout", ["--format zarr2 --chunks time=3", "--chunks time=3 --shards time=6"]
)
def test_a_daily_job_that_runs_twice_does_no_harm(layout):
    paths = [save(day(n), f"{n}.nc") for n in range(3)]
    for path in paths:
        run(f"copy {path} out.zarr --append time {layout}")
        assert "already has 4 of the 4" in refused(f"copy {path} out.zarr --append time {layout}")
    xr.testing.assert_identical(loaded("out.zarr"), joined(paths))
    xr.testing.assert_identical(xr.open_zarr("out.zarr", consolidated=True).load(), joined(paths))


def test_appending_to_what_xarray_wrote_and_from_xarray():
    day(0).to_zarr("out.zarr")
    hr.copy(save(day(1), "1.nc", scale=None), "out.zarr", append="time")
    hr.copy(day(2), "out.zarr", append="time")
    hr.copy(day(3).chunk(time=2), "out.zarr", append="time")
    expected = xr.concat(map(day, range(4)), "time", "minimal", "minimal", "equals")
    xr.testing.assert_identical(xr.open_zarr("out.zarr").load(), expected)


def test_values_are_not_rounded_into_another_packing():
    paths = [save(day(n), f"{n}.nc", scale=0.01 + 0.003 * n) for n in range(2)]
    run("copy 0.nc packed.zarr")
    assert "--unpack" in refused("copy 1.nc packed.zarr --append time", 2)
    for path in paths:
        run(f"copy {path} out.zarr --append time --unpack")
    xr.testing.assert_identical(loaded("out.zarr"), joined(paths))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data.assign_coords(lat=data.lat + 1), "another grid"),
        (lambda data: data.drop_vars("count"), "must grow"),
        (lambda data: data.assign(extra=data["count"]), "extra"),
        (lambda data: data.assign_coords(time=data.time + np.timedelta64(30, "m")), "time"),
    ],
)
def test_what_does_not_fit_changes_nothing(change, words):
    hr.copy(save(day(0), "0.nc"), "out.zarr")
    save(change(day(1)), "1.nc", units="minutes since 2020-01-02")
    assert words in refused("copy 1.nc out.zarr --append time", None)


def test_a_killed_append_shows_the_old_dataset_and_resumes():
    paths = [save(day(n, 24), f"{n}.nc") for n in range(2)]
    hr.copy(paths[0], "before.zarr", chunks={"time": 5, "lat": 1, "lon": 2})
    before, after = joined(paths[:1]), joined(paths)
    rng = random.Random(0)
    unfinished = 0
    for _ in range(5):
        shutil.rmtree("out.zarr", ignore_errors=True)
        shutil.copytree("before.zarr", "out.zarr")
        mark = Path(f"out.zarr/{rng.choice(['count', 't2m'])}/c/{rng.randint(5, 7)}")
        killed(lambda: hr.copy(paths[1], "out.zarr", append="time"), mark.exists)
        if Path("out.zarr/.headrace-append").exists():
            if hr.open("out.zarr/count").shape[0] == hr.open("out.zarr/t2m").shape[0] == 24:
                unfinished += 1
                xr.testing.assert_identical(loaded("out.zarr"), before)
            hr.copy(paths[1], "out.zarr", append="time")
        xr.testing.assert_identical(loaded("out.zarr"), after)
        assert hr.verify("out.zarr")
    assert unfinished


def test_an_append_that_failed_while_the_shapes_grew_is_finished():
    paths = [save(day(n), f"{n}.nc") for n in range(3)]
    hr.copy(paths[0], "out.zarr")
    documents = {path: path.read_bytes() for path in Path("out.zarr").rglob("zarr.json")}
    Path("out.zarr/t2m/c/1").write_text("in the way")
    with pytest.raises(hr.Error):
        hr.copy(paths[1], "out.zarr", append="time")
    assert {path: path.read_bytes() for path in documents} == documents
    Path("out.zarr/t2m/c/1").unlink()
    grown = Path("out.zarr/count/zarr.json")
    grown.write_text(json.dumps(json.loads(grown.read_text()) | {"shape": [8, 6, 8]}))
    with pytest.raises(hr.UnfinishedError):
        hr.copy(paths[2], "out.zarr", append="time")
    hr.copy(paths[1], "out.zarr", append="time")
    xr.testing.assert_identical(loaded("out.zarr"), joined(paths[:2]))


def test_at_by_name_replaces_a_part():
    paths = [save(day(n), f"{n}.nc") for n in range(3)]
    hr.copy(paths, "out.zarr", concat="time", chunks={"time": 5})
    patch = day(1)
    patch["t2m"] += 7
    save(patch, "1.nc")
    assert run("copy 1.nc out.zarr --at time=4 -q").stderr == ""
    xr.testing.assert_identical(loaded("out.zarr"), joined(paths))
    assert "outside" in refused("copy 1.nc out.zarr --at time=9")
    assert "time" in refused("copy 1.nc out.zarr --at tim=4", 2)
    hr.copy(day(2)[["count"]] * 2, "out.zarr", at={"time": 8})
    np.testing.assert_array_equal(hr.open("out.zarr/count")[8:], day(2)["count"] * 2)


def test_arrays_grow_by_blocks_and_by_frames():
    values = noise((6, 4, 5))
    write_v2("out", values[:3], (2, 4, 5))
    hr.copy(values[3:5], "out", append=0)
    hr.copy(values[5], "out", append=0)
    assert_holds("out", values)


def test_times_are_not_rounded_into_a_coarse_axis():
    day(0).to_netcdf(
        "a.nc", encoding={"time": {"dtype": "f4", "units": "seconds since 2020-01-01"}}
    )
    later = day(500)
    later.assign_coords(time=later.time + np.timedelta64(1, "s")).to_netcdf("b.nc")
    run("copy a.nc out.zarr")
    assert "seconds since 2020-01-01" in refused("copy b.nc out.zarr --append time")
    hr.copy(day(1), "out.zarr", append="time")
    np.testing.assert_array_equal(loaded("out.zarr").time[4:], day(1).time)


def test_observations_are_not_appended_twice():
    for n in range(2):
        xr.Dataset({"v": ("obs", [1.0, 2, 3, 4])}, {"time": ("obs", day(n).time.values)}).to_netcdf(
            f"{n}.nc"
        )
        run(f"copy {n}.nc out.zarr --append obs")
        assert "already ends with" in refused(f"copy {n}.nc out.zarr --append obs")


def fail_an_append():
    hr.copy(np.ones(3, "u2"), "out", chunks=(4,))
    np.save("long.npy", np.full(40, 7, "u2"))
    Path("out/c/9").mkdir()
    with pytest.raises(hr.Error):
        hr.copy("long.npy", "out", append=0, threads=1)
    Path("out/c/9").rmdir()
    assert Path("out/c/2").exists()


@pytest.mark.parametrize("next_step", ["overwrite", "resize"])
def test_an_abandoned_append_leaves_no_values_behind(next_step):
    fail_an_append()
    if next_step == "overwrite":
        hr.copy(np.ones(2, "u2"), "out", append=0, overwrite=True)
        zarr.open("out").resize((43,))
    else:
        hr.open("out", "r+").resize((43,))
    assert not zarr.open("out", mode="r")[5:].any()


def test_an_append_starts_again_if_its_values_were_erased():
    fail_an_append()
    hr.open("out", "r+").resize((3,))
    with contextlib.suppress(hr.ChangedError):
        hr.copy("long.npy", "out", append=0)
    if hr.open("out").shape == (3,):
        hr.copy("long.npy", "out", append=0)
    assert_holds("out", np.uint16([1] * 3 + [7] * 40))
