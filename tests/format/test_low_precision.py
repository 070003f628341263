"""bfloat16, the float8 types and integers of a few bits, against ml_dtypes and TensorStore."""

import json

import ml_dtypes
import numpy as np
import pytest
import tensorstore as ts

import headrace as hr
from children import run_python

pytestmark = pytest.mark.usefixtures("without_sync")

FLOATS = ["bfloat16", "float8_e3m4", "float8_e4m3", "float8_e4m3b11fnuz", "float8_e4m3fn"]
FLOATS += ["float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]
INTEGERS = ["int2", "int4", "uint2", "uint4"]
IN_TENSORSTORE = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3b11fnuz", "int4"]


def every_value(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


def widened(values):
    with np.errstate(invalid="ignore"):
        return values.astype("f8")


@pytest.mark.parametrize("name", FLOATS + INTEGERS)
def test_every_bit_pattern_is_kept_and_means_what_ml_dtypes_says(path, name):
    values = every_value(name)
    hr.copy(values, path, chunks=100)
    array = hr.open(path)
    assert json.loads((path / "zarr.json").read_text())["data_type"] == name
    assert (array.dtype, array[...].tobytes()) == (values.dtype, values.tobytes())
    np.testing.assert_array_equal(array.astype("f8")[...], widened(values))


@pytest.mark.parametrize("name", FLOATS)
def test_a_cast_rounds_as_ml_dtypes_does_and_never_overflows(path, name):
    values = every_value(name)
    steps = np.unique(widened(values))
    steps = steps[np.isfinite(steps) & (steps != 2.0**-127)]
    between = [steps[:-1] + share * np.diff(steps) for share in (0, 0.25, 0.5, 0.75)]
    given = np.concatenate([*between, [np.nan]]).astype("f4")
    hr.copy(np.append(given.astype("f8"), 3 * steps[-1]), path)
    cast = hr.open(path).astype(name)
    np.testing.assert_array_equal(widened(cast[:-1]), widened(given.astype(values.dtype)))
    with pytest.raises(hr.ValueOverflowError):
        cast[-1]


@pytest.mark.parametrize("driver", ["zarr", "zarr3"])
@pytest.mark.parametrize("name", IN_TENSORSTORE)
def test_tensorstore_reads_what_we_write_and_the_other_way_round(tmp_path, name, driver):
    def spec(folder):
        return {"driver": driver, "kvstore": f"file://{tmp_path}/{folder}/"}

    dtype, fill = np.dtype(getattr(ml_dtypes, name)), -3 if name == "int4" else np.nan
    expected = np.array([-2, 0, 7, 1, fill, fill])
    layout = ts.ChunkLayout(chunk_shape=[2])
    made = ts.open(
        spec("theirs"),
        create=True,
        shape=[6],
        dtype=name,
        chunk_layout=layout,
        fill_value=np.array(fill).astype(dtype),
    ).result()
    made[:4] = expected[:4].astype(dtype)
    np.testing.assert_array_equal(widened(hr.open(tmp_path / "theirs")[...]), expected)
    ours = hr.create(
        tmp_path / "ours", 6, name, chunks=2, fill_value=fill, format=driver.ljust(5, "2")
    )
    ours[:4] = expected[:4]
    np.testing.assert_array_equal(widened(ts.open(spec("ours")).result().read().result()), expected)
    assert hr.verify(tmp_path / "ours", tmp_path / "theirs", values_only=True)


@pytest.mark.parametrize(
    ("name", "fill"), [("int4", 8), ("uint2", -1), ("float8_e4m3fn", np.inf), ("float8_e5m2", 1e6)]
)
def test_a_fill_value_that_the_type_lacks_is_refused(path, name, fill):
    with pytest.raises(hr.InvalidArgumentError, match="fill value"):
        hr.create(path, 3, name, fill_value=fill)


def test_what_cannot_hold_or_compute_such_values_names_the_type(tmp_path):
    values = np.ones((64, 64), ml_dtypes.bfloat16)
    for name, options in (("a.npy", {}), ("a.n5", {}), ("a.zarr", {"pyramid": 2, "dims": "yx"})):
        with pytest.raises(hr.Error, match="bfloat16"):
            hr.copy(values, tmp_path / name, **options)
    assert not [*tmp_path.iterdir()]


def test_a_tensor_is_copied_in_its_own_type(path):
    torch = pytest.importorskip("torch")
    hr.copy(torch.arange(6, dtype=torch.bfloat16).reshape(2, 3).T, path)
    array = hr.open(path)
    assert (array.dtype, array[2].tolist()) == (ml_dtypes.bfloat16, [2, 5])


def test_without_ml_dtypes_a_copy_works_and_a_read_names_the_package(tmp_path):
    hr.create(tmp_path / "a", 3, "bfloat16", fill_value=1.5)
    code = """
        sys.modules["ml_dtypes"] = None
        hr.copy(sys.argv[1] + "/a", sys.argv[1] + "/b", dtype="f4")
        try:
            hr.open(sys.argv[1] + "/a")[0]
        except hr.UnsupportedError as error:
            print(hr.open(sys.argv[1] + "/b")[0], "ml_dtypes" in str(error))
    """
    assert run_python(code, tmp_path) == "1.5 True\n"
