"""Runs the rows of rows.py: copies, reads and writes of one array. Every output is checked."""

import argparse
import json
import math
import pickle
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from check import check_copy
from contenders import (
    byte_codecs,
    copied_shape,
    open_tensorstore,
    read_with_netcdf4,
    read_with_tensorstore,
)
from contest import Result, Rival, contest
from inputs import HERE, slow_server, workload_folder
from measure import GIB, Run, distinct_files, machine_memory, measure, note, settle, stored_bytes
from rows import PEERS, Copy, Peer, Read, Row, Shape, make_rows


def reencode_methods(threads: int) -> list[str]:
    """What a trial chooses from for zarrs_reencode. The cache holds decoded source chunks."""
    counts, caches = sorted({1, 2, threads}), ("", " --cache-size=4000000000")
    return [f"--concurrent-chunks={count}{cache}" for cache in caches for count in counts]


def commas(shape: Shape) -> str:
    return ",".join(map(str, shape))


def copy_flags(job: Copy) -> list[str]:
    flags = [f"--memory={job.memory}"]
    if job.first:
        flags.append("--select=" + ",".join(f":{stop}" for stop in job.first))
    if job.at:
        return [*flags, f"--at={commas(job.at)}"]
    layout = {"chunks": commas(job.chunks), "shards": commas(job.shards), "codec": job.codec}
    return flags + [f"--{name}={value}" for name, value in layout.items()]


def is_installed(peer: Peer) -> bool:
    return bool(shutil.which(peer.tool) or find_spec(peer.tool.removesuffix("-default")))


class Bench:
    """Runs one row."""

    def __init__(self, name: str, row: Row, args: argparse.Namespace) -> None:
        self.name, self.row, self.args = name, row, args
        self.source = workload_folder(args.data, row.workload, row.scale * args.scale)
        self.inputs = distinct_files(self.source)
        self.digest: int | None = None
        self.methods: dict[str, str] = {}
        self.cores: Sequence[int] = ()  # To pin each run to.

    def result(self) -> Result:
        job = self.row.job
        limit = job.memory if isinstance(job, Copy) and not job.from_memory else None
        ours = partial(self.run, Peer("headrace", "headrace", sync=self.row.sync))
        rounds = 1 if self.row.slow and not self.row.peers else self.args.repeats
        return contest(self.name, limit, ours, [*map(self.rival, self.peers())], rounds)

    def peers(self) -> list[Peer]:
        peers = [PEERS[name] for name in self.row.peers if name in (self.args.peers or PEERS)]
        if peers and not self.peers_fit():
            note(f"{self.name}: the peers need more memory than this machine has")
            return []
        for peer in peers:
            if not is_installed(peer):
                note(f"{self.name}: {peer.tool} is not installed")
        return [*filter(is_installed, peers)]

    def peers_fit(self) -> bool:
        if not isinstance(job := self.row.job, Copy):
            return True
        source = open_tensorstore(str(self.source))
        values = math.prod(map(min, job.block, copied_shape(job, source.shape)))
        return bool(2.5 * values * source.dtype.numpy_dtype.itemsize < machine_memory())

    def rival(self, peer: Peer) -> Rival:
        if isinstance(job := self.row.job, Copy) and peer.tool not in self.methods:
            reencode = reencode_methods(self.args.threads)
            choices: dict[str, Sequence[str]] = {
                "tensorstore": job.methods,
                "zarrs_reencode": reencode,
            }
            self.tune(job, peer, choices.get(peer.tool, ()))
        rival = Rival(peer.label, partial(self.run, peer))
        if peer.sync or peer.cold:
            rival.ours = partial(self.run, Peer("headrace", "headrace", peer.sync, peer.cold))
        if rival.ours or peer.environment:
            rival.role = "aside"
        elif peer.tool == "tensorstore":
            rival.role = "reference"
        return rival

    def tune(self, job: Copy, peer: Peer, methods: Sequence[str]) -> None:
        """Finds the peer's fastest way on this machine."""

        def trial(method: str) -> float:
            self.methods[peer.tool] = method
            seconds = self.copy(job, peer, checked=False).seconds
            note(f"{self.name}: trial of {peer.tool}, {method}: {seconds:.4g} s")
            return seconds

        if methods:
            self.methods[peer.tool] = min(methods, key=trial) if methods[1:] else methods[0]

    def run(self, contender: Peer) -> Run:
        job = self.row.job
        return self.copy(job, contender) if isinstance(job, Copy) else self.read(job, contender)

    def settle(self, contender: Peer) -> None:
        """Touches more memory than the contender and its output will take."""
        hungry = contender.tool == "tensorstore-default" or self.row.slow
        holds_all = isinstance(self.row.job, Copy) and self.row.job.from_memory
        touch = (7 if holds_all or (hungry and contender.tool != "headrace") else 3) * GIB
        settle(self.inputs, int(touch * min(1, self.args.scale)), contender.cold)

    def copy(self, job: Copy, contender: Peer, checked: bool = True) -> Run:
        with tempfile.TemporaryDirectory(dir=self.args.output) as folder:
            output = Path(folder, "output.zarr")
            if job.at:
                output.mkdir()
                shutil.copy(self.source / "zarr.json", output)
            if command := self.command(job, contender, output):
                self.settle(contender)
                threads = {"RAYON_NUM_THREADS": str(self.args.threads)}
                run = measure(command, threads, job.spills, self.cores)
            else:
                run = self.in_python(contender, str(self.source), str(output))
            run.stored_bytes = stored_bytes(output)
            if checked:
                check_copy(job, self.source, output)
        return run

    def command(self, job: Copy, contender: Peer, output: Path) -> list[str]:
        """Empty for a contender that is a Python library."""
        places = [str(self.source), str(output)]
        if contender.tool == "zarrs_reencode":
            size = open_tensorstore(str(self.source)).dtype.numpy_dtype.itemsize
            return [
                *(contender.tool, *places, *self.methods[contender.tool].split()),
                *(f"--chunk-shape={commas(job.chunks)}", f"--shard-shape={commas(job.shards)}"),
                f"--bytes-to-bytes-codecs={json.dumps(byte_codecs(job.codec, size))}",
            ]
        if contender.tool != "headrace" or job.from_memory:
            return []
        flags = [*copy_flags(job), "--quiet", f"--threads={self.args.threads}"]
        return ["headrace", "copy", *places, *flags, *([] if contender.sync else ["--no-sync"])]

    def read(self, job: Read, contender: Peer) -> Run:
        path = str(self.source / job.array)
        reference = read_with_netcdf4 if "netcdf4" in self.row.peers else read_with_tensorstore
        self.digest = self.digest or reference(job, path)["digest"]
        if job.http:
            with slow_server(self.source) as url:
                run = self.in_python(contender, f"{url}/{job.array}/")
        else:
            run = self.in_python(contender, path)
        if json.loads(run.stdout)["digest"] != self.digest:
            raise SystemExit(f"{self.name}: {contender.label} read the wrong values")
        return run

    def in_python(self, contender: Peer, source: str, destination: str = "") -> Run:
        flags = [f"--threads={self.args.threads}", *(["--sync"] if contender.sync else [])]
        flags += [f"--method={method}"] if (method := self.methods.get(contender.tool)) else []
        with tempfile.NamedTemporaryFile(buffering=0) as job:
            job.write(pickle.dumps(self.row.job))
            command = [sys.executable, str(HERE / "contenders.py"), contender.tool, job.name]
            command += [source, destination, *flags]
            self.settle(contender)
            run = measure(command, contender.environment, cores=self.cores)
        run.seconds = json.loads(run.stdout)["seconds"]
        return run


def compare(name: str, args: argparse.Namespace) -> Result:
    return Bench(name, make_rows(args.scale)[name], args).result()
