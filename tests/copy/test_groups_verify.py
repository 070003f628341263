"""Verifying groups, alone and against one another."""

import shutil

import h5py
import numpy as np
import zarr

import headrace as hr
from cli_process import least_memory, run
from group_samples import ARRAYS, VALUES, write_many, write_sample


def faults_of(folder, *paths, **options):
    verdict = hr.verify(*paths, **options)
    return {
        fault.object.removeprefix(f"{folder.as_posix()}/"): fault.cause for fault in verdict.faults
    }


def test_every_damaged_chunk_is_named(tmp_path):
    path = write_sample(tmp_path / "g.zarr")
    assert hr.verify(hr.open(path))
    damaged = ["g.zarr/2/c/0/0", "g.zarr/2/c/1/1", "g.zarr/a/b/deep/c/0/1"]
    for name in damaged:
        (tmp_path / name).write_bytes(b"damaged")
    assert sorted(faults_of(tmp_path, path)) == damaged
    assert "found 3 faults" in run(["verify", path], 1).stderr


def test_groups_of_different_formats_are_compared(tmp_path):
    with h5py.File(tmp_path / "g.h5", "w") as file:
        for name in ARRAYS:
            file[name] = VALUES
    path = write_sample(tmp_path / "g.zarr", 2)
    assert (
        "all values are equal" in run(["verify", path, tmp_path / "g.h5", "--values-only"]).stderr
    )

    group = zarr.open_group(path)
    group["2"][3, 5] = 0
    group["10"].resize((4, 7))
    shutil.move(path / "a/b", path / "b")
    group.create_group("a/x", overwrite=True)
    faults = faults_of(tmp_path, tmp_path / "g.h5", path, values_only=True)
    expected = {
        "g.zarr/2/1.1": "at index (3, 5)",
        "g.zarr/10": "in shape",
        "g.zarr/a/b/deep": "is missing",
        "g.h5/b/deep": "is missing",
        "g.zarr/a/x": "is a group, but",
    }
    assert faults.keys() == expected.keys()
    assert all(words in faults[name] for name, words in expected.items())
    assert "is an array, but" in faults_of(tmp_path, path, path / "2")["g.zarr/2"]


def test_there_is_one_progress_bar(tmp_path):
    path = write_many(tmp_path / "g.zarr", 200)
    heard = []
    assert hr.verify(path, path, progress=heard.append)
    assert {progress.total for progress in heard} == {200 * VALUES.nbytes}
    assert heard[-1].done == heard[-1].total


def test_the_limit_that_a_refusal_names_serves_all_arrays(tmp_path):
    group = hr.create_group(tmp_path / "g.zarr")
    for name, size in (("a", 8 << 20), ("b", 32 << 20)):
        group.create_array(name, size, "u1", chunks=size, codec="lz4")[...] = np.uint8(1)
    command = f"verify {tmp_path}/g.zarr"
    run(f"{command} --memory '{least_memory(command)}'")
