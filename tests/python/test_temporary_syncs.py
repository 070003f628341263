"""A copy does not wait for the disk on behalf of data that it is about to remove."""

import numpy as np
import pytest

from children import run_python

pytestmark = pytest.mark.usefixtures("in_tmp_path")

COPY_FROM_DASK = """
    import dask.array as da

    def announce(block):
        os.write(1, b"computing\\n")
        return block

    values = da.arange(3 << 20, chunks=1 << 20)
    hr.copy(values.map_blocks(announce, meta=values._meta), "a.npy", sync=True)
"""


def test_a_dask_copy_to_npy_syncs_the_file_but_not_its_temporary_array(simulating):
    pytest.importorskip("dask.array")
    lines = run_python(COPY_FROM_DASK, env=simulating("show-syncs")).splitlines()
    # Before there are any values, the journal that marks the array as unfinished is synced.
    synced = lines[lines.index("computing") :]
    assert any("a.npy" in path for path in synced)
    assert [path for path in synced if ".headrace-staged-" in path] == []
    np.testing.assert_array_equal(np.load("a.npy"), np.arange(3 << 20))
