"""Rules that Python takes from the library, so that both and the command line agree."""

import pytest

import cli_process
import headrace as hr
from samples import ramp, stored

pytestmark = pytest.mark.usefixtures("in_tmp_path")

VALUES = ramp((8, 6), "u2")


def test_a_part_may_be_text_or_a_pair():
    stored("a.zarr", VALUES, chunks=(2, 6))
    assert hr.plan("a.zarr", "b", part="1/2").objects == hr.plan("a.zarr", "b", part=(1, 2)).objects
    for wrong in ["1", "a/b", "-1/2", "2/2", (1,), (-1, 2), (0, -2)]:
        with pytest.raises(hr.InvalidArgumentError, match="part") as caught:
            hr.plan("a.zarr", "b", part=wrong)
        if isinstance(wrong, str):
            assert str(caught.value) in cli_process.refused(f"copy a.zarr b --part={wrong}", 2)


def test_an_axis_may_have_any_name():
    dims = ("depth, m", " x=")
    array = hr.create("a.zarr", (8, 6), "u1", dims=dims, chunks={dims[0]: 2, dims[1]: 3})
    assert array.chunks == (2, 3)
