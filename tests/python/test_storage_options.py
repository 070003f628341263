"""Storage options and the credentials callable, against a web server on loopback."""

import gc
import pickle
import signal
import threading
import time
import traceback
import weakref
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import headrace as hr
from children import run_python
from samples import assert_same, ramp, stored

VALUES = ramp((16, 16), "u2")


class Guarded(SimpleHTTPRequestHandler):
    def send_head(self):
        if self.headers["Authorization"] == f"Bearer {self.server.token}":
            return super().send_head()
        self.send_error(401)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, path):
    stored(path, VALUES, chunks=(8, 8))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=tmp_path)) as server:
        server.token, server.url = "s3cret", f"http://127.0.0.1:{server.server_port}/a.zarr"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_options_reach_the_store_and_survive_pickling_but_are_not_shown(server, tmp_path):
    options = {"token": "s3cret", "ca_bundle": None}
    array = pickle.loads(pickle.dumps(hr.open(server.url + "?sig=s3cret", "r", options)))
    assert_same(array[...], VALUES)
    assert "s3cret" not in repr(array) + repr(hr.plan(array, tmp_path / "b"))
    hr.copy(server.url, tmp_path / "b", src_options=options)
    assert hr.verify(tmp_path / "b", server.url, dst_options=options)
    assert hr.verify(array, tmp_path / "b")
    with pytest.raises(PermissionError):
        hr.open(server.url)


@pytest.mark.parametrize(
    "expiry",
    [None, time.time() + 86400.5, datetime.now(UTC) + timedelta(days=1)],
    ids=["never", "seconds", "datetime"],
)
def test_the_callable_is_asked_once_and_again_when_its_token_is_turned_down(server, expiry):
    given = []

    def credentials():
        given.append(server.token)
        return {"token": server.token, "expiry": expiry}

    array = hr.open(server.url, storage_options={"credentials": credentials})
    assert_same(array[...], VALUES)
    assert given == ["s3cret"]
    server.token = "newer"
    assert hr.verify(array)  # A read would come from the cache.
    assert given == ["s3cret", "newer"]


def test_a_failing_callable_gives_an_error_without_its_text(server):
    def credentials():
        raise LookupError(server.token)

    with pytest.raises(hr.AccessError, match="LookupError") as caught:
        hr.open(server.url, storage_options={"credentials": credentials})
    assert server.token not in "".join(traceback.format_exception(caught.value))
    with pytest.raises(hr.AccessError, match="dict"):
        hr.open(server.url, storage_options={"credentials": lambda: server.token})


def test_ctrl_c_during_the_callable_comes_out(server):
    def credentials():
        signal.default_int_handler(signal.SIGINT, None)

    with pytest.raises(KeyboardInterrupt):
        hr.open(server.url, storage_options={"credentials": credentials})


def test_an_object_that_supplies_its_own_credentials_is_freed(server):
    class Client:
        def __init__(self):
            self.array = hr.open(server.url, storage_options={"credentials": self.credentials})

        def credentials(self):
            return {"token": server.token}

    client = weakref.ref(Client())
    gc.collect()
    assert client() is None


def test_python_exits_cleanly_while_a_library_thread_is_in_the_callable(server):
    code = """
        import threading, time

        waiting = threading.Event()

        def credentials():
            while "array" in globals():
                waiting.set()
                time.sleep(0.001)
            return {"token": "s3cret", "expiry": 0}

        def read():
            while True:
                hr.verify(array)

        class Lingering:
            # On Windows, time.sleep() fails this late in the exit.
            def __del__(self, lock=threading.Lock()):
                lock.acquire()
                lock.acquire(timeout=0.2)

        array = hr.open(sys.argv[1], storage_options={"credentials": credentials})
        threading.Thread(target=read, daemon=True).start()
        print(waiting.wait(60))
        sys.modules["lingering"] = Lingering()
    """
    assert run_python(code, server.url) == "True\n"
