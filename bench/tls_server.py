"""An nginx on loopback that serves a folder over HTTPS, with a certificate made for the run."""

import getpass
import grp
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inputs import Server, free_port

# Both clients get HTTP/1.1 and the same cipher.
CONFIGURATION = """
daemon off; user {user} {group}; worker_processes auto; pid nginx.pid; events {{}}
http {{
  access_log off; keepalive_requests 100000; output_buffers 1 256k;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port} ssl reuseport; root "{root}";
    ssl_certificate cert.pem; ssl_certificate_key key.pem;
    ssl_protocols TLSv1.3; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
  }}
}}
"""
CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    " -keyout key.pem -out cert.pem -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    " -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth"
)


@contextmanager
def tls_server(root: Path) -> Iterator[Server]:
    nginx = next(Path(sys.prefix, "nginx").glob("**/sbin/nginx"), None) or shutil.which("nginx")
    if not nginx:
        raise SystemExit("found no nginx. Run `scripts/setup.sh --peers`.")
    port, owner = free_port(), {"user": getpass.getuser(), "group": grp.getgrgid(os.getgid())[0]}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(CERTIFY.split(), cwd=folder, check=True, capture_output=True)
        Path(folder, "nginx.conf").write_text(CONFIGURATION.format(port=port, root=root, **owner))
        command = [nginx, "-p", folder, "-c", "nginx.conf", "-e", f"{folder}/error.log"]
        with subprocess.Popen(command) as server:
            try:
                while server.poll() is None:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.05)
                else:
                    raise SystemExit("nginx did not start")
                yield Server(f"https://127.0.0.1:{port}", root, ca_file=f"{folder}/cert.pem")
            finally:
                server.terminate()
