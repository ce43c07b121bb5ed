import asyncio
import contextlib
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

import pytest

from gauntlet.chaos.config import GatewayConfig
from gauntlet.chaos.dashboard.console import Console
from gauntlet.chaos.dashboard.server import serving
from gauntlet.chaos.pipeline.coordinator import Brief
from gauntlet.chaos.relay.upstream import ClientProfile
from gauntlet.chaos.serve import Options, opened
from tests.support.browser import browser_page


@pytest.fixture(autouse=True)
def chaos_dir(monkeypatch):
    # Short, since a socket's path is limited to about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="gc-", dir="/tmp") as folder:
        monkeypatch.setenv("GAUNTLET_CHAOS_DIR", folder)
        yield folder


@pytest.fixture
async def address(tmp_path):
    """Of a real `gauntlet chaos ui`, whose workspace is `tmp_path`."""
    arguments = ["-m", "gauntlet", "chaos", "ui", "--pace", "0", "--workspace", str(tmp_path)]
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=PIPE, stderr=PIPE)
    try:
        yield (await asyncio.wait_for(process.stdout.readline(), 60)).decode().split()[-1]
    finally:
        process.terminate()
        _, complaints = await process.communicate()
    assert not complaints


@pytest.fixture
def watching():
    """Starts a gateway for the user's own agent in this process, and gives it with its dashboard's address."""
    shop = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "faults/scripts/shop.py")]}

    @contextlib.asynccontextmanager
    async def start(audit=None):
        async with (
            opened(Options(GatewayConfig.model_validate({"mcpServers": {"shop": shop}}), audit=audit)) as gateway,
            serving(Console(gateway, None, Brief()), 0, audit) as address,
        ):
            gateway.hub.greet(ClientProfile())
            await gateway.hub.started()
            yield gateway, address

    return start


@pytest.fixture
async def visit():
    """Opens a dashboard. The test fails if its script throws, or if it asks anything of another origin."""
    requests, errors, origins = [], [], []
    async with browser_page() as first:
        # Only a context that is made like this can have more tabs.
        tabs = await first.context.browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
        tabs.on("request", lambda request: requests.append(request.url))
        tabs.on("weberror", lambda error: errors.append(error.error))
        tabs.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        page = await tabs.new_page()

        async def go_to(address):
            origins.append(address.partition("?")[0])
            await page.goto(address)
            return page

        yield go_to
    assert not errors
    assert [url for url in requests if not url.startswith(tuple(origins))] == []
