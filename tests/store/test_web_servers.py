"""Redirectors, quotas, logins and signed URLs."""

import base64
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from fault_server import Reply, Rule, files
from samples import assert_same, noise, stored

pytestmark = pytest.mark.usefixtures("without_sync", "in_tmp_path")

VALUES = noise((40, 1 << 16), "u1")


@pytest.fixture
def origin(serve):
    stored("a", VALUES, chunks=(1, 1 << 16), shards=VALUES.shape, codec=None)
    return serve(files("."))


def redirector(serve, origin, cache_control):
    def backend(request):
        place = f"{origin.url}{request.path}?signature={server.signature}"
        return Reply(302, b"", {"location": place, "cache-control": cache_control})

    server = serve(backend)
    server.signature = 1
    return server


def test_a_redirect_is_followed_once_for_all_ranges(serve, origin):
    front = redirector(serve, origin, "no-store")
    assert_same(hr.open(f"{front.url}/a")[::8], VALUES[::8])
    assert len(front.requests("/c/")) == 1 < len(origin.requests("/c/"))


def test_a_remembered_place_that_has_expired_is_asked_for_again(serve, origin):
    front = redirector(serve, origin, "max-age=3600")
    array = hr.open(f"{front.url}/a")
    array[0]
    origin.rules.append(Rule("signature=1", reply={"status": 403}))
    front.signature = 2
    assert_same(array[8], VALUES[8])


@pytest.mark.parametrize("headers", [{"ratelimit": '"api";r=0;t=1'}, {"retry-after": "1"}], ids=str)
def test_a_quota_is_waited_out(origin, headers):
    origin.rules.append(Rule("zarr.json", reply={"status": 429, "headers": headers}, times=1))
    hr.open(f"{origin.url}/a")
    refused, granted = origin.requests("zarr.json")
    assert granted.time - refused.time >= 1


def test_a_429_is_retried_by_time_and_not_by_count(origin):
    headers = {"retry-after": "0"}
    origin.rules.append(Rule("zarr.json", reply={"status": 429, "headers": headers}, times=4))
    with pytest.raises(OSError, match="429"):
        hr.open(f"{origin.url}/a", storage_options={"retries": 1})
    assert hr.open(f"{origin.url}/a").shape == VALUES.shape
    tomorrow = {"status": 429, "headers": {"ratelimit": '"day";r=0;t=80000'}}
    origin.rules.append(Rule(reply=tomorrow))
    with pytest.raises(OSError, match="429"):
        hr.open(f"{origin.url}/a")


def test_a_login_by_netrc_and_cookie(serve, origin, monkeypatch):
    secret = "Basic " + base64.b64encode(b"reader:s3cret").decode()

    def log_in(request):
        if request.headers.get("authorization") != secret:
            return Reply(401, b"", {"www-authenticate": 'Basic realm="data"'})
        return Reply(302, b"", {"location": data.url + request.path, "set-cookie": "in=1; Path=/"})

    def guard(request):
        if request.headers.get("cookie") == "in=1":
            return origin.backend(request)
        return Reply(302, b"", {"location": login.url + request.path})

    login, data = serve(log_in), serve(guard)
    with pytest.raises(PermissionError, match="netrc"):
        hr.open(f"{data.url}/a")
    Path("netrc").write_text("machine 127.0.0.1 login reader password s3cret\n")
    monkeypatch.setenv("NETRC", str(Path("netrc").resolve()))
    array = hr.open(f"{data.url}/a")
    login.log.clear()
    assert_same(array[3], VALUES[3])
    assert login.log == []


def test_a_server_that_takes_ranges_but_no_suffix_is_read_in_ranges(origin):
    def like_azure(request):
        if "=-" in request.headers.get("range", ""):
            del request.headers["range"]
        return plain(request)

    plain, origin.backend = origin.backend, like_azure
    array = hr.open(f"{origin.url}/a")
    assert_same(array[7], VALUES[7])
    assert any(request.reply_size == 1 << 16 for request in origin.log)


def test_a_signature_that_expires_is_never_fill(serve):
    array = stored("a", np.arange(1, 41, dtype="u2"), chunks=1)
    array[5] = 0
    objects = files(".")

    def signed(request):
        reply = objects(request)
        return Reply(403) if reply.status == 404 or server.expired else reply

    server = serve(signed)
    server.expired = False
    remote = hr.open(f"{server.url}/a?signature=1", storage_options={"missing": 403})
    assert remote[4:7].tolist() == [5, 0, 7]
    server.expired = True
    with pytest.raises(PermissionError, match="expired"):
        remote[20:]


def test_headers_go_to_the_named_server_alone(serve, origin):
    front = redirector(serve, origin, "no-store")
    hr.open(f"{front.url}/a", storage_options={"header.X-Api-Key": "key"})[0]
    assert {request.headers.get("x-api-key") for request in front.log} == {"key"}
    assert {request.headers.get("x-api-key") for request in origin.log} == {None}


def test_no_more_requests_are_in_flight_than_the_option_allows(serve):
    stored("a", np.arange(1, 41, dtype="u2"), chunks=1)
    objects, room, crowded = files("."), threading.Semaphore(3), []

    def count(request):
        if not room.acquire(blocking=False):
            crowded.append(request)
            return objects(request)
        time.sleep(0.01)
        room.release()
        return objects(request)

    assert hr.open(f"{serve(count).url}/a", storage_options={"requests": 3})[...].all()
    assert crowded == []
