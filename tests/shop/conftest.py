import contextlib
import os
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest


@contextlib.contextmanager
def under_uvicorn(folder, replicas, **settings):
    """The URLs of processes that share one database."""
    environment = os.environ | {"SHOP_DATABASE": str(folder / "shop.sqlite3")} | settings
    with contextlib.ExitStack() as stack:
        urls = []
        for _ in range(replicas):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            command = [
                sys.executable,
                "-m",
                "uvicorn",
                "service:app",
                "--fd",
                str(listener.fileno()),
                "--log-level",
                "warning",
            ]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=Path(__file__).parent, env=environment, pass_fds=[listener.fileno()])
            )
            stack.callback(process.kill)
            urls.append(f"http://127.0.0.1:{listener.getsockname()[1]}")
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{urls[-1]}/health", timeout=60).close()
        yield urls


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """Two replicas of the buggy shop, and two of its twin."""
    with (
        under_uvicorn(tmp_path_factory.mktemp("buggy"), 2) as buggy,
        under_uvicorn(tmp_path_factory.mktemp("fixed"), 2, SHOP_FIXED="1") as fixed,
    ):
        yield buggy, fixed


@pytest.fixture
def shop_with_short_tokens(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda fixed: stack.enter_context(
            under_uvicorn(tmp_path, 1, SHOP_FIXED="1" * fixed, SHOP_TOKEN_SECONDS="3")
        )[0]
