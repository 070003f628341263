"""headrace.exe trusts the authorities in the Windows certificate store, and no others."""

import hashlib
import os
import ssl
import subprocess
from contextlib import contextmanager

import pytest

from children import PATIENCE
from fault_server import files
from under_wine import assert_holds, create, frames, refused, run

ROOTS = r"HKLM\Software\Microsoft\SystemCertificates\Root\Certificates"
ADD_ROOT = """
import ctypes, sys
der, crypt32 = sys.stdin.buffer.read(), ctypes.windll.crypt32
crypt32.CertOpenStore.restype = ctypes.c_void_p
SYSTEM_STORE, LOCAL_MACHINE, X509, REPLACE = ctypes.c_void_p(10), 2 << 16, 1, 3
store = ctypes.c_void_p(crypt32.CertOpenStore(SYSTEM_STORE, 0, None, LOCAL_MACHINE, "Root"))
assert crypt32.CertAddEncodedCertificateToStore(store, X509, der, len(der), REPLACE, None)
assert crypt32.CertCloseStore(store, 0)
"""


@contextmanager
def in_the_store(pem_file):
    """That of the tests' own Wine prefix."""
    der = ssl.PEM_cert_to_DER_cert(pem_file.read_text())
    python = os.environ["HEADRACE_ENV"] + "/windows/python/python.exe"
    command = ["wine", python, "-c", ADD_ROOT]
    added = subprocess.run(command, input=der, capture_output=True, timeout=PATIENCE)
    assert added.returncode == 0, added.stderr
    try:
        yield
    finally:
        key = ROOTS + "\\" + hashlib.sha1(der).hexdigest().upper()
        subprocess.run(["wine", "reg", "delete", key, "/f"], check=True, timeout=PATIENCE)


@pytest.fixture
def server(serve, disk, tls, monkeypatch):
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    create("a", frames(4), (1, 64, 64))
    return serve(files(disk), tls=tls)


def test_a_server_is_trusted_only_while_its_authority_is_in_the_store(server, certificate):
    assert "certificate cannot be verified" in refused(f"copy {server.url}/a b")
    assert server.log == []
    with in_the_store(certificate / "cert.pem"):
        run(f"copy {server.url}/a b")
        other_name = server.url.replace("127.0.0.1", "localhost")
        assert "certificate cannot be verified" in refused(f"copy {other_name}/a c")
    assert_holds("b", frames(4))
    assert "certificate cannot be verified" in refused(f"copy {server.url}/a c")
