import json
import sys
import tempfile
from pathlib import Path

import pytest

from gauntlet.chaos.config_file import load_config
from gauntlet.chaos.relay.upstream import ClientProfile
from gauntlet.chaos.serve import Options, opened


@pytest.fixture(autouse=True)
def chaos_dir(monkeypatch):
    # Short, since a socket's path is limited to about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="gc-", dir="/tmp") as folder:
        monkeypatch.setenv("GAUNTLET_CHAOS_DIR", folder)
        yield folder


@pytest.fixture
def scripts():
    return Path(__file__).with_name("scripts")


@pytest.fixture
def config(tmp_path, scripts):
    def write(names=("shop",), script="shop.py", **settings):
        server = {"command": sys.executable, "args": [str(scripts / script)], "env": {"KEY": "from-the-config"}}
        path = tmp_path / "servers.json"
        path.write_text(json.dumps({"mcpServers": dict.fromkeys(names, server), "gauntlet": settings}))
        return path

    return write


@pytest.fixture
def start(stack, config):
    """A gateway in this process, with the shop behind it."""

    async def started(faults=(), guards=(), seed=0, aims=None, **settings):
        options = Options(load_config(config(faults=aims or {}, **settings)), faults, guards, seed=seed)
        gateway = await stack.enter_async_context(opened(options))
        gateway.hub.greet(ClientProfile())
        await gateway.list_tools()
        return gateway

    return started
