import json
import sys
import tempfile

import pytest
from mcp import Client, StdioServerParameters


@pytest.fixture(params=["auto", "legacy"])
def mode(request):
    return request.param


@pytest.fixture
def launch(tmp_path):
    """How to start a gateway in front of some servers."""

    def parameters(servers, *flags, **settings):
        config = tmp_path / "mcp.json"
        config.write_text(json.dumps({"mcpServers": servers, "gauntlet": {"startup_s": 30} | settings}))
        arguments = ["-m", "gauntlet", "chaos", "gateway", "--config", str(config), *flags]
        return StdioServerParameters(command=sys.executable, args=arguments, env={"GAUNTLET_CHAOS_DIR": sockets})

    with tempfile.TemporaryDirectory() as sockets:  # tmp_path is too long for a socket's address
        yield parameters


@pytest.fixture
def connect(mode):
    return lambda server, **options: Client(server, mode=mode, read_timeout_seconds=30, **options)
