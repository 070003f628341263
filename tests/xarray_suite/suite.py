"""xarray's own backend tests, in which its engines write and engine="headrace" does all reading.

`make xarray-test` runs them. They are not among the other tests, because importing xarray's tests
changes its options for the whole process.
"""

import pytest
from xarray.backends import plugins
from xarray.tests.backends import test_datatree, test_netCDF4, test_scipy, test_zarr
from xarray.tests.backends.test_datatree import (  # noqa: F401
    unaligned_datatree_nc,
    unaligned_datatree_zarr_factory,
)
from xarray.tests.conftest import (  # noqa: F401
    create_test_datatree,
    default_zarr_format,
    simple_datatree,
    time_unit,
    use_dask,
)

from headrace._xarray import Backend

# The tests that must fail, under the reason why. A name without parameters stands for all of them.
EXCEPTIONS = {
    "chunks={} gives a task many stored chunks, which are then fetched in parallel": [
        "test_base_chunking_uses_disk_chunk_sizes",
        "test_chunk_auto_with_small_dask_chunks",
        "test_chunked_cftime_datetime",
        "test_chunked_datetime64_or_timedelta64",
        "test_preferred_chunks_are_disk_chunk_sizes",
        "test_preferred_chunks_is_present",
    ],
    "tasks may cut the stored chunks, so there is no warning": ["test_warning_on_bad_chunks[2]"],
    "arrays are opened in parallel, so there is no warning without consolidated metadata": [
        "test_read_non_consolidated_warning",
        "test_to_zarr_not_consolidated",
    ],
    "text that is not UTF-8 is read as Latin-1, where xarray loses it": ["test_byte_attrs"],
    "NetCDF-4 opens, where the scipy engine refuses it": ["test_nc4_scipy"],
    "a file that is gzipped as a whole has no random access": [
        "test_roundtrip_example_1_netcdf_gz"
    ],
    "the backend opens locations, not buffers": ["test_roundtrip_via_memoryview"],
}


@pytest.fixture(autouse=True)
def read_with_headrace(request, monkeypatch):
    monkeypatch.setattr(plugins, "get_backend", lambda engine: Backend())
    for reason, names in EXCEPTIONS.items():
        if request.node.name in names or request.node.originalname in names:
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


class TestNetCDF4(test_netCDF4.TestNetCDF4Data):
    pass


class TestNetCDF4ViaDask(test_netCDF4.TestNetCDF4ViaDaskData):
    pass


class TestNetCDF4Classic(test_netCDF4.TestNetCDF4ClassicViaNetCDF4Data):
    pass


class TestNetCDF3(test_netCDF4.TestNetCDF3ViaNetCDF4Data):
    pass


class TestNetCDF3ViaScipy(test_scipy.TestScipyFilePath):
    pass


class TestZarr(test_zarr.TestZarrDirectoryStore):
    pass


class TestNetCDF4AsTree(test_datatree.TestNetCDF4DataTree):
    pass


class TestNetCDF4Trees(test_datatree.TestNetCDF4DatatreeIO):
    pass


class TestZarrTrees(test_datatree.TestZarrDatatreeIO):
    def test_to_zarr_zip_store(self, tmpdir, simple_datatree, zarr_format):  # noqa: F811
        """Drops xarray's xfail mark, which holds only for its own backend."""
        super().test_to_zarr_zip_store(tmpdir, simple_datatree, zarr_format)
