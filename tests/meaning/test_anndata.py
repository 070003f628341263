"""anndata must see in a copy what it saw in the source."""

from collections.abc import Mapping

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import headrace as hr
from ome_stores import convert

pytestmark = pytest.mark.filterwarnings("ignore")
both_formats = pytest.mark.parametrize("format", ["zarr3", "zarr2"])


def assert_equal(a, b):
    assert type(a) is type(b)
    if isinstance(a, anndata.AnnData | anndata.Raw):
        for name in ("X", "obs", "var", "obsm", "varm", "obsp", "varp", "layers", "uns", "raw"):
            assert_equal(getattr(a, name, None), getattr(b, name, None))
    elif isinstance(a, Mapping):
        assert set(a) == set(b)
        for key in a:
            assert_equal(a[key], b[key])
    elif isinstance(a, pd.DataFrame):
        pd.testing.assert_frame_equal(a, b)
    elif sparse.issparse(a):
        assert_equal(a.toarray(), b.toarray())
    elif isinstance(a, np.ndarray):
        assert (a.shape, a.tolist()) == (b.shape, b.tolist())
        assert a.dtype == b.dtype or b.dtype == object
    else:
        assert a == b


def cells():
    """One element of each encoding."""
    counts = np.arange(12, dtype="f4").reshape(4, 3) % 5
    obs = pd.DataFrame(
        {
            "kind": pd.Categorical(["T", "B", None, "T"], ["T", "B"], ordered=True),
            "alive": [True, False, True, True],
            "reads": pd.array([1, None, 3, 4], "Int32"),
            "doublet": pd.array([True, None, False, True], "boolean"),
            "note": pd.array(["größe", None, "", "x"], "string"),
        },
        index=pd.Index(list("abcd"), object, name="barcode"),
    )
    var = pd.DataFrame({"mean": [0.5, np.nan, 2]}, index=pd.Index(["CD3", "CD4", "λ"], object))
    names = np.rec.fromarrays([np.array(["CD3", "IFN-λ"], object), [1.5, 2]], names="T,score")
    data = anndata.AnnData(
        sparse.csr_matrix(counts),
        obs,
        var,
        obsm={"umap": counts[:, :2], "bare": obs[[]]},
        obsp={"none": sparse.csc_matrix((4, 4), dtype="f8")},
        layers={"dense": counts},
        uns={
            "rank_genes_groups": {"names": names, "params": {"method": "t-test", "layer": None}},
            "colors": np.array(["#ff0000"], object),
            "blank": "",
            "seed": 0,
            "log": True,
            "empty": {"numbers": np.zeros((0, 2)), "names": np.array([], object), "nothing": {}},
        },
    )
    data.raw = anndata.AnnData(counts, var=var)
    return data


@pytest.mark.parametrize(("format", "compression"), [("zarr3", None), ("zarr2", "lzf")])
def test_an_h5ad_file_and_then_its_copy(tmp_path, format, compression):
    cells().write_h5ad(tmp_path / "a.h5ad", compression=compression)
    source = anndata.read_h5ad(tmp_path / "a.h5ad")
    convert(tmp_path / "a.h5ad", tmp_path / "b", format=format)
    assert_equal(anndata.read_zarr(tmp_path / "b"), source)
    assert hr.verify(tmp_path / "a.h5ad", tmp_path / "b")
    dense = zarr.open_array(tmp_path / "b/layers/dense")
    assert set(dense.attrs) == {"encoding-type", "encoding-version"}

    other = "zarr2" if format == "zarr3" else "zarr3"
    convert(tmp_path / "b", tmp_path / "c", format=other, chunks=(3, 2))
    assert_equal(anndata.read_zarr(tmp_path / "c"), source)


@both_formats
def test_categories_as_anndata_0_7_stored_them(tmp_path, format):
    text = h5py.string_dtype()
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["X"] = np.eye(2, dtype="f4")
        for name, columns in [("obs", ["kind"]), ("var", [])]:
            frame = file.create_group(name)
            frame.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.1.0"})
            frame.attrs.update({"_index": "_index", "column-order": columns})
            frame.create_dataset("_index", data=["a", "b"], dtype=text)
        categories = file.create_dataset("obs/__categories/kind", data=["T", "B"], dtype=text)
        categories.attrs["ordered"] = True
        file["obs/kind"] = np.array([1, 0], "i1")
        file["obs/kind"].attrs["categories"] = categories.ref
    assert convert(tmp_path / "a.h5", tmp_path / "b", format=format) == []
    copy = anndata.read_zarr(tmp_path / "b")
    assert list(copy.obs["kind"]) == ["B", "T"]
    assert_equal(copy, anndata.read_h5ad(tmp_path / "a.h5"))


@pytest.mark.parametrize("dtype", [h5py.string_dtype("ascii"), "S4"], ids=["variable", "fixed"])
def test_strings_that_are_not_marked_as_utf8_are_text(tmp_path, dtype):
    anndata.AnnData(np.eye(2)).write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "r+") as file:
        del file["var/_index"]
        index = file.create_dataset("var/_index", data=[b"CD4", b"CD8A"], dtype=dtype)
        index.attrs.update({"encoding-type": "string-array", "encoding-version": "0.2.0"})
    convert(tmp_path / "a.h5ad", tmp_path / "b")
    assert list(anndata.read_zarr(tmp_path / "b").var_names) == ["CD4", "CD8A"]
