"""Python objects as sources."""

import threading
import tracemalloc
from pathlib import Path

import dask.array as da
import h5py
import netCDF4
import numcodecs
import numpy as np
import pytest
import tensorstore as ts
import xarray as xr
import zarr

import headrace as hr
from cli_arrays import assert_holds, noise
from view_samples import day, loaded, save

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")


class Reader:
    """Has only what a source needs, and is not thread-safe."""

    def __init__(self, values):
        self.shape, self.dtype = values.shape, values.dtype
        self.values = values
        self.sizes = []
        self.busy = threading.Lock()

    def __getitem__(self, key):
        assert self.busy.acquire(blocking=False)
        try:
            part = self.values[key].copy()
            self.sizes.append(part.nbytes)
            return part
        finally:
            self.busy.release()


def test_an_object_is_read_a_tile_at_a_time_and_once():
    values = noise((40, 500, 600))
    reader = Reader(values)
    stats = hr.copy(
        reader, "out", chunks=(8, 128, 128), codec="blosc-lz4", memory="48MiB", threads=4
    )
    assert_holds("out", values)
    assert max(reader.sizes) <= 4 << 20 and sum(reader.sizes) <= 1.01 * values.nbytes
    assert not stats.outside_limit


def test_zarr_h5py_and_tensors_keep_what_they_say():
    values = noise((6, 8))
    source = zarr.create_array("z", data=values, dimension_names=("y", "x"), attributes={"a": 1})
    hr.copy(source, "from_zarr")
    assert_holds("from_zarr", values)
    assert (hr.open("from_zarr").dims, dict(hr.open("from_zarr").attrs)) == (("y", "x"), {"a": 1})
    with h5py.File("a.h5", "w") as file:
        file["v"] = values.astype(">u2")
        file["v"].attrs["units"] = "K"
        file["names"] = ["a", "é"]
        hr.copy(file["v"], "from_h5py")
        hr.copy(file["names"].asstr(), "names")
        view = hr.concat([file["v"], values, da.from_array(values, 3), source], 1)
        np.testing.assert_array_equal(view, np.tile(values, 4))
    assert_holds("from_h5py", values)
    assert hr.open("from_h5py").attrs["units"] == "K"
    assert zarr.open("names", mode="r")[...].tolist() == ["a", "é"]
    hr.copy(ts.array(values)[1:, 2:], "part")
    assert_holds("part", values[1:, 2:])
    torch = pytest.importorskip("torch")
    hr.copy(torch.tensor(values.astype("f4"), requires_grad=True).T, "from_torch")
    assert_holds("from_torch", values.T.astype("f4"))


def test_a_reader_that_scales_and_masks_gives_its_values():
    with netCDF4.Dataset(save(day(0), "a.nc")) as file:
        hr.copy(file["t2m"], "out")
        hr.copy(file["t2m"][:], "loaded")
        file.set_auto_maskandscale(False)
        hr.copy(file["t2m"], "packed")
    assert dict(hr.open("out").attrs) == {"units": "K"}
    np.testing.assert_array_equal(hr.open("loaded"), hr.open("out"))
    np.testing.assert_array_equal(hr.open("packed").unpack(), hr.open("out"))
    np.testing.assert_array_equal(zarr.open("out", mode="r"), xr.load_dataset("a.nc").t2m)
    with pytest.raises(hr.Error, match="masked"):
        hr.copy(Reader(np.ma.masked_equal([1, 2, 3], 2)), "other")
    with pytest.raises(hr.InvalidArgumentError, match="masked"):
        hr.copy(np.ma.masked_equal([1, 2, 3], 2), "integers")


def test_a_failing_or_lying_reader_is_named_and_a_new_attempt_replaces_it():
    values = noise((4, 4))
    short = Reader(values)
    short.shape = (5, 4)
    with pytest.raises(hr.InvalidArgumentError, match=r"Reader.*\(4, 4\)"):
        hr.copy(short, "out")

    class Failing(Reader):
        def __getitem__(self, key):
            if key[0].stop > 1:
                raise KeyError("the disc is gone")
            return super().__getitem__(key)

    with pytest.raises(hr.StorageError, match=r"KeyError.*the disc is gone"):
        hr.copy(Failing(values), "out")
    assert not Path("out/zarr.json").exists()
    hr.copy(Reader(values), "out")
    assert_holds("out", values)
    with pytest.raises(hr.InvalidTypeError, match="shape, dtype and slicing"):
        hr.copy(3.5, "other")


@pytest.mark.parametrize("options", [{}, {"concat": 1}, {"dtype": "f4"}])
def test_an_object_may_read_its_own_destination(options):
    values = noise((64, 64))
    zarr.create_array("a", data=values, chunks=(8, 8))
    source = ts.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": "a"}}).result()
    hr.copy(
        [source] if "concat" in options else source, "a", chunks=(16, 4), overwrite=True, **options
    )
    assert_holds("a", values.astype(options.get("dtype", "u2")))


def test_a_reader_may_call_the_library():
    values = noise((64, 300, 300))
    hr.copy(values, "a")
    hr.copy(Reader(hr.open("a")), "b", threads=2, chunks=(8, 300, 300))
    assert_holds("b", values)


def test_a_lazy_selection_of_stored_data_needs_no_dask():
    save(day(0, 24, (500, 600))[["t2m"]], "a.nc")
    with xr.open_dataset("a.nc") as whole:
        part = whole.isel(time=slice(1, None), lat=slice(None, None, -1))
        tracemalloc.start()
        stats = hr.copy(part, "out.zarr", memory="64MiB", threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < part.t2m.nbytes and not stats.outside_limit
        xr.testing.assert_identical(loaded("out.zarr"), part.load())


def test_plan_and_stats_say_that_dask_holds_memory():
    lazy = da.ones((1024, 1024), chunks=512, dtype="u4")
    for result in (hr.plan(lazy, "out"), hr.copy(lazy, "out")):
        assert "Dask" in result.outside_limit and "1 MiB" in result.outside_limit
        assert result.outside_limit in str(result)


def test_view_options_apply_to_xarray_objects():
    hr.copy(
        day(0).chunk(time=1),
        "out.zarr",
        variables=["t2m"],
        select={"time": slice(1, 3)},
        dtype="f4",
    )
    xr.testing.assert_identical(
        loaded("out.zarr"), day(0)[["t2m"]].isel(time=slice(1, 3)).astype("f4")
    )


def test_a_view_of_an_xarray_object_goes_through_no_filter_that_overflows():
    data = xr.Dataset({"v": ("x", [1.04, 26.0])})
    data["v"].encoding["filters"] = [numcodecs.FixedScaleOffset(0, 10, "f8", "u1")]
    hr.copy(data, "out.zarr", variables=["v"], format="zarr2")
    assert loaded("out.zarr")["v"].values.tolist() == [1.04, 26.0]
