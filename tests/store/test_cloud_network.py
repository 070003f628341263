"""TLS, proxies, forks, and secrets that must stay secret."""

import selectors
import socket
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr
from cloud_arrays import flags, headrace, measured_copy, noise, write_v2
from cloud_services import SECRET_KEY
from fault_server import Handler, Reply, Request, Rule, files


@pytest.fixture
def values(tmp_path):
    return write_v2(tmp_path / "a", noise((16, 100)), (1, 100))


@pytest.fixture
def trusting(certificate):
    return {"ca_bundle": certificate / "cert.pem"}


def test_tls_is_verified_by_authority_and_by_name(serve, tmp_path, values, tls, trusting):
    server = serve(files(tmp_path), tls=tls)
    assert np.array_equal(hr.open(f"{server.url}/a", storage_options=trusting)[...], values)
    server.log.clear()
    # The open connections of the first store must not vouch for this one.
    with pytest.raises(OSError, match=r"certificate cannot be verified.*ca_bundle"):
        hr.open(f"{server.url}/a")
    with pytest.raises(OSError, match="certificate cannot be verified"):
        hr.open(f"{server.url}/a".replace("127.0.0.1", "localhost"), storage_options=trusting)
    with pytest.raises(ValueError, match="cannot be read as PEM"):
        hr.open(f"{server.url}/a", storage_options={"ca_bundle": tmp_path / "a/.zarray"})
    assert server.log == []


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"])
def test_the_environment_can_name_the_authority(
    serve, tmp_path, values, tls, certificate, monkeypatch, name
):
    for other in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(other, raising=False)
    monkeypatch.setenv(name, str(certificate / "cert.pem"))
    done = headrace("verify", serve(files(tmp_path), tls=tls).url + "/a", tmp_path / "a")
    assert done.returncode == 0, done.stderr


def test_a_redirect_never_leaves_tls(serve, tmp_path, tls, trusting):
    plain = serve(files(tmp_path))
    secure = serve(lambda r: Reply(302, "", {"location": plain.url + r.target}), tls=tls)
    with pytest.raises(OSError, match="from https to http"):
        hr.open(f"{secure.url}/a", storage_options=trusting)
    assert plain.log == []


@pytest.mark.posix("Wine makes a megabyte of each thread's stack resident")
def test_many_tls_connections_fit_the_memory_limit(serve, tmp_path, tls, trusting):
    values = write_v2(tmp_path / "a", noise((400, 1 << 16)), (1, 1 << 16))
    server = serve(files(tmp_path), [Rule(r"/[1-9]\d*\.0", gather=16)], tls=tls)
    arguments = [f"{server.url}/a", tmp_path / "b", "--codec=none", "--no-sync", "--memory=64MiB"]
    _, peak = measured_copy(tmp_path, *arguments, *flags("src", {**trusting, "timeout": 60}))
    assert peak <= 64 << 20
    assert np.array_equal(hr.open(tmp_path / "b")[...], values)


class Tunnel(Handler):
    def do_CONNECT(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.log.append(Request("CONNECT", self.path, headers, b""))
        self.close_connection = True
        if headers.get("proxy-authorization") != "Basic bWU6cmlnaHQ=":
            return self.send_error(407)
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            # Not select(), which on Linux fails once the process has descriptors beyond 1023.
            ends = selectors.DefaultSelector()
            for end in (far, self.connection):
                ends.register(end, selectors.EVENT_READ)
            while True:
                end = ends.select()[0][0].fileobj
                if not (data := end.recv(1 << 16)):
                    return None
                (far if end is self.connection else self.connection).sendall(data)


def test_https_goes_through_the_proxy(serve, tmp_path, values, tls, trusting, monkeypatch):
    server, proxy = serve(files(tmp_path), tls=tls), serve(None, handler=Tunnel)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:wr0ng@"))
    with pytest.raises(OSError, match="the proxy answered HTTP 407") as caught:
        hr.open(f"{server.url}/a", storage_options=trusting)
    assert "wr0ng" not in str(caught.value)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:right@"))
    assert np.array_equal(hr.open(f"{server.url}/a", storage_options=trusting)[...], values)
    assert {request.target for request in proxy.log} == {server.url.removeprefix("https://")}
    assert len(proxy.log) > 1


def test_http_goes_through_the_proxy_unless_it_is_exempt(serve, tmp_path, values, monkeypatch):
    server, proxy = serve(files(tmp_path)), serve(files(tmp_path))
    monkeypatch.setenv("http_proxy", proxy.url)
    assert np.array_equal(hr.open(f"{server.url}/a")[...], values)
    assert server.log == []
    proxy.log.clear()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert np.array_equal(hr.open(f"{server.url}/a")[...], values)
    assert proxy.log == []


def test_an_endpoint_that_is_not_there_fails_soon_with_the_way_out():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        endpoint = f"--src-option=endpoint=http://127.0.0.1:{unused.getsockname()[1]}"
        done = headrace("info", "s3://bucket/a", endpoint)
    assert done.returncode == 1
    assert "s3://bucket/a" in done.stderr
    assert "Check the address" in done.stderr


FORKING = """
import os, sys, threading
import headrace as hr

options = {"ca_bundle": sys.argv[2]}
parents = hr.open(sys.argv[1] + "?parent", storage_options=options)
shared = hr.open(sys.argv[1] + "?child", storage_options=options)
expected, done = parents[...], threading.Event()
print("opened", flush=True)
input()

def keep_busy():
    while not done.is_set():
        # Unlike a small read, this never comes from the cache.
        if not hr.verify(parents):
            os._exit(3)

thread = threading.Thread(target=keep_busy)
thread.start()
codes = []
for _ in range(10):
    if (child := os.fork()) == 0:
        os._exit(0 if (shared[...] == expected).all() else 4)
    codes.append(os.waitpid(child, 0)[1])
done.set()
thread.join()
sys.exit(any(codes))
"""


@pytest.mark.posix("forks")
def test_a_forked_child_makes_its_own_connections(serve, tmp_path, values, tls, certificate):
    server = serve(files(tmp_path), tls=tls)
    command = [sys.executable, "-c", FORKING, f"{server.url}/a", certificate / "cert.pem"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"opened\n"
            inherited = {request.port for request in server.log}
            server.log.clear()
            process.communicate(b"\n", timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0
    assert len(server.requests(r"\?child")) >= 160
    assert not inherited & {request.port for request in server.requests(r"\?child")}
    assert inherited & {request.port for request in server.requests(r"\?parent")}


def test_no_secret_reaches_a_log_an_error_a_journal_or_a_repr(minio, serve, tmp_path, values):
    web = serve(files(tmp_path))
    source = web.url.replace("//", "//me:pa55word@") + "/a?signature=s1gnature"
    bucket = minio.new_bucket()
    # The job fails late, and so leaves its journal behind.
    front = serve(minio.backend, [Rule("^PUT .*/c/9/0", "403")])
    destination = [f"s3://{bucket}/out", *flags("dst", minio.options(front.url))]

    runs = [
        headrace("copy", source, *destination, "--dry-run"),
        headrace("copy", source, *destination, "--log=debug"),
        headrace("info", source),
        headrace("info", source, "--json"),
        headrace("info", source.replace("/a?", "/absent?")),
        headrace("copy", tmp_path / "a", source),
    ]
    assert [done.returncode for done in runs] == [0, 1, 0, 0, 1, 1]
    texts = [done.stdout + done.stderr for done in runs]
    assert any(".headrace-" in key for key in minio.sizes(bucket))
    texts += [key + str(minio.get(bucket, key)) for key in minio.sizes(bucket)]
    texts += [repr(hr.open(source)), repr(hr.plan(source, tmp_path / "b"))]
    texts += [str(hr.plan(source, tmp_path / "b")), repr(hr.verify(source))]
    for secret in ("pa55word", "s1gnature", SECRET_KEY):
        assert not [text for text in texts if secret in text]


def test_a_servers_words_lose_their_secrets_and_control_characters(serve):
    def echo(request):
        token = request.headers["x-amz-security-token"]
        text = f"<Code>InvalidToken</Code><Message>\x1b[2J{token}?</Message><Token>{token}</Token>"
        return Reply(400, f"<Error>{text}</Error>")

    options = {"access_key_id": "key", "secret_access_key": "s3cr3t", "session_token": "t0ken"}
    with pytest.raises(PermissionError, match=r"\[hidden\]\?.*Renew") as caught:
        hr.open("s3://bucket/a", storage_options={"endpoint": serve(echo).url, **options})
    assert "t0ken" not in str(caught.value)
    assert "\x1b" not in str(caught.value)
