"""A private nginx on loopback that passes every request on, or answers it at the least cost."""

import contextlib
import http.client
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import trustme

from loadtests.harness import HOST, NotMeasured

_TOOLS = Path(__file__).parent.parent / ".tools"
_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 2048; }}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    {blocks}
}}
"""
_PROXY = """
    upstream service {{ server {host}:{upstream}; keepalive 64; }}
    server {{
        listen {host}:{port} {ssl} http2;
        {directives}
        location / {{
            proxy_pass http://service;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
        }}
    }}
"""
_CANNED = """
    server {{
        listen {host}:{port} backlog=2048;
        keepalive_requests 100000000;
        default_type application/json;
        location / {{ return 200 '{{"id": 7, "title": "a task", "state": "open"}}'; }}
        location = /count {{ stub_status; }}
    }}
"""


def find(program: str) -> str | None:
    own = [str(_TOOLS / program / folder) for folder in ("bin", "sbin")]
    return shutil.which(program, path=os.pathsep.join([*own, *os.get_exec_path(), "/usr/sbin"]))


def certify(project: Path) -> Path:
    """Makes the project trust a new certificate for loopback, and gives the file that holds it with its key."""
    authority, pem = trustme.CA(), project / "server.pem"
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(project / "ca.pem")
    (project / ".gauntlet").mkdir(exist_ok=True)
    (project / ".gauntlet" / "config.yaml").write_text("tls: {ca_file: ca.pem}\n")
    return pem


def nginx(upstream: int, pem: Path | None, directives: str = "") -> contextlib.AbstractContextManager[str]:
    """Gives the URL. `directives` go in the server block."""
    if pem:
        directives += f' ssl_certificate "{pem}"; ssl_certificate_key "{pem}";'
    return _serve(
        _PROXY, "https" if pem else "http", upstream=upstream, ssl="ssl" if pem else "", directives=directives
    )


def canned() -> contextlib.AbstractContextManager[str]:
    """Gives the URL of an HTTP/1.1 server that answers everything with the same task."""
    return _serve(_CANNED, "http")


@contextlib.contextmanager
def counting(url: str, requests: int) -> Iterator[None]:
    """The canned server must get exactly so many requests meanwhile."""
    before = _count(url)
    yield
    if (seen := _count(url) - before - 1) != requests:
        raise NotMeasured(f"the server saw {seen:,} requests, and {requests:,} were due.")


def _count(url: str) -> int:
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=5)) as connection:
        connection.request("GET", "/count")
        return int(connection.getresponse().read().splitlines()[2].split()[2])


@contextlib.contextmanager
def _serve(blocks: str, scheme: str, **values: object) -> Iterator[str]:
    if not (program := find("nginx")):
        raise NotMeasured("nginx is missing. Run .ci/install-servers.")
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "nginx.conf")
        config.write_text(_CONFIG.format(blocks=blocks.format(host=HOST, port=port, **values)))
        with subprocess.Popen([program, "-p", folder, "-c", config, "-e", "stderr"]) as process:
            try:
                # nginx writes this file once it listens.
                while not Path(folder, "nginx.pid").exists():
                    if process.poll() is not None:
                        raise NotMeasured("nginx did not start.")
                    time.sleep(0.01)
                yield f"{scheme}://{HOST}:{port}"
            finally:
                process.kill()
