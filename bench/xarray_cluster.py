"""Sums genotypes in a gs:// bucket on a Dask cluster.

The bucket is a fake-gcs-server on loopback, and the workers are processes of one thread. The cases
are `small`, chunks of 1 MB with the default tasks, and `huge`, blosc chunks of 2 GiB read in tasks
of 4 MB. Memory is resident size, read from outside: each worker's peak as the kernel counts it, and
the sampled sum over the client, the scheduler, the nannies and the workers. It needs Linux.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil

from inputs import free_port, workload_folder
from measure import format_size
from report import Table
from xarray_sum import true_sum

# The most rows of 10,000 calls that blosc takes in one chunk.
HUGE_ROWS = 214_000
TASKS = {"small": {}, "huge": {"variants": 400}}


def huge_chunks(small: Path, scale: float) -> Path:
    """The same calls, repeated to fill one chunk of 2 GiB, and written by numcodecs."""
    import numcodecs
    import numpy as np
    import zarr

    from workloads import LZ4, create_group

    path = small.with_name(f"huge-{small.name}")
    if (path / "calls/0.0").exists():
        return path
    source = zarr.open_array(small / "calls", mode="r")
    calls = np.empty((1000 * max(round(HUGE_ROWS / 1000 * min(scale, 1)), 1), 10_000), "i1")
    for at in range(0, len(calls), 1000):
        start = at % source.shape[0]
        calls[at : at + 1000] = source[start : start + 1000]
    create_group(path, {"calls": ("variants", "samples")})
    layout = {"shape": calls.shape, "chunks": calls.shape, "compressor": LZ4}
    document = json.loads((small / "calls/.zarray").read_text()) | layout
    (path / "calls/.zarray").write_text(json.dumps(document))
    (path / "sum").write_text(str(calls.sum()))
    (path / "calls/0.0").write_bytes(numcodecs.get_codec(LZ4).encode(calls))
    return path


@contextmanager
def bucket_with(folder: Path) -> Iterator[str]:
    """Gives the endpoint of a server whose bucket `data` has the folder's files under `g`."""
    port = free_port()
    flags = f"-scheme http -host 127.0.0.1 -port {port} -backend memory -log-level error"

    def post(target: str, body: bytes) -> None:
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", target, body)
            if (status := connection.getresponse().status) != 200:
                raise RuntimeError(f"{target}: {status}")

    with subprocess.Popen(["fake-gcs-server", *flags.split()]) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionError):
                    post("/storage/v1/b", b'{"name": "data"}')
                    break
                time.sleep(0.05)
            for file in filter(Path.is_file, folder.rglob("*")):
                name = quote(f"g/{file.relative_to(folder).as_posix()}", safe="")
                post(f"/upload/storage/v1/b/data/o?uploadType=media&name={name}", file.read_bytes())
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def peak_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10


def contend(endpoint: str, case: str, workers: int) -> None:
    import distributed
    import xarray as xr

    options = {"token": "anon", "endpoint_url": endpoint}
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(exec, "import dask.array, headrace._xarray")
        start = time.perf_counter()
        calls = xr.open_dataset(
            "gs://data/g", engine="headrace", chunks=TASKS[case], storage_options=options
        ).calls
        total = int(calls.sum().compute())
        seconds = time.perf_counter() - start
        peak = max(map(peak_of, client.run(os.getpid).values()))
        print(json.dumps([total, seconds, calls.data.npartitions, peak]))


def run_watched(command: list[str]) -> tuple[str, int]:
    """What it printed, and the most that it and all its descendants held at once."""
    most = 0
    ended = threading.Event()

    def watch(root: psutil.Process) -> None:
        nonlocal most
        while not ended.wait(0.05):
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                most = max(most, sum(each.memory_info().rss for each in family))

    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        threading.Thread(target=watch, args=[process], daemon=True).start()
        output = process.communicate()[0]
        ended.set()
    if process.returncode != 0:
        raise SystemExit("the cluster failed")
    return output, most


def study(args: argparse.Namespace) -> Table:
    small = workload_folder(args.data, "genotypes", args.scale)
    table: Table = [("chunks", "tasks", "time", "largest worker", "whole cluster")]
    for case, label in {"small": "2,000 of 1 MB", "huge": "one of 2 GiB"}.items():
        path = small if case == "small" else huge_chunks(small, args.scale)
        expected = true_sum(path / "calls") if case == "small" else int((path / "sum").read_text())
        with bucket_with(path) as endpoint:
            output, whole = run_watched(
                [sys.executable, __file__, endpoint, case, str(args.threads)]
            )
        total, seconds, tasks, worker = json.loads(output)
        if total != expected:
            raise SystemExit(f"{case} gave {total}, not {expected}")
        table.append((label, str(tasks), f"{seconds:.1f} s", *map(format_size, (worker, whole))))
    return table


if __name__ == "__main__":
    contend(sys.argv[1], sys.argv[2], int(sys.argv[3]))
