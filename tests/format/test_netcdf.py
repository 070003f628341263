"""NetCDF-4 and classic NetCDF, against netCDF4-python."""

import math
import os
from contextlib import closing, contextmanager

import h5py
import netCDF4
import numpy as np
import pytest

import headrace as hr
from fault_server import FaultServer, files
from samples import assert_same

CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
FORMATS = [*CLASSIC, "NETCDF4_CLASSIC", "NETCDF4"]
WIDE = ("NETCDF3_64BIT_DATA", "NETCDF4")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.nc"


@contextmanager
def new_file(path, format="NETCDF4", **dimensions):
    with netCDF4.Dataset(path, "w", format=format) as file:
        for name, length in dimensions.items():
            file.createDimension(name, length)
        yield file


def sample(shape, dtype="i2"):
    return np.random.default_rng(1).integers(1, 100, shape).astype(dtype)


def variables(group):
    for name, variable in group.variables.items():
        yield f"{group.path}/{name}".lstrip("/"), variable
    for child in group.groups.values():
        yield from variables(child)


def check(path, location=None):
    """Every variable is as netCDF4 shows it, when read and when copied."""
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        for name, variable in variables(file):
            array = hr.open(f"{location or path}/{name}")
            assert (array.format, array.dims or ()) == ("netcdf", variable.dimensions)
            attributes = {key: np.asarray(value).tolist() for key, value in vars(variable).items()}
            assert list(array.attrs.items()) == list(attributes.items())
            hr.copy(array, "memory://netcdf-copy", codec="none", overwrite=True)
            for found in (array[...], hr.open("memory://netcdf-copy")[...]):
                if variable.dtype is str:
                    assert found.tolist() == variable[...].tolist()
                else:
                    assert_same(found, variable[...])


@pytest.mark.parametrize("format", FORMATS)
def test_every_type_written_and_not(path, format):
    dtypes = ["i1", "S1", "i2", "i4", "f4", "f8"] + ["u1", "u2", "u4", "i8", "u8"] * (
        format in WIDE
    )
    with new_file(path, format, t=None, y=3, x=5) as file:
        for dtype in dtypes:
            file.createVariable(f"fixed_{dtype}", dtype, ("y", "x"))[:] = sample((3, 5), dtype)
            file.createVariable(f"record_{dtype}", dtype, ("t", "x"))[:] = sample((7, 5), dtype)
            file.createVariable(f"scalar_{dtype}", dtype)[...] = sample((), dtype)
            file.createVariable(f"unwritten_{dtype}", dtype, ("t",))
    check(path)
    for dtype in dtypes[2:]:
        fill = np.array(netCDF4.default_fillvals[dtype], dtype)
        assert hr.open(path / f"unwritten_{dtype}").fill_value == fill


@pytest.mark.parametrize("format", FORMATS)
def test_attributes_and_no_scaling(path, format):
    with new_file(path, format, x=3) as file:
        variable = file.createVariable("v", "i2", ("x",), fill_value=-5)
        variable[:2] = [1, 2]
        variable.setncatts({"units": "°C", "scale_factor": np.float32(0.1), "empty": ""})
        variable.valid_range = np.array([-3, 4], "i2")
        if format in WIDE:
            variable.large = np.uint64(2**64 - 1)
        file.createVariable("w", "f4", ("x",), fill_value=np.nan)
    array = hr.open(path / "w")
    assert math.isnan(array.fill_value) and math.isnan(array.attrs["_FillValue"])
    array = hr.open(path / "v")
    assert (array[...].tolist(), array.fill_value) == ([1, 2, -5], -5)
    with netCDF4.Dataset(path) as file:
        expected = {key: np.asarray(value).tolist() for key, value in vars(file["v"]).items()}
    assert list(array.attrs.items()) == list(expected.items())


@pytest.mark.parametrize("format", FORMATS)
def test_over_http(path, format):
    with new_file(path, format, t=None, x=5) as file:
        file.createVariable("t", "f8", ("t",))[:] = np.arange(3000)
        file.createVariable("v", "i2", ("t", "x"), chunksizes=(999, 5))[:] = sample((3000, 5))
    with closing(FaultServer(files(path.parent))) as server:
        check(path, f"{server.url}/a.nc")
        assert len(server.log) < 80


def test_dimensions_variables_and_groups(tmp_path):
    path = tmp_path / "no-ending"
    with new_file(path, y=3, x=4, z=2, bare=2) as file:
        file.createVariable("x", "f4", ("x",))[:] = sample(4)
        file.createVariable("y", "f4", ("y", "x"))[:] = sample((3, 4))
        file.createVariable("z", "f4", ("x",))[:] = sample(4)
        group = file.createGroup("g/h")
        group.createDimension("inner", 2)
        group.createVariable("v", ">i4", ("z", "inner", "y"), endian="big")[:] = sample((2, 2, 3))
    check(path)
    assert sorted(hr.open(path)) == ["g", "x", "y", "z"]
    with pytest.raises(FileNotFoundError, match="bare: is a NetCDF dimension"):
        hr.open(path / "bare")


@pytest.mark.parametrize("compression", [None, "zlib", "szip"])
@pytest.mark.parametrize("fill", [None, -9, False])
def test_a_short_variable_has_its_dimensions_length(path, fill, compression):
    with new_file(path, t=None, x=40) as file:
        layout = {"chunksizes": (2, 32), "compression": compression, "fill_value": fill}
        file.createVariable("short", "i2", ("t", "x"), **layout)[:3] = sample((3, 40))
        file.createVariable("t", "f8", ("t",))[:2] = [1, 2]
        file.createVariable("names", str, ("t",))[0] = "first"
        file.createGroup("g").createVariable("long", "i2", ("t",))[:7] = sample(7)
    assert hr.open(path / "short").shape == (7, 40)
    check(path)


def test_two_unlimited_dimensions(path):
    with new_file(path, a=None, b=None) as file:
        file.createVariable("a", "i2", ("a", "b"))[:6, :2] = sample((6, 2))
        file.createVariable("wide", "i2", ("b",))[:9] = sample(9)
        file.createVariable("v", "i2", ("a", "b"), chunksizes=(2, 2))[:3, :3] = sample((3, 3))
    expected = np.full((6, 9), netCDF4.default_fillvals["i2"], "i2")
    expected[:3, :3] = sample((3, 3))
    array = hr.open(path / "v")
    assert_same(array[...], expected)
    assert array.dims == hr.open(path / "a").dims == ("a", "b")


@pytest.mark.parametrize("name", ["a.nc", "a.h5"])
def test_only_netcdf_lengthens_a_dataset(tmp_path, name):
    with h5py.File(tmp_path / name, "w") as file:
        file.create_dataset("t", data=np.arange(6), maxshape=(None,)).make_scale()
        short = file.create_dataset("v", (3,), "i2", chunks=(2,), maxshape=(None,))
        short[0] = 5
        short.dims[0].attach_scale(file["t"])
    if name == "a.nc":
        check(tmp_path / name)
    else:
        assert hr.open(tmp_path / name / "v")[...].tolist() == [5, 0, 0]


def test_user_types_and_strings(path):
    record = np.dtype([("a", "i2"), ("b", "f8")])
    with new_file(path, x=2) as file:
        kind = file.createEnumType("u1", "kind", {"land": 0, "sea": 1})
        file.createVariable("enum", kind, ("x",), fill_value=0)[:] = np.array([1, 0], "u1")
        names = file.createVariable("names", str, ("x",), fill_value="none")
        names[0] = "Zürich"
        names.setncattr_string("one", "a")
        names.several = ["a", "b"]
    check(path)
    with netCDF4.Dataset(path, "a") as file:
        pair = file.createCompoundType(record, "pair")
        file.createVariable("pairs", pair, ("x",))[:] = np.array([(1, 2), (3, 4)], record)
    assert_same(hr.open(path / "pairs")[...], np.array([(1, 2), (3, 4)], record))


@pytest.mark.parametrize("format", CLASSIC)
@pytest.mark.parametrize(("records", "width"), [(0, 3), (5, 3), (3, 40_001), (130, 5001)])
@pytest.mark.parametrize("count", [1, 2])
def test_records_are_padded_unless_alone(path, format, records, width, count):
    with new_file(path, format, t=None, x=width) as file:
        for name in "ab"[:count]:
            file.createVariable(name, "i1", ("t", "x"))[:] = sample((records, width)) - ord(name)
    check(path)


@pytest.fixture(params=CLASSIC)
def classic(path, request):
    with new_file(path, request.param, t=None, x=3) as file:
        file.title = "A title"
        file.createVariable("a", "i2", ("t", "x"))[:] = sample((5, 3))
        file.createVariable("b", "f4", ("t",))[:] = sample(5)
    return path


def test_a_streamed_file_has_the_records_that_fit(classic):
    data = classic.read_bytes()
    size = 8 if data[3] == 5 else 4
    classic.write_bytes(data[:4] + b"\xff" * size + data[4 + size : -1])
    assert_same(hr.open(classic / "a")[...], sample((5, 3))[:4])


def test_missing_records_are_an_error(classic):
    os.truncate(classic, classic.stat().st_size - 10)
    array = hr.open(classic / "a")
    assert_same(array[:4], sample((5, 3))[:4])
    with pytest.raises(hr.errors.DamagedError, match=r"a\.nc.*truncated"):
        array[4]


def test_a_classic_file_is_a_group(classic):
    assert sorted(hr.open(classic)) == ["a", "b"]
    with pytest.raises(FileNotFoundError):
        hr.open(classic / "x")


@pytest.mark.filterwarnings("ignore::headrace.errors.HeadraceWarning")
def test_any_damage_to_a_header_is_an_error_that_names_the_file(classic):
    data, refused = classic.read_bytes(), 0
    for at in range(4, len(data) - 60):
        classic.write_bytes(data[:at])
        with pytest.raises(hr.errors.DamagedError, match=r"a\.nc.*truncated"):
            hr.open(classic / "a")
        classic.write_bytes(data[:at] + b"\xfe" + data[at + 1 :])
        try:
            hr.open(classic / "a")[-1:, -1:]
        except hr.Error as error:
            assert "a.nc" in str(error)
            refused += 1
    assert refused > 50
