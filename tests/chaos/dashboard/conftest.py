import asyncio
import sys
import tempfile
from subprocess import PIPE

import pytest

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
async def visit():
    """Opens a dashboard. The test fails if its script throws, or if it asks anything of another origin."""
    requests, errors, origins = [], [], []
    async with browser_page(viewport={"width": 1366, "height": 768}, reduced_motion="reduce") as page:
        await page.context.set_offline(False)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))

        async def opened(address):
            origins.append(address.partition("?")[0])
            await page.goto(address)
            return page

        yield opened
    assert not errors
    assert [url for url in requests if not url.startswith(tuple(origins))] == []
