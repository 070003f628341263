"""A Dask array may read the very array that it is copied to, in any way."""

from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from peers import assert_everyone_reads
from samples import files_under, stored

pytestmark = pytest.mark.usefixtures("in_tmp_path")

da = pytest.importorskip("dask.array")
VALUES = np.arange(1, 65, dtype="i4")


def reversed_in_secret(path, fails=False, **options):
    def block(indices):
        if fails and indices[0] == 48:
            raise ZeroDivisionError
        return hr.open(path, **options)[...][63 - indices]

    return da.arange(64, chunks=16).map_blocks(block, dtype="i4", meta=np.empty(0, "i4"))


COPIES = {
    "overwrite": lambda source: hr.copy(source, "a", overwrite=True, chunks=8, format="zarr2"),
    "at": lambda source: hr.copy(source, "a", at=0),
    "into": lambda source: hr.copy(source, hr.open("a", "r+")),
}


@pytest.mark.parametrize("how", COPIES)
def test_the_old_values_stay_until_the_new_ones_are_whole(how):
    stored("a", VALUES, chunks=16)
    before = files_under(Path("a"))
    with pytest.raises(ZeroDivisionError):
        COPIES[how](reversed_in_secret("a", fails=True))
    assert files_under(Path("a")) == before
    COPIES[how](reversed_in_secret("a"))
    assert_everyone_reads(Path("a"), VALUES[::-1])
    assert not any(Path("a").glob(".headrace*"))


def test_so_they_do_in_a_bucket(service):
    url, options = f"{service.scheme}://{service.new_bucket()}/a", service.options()
    hr.copy(VALUES, url, chunks=16, dst_options=options)
    source = reversed_in_secret(url, storage_options=options)
    hr.copy(source, url, chunks=64, overwrite=True, dst_options=options)
    assert hr.open(url, storage_options=options)[...].tolist() == VALUES[::-1].tolist()
    assert sorted(service.sizes(url.split("/")[2])) == ["a/c/0", "a/zarr.json"]


def test_a_dataset_replaces_the_group_that_it_reads():
    xr = pytest.importorskip("xarray")
    hr.copy(xr.Dataset({"v": ("x", VALUES)}, attrs={"title": "old"}), "g")
    dataset = xr.open_dataset("g", engine="headrace", chunks={})
    hr.copy(dataset.rename(v="w"), "g", overwrite=True)
    result = xr.open_zarr("g", consolidated=False)
    assert (list(result), result.attrs) == (["w"], {"title": "old"})
    assert result["w"].values.tolist() == VALUES.tolist()
