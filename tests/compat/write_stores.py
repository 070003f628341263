"""Writes this version's stores, which every later one must open: write_stores.py ARCHIVE

Run it when a release changes what is stored, with a new name below tests/compat/stores/. An archive
that is checked in never changes.
"""

import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np

import headrace as hr

# A journal knows its source by this path and by its files' times, so those must not vary. The
# folder is one that every system has, and that holds nothing which a test needs.
HOME, TIME = Path("/var/spool"), 10**9
# Large enough that a copy takes several steps, yet it packs into next to nothing.
VALUES = np.kron(np.arange(1, 1 + 12 * 4 * 5).reshape(12, 4, 5), np.ones((128, 128))).astype("u2")
CHUNKS, SHARDS = (2, 256, 320), (4, 512, 640)
ARRAYS = {
    "v2.zarr": {"format": "zarr2", "chunks": CHUNKS, "codec": "blosc-lz4"},
    "v3.zarr": {"chunks": CHUNKS, "codec": "zstd"},
    "sharded.zarr": {"chunks": CHUNKS, "shards": SHARDS, "codec": "blosc-zstd"},
    "gzip.n5/s0": {"chunks": CHUNKS, "codec": "gzip"},
    "plain.npy": {},
}
COPIES = {
    "copy": "source.zarr/a copy --chunks 2,256,320 --shards 2,512,640 --codec gzip:9",
    "into": "source.zarr/a into --at 0,0,0",
    "group": "source.zarr group --chunks 2,256,320 --codec gzip:9",
    "pyramid": "source.zarr/a pyramid --pyramid 2 --codec gzip:9 --chunks 2,256,320 --part 1/2",
}
STREAMS = {
    "stream.n5/s0": {"chunks": (4, 256, 320), "codec": "none"},
    "stream.zarr": {"chunks": (4, 256, 320), "shards": (16, 512, 640), "codec": "blosc-lz4"},
    "stream.ome.zarr": {"chunks": (4, 256, 320), "pyramid": 2, "dims": list("zyx")},
}
PLATE = {"inner_shape": (2, 2), "dims": "tcpyx", "positions": ["A/1", "B/2"], "pyramid": 2}
FLUSHED = 7


def at_home(folder, command, **options):
    """Runs the command in a mount namespace of its own, where `folder` is HOME."""
    script = f'mount --bind "$0" {HOME} && cd {HOME} && exec "$@"'
    namespace = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script]
    return subprocess.run([*namespace, folder, *command], check=False, **options)


def set_times(folder):
    for path in folder.rglob("*"):
        os.utime(path, (TIME, TIME))


def has_progress(name):
    journals = (json.loads(path.read_text()) for path in Path(name).glob(".headrace*.json"))
    return any(0 < journal["finished"] < journal["objects"] for journal in journals)


def interrupt(name):
    """Lets the copy run in short steps, and kills it once its journal lists some objects."""
    with subprocess.Popen(["headrace", "copy", *COPIES[name].split(), "--threads=1"]) as process:
        while not has_progress(name):
            assert process.poll() is None, f"'{name}' ended too soon. Try again."
            process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
        process.kill()


def kill_stream(name, options):
    if (child := os.fork()) == 0:
        stream = hr.stream(name, VALUES.shape[1:], VALUES.dtype, **options)
        metadata = [{"n": number} for number in range(FLUSHED)] if options is PLATE else None
        stream.append(VALUES[:FLUSHED], metadata=metadata)
        stream.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL


def write_all():
    for name, options in {**STREAMS, "plate.ome.zarr": PLATE}.items():
        kill_stream(name, options)
    for name, layout in ARRAYS.items():
        hr.copy(VALUES, name, **layout)
    hr.create_group("source.zarr")
    hr.copy(VALUES, "source.zarr/a", chunks=(1, 512, 640), codec="zstd")
    hr.create("into", VALUES.shape, VALUES.dtype, chunks=CHUNKS, codec="gzip:9")
    set_times(Path("source.zarr"))
    first_part = COPIES["pyramid"].replace("1/2", "0/2")
    subprocess.run(["headrace", "copy", *first_part.split()], check=True)
    for name in COPIES.keys() - {"pyramid"}:
        interrupt(name)
    Path("copies.json").write_text(json.dumps(COPIES))


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", TIME
    return entry


if __name__ == "__main__":
    if Path.cwd() == HOME:
        sys.exit(write_all())
    with tempfile.TemporaryDirectory() as made:
        at_home(made, [sys.executable, Path(__file__).resolve()]).check_returncode()
        with tarfile.open(sys.argv[1], "x:xz") as archive:
            archive.add(made, ".", filter=without_owner)
