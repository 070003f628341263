"""copy, plan and verify."""

import io
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import headrace as hr
import strategies
from peers import assert_everyone_reads, read_tensorstore
from samples import assert_same, files_under, noise, ramp, stored, temporary_folder


@st.composite
def regions(draw, shape):
    def along(length):
        start = draw(st.integers(0, length - 1))
        stop = length - draw(st.integers(0, length - start - 1))
        return draw(st.sampled_from([np.s_[:], np.s_[start:stop], np.s_[start:stop:3], start]))

    return tuple(along(length) for length in shape)


def draw_limits(data, *job, **options):
    """From the very least that the plan says will do."""
    threads = data.draw(st.sampled_from([1, 2, 5]))
    least = hr.plan(*job, threads=threads, **options).minimum_memory
    factor = data.draw(st.sampled_from([1, 1.1, 1.5, 3, 50]))
    return {"threads": threads, "memory": int(least * factor)}


def draw_source(data, folder, shape, dtype):
    """What to pass as the source, and its values. Some of its chunks may be absent."""
    model = data.draw(strategies.values(shape, dtype))
    if data.draw(st.integers(0, 4)) == 4:
        values = model.astype(dtype.newbyteorder(data.draw(st.sampled_from("<>"))))
        return data.draw(strategies.rearranged(values)), model
    fill = data.draw(st.integers(0, 1))
    if data.draw(st.booleans()):
        model[data.draw(regions(shape))] = fill
    stored(folder / "src", model, fill_value=fill, **data.draw(strategies.layouts(shape)))
    return folder / "src", model


def objects_in(path):
    return [name for name in files_under(path) if name not in ("zarr.json", ".zarray", ".zattrs")]


@given(st.data(), strategies.shapes(), strategies.dtypes)
def test_a_copy_to_a_new_array_agrees_with_numpy(data, shape, dtype):
    with temporary_folder() as name:
        source, model = draw_source(data, Path(name), shape, dtype)
        target = Path(name, "dst")
        options = {"select": data.draw(regions(shape)), "verify": data.draw(st.booleans())}
        expected = model[options["select"]]
        if data.draw(st.integers(0, 3)) < 3:
            options |= data.draw(strategies.layouts(expected.shape))
        limits = draw_limits(data, source, target, **options)
        stats = hr.copy(source, target, **options, **limits)
        assert_same(hr.open(target)[...], expected)
        assert_same(read_tensorstore(target), expected)
        assert stats.objects_written == len(objects_in(target))
        assert stats.peak_memory <= limits["memory"]


@given(st.data(), strategies.shapes(), strategies.dtypes)
def test_a_copy_into_an_array_changes_its_region_alone(data, shape, dtype):
    with temporary_folder() as name:
        source, values = draw_source(data, Path(name), shape, dtype)
        at = tuple(data.draw(st.integers(0, 9)) for _ in shape)
        whole = tuple(a + n + data.draw(st.integers(0, 5)) for a, n in zip(at, shape, strict=True))
        model = ramp(whole, dtype, seed=7) if data.draw(st.booleans()) else np.zeros(whole, dtype)
        target = stored(Path(name, "dst"), model, **data.draw(strategies.layouts(whole)))
        limits = draw_limits(data, source, target, at=at)
        stats = hr.copy(source, target, at=at, verify=data.draw(st.booleans()), **limits)
        model[tuple(np.s_[a : a + n] for a, n in zip(at, shape, strict=True))] = values
        assert_same(read_tensorstore(Path(name, "dst")), model)
        grid = zip(at, shape, target.shards or target.chunks, strict=True)
        assert stats.objects_written <= math.prod((a + n - 1) // g - a // g + 1 for a, n, g in grid)
        assert stats.peak_memory <= limits["memory"]


@settings(max_examples=settings().max_examples // 5)
@given(st.data(), st.sampled_from(["u1", "u2", "f4"]), strategies.codecs)
def test_rechunking_megabytes_under_a_tight_limit_agrees_with_numpy(data, dtype, codec):
    model = ramp((37, 301, 411), dtype)
    grids = st.permutations(
        [(1, 301, 411), (37, 32, 32), (16, 64, 64), (37, 301, 9), (5, 150, 411)]
    )
    before, after, *_ = data.draw(grids)
    shards = data.draw(st.sampled_from([None, tuple(2 * n for n in after)]))
    select = data.draw(st.sampled_from([..., np.s_[3:, 17:-5, 1:], np.s_[::2, 5::3, ::2]]))
    options = {"chunks": after, "shards": shards, "codec": "blosc-lz4", "select": select}
    with temporary_folder() as name:
        source, target = stored(Path(name, "a"), model, chunks=before, codec=codec), Path(name, "b")
        limits = draw_limits(data, source, target, **options)
        stats = hr.copy(source, target, **options, **limits)
        assert_same(read_tensorstore(target), model[select])
        assert stats.objects_written == len(objects_in(target))
        assert stats.peak_memory <= limits["memory"]


@pytest.fixture
def source(tmp_path):
    return stored(
        tmp_path / "src",
        ramp((40, 60), "u2"),
        chunks=(10, 20),
        shards=(20, 60),
        codec="zstd:3",
        fill_value=9,
        dims=("y", "x"),
        attrs={"unit": "counts"},
    )


def test_a_copy_keeps_layout_and_metadata_and_decodes_nothing(source, path):
    stats = hr.copy(source, path)
    for name in ("shape", "dtype", "chunks", "shards", "codec", "fill_value", "dims", "attrs"):
        assert getattr(hr.open(path), name) == getattr(source, name)
    assert (stats.bytes_decoded, stats.chunks_passed_through) == (0, 12)
    assert_everyone_reads(path, source[...])


def test_none_removes_shards_and_compression(source, path):
    hr.copy(source, path, shards=None, codec=None)
    assert (hr.open(path).shards, hr.open(path).codec) == (None, "none")
    assert (path / "c/0/0").stat().st_size == 10 * 20 * 2


def test_kept_shards_are_rounded_to_the_new_chunks(source, path):
    hr.copy(source, path, chunks=(7, 7))
    assert [n % 7 for n in hr.open(path).shards] == [0, 0]


def test_a_selected_index_drops_its_axis_and_its_name(source, path):
    hr.copy(source, path, select=np.s_[..., -1])
    assert hr.open(path).dims == ("y",)
    assert_everyone_reads(path, source[:, -1])


def test_an_empty_selection_makes_an_empty_array(source, path):
    hr.copy(source, path, select=np.s_[:0])
    assert_everyone_reads(path, source[:0])


def test_an_opened_destination_is_filled_from_its_origin(source, path):
    target = hr.create(path, (50, 70), "u2", chunks=(16, 16))
    hr.copy(source, target)
    assert_same(target[...], np.pad(source[...], ((0, 10), (0, 10))))


def test_absent_source_chunks_replace_what_the_destination_held(tmp_path):
    empty = hr.create(tmp_path / "a", 8, "u1", chunks=2, fill_value=5)
    for fill in (5, 0):
        target = stored(tmp_path / f"b{fill}", np.ones(12, "u1"), chunks=2, fill_value=fill)
        hr.copy(empty, target, at=2)
        assert target[:].tolist() == [1, 1, *[5] * 8, 1, 1]


def test_values_beyond_a_selection_do_not_come_back_with_a_resize(tmp_path, path):
    hr.copy(stored(tmp_path / "src", np.arange(1, 9), chunks=4), path, select=np.s_[:6])
    array = hr.open(path, "r+")
    array.resize(8)
    assert array[:].tolist() == [1, 2, 3, 4, 5, 6, 0, 0]


def test_a_numpy_source_may_be_mapped_swapped_and_reversed(tmp_path, path):
    values = ramp((30, 40), ">i4")
    np.save(tmp_path / "a.npy", values)
    hr.copy(np.load(tmp_path / "a.npy", mmap_mode="r"), path, select=np.s_[::-1, None, 5:])
    assert_everyone_reads(path, values[::-1, None, 5:])


def test_a_sparse_array_costs_what_it_holds(tmp_path, path):
    sparse = hr.create(tmp_path / "src", 2**36, "u4", chunks=2**16)
    sparse[2**35 - 2 : 2**35 + 2] = [1, 2, 3, 4]
    stats = hr.copy(sparse, path, chunks=50_000, shards=5_000_000)
    assert (stats.objects_written, len(objects_in(path))) == (1, 1)
    assert stats.read_requests < 20
    assert hr.open(path)[2**35 - 3 : 2**35 + 3].tolist() == [0, 1, 2, 3, 4, 0]
    assert hr.verify(sparse, path)


def test_stats_are_attributes_and_a_read_only_mapping(source, path):
    stats = hr.copy(source, path, codec="gzip", sync=True)
    assert isinstance(stats, Mapping)
    assert dict(stats) == {name: getattr(stats, name) for name in stats}
    assert stats["bytes_written"] == sum((path / name).stat().st_size for name in objects_in(path))
    assert (stats["objects_written"], stats["objects_skipped"], stats["retries"]) == (2, 0, 0)
    assert stats.bytes_decoded == source.nbytes
    assert min(stats.seconds, stats.bytes_read, stats.read_requests, stats.peak_memory) > 0
    assert stats.get("nothing") is None
    with pytest.raises(AttributeError):
        stats.retries = 1


def test_a_plan_says_what_will_happen_and_writes_nothing(source, path):
    options = {"chunks": (8, 8), "shards": (16, 32), "codec": "gzip:1", "threads": 1}
    plan = hr.plan(source, path, memory="64MiB", **options)
    assert not path.exists()
    assert (plan.shape, plan.dtype, plan.shards) == ((40, 60), np.uint16, (16, 32))
    assert max(plan.minimum_memory, plan.memory) <= plan.memory_limit == 64 << 20
    assert "64 MiB" in str(plan) and "gzip:1" in repr(plan)
    with pytest.raises(MemoryError):
        hr.copy(source, path, memory=plan.minimum_memory // 2, **options)
    assert hr.copy(source, path, memory=64 << 20, **options).objects_written == plan.objects == 6


def test_configure_sets_the_defaults_that_it_is_given(source, path):
    hr.configure(memory="100MB")
    hr.configure(threads=1)
    plan = hr.plan(source, path)
    assert (plan.memory_limit, plan.threads) == (100_000_000, 1)


def test_a_progress_callable_hears_of_the_end(source, path, capsys):
    heard = []
    hr.copy(source, path, progress=heard.append, verify=True)
    last = {progress.activity: progress for progress in heard}
    assert list(last) == ["copying", "verifying"]
    assert all(p.done == p.total == source.nbytes for p in last.values())
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_true_draws_a_bar_only_on_a_terminal(source, path, monkeypatch, terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    hr.copy(source, path, progress=True)
    text = sys.stderr.getvalue()
    assert "100% of 4.69 KiB" in text and text.endswith("\n")
    assert ("\r" in text) == ("[####" in text) == terminal


def test_verify_lists_every_bad_object(path):
    stored(path, noise((60,), "u4"), chunks=2, codec="gzip")
    assert hr.verify(path) and hr.verify(hr.open(path)).faults == []
    broken = [path / f"c/{number}" for number in range(3, 28)]
    for file in broken:
        os.truncate(file, 11)
    verdict = hr.verify(path, memory="32MiB")
    assert not verdict
    assert sorted(fault.object for fault in verdict) == sorted(path.as_posix() for path in broken)
    assert "25 faults" in str(verdict) and verdict.faults[0].cause in str(verdict)


def test_verify_compares_values_not_layouts(tmp_path):
    values = noise((30, 30), "f4")
    first = stored(tmp_path / "a", values, chunks=(7, 30), format="zarr2")
    second = stored(tmp_path / "b", values, chunks=(4, 4), shards=(8, 16), fill_value=1)
    assert hr.verify(first, tmp_path / "b")
    second[29, 29] = 5
    assert len(hr.verify(first, second).faults) == 1
    assert not hr.verify(first, stored(tmp_path / "c", values[1:]))


def test_verify_notices_different_fill_values_where_nothing_is_stored(tmp_path):
    arrays = [hr.create(tmp_path / str(n), 9, "u1", chunks=2, fill_value=n) for n in (0, 1)]
    assert not hr.verify(*arrays)
    arrays[1][:] = 0
    assert hr.verify(*arrays)


def test_a_voxel_size_may_be_a_numpy_number(path):
    values = np.ones((8, 8), "u2")
    assert hr.plan(values, path, pyramid=2, voxel_size=np.float32(0.5)).arrays == 2
