"""Copies that last long enough to be caught in the middle, and what each must leave behind."""

import json
import os
import shutil
import signal
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from cli_arrays import (
    ZSTD,
    assert_holds,
    assert_tidy,
    noise,
    objects,
    write_sharded,
    write_v2,
)
from cli_process import least_memory, run, started

KINDS = ("new", "overwrite", "merge", "spill")


@dataclass
class Job:
    """Copies a.zarr to b.zarr, which starts as a copy of old.zarr if `old` is set."""

    flags: str
    expected: np.ndarray
    objects: int
    old: np.ndarray | None = None

    @property
    def command(self):
        return f"copy a.zarr b.zarr {self.flags}"

    def reset(self):
        shutil.rmtree("b.zarr", ignore_errors=True)
        if self.old is not None:
            shutil.copytree("old.zarr", "b.zarr")
            for path in objects("b.zarr"):
                os.utime(path, (0, 0))

    def unfinished(self):
        return any(Path("b.zarr").glob(".headrace*"))

    def assert_done(self):
        assert_holds("b.zarr", self.expected)
        assert_tidy("b.zarr")
        assert len(objects("b.zarr")) == self.objects
        assert {path.name for path in Path().iterdir()} <= {"a.zarr", "b.zarr", "old.zarr"}

    def objects_placed(self):
        """Leaves out the old ones, which reset() dated zero."""
        try:
            return sum(path.stat().st_mtime > 0 for path in objects("b.zarr"))
        except FileNotFoundError:  # The old array is being removed.
            return 0

    def objects_recorded(self):
        result = run("info b.zarr --json", None)
        copies = json.loads(result.stdout or "{}").get("unfinished", [])
        return sum(copy["objects_done"] for copy in copies)

    @contextmanager
    def _caught(self, catch, flags):
        # On a busy machine, catching it before its end can take some tries.
        for _ in range(30):
            self.reset()
            with started(f"{self.command} {flags}") as process:
                if catch(process) and self.unfinished():
                    yield process
                    return
                result = process.finish()
                assert result.returncode == 0, result.stderr
        pytest.fail("the copy always ended before it could be stopped")

    def frozen(self, reached, flags=""):
        """The job's process, stopped with work left once `reached(process)`."""
        return self._caught(lambda process: process.freeze_when(lambda: reached(process)), flags)

    def frozen_midway(self):
        """The job's process, stopped with some objects in its journal and many still to come."""

        def catch(process):
            while process.step():
                if self.objects_recorded() > 0:
                    return self.objects_placed() <= self.objects * 3 // 4
            return False

        return self._caught(catch, "--no-sync --threads 1")

    def kill_midway(self):
        with self.frozen_midway() as process:
            process.finish(signal.SIGKILL)

    def rerun(self):
        run(self.command)
        self.assert_done()


def make_job(kind):
    if kind == "spill":
        # Each new chunk needs all 128 planes, and zstd cannot decode a part of one.
        values = noise((128, 384, 384))
        write_v2("a.zarr", values, (1, 384, 384), ZSTD)
        flags = "--chunks 128,16,16 --shards 128,64,64 --codec blosc-lz4"
        memory = least_memory(f"copy a.zarr b.zarr {flags}")
        return Job(f"{flags} --memory '{memory}'", values, 36)

    values = noise((96, 192, 192))
    write_v2("a.zarr", values, (1, 192, 192))
    if kind == "merge":
        old = noise((112, 256, 256), seed=1)
        gzip = {"name": "gzip", "configuration": {"level": 6}}
        write_sharded("old.zarr", old, (8, 32, 32), (16, 64, 64), gzip)
        expected = old.copy()
        expected[5:101, 30:222, 41:233] = values
        job = Job("--at 5,30,41", expected, 112, old)
    else:
        job = Job("--chunks 8,32,32 --shards 16,64,64 --codec gzip:6", values, 54)
    if kind == "overwrite":
        # More objects than the new array has, under the same keys.
        job.old = noise((16, 40, 40), seed=1)
        write_sharded("old.zarr", job.old, (2, 4, 4), (2, 8, 8))
        job.flags += " --overwrite"
    job.reset()
    return job
