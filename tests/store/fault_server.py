"""A loopback HTTP server that misbehaves on request, in front of any backend, and keeps a log.

A backend is a function from a Request to a Reply: `files`, `forward_to`, or a test's own.
"""

import contextlib
import gzip
import http.client
import itertools
import re
import socket
import struct
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

# "lost" lets the request take effect, and drops the reply.
FAILURES = ("429", "500", "503", "reset", "short", "stall", "lost")
HOP_HEADERS = ("connection", "content-length", "expect", "proxy-connection", "transfer-encoding")
USED_ADDRESSES = set()


@dataclass
class Request:
    method: str
    target: str
    headers: dict  # With names in lower case.
    body: bytes
    port: int = 0  # The client's, which tells its connections apart.
    time: float = 0
    size: int = 0  # Of the body, which the log keeps only if it is small.
    status: int = 0
    reply_size: int = 0
    faults: tuple = ()

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)


@dataclass
class Reply:
    status: int = 200
    body: bytes | str = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Rule:
    """Applies to every `every`th request whose "METHOD target" matches, after the first `skip`."""

    match: str = ""
    fault: str = ""  # One of FAILURES or of those in Handler; "any" takes FAILURES in turn.
    reply: dict | None = None  # A Reply's fields: this answers instead of the backend.
    drop: tuple = ()  # Headers that are taken out of the request and the reply.
    skip: int = 0
    every: int = 1
    times: int | None = None
    gather: int = 0  # Holds requests until this many have come.
    seen: int = 0
    used: int = 0

    def applies(self, request):
        if self.used == self.times or not re.search(
            self.match, f"{request.method} {request.target}"
        ):
            return False
        self.seen += 1
        if self.seen <= self.skip or (self.seen - self.skip) % self.every:
            return False
        self.used += 1
        return True


def files(folder):
    """Serves a folder, with ranges and ETags."""
    root = Path(folder).resolve()

    def backend(request):
        path = (root / request.path.lstrip("/")).resolve()
        if not (path.is_relative_to(root) and path.is_file()):
            return Reply(404)
        stat, data = path.stat(), path.read_bytes()
        headers = {"etag": f'"{stat.st_ino}-{stat.st_mtime_ns}"'}
        if request.headers.get("if-match", headers["etag"]) != headers["etag"]:
            return Reply(412)
        return ranged(request, data, headers)

    return backend


def ranged(request, data, headers):
    found = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("range", ""))
    if not found:
        return Reply(200, data, headers)
    first, last = found.groups()
    start = int(first) if first else max(0, len(data) - int(last))
    stop = min(len(data), int(last) + 1) if first and last else len(data)
    if start >= stop:
        return Reply(416, b"", {"content-range": f"bytes */{len(data)}"})
    headers["content-range"] = f"bytes {start}-{stop - 1}/{len(data)}"
    return Reply(206, data[start:stop], headers)


def forward_to(url):
    """Passes requests on with their Host header, so that signatures hold."""

    def backend(request):
        parts = urlsplit(request.target)
        target = parts._replace(scheme="", netloc="").geturl()
        with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
            headers = {k: v for k, v in request.headers.items() if k not in HOP_HEADERS}
            connection.request(request.method, target, request.body or None, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), {k.lower(): v for k, v in reply.getheaders()})

    return backend


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        size = int(self.headers.get("content-length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(size)
        if len(body) < size:
            return self.reset()
        port = self.client_address[1]
        request = Request(self.command, self.path, headers, body, port, time.monotonic(), size)
        rules = self.server.admit(request)
        try:
            self.answer(request, rules)
        finally:
            request.body = request.body if size < 1 << 16 else b""

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def answer(self, request, rules):
        faults = request.faults
        if "stall" in faults:
            self.rfile.read(1)  # Returns when the client hangs up.
        if "stall" in faults or "reset" in faults:
            return self.reset()
        dropped = [name for rule in rules for name in rule.drop]
        request.headers = {k: v for k, v in request.headers.items() if k not in dropped}
        canned = [Reply(**rule.reply) for rule in rules if rule.reply]
        canned += [Reply(int(fault)) for fault in faults if fault.isdigit()]
        reply = canned[0] if canned else self.ask_backend(request)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        request.status, request.reply_size = reply.status, len(body)
        if "lost" in faults or "keep-1MiB" in faults or ("short" in faults and not body):
            return self.reset()

        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name not in dropped and name not in HOP_HEADERS:
                self.send_header(
                    name, "W/" + value if name == "etag" and "weak" in faults else value
                )
        if "chunked" in faults:
            self.send_header("transfer-encoding", "chunked")
            body = (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
        elif "no-length" in faults:
            self.send_header("connection", "close")
        elif reply.status != 204:
            self.send_header("content-length", str(len(body)))
        self.end_headers()
        if "short" in faults:
            body = body[: len(body) // 2]
            self.close_connection = True
        if request.method != "HEAD":
            self.wfile.write(body)

    def ask_backend(self, request):
        faults, headers = request.faults, dict(request.headers)
        body = request.body
        if "corrupt" in faults:
            middle = len(body) // 2
            body = body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]
        if "keep-1MiB" in faults:  # What GCS does with a resumable upload that breaks off.
            headers["content-range"] = f"bytes 0-{(1 << 20) - 1}/{len(body)}"
            body = body[: 1 << 20]
        wanted = headers.get("range", "")
        if "gzip" in faults or ("no-suffix" in faults and "=-" in wanted):
            headers.pop("range", None)
        if "cap-1000" in faults and (found := re.fullmatch(r"bytes=(\d+)-(\d+)", wanted)):
            headers["range"] = f"bytes={found[1]}-{min(int(found[2]), int(found[1]) + 999)}"
        reply = self.server.backend(Request(request.method, request.target, headers, body))
        if "no-suffix" in faults:
            reply.headers["accept-ranges"] = "bytes"
        if "gzip" in faults and reply.status == 200:  # As if it were stored so.
            reply.headers["content-encoding"] = "gzip"
            reply = ranged(request, gzip.compress(reply.body, 1, mtime=0), reply.headers)
        return reply

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True


class FaultServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, backend, rules=(), tls=None, handler=Handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.backend, self.rules, self.tls = backend, list(rules), tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.log = []
        self.changed = threading.Condition()
        self.failures = itertools.cycle(FAILURES)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        # Clients remember what they have learnt about a port, so none is used twice.
        self.socket.bind(self.server_address)
        while self.socket.getsockname() in USED_ADDRESSES:
            self.socket.close()
            self.socket = socket.socket()
            self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()
        USED_ADDRESSES.add(self.server_address)

    def admit(self, request):
        with self.changed:
            rules = [rule for rule in self.rules if rule.applies(request)]
            faults = [rule.fault for rule in rules if rule.fault]
            request.faults = tuple(next(self.failures) if f == "any" else f for f in faults)
            self.log.append(request)
            for rule in rules:
                if rule.used == rule.gather:
                    self.changed.notify_all()
                if not self.changed.wait_for(lambda r=rule: r.used >= r.gather, timeout=30):
                    request.faults = ("400",)
        return rules

    def requests(self, match=""):
        return [r for r in self.log if re.search(match, f"{r.method} {r.target}")]

    def finish_request(self, request, client_address):
        # Clients hang up as they please.
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if self.tls:
                request = stack.enter_context(self.tls.wrap_socket(request, server_side=True))
            super().finish_request(request, client_address)

    def shutdown_request(self, request):
        self.close_request(request)  # An orderly shutdown first would turn a reset into an end.

    def close(self):
        self.shutdown()
        self.socket.close()
