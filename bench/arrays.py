"""Runs the rows of rows.py: copies, reads and writes of one array. Every output is checked."""

import argparse
import copy
import json
import math
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from check import check_copy
from contenders import (
    byte_codecs,
    copied_shape,
    open_tensorstore,
    read_with_netcdf4,
    read_with_tensorstore,
)
from contest import Result, Rival, contest
from floor import Floor, Work, cold_floor
from inputs import HERE, Server, slow_server, workload_folder
from measure import GIB, Run, distinct_files, machine_memory, measure, note, settle, stored_bytes
from rows import HEADRACE, PEERS, Copy, Peer, Read, Row, Shape, make_rows
from stored import netcdf_chunks, sample, whole_folder, zarr2_chunks
from tls_server import tls_server

SERVERS: dict[str | None, Callable[[Path], AbstractContextManager[Server | None]]] = {
    "slow": slow_server,
    "tls": tls_server,
    None: lambda _: nullcontext(),
}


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
    return bool(shutil.which(peer.tool) or find_spec(peer.tool.partition("-")[0]))


class Bench:
    """Runs one row."""

    def __init__(self, name: str, row: Row, args: argparse.Namespace) -> None:
        self.name, self.row, self.args = name, row, args
        self.source = workload_folder(args.data, row.workload, row.scale * args.scale)
        self.inputs = distinct_files(self.source)
        self.reference: dict[str, Any] = {}
        self.server: Server | None = None
        self.work: Work | None = None
        self.methods: dict[str, str] = {}
        self.cores: Sequence[int] = ()  # To pin each run to.

    def result(self) -> Result:
        job, args = self.row.job, copy.copy(self.args)
        limit = job.memory if isinstance(job, Copy) and not job.from_memory else None
        ours = partial(self.run, replace(HEADRACE, sync=self.row.sync))
        if self.row.slow and not self.row.peers:
            args.repeats = 1
        serve = SERVERS[job.server if isinstance(job, Read) else None]
        with serve(self.source) as self.server:
            if not self.row.cold:
                self.work = self.copy_work(job) if isinstance(job, Copy) else self.read_work(job)
            floor = self.work.floor if self.work else self.cold_floor
            return contest(self.name, limit, ours, [*map(self.rival, self.peers())], floor, args)

    def copy_work(self, job: Copy) -> Work:
        source = open_tensorstore(str(self.source))
        size = math.prod(copied_shape(job, source.shape)) * source.dtype.numpy_dtype.itemsize
        if job.from_memory:
            return Work(size, from_array=size)
        if job.at:  # The source holds just what is copied.
            return Work(size, whole_folder(self.source))
        chunks = zarr2_chunks(self.source, [[slice(stop) for stop in job.first]])
        return Work(size, sample(chunks), sync=self.row.sync, passes_through=job.passes_through)

    def read_work(self, job: Read) -> Work:
        path, size = self.source / job.array, self.expected(job)["bytes"]
        if "netcdf4" in self.row.peers:
            chunks = netcdf_chunks(path.parent, path.name)
        else:
            chunks = [chunk for box in job.selections for chunk in zarr2_chunks(path, [box])]
        if len(job.selections) > 1:
            return Work(size, sample(chunks), calls=len(job.selections))
        return Work(size, sample(chunks), new_array=True, server=self.server)

    def cold_floor(self, *_: object) -> Floor:
        warm = Bench(self.name, replace(self.row, cold=False), self.args)
        return cold_floor(self.inputs, warm.run(HEADRACE).seconds)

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
        if peer.tool not in self.methods:
            self.tune(peer)
        rival = Rival(
            peer.label, partial(self.run, peer), target=self.row.targets.get(peer.tool, 0)
        )
        if peer.sync:
            rival.ours = partial(self.run, replace(HEADRACE, sync=True))
        if rival.ours or peer.environment:
            rival.role = "aside"
        elif peer.tool in ("tensorstore", "obstore") or rival.target:
            rival.role = "reference"
        return rival

    def tune(self, peer: Peer) -> None:
        """Finds the peer's fastest way on this machine."""
        job, requests = self.row.job, [f"{count} requests" for count in (4, 16, 64)]
        choices: dict[str, Sequence[str]] = {
            "tensorstore" if isinstance(job, Copy) else "zarrista": job.methods,
            "zarrs_reencode": reencode_methods(self.args.threads),
            "obstore": requests,
            "obstore-zarr": [
                f"{each}, {name} pipeline" for each in requests for name in ("default", "Fused")
            ],
        }

        def trial(method: str) -> float:
            self.methods[peer.tool] = method
            run = self.copy(job, peer, checked=False) if isinstance(job, Copy) else self.run(peer)
            note(f"{self.name}: trial of {peer.tool}, {method}: {run.seconds:.4g} s")
            return run.seconds

        if methods := choices.get(peer.tool):
            self.methods[peer.tool] = min(methods, key=trial) if methods[1:] else methods[0]

    def run(self, contender: Peer) -> Run:
        job = self.row.job
        return self.copy(job, contender) if isinstance(job, Copy) else self.read(job, contender)

    def settle(self, contender: Peer) -> None:
        """Touches more memory than the contender and its output will take."""
        hungry = contender.tool == "tensorstore-default" or self.row.slow
        holds_all = isinstance(self.row.job, Copy) and self.row.job.from_memory
        touch = (7 if holds_all or (hungry and contender.tool != "headrace") else 3) * GIB
        settle(self.inputs, int(touch * min(1, self.args.scale)), self.row.cold)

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
            if checked and self.work:
                self.work.keep(output)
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

    def expected(self, job: Read) -> dict[str, Any]:
        reference = read_with_netcdf4 if "netcdf4" in self.row.peers else read_with_tensorstore
        self.reference = self.reference or reference(job, str(self.source / job.array))
        return self.reference

    def read(self, job: Read, contender: Peer) -> Run:
        digest, place = self.expected(job)["digest"], str(self.source / job.array)
        if self.server:
            place = f"{self.server.url}/{job.array}".rstrip("/") + "/"
        run = self.in_python(contender, place)
        found = json.loads(run.stdout)
        if found["digest"] != digest:
            raise SystemExit(f"{self.name}: {contender.label} read the wrong values")
        if job.server == "tls":
            run.cpu_seconds_per_gb = 1e9 * found["cpu_seconds"] / found["bytes"]
        return run

    def in_python(self, contender: Peer, source: str, destination: str = "") -> Run:
        flags = [f"--threads={self.args.threads}", *(["--sync"] if contender.sync else [])]
        flags += [f"--method={method}"] if (method := self.methods.get(contender.tool)) else []
        with tempfile.NamedTemporaryFile(buffering=0) as job:
            job.write(pickle.dumps(self.row.job))
            command = [sys.executable, str(HERE / "contenders.py"), contender.tool, job.name]
            command += [source, destination, *flags]
            environment = {"RAYON_NUM_THREADS": str(self.args.threads), **contender.environment}
            if self.server and self.server.ca_file:
                environment["SSL_CERT_FILE"] = self.server.ca_file
            self.settle(contender)
            run = measure(command, environment, cores=self.cores)
        run.seconds = json.loads(run.stdout)["seconds"]
        return run


def compare(name: str, args: argparse.Namespace) -> Result:
    return Bench(name, make_rows(args.scale)[name], args).result()
