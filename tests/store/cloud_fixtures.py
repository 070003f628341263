"""Servers for any test. All of them listen on loopback."""

import json
import os
import ssl
import subprocess

import pytest

from cloud_services import FakeGcs, Minio, MissingProgramError
from fault_server import FaultServer, Request, files, forward_to


def borrowed_url(kind):
    """Under Wine, the servers are Linux programs that with_servers.py runs for us."""
    if orders := os.environ.get("HEADRACE_TEST_SERVERS"):
        order = Request("POST", "/borrow", {}, json.dumps({"scheme": kind.scheme}).encode())
        answer = json.loads(forward_to(orders)(order).body)
        if "missing" in answer:
            raise MissingProgramError(answer["missing"])
        return answer["url"]
    return None


def run_service(kind):
    try:
        service = kind(borrowed_url(kind))
    except MissingProgramError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    with service:
        yield service


@pytest.fixture(scope="session")
def minio():
    yield from run_service(Minio)


@pytest.fixture(scope="session")
def gcs():
    yield from run_service(FakeGcs)


@pytest.fixture(params=["minio", "gcs"])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """Starts a FaultServer, which ends with the test."""
    servers = []

    def start(*arguments, **keywords):
        servers.append(FaultServer(*arguments, **keywords))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def web(serve, tmp_path):
    """A web server for the test's folder, which logs its requests."""
    return serve(files(tmp_path))


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A folder with key.pem, and cert.pem for 127.0.0.1, which no authority has signed."""
    folder = tmp_path_factory.mktemp("certificate")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem "
        "-subj /CN=headrace-test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate / "cert.pem", certificate / "key.pem")
    return context
