"""Checks an installed headrace, from a bare environment: installed.py CHECK..."""

import os
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import files
from pathlib import Path

import numpy as np

import headrace as hr

VALUES = np.arange(64 * 256 * 256, dtype="u4").reshape(64, 256, 256) % 1009
DEBIAN_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
RED_HAT_CERTIFICATES = "/etc/pki/tls/certs/ca-bundle.crt"
SYSTEM_LIBRARY = re.compile(
    r"(ld-linux[\w-]*|lib(c|m|dl|rt|pthread|resolv|z|expat|gcc_s|stdc\+\+))\.so"
)


def job():
    for path in (hr.__file__, shutil.which("headrace")):
        assert path and Path(path).is_relative_to(sys.prefix), f"{path} is not in the venv"
    assert Path(hr.__file__).with_name("py.typed").is_file()
    hr.copy(VALUES, "a.zarr", format="zarr2", chunks=(1, 256, 256))
    flags = ["--chunks", "32,32,32", "--shards", "64,128,128", "--memory", "64MiB", "--quiet"]
    subprocess.run(["headrace", "copy", "a.zarr", "b.zarr", *flags], check=True)
    np.testing.assert_array_equal(hr.open("b.zarr")[...], VALUES)


def bundle():
    """The package and the command need only what every Linux has, and the licences are there."""
    ours = [file.locate().resolve() for file in files("headrace")]
    programs = [path for path in ours if path.read_bytes().startswith(b"\x7fELF")]
    assert {"headrace", "_native"} <= {path.name.partition(".")[0] for path in programs}
    for program in programs:
        assert b"/wheel/build/" not in program.read_bytes(), f"{program} names the build's folders"
        listing = subprocess.check_output(["ldd", program], text=True)
        for needed in map(Path, re.findall(r"=> (\S+)", listing)):
            assert needed.resolve() in ours or SYSTEM_LIBRARY.match(needed.name), (program, needed)
    licences = {path.parent.name for path in ours if path.parent.parent.name == "bundled"}
    assert {"blosc", "hdf5", "libcurl", "libtiff", "openssl", "zstd"} <= licences
    assert {"fmt", "libstdcxx-devel_linux-64", "nanobind", "nlohmann_json"} <= licences
    # The module's own libstdc++ must not mix with another one in the process.
    symbols = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", hr._native.__file__]
    assert subprocess.check_output(symbols, text=True).split() == ["PyInit__native"]


def old_glibc():
    """The process really has the old libraries that install-check.sh gave it."""
    assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"
    loaded = set(re.findall(r"libstdc\+\+\S+", Path("/proc/self/maps").read_text()))
    assert loaded == {"libstdc++.so.6.0.25"}, loaded


NEIGHBOURS = """
import {first}, {second}
import numpy as np

values = np.arange(6000, dtype="i4").reshape(60, 100)
with h5py.File("a.h5", "w") as file:
    file.create_dataset("x", data=values, compression="gzip", scaleoffset=0)
with netCDF4.Dataset("a.nc", "w") as file:
    dims = [file.createDimension(*pair) for pair in zip("yx", values.shape)]
    file.createVariable("v", "i4", dims, zlib=True)[:] = values
with h5py.File("a.h5") as theirs, netCDF4.Dataset("a.nc") as others:
    for found in (headrace.open("a.h5/x"), theirs["x"], headrace.open("a.nc/v"), others["v"]):
        np.testing.assert_array_equal(found[...], values)
headrace.copy(values, "c.zarr", format="zarr2", codec="blosc-zstd", overwrite=True)
assert numcodecs.Blosc().decode(open("c.zarr/0.0", "rb").read()) == values.tobytes()
"""


def neighbours():
    """They bring their own copies of libhdf5 and c-blosc, whichever is imported first."""
    order = ["headrace", "h5py, netCDF4, numcodecs"]
    for first, second in (order, order[::-1]):
        code = NEIGHBOURS.format(first=first, second=second)
        subprocess.run([sys.executable, "-c", code], check=True)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def certificates():
    """A server is trusted once the system's bundle names it, in a mount namespace of our own."""
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=a"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    hr.copy(VALUES[0], "served.zarr")
    with ThreadingHTTPServer(("127.0.0.1", 0), Quiet) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handle_error = lambda *_: None  # Clients exit without closing TLS.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}/served.zarr"
        verify = [
            sys.executable,
            "-c",
            f"import headrace as h; assert h.verify({url!r}, 'served.zarr')",
        ]
        refused = subprocess.run(verify, capture_output=True, text=True, check=False)
        assert refused.returncode != 0 and "certificate" in refused.stderr, refused.stderr
        script = 'mount -t tmpfs none /etc && install -D cert.pem "$0" && exec "$@"'
        namespace = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script]
        for path in (DEBIAN_CERTIFICATES, RED_HAT_CERTIFICATES):
            subprocess.run([*namespace, path, *verify], check=True)
        server.shutdown()


if __name__ == "__main__":
    checks = {check.__name__: check for check in (job, bundle, old_glibc, neighbours, certificates)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:]:
            checks[name]()
