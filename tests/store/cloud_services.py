"""Starts MinIO and fake-gcs-server on loopback, and talks to them without headrace."""

import contextlib
import hashlib
import hmac
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from urllib.parse import quote, unquote_plus, urlsplit

from fault_server import HOP_HEADERS, Reply, Request, forward_to

ACCESS_KEY = "test-access-key"
# with_servers.py passes its own on, for the tests that borrow its MinIO.
SECRET_KEY = os.environ.get("HEADRACE_TEST_SECRET") or "test-secret-" + secrets.token_hex(8)
# How S3-compatible services differ from AWS.
QUIRKS = ("refuses quoted tags", "refuses conditions", "ignores conditions", "allows no delete")


class MissingProgramError(Exception):
    pass


def sign_v4(request, secret, scope, names):
    """The signature of a request whose target and headers are already in canonical form."""
    _, _, path, query, _ = urlsplit(request.target)
    payload = request.headers.get("x-amz-content-sha256", hashlib.sha256(request.body).hexdigest())
    lines = [request.method, path, "&".join(sorted(query.split("&")))]
    lines += [f"{name}:{request.headers[name]}" for name in names]
    digest = hashlib.sha256("\n".join([*lines, "", ";".join(names), payload]).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    text = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"
    for step in [*scope.split("/"), text]:
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex()


def signer_of(request, secret_for):
    """The access key and the region of a request whose signature is right, or else None."""
    pattern = r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    found = re.fullmatch(pattern, request.headers.get("authorization", ""))
    if found and found[4] == sign_v4(request, secret_for(found[1]), found[2], found[3].split(";")):
        return found[1], found[2].split("/")[1]
    return None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Service(contextlib.AbstractContextManager):
    program = scheme = health = ""

    def __init__(self, url=None):
        """With a `url`, it is a client of a server that is already running."""
        self.process = None
        if url:
            self.url, self.backend = url, forward_to(url)
            return
        if not shutil.which(self.program):
            raise MissingProgramError(f"{self.program} is not installed; `make setup` installs it")
        self.folder = tempfile.TemporaryDirectory(prefix="headrace-server-")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.backend = forward_to(self.url)
        arguments, environment = self.command()
        with open(f"{self.folder.name}/log", "w+") as log:
            self.process = subprocess.Popen(
                [self.program, *arguments],
                env={"PATH": os.environ["PATH"], "HOME": self.folder.name, **environment},
                stdout=log,
                stderr=log,
            )
            if not self.wait_until_ready():
                log.seek(0)
                self.__exit__()
                raise RuntimeError(f"{self.program} did not start:\n{log.read()}")

    def wait_until_ready(self):
        for _ in range(1200):
            with contextlib.suppress(OSError):
                if self.backend(Request("GET", self.health, {}, b"")).status == 200:
                    return True
            if self.process.poll() is not None:
                break
            time.sleep(0.05)
        return False

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.folder.cleanup()

    def call(self, method, target, body=b""):
        request = Request(method, target, {"host": urlsplit(self.url).netloc}, body)
        self.authorise(request)
        reply = self.backend(request)
        assert reply.status < 300, reply
        return reply.body

    def authorise(self, request):
        pass

    def upload_folder(self, folder, bucket, prefix):
        for path in folder.rglob("*"):
            if path.is_file():
                key = f"{prefix}/{path.relative_to(folder).as_posix()}"
                self.put(bucket, key, path.read_bytes())

    def download_folder(self, bucket, prefix, folder):
        for key in self.sizes(bucket):
            if key.startswith(prefix + "/"):
                path = folder / key.removeprefix(prefix + "/")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.get(bucket, key))
        return folder


class Minio(Service):
    program, scheme, health = "minio", "s3", "/minio/health/cluster"

    def command(self):
        return ["server", "--address", f"127.0.0.1:{self.port}", f"{self.folder.name}/data"], {
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CI_CD": "on",  # Keeps it from setting gigabytes of memory aside.
            "MINIO_API_REQUESTS_MAX": "1000",
            "MINIO_DRIVE_SYNC": "off",
        }

    def options(self, url=None):
        keys = {"access_key_id": ACCESS_KEY, "secret_access_key": SECRET_KEY}
        return {"endpoint": url or self.url, **keys}

    def authorise(self, request):
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        request.headers["x-amz-date"] = now
        request.headers["x-amz-content-sha256"] = hashlib.sha256(request.body).hexdigest()
        scope, names = f"{now[:8]}/us-east-1/s3/aws4_request", sorted(request.headers)
        request.headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, SignedHeaders={';'.join(names)}, "
            f"Signature={sign_v4(request, SECRET_KEY, scope, names)}"
        )

    def imitating(self, quirk):
        """A backend for a FaultServer: a service of no known make, with one of QUIRKS or none."""

        def refusal(status, code):
            return Reply(status, f"<Error><Code>{code}</Code></Error>")

        def backend(request):
            unwanted = (*HOP_HEADERS, "authorization")
            headers = {k: v for k, v in request.headers.items() if k not in unwanted}
            conditions = {"if-match", "if-none-match"} & headers.keys()
            erases = request.method == "DELETE" and "uploadId" not in request.target
            if quirk == "allows no delete" and (erases or "?delete" in request.target):
                return refusal(403, "AccessDenied")
            if conditions and request.method not in ("GET", "HEAD"):
                if quirk == "refuses conditions":
                    return refusal(501, "NotImplemented")
                if quirk == "refuses quoted tags" and '"' in headers.get("if-match", ""):
                    return refusal(412, "PreconditionFailed")
                if quirk == "ignores conditions":
                    headers = {k: v for k, v in headers.items() if k not in conditions}
            passed = Request(request.method, request.target, headers, request.body)
            self.authorise(passed)
            reply = self.backend(passed)
            reply.headers.pop("server", None)
            return reply

        return backend

    def new_bucket(self, public=()):
        """`public` lists what anyone may do, such as "GetObject"."""
        name = "b" + secrets.token_hex(6)
        self.call("PUT", f"/{name}")
        statements = [
            {
                "Effect": "Allow",
                "Principal": "*",
                "Action": f"s3:{action}",
                "Resource": f"arn:aws:s3:::{name}" + ("" if "Bucket" in action else "/*"),
            }
            for action in public
        ]
        if statements:
            policy = {"Version": "2012-10-17", "Statement": statements}
            self.call("PUT", f"/{name}?policy=", json.dumps(policy).encode())
        return name

    def put(self, bucket, key, data):
        self.call("PUT", f"/{bucket}/{quote(key)}", data)

    def get(self, bucket, key):
        return self.call("GET", f"/{bucket}/{quote(key)}")

    def sizes(self, bucket):
        """Of the first 1,000 objects."""
        text = self.call("GET", f"/{bucket}?encoding-type=url&list-type=2").decode()
        found = re.findall(r"<Key>(.*?)</Key>.*?<Size>(\d+)</Size>", text)
        return {unquote_plus(key): int(size) for key, size in found}

    def open_uploads(self, bucket):
        return re.findall(r"<Key>(.*?)</Key>", self.call("GET", f"/{bucket}?uploads=").decode())


class FakeGcs(Service):
    program, scheme, health = "fake-gcs-server", "gs", "/_internal/healthcheck"

    def command(self):
        flags = f"-scheme http -host 127.0.0.1 -port {self.port} -backend memory -log-level error"
        return [*flags.split(), "-external-url", self.url], {}

    def options(self, url=None):
        return {"endpoint": url or self.url, "anon": "true"}

    def new_bucket(self):
        name = "b" + secrets.token_hex(6)
        self.call("POST", "/storage/v1/b", json.dumps({"name": name}).encode())
        return name

    def put(self, bucket, key, data):
        name = quote(key, safe="")
        self.call("POST", f"/upload/storage/v1/b/{bucket}/o?uploadType=media&name={name}", data)

    def get(self, bucket, key):
        return self.call("GET", f"/storage/v1/b/{bucket}/o/{quote(key, safe='')}?alt=media")

    def sizes(self, bucket):
        items = json.loads(self.call("GET", f"/storage/v1/b/{bucket}/o")).get("items", [])
        return {item["name"]: int(item["size"]) for item in items}
