"""Views of arrays: what they refuse, what they cost, and where they go."""

import os
import pickle
import resource
from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr
from cli_arrays import assert_holds, noise, objects, write_v2
from cli_process import MIB, measured, refused, run
from fault_server import forward_to

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")


def stored(path, values, **options):
    values = np.asarray(values)
    hr.create(path, values.shape, values.dtype, **options)[...] = values
    return hr.open(path)


@pytest.mark.parametrize(
    ("values", "source", "target"),
    [
        ([255, 256], "i2", "u1"),
        ([0, -1], "i1", "u8"),
        ([1, 2**63], "u8", "i8"),
        ([1, np.nan], "f4", "i4"),
        ([2**31 - 1, 2**31], "f8", "i4"),
        ([1, 1e39], "f8", "f4"),
        ([65504, 70000], "i4", "f2"),
    ],
)
def test_a_cast_that_would_wrap_or_overflow_is_an_error(values, source, target):
    values = np.array(values, source)
    view = stored("a", values).astype(target)
    assert view[0] == values[:1].astype(target)
    with pytest.raises(hr.ValueOverflowError, match=np.dtype(target).name):
        view[...]
    with pytest.raises(hr.ValueOverflowError):
        hr.copy("a", "b", dtype=target)
    assert not Path("b/zarr.json").exists()


@pytest.mark.parametrize(
    ("odd", "options", "words"),
    [
        (noise((2, 5)), {}, "shape"),
        (noise((2, 4)).astype("i4"), {}, "int32"),
        (noise((2, 4)), {"dims": ("t", "y")}, "'y'"),
        (noise((2, 4)), {"attrs": {"units": "km"}}, "km"),
    ],
)
def test_the_first_source_that_does_not_fit_is_named(odd, options, words):
    usual = {"dims": ("t", "x"), "attrs": {"units": "m"}}
    for number in range(40):
        is_odd = number in (17, 18, 33)
        stored(
            f"s{number}", odd if is_odd else noise((2, 4)), **usual | (options if is_odd else {})
        )
    error = refused("copy 's*' out --concat t", 2)
    assert "s17: " in error and words in error


def test_a_join_writes_each_object_once_and_passes_aligned_chunks_through():
    parts = [noise((n,), seed=n) for n in (300, 200, 400, 77)]
    for number, values in enumerate(parts):
        stored(f"s{number}", values, chunks=(100,), codec="zstd:3")
    stats = hr.copy("s?", "out", concat=0)
    assert_holds("out", np.concatenate(parts))
    assert stats.objects_written == len(objects("out")) == 10
    assert stats.chunks_passed_through >= 9
    stats = hr.copy(["s3", "s0", "s1"], "shifted", concat=0, shards=(200,))
    assert_holds("shifted", np.concatenate([parts[3], *parts[:2]]))
    assert stats.objects_written == len(objects("shifted")) == 3


def test_a_view_is_read_only_and_is_never_its_own_destination():
    values = noise((4, 4))
    view = stored("a", values).select(np.s_[:2])
    for change in (
        lambda: view.__setitem__(0, 1),
        lambda: hr.copy(values[:2], view),
        lambda: view.attrs.update(a=1),
    ):
        with pytest.raises(hr.AccessError, match="view"):
            change()
    stored("b", values)
    for source in (view, hr.concat(["b", "a"])):
        with pytest.raises(hr.InvalidArgumentError, match="overlap"):
            hr.copy(source, "a", overwrite=True)
    assert_holds("a", values)


def test_a_view_goes_to_the_loader_dask_preview_and_verify():
    parts = [noise((3, 8, 8), seed) for seed in range(2)]
    view = hr.concat([stored(f"s{n}", part) for n, part in enumerate(parts)]).astype("f4")
    values = np.concatenate(parts).astype("f4")
    (batch,) = hr.Loader(view, batch_size=6, shuffle=False)
    np.testing.assert_array_equal(next(iter(batch.values())), values, strict=True)
    lazy = pickle.loads(pickle.dumps(view.to_dask((2, 8, 8))))
    np.testing.assert_array_equal(lazy.compute(), values)
    assert view.select(np.s_[:2]).to_dask().name != view.select(np.s_[2:4]).to_dask().name
    assert hr.preview(view).png == hr.preview(stored("whole", values)).png
    assert hr.verify(view, "whole")
    hr.open("whole", "r+")[4, 0, 0] = 0
    assert not hr.verify(view, "whole")


def test_a_pickled_view_finds_its_sources_from_any_folder_and_notices_a_change():
    for name in ("s1", "s2"):
        stored(name, noise((3,)))
    view = hr.concat("s*")
    first, second = pickle.dumps(view), pickle.dumps(hr.concat("s*"))
    stored("s3", noise((3,)))
    os.chdir("s3")
    np.testing.assert_array_equal(pickle.loads(first), view)
    hr.open("../s2", "r+").resize((5,))
    with pytest.raises(hr.ChangedError):
        pickle.loads(second)


def test_a_copy_does_not_resume_over_a_changed_source():
    for name in ("s1", "s2"):
        stored(name, noise((8,)), chunks=(2,))
    hr.copy("s*", "out", concat=0, part=(0, 2))
    hr.open("s1", "r+")[0] = 99
    with pytest.raises(hr.ChangedError):
        hr.copy("s*", "out", concat=0, part=(1, 2))


def test_many_sources_take_few_descriptors_and_little_memory():
    count = 20_000
    values = noise((count, 4))
    np.save("first.npy", values[0])
    header = Path("first.npy").read_bytes()[: -values[0].nbytes]
    Path("many").mkdir()
    for number, row in enumerate(values):
        Path(f"many/{number}.npy").write_bytes(header + row.tobytes())
    _, peak = measured(
        "copy 'many/*.npy' out --stack t --chunks 1000,4 --memory 64MiB",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert peak <= 64 * MIB
    assert_holds("out", values)


def test_the_plan_of_a_sparse_array_counts_what_is_stored():
    array = zarr.create_array("a", shape=(10**6, 10**6), chunks=(100, 100), dtype="u1")
    array[0, 0] = array[-1, -1] = 1
    for source in ("a", hr.concat(["a", "a"]).select(np.s_[: 10**6])):
        plan = hr.plan(source, "b", chunks=(200, 200), shards=None)
        assert (plan.objects, plan.read_requests, plan.bytes_decoded) == (2, 2, 20_000)


def test_to_dask_refuses_more_tasks_than_dask_can_hold():
    huge = hr.create("a", (10**6,) * 3, "u1", chunks=(64,) * 3)
    for chunks in (None, "auto", 4096):
        with pytest.raises(hr.InvalidArgumentError, match="select"):
            huge.to_dask(chunks)
    assert huge.select(np.s_[:100, :100, :100]).to_dask().sum().compute() == 0


def test_the_command_selects_casts_and_stacks():
    parts = [noise((4, 6), seed) for seed in range(2)]
    for number, values in enumerate(parts):
        write_v2(f"s{number}", values, (2, 2))
    run("copy s0 s1 out --stack c --dims y,x --select 'x=1:5, y=2' --dtype float32")
    assert_holds("out", np.stack(parts)[:, 2, 1:5].astype("f4"))
    assert hr.open("out").dims == ("c", "x")


def test_sources_in_a_bucket_share_a_listing_and_take_two_requests_each(minio, serve):
    bucket, server = minio.new_bucket(), serve(forward_to(minio.url))
    parts = [noise((50 + n,), n) for n in range(80)]
    for number, values in enumerate(parts):
        hr.copy(values, f"s/{number}", chunks=(256,), shards=(1024,))
    minio.upload_folder(Path("s"), bucket, "s")
    options = {"concat": 0, "chunks": (8192,), "src_options": minio.options(server.url)}
    hr.copy(f"s3://{bucket}/s/*", "out", **options)
    assert_holds("out", np.concatenate(parts))
    assert sum("list-type" in request.target for request in server.log) <= 5
    assert sum("/c/0" in request.target.partition("?")[0] for request in server.log) == 80

    hr.copy(f"s3://{bucket}/s/*", "parts", part=(0, 2), **options | {"chunks": (1000,)})
    hr.open(f"s3://{bucket}/s/3", "r+", minio.options())[0] = 99
    with pytest.raises(hr.ChangedError):
        hr.copy(f"s3://{bucket}/s/*", "parts", part=(1, 2), **options | {"chunks": (1000,)})
