"""vcztools must answer a query on a copy of VCF-Zarr as it does on the source."""

import numpy as np
import pytest
import zarr
from vcztools.regions import build_chunk_plan
from vcztools.retrieval import VczReader

import headrace as hr
from ome_stores import convert, new_group

pytestmark = pytest.mark.filterwarnings("ignore")

# The example of the specification, but for a long deletion at 14370.
CONTIGS = [0, 0, 1, 1, 1, 1, 1, 1, 2]
POSITIONS = [111, 112, 14370, 17330, 1110696, 1230237, 1234567, 1235237, 10]
LENGTHS = [1, 1, 5000, 1, 1, 1, 1, 1, 2]
INDEX_OF_THREES = [
    [0, 0, 111, 112, 112, 2],
    [0, 1, 14370, 14370, 19369, 1],
    [1, 1, 17330, 1230237, 1230237, 3],
    [2, 1, 1234567, 1235237, 1235237, 2],
    [2, 2, 10, 10, 11, 1],
]
GENOTYPES = np.arange(9 * 5 * 2, dtype="i1").reshape(9, 5, 2)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("vcf") / "a.vcz"
    group = new_group(path, {"vcf_zarr_version": "0.4"})

    def add(name, values, dtype, chunks, *dims):
        values = np.asarray(values, dtype)
        attributes = {"_ARRAY_DIMENSIONS": dims}
        group.create_array(name, data=values, chunks=chunks, fill_value=None, attributes=attributes)

    add("variant_contig", CONTIGS, "i1", (9,), "variants")
    add("variant_position", POSITIONS, "i4", (6,), "variants")
    add("variant_length", LENGTHS, "i2", (3,), "variants")
    add("variant_filter", np.ones((9, 7)), "?", (3, 7), "variants", "filters")
    add("call_genotype", GENOTYPES, "i1", (3, 2, 2), "variants", "samples", "ploidy")
    add("call_DP", GENOTYPES[..., 0], "i8", (3, 2), "variants", "samples")
    add("sample_id", list("ABCDE"), "T", (2,), "samples")
    add("contig_id", list("012"), "T", (3,), "contigs")
    add("region_index", INDEX_OF_THREES, "i4", (5, 6), "region_index_values", "region_index_fields")
    return path


def assert_answers_a_query(path):
    with VczReader(zarr.open_group(path, mode="r")) as reader:
        reader.set_samples(["B", "E"])
        reader.set_variants(build_chunk_plan(reader, regions=["1:19000-1230237", "2:11-11"]))
        found = [
            chunk["call_genotype"] for chunk in reader.variant_chunks(fields=["call_genotype"])
        ]
    np.testing.assert_array_equal(np.concatenate(found), GENOTYPES[[2, 4, 5, 8]][:, [1, 4]])


@pytest.mark.parametrize(
    ("options", "lengths"),
    [
        ({}, (3, 2)),
        ({"chunks": {"variants": 2}, "format": "zarr2"}, (2, 2)),
        ({"chunks": {"variants": 1000, "samples": 1000}}, (1000, 1000)),
        ({"chunks": (4, 3)}, (4, 3)),
        ({"chunks": (4, 3, 2)}, (4, 3)),
        ({"chunks": "auto"}, (9, 5)),
    ],
    ids=str,
)
def test_all_arrays_and_the_index_follow_the_new_chunks(source, tmp_path, options, lengths):
    assert convert(source, tmp_path / "b", **options) == []
    assert zarr.open_array(tmp_path / "b/call_genotype").chunks[:2] == lengths
    assert zarr.open_array(tmp_path / "b/call_DP").chunks == lengths
    assert_answers_a_query(tmp_path / "b")
    assert hr.verify(source, tmp_path / "b")


def test_shards_get_a_warning(source, tmp_path):
    (warning,) = convert(source, tmp_path / "b", chunks=(4, 3, 2), shards="auto")
    assert "--shards none" in warning
    assert convert(tmp_path / "b", tmp_path / "c", shards=None) == []
    assert_answers_a_query(tmp_path / "c")


def test_a_copy_in_parts_gets_the_index_of_the_specification(source, tmp_path):
    convert(source, tmp_path / "b", chunks={"variants": 5})
    for part in range(3):
        convert(tmp_path / "b", tmp_path / "c", chunks={"variants": 3}, part=(part, 3))
    index = zarr.open_array(tmp_path / "c/region_index")
    assert (index.dtype, index[...].tolist()) == ("i4", INDEX_OF_THREES)


def test_a_stale_index_is_repaired_by_naming_the_chunks(source, tmp_path):
    convert(source, tmp_path / "b")
    zarr.open_array(tmp_path / "b/region_index")[:, 0] = 0
    (fault,) = hr.verify(tmp_path / "b")
    assert "--chunks variants=3" in fault.cause
    convert(tmp_path / "b", tmp_path / "c", chunks={"variants": 3})
    assert zarr.open_array(tmp_path / "c/region_index")[...].tolist() == INDEX_OF_THREES


def test_an_index_that_cannot_be_made_is_left_out(source, tmp_path):
    convert(source, tmp_path / "b", format="zarr2")
    del zarr.open_group(tmp_path / "b")["variant_length"]
    zarr.consolidate_metadata(tmp_path / "b")
    (warning,) = convert(tmp_path / "b", tmp_path / "c", chunks={"variants": 2})
    assert "region_index: is left out" in warning
    assert "region_index" not in hr.open(tmp_path / "c")
