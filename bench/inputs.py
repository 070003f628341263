"""The workloads on disk, behind a slow server, and in a bucket."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from measure import note

HERE = Path(__file__).resolve().parent
LATENCY = 0.03


@dataclass(frozen=True)
class Server:
    url: str
    # The folder whose files it serves.
    root: Path
    latency: float = 0
    ca_file: str | None = None
    s3_keys: str | None = None  # KEY:SECRET


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def workload_folder(data: Path, name: str, scale: float) -> Path:
    """DATA/planes, or DATA/wide4 at scale 4. Generates it if it is not there."""
    folder = data.resolve() / (name if scale == 1 else f"{name}{scale:g}")
    if not folder.exists():
        note(f"generating {folder}")
        data.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=data) as unfinished:
            made = Path(unfinished, name)
            command = [sys.executable, str(HERE / "workloads.py"), name, str(made)]
            subprocess.run([*command, f"--scale={scale}"], check=True)
            made.rename(folder)
    return folder


@contextmanager
def slow_server(folder: Path) -> Iterator[Server]:
    command = [sys.executable, str(HERE / "slow_http.py"), str(folder), f"--delay={LATENCY}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield Server(f"http://127.0.0.1:{int(server.stdout.readline())}", folder, LATENCY)
        finally:
            server.terminate()


@contextmanager
def minio_server(disk: Path) -> Iterator[dict[str, str]]:
    """A MinIO on loopback with the empty bucket `data`. Gives the environment for its clients."""
    address = f"127.0.0.1:{free_port()}"
    user, password = secrets.token_hex(8), secrets.token_hex(8)
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        Path(folder, "drive/data").mkdir(parents=True)
        settings = {"ROOT_USER": user, "ROOT_PASSWORD": password, "API_REQUESTS_MAX": "1000"}
        settings |= dict.fromkeys(("UPDATE", "BROWSER", "DRIVE_SYNC"), "off")
        environment = {f"MINIO_{name}": value for name, value in settings.items()}
        with subprocess.Popen(
            ["minio", "server", "--quiet", "--address", address, f"{folder}/drive"],
            env={"PATH": os.environ["PATH"], "HOME": folder, **environment},
            stdout=subprocess.DEVNULL,
        ) as server:
            try:
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                while server.poll() is None:
                    with suppress(OSError), direct.open(f"http://{address}/minio/health/cluster"):
                        break
                    time.sleep(0.05)
                yield {
                    "AWS_ENDPOINT_URL": f"http://{address}",
                    "AWS_ACCESS_KEY_ID": user,
                    "AWS_SECRET_ACCESS_KEY": password,
                    "AWS_REGION": "us-east-1",
                    "AWS_EC2_METADATA_DISABLED": "true",
                }
            finally:
                server.kill()
