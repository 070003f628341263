"""Runs a command, such as the C++ store tests, that can order servers over HTTP.

Usage: with_servers.py COMMAND...

HEADRACE_TEST_SERVERS gives it the address. Orders and answers are JSON:
  /serve    {"backend": "s3", "gs" or a folder, "quirk": "" or one of QUIRKS}
            -> {"id", "location", "options", "direct"}
  /borrow   {"scheme": "s3" or "gs"} -> {"url"} of the service itself
  /rules    {"id", "rules": [the fields of a Rule, ...]}, which also clears the log
  /log      {"id"} -> the requests since then
  /uploads  {"id"} -> the keys of the bucket's unfinished multipart uploads
  /close    {"id"}
"""

import contextlib
import functools
import json
import os
import subprocess
import sys
import threading

from cloud_services import SECRET_KEY, FakeGcs, Minio, MissingProgramError
from fault_server import FaultServer, Reply, Rule, files

SERVICES = {"s3": Minio, "gs": FakeGcs}


def own_path(path):
    """A command under Wine names a folder by its drive."""
    if path[1] != ":":
        return path
    return os.path.join(os.environ["WINEPREFIX"], "dosdevices", path[:2].lower(), path[3:])


class Orders:
    def __init__(self, stack):
        self.start = functools.cache(lambda scheme: stack.enter_context(SERVICES[scheme]()))
        self.starting = threading.Lock()
        self.servers = []

    def service(self, scheme):
        with self.starting:
            return self.start(scheme)

    def __call__(self, request):
        try:
            answer = getattr(self, request.path[1:])(**json.loads(request.body))
        except MissingProgramError as error:
            answer = {"missing": str(error)}
        return Reply(200, json.dumps(answer))

    def serve(self, backend, quirk):
        if backend in SERVICES:
            service = self.service(backend)
            server = FaultServer(service.imitating(quirk) if quirk else service.backend)
            server.bucket = service.new_bucket()
            location, options = f"{backend}://{server.bucket}", service.options(server.url)
            direct = service.url
        else:
            server = FaultServer(files(own_path(backend)))
            location, options, direct = server.url, {}, server.url
        self.servers.append(server)
        answer = {"location": location, "options": options, "direct": direct}
        return {"id": len(self.servers) - 1, **answer}

    def borrow(self, scheme):
        return {"url": self.service(scheme).url}

    def rules(self, id, rules):
        self.servers[id].rules = [Rule(**rule) for rule in rules]
        self.servers[id].log = []

    def log(self, id):
        fields = ("method", "target", "headers", "port", "size", "status")
        return [{name: getattr(r, name) for name in fields} for r in self.servers[id].log]

    def uploads(self, id):
        return self.service("s3").open_uploads(self.servers[id].bucket)

    def close(self, id):
        self.servers[id].close()


def main():
    foreign = ("AWS_", "GOOGLE_", "GCE_", "CLOUDSDK_", "STORAGE_EMULATOR_", "FSSPEC_")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and not name.lower().endswith("_proxy")
    }
    with contextlib.ExitStack() as stack:
        environment.update(
            HEADRACE_TEST_SERVERS=FaultServer(Orders(stack)).url,
            HEADRACE_TEST_SECRET=SECRET_KEY,
            AWS_EC2_METADATA_DISABLED="true",
            AWS_CONFIG_FILE=os.devnull,
            AWS_SHARED_CREDENTIALS_FILE=os.devnull,
            CLOUDSDK_CONFIG=os.devnull,
            FSSPEC_CONFIG_DIR=os.devnull,
            GCE_METADATA_HOST="127.0.0.1:9",
            NETRC=os.devnull,
        )
        return subprocess.run(sys.argv[1:], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
