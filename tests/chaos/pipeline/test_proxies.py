import asyncio

import pytest

from gauntlet.chaos.config import GatewayConfig
from gauntlet.chaos.pipeline.endpoint import Endpoint
from gauntlet.chaos.pipeline.model import ModelFailure
from gauntlet.chaos.relay.upstream import ClientProfile
from gauntlet.chaos.serve import Options, opened


@pytest.fixture
async def proxy(monkeypatch):
    """One port is both the proxy and the server, and refuses everything. Gives its URL, and how each request began."""
    heard = []

    async def refuse(reader, writer):
        heard.append(await reader.read(7))
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        place = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("HTTPS_PROXY", f"http://{place}")
        yield f"https://{place}/v1", heard


@pytest.mark.parametrize("is_exempt", [False, True])
async def test_the_relay_goes_through_the_proxy(proxy, monkeypatch, is_exempt):
    url, heard = proxy
    monkeypatch.setenv("NO_PROXY", "127.0.0.1" * is_exempt)
    async with opened(Options(GatewayConfig.model_validate({"mcpServers": {"far": {"url": url}}}))) as gateway:
        gateway.hub.greet(ClientProfile())
        await gateway.hub.started()
    assert {each == b"CONNECT" for each in heard} == {not is_exempt}


async def test_the_model_client_goes_through_the_proxy(proxy, monkeypatch):
    url, heard = proxy
    monkeypatch.setattr("gauntlet.chaos.pipeline.endpoint._RATE_LIMIT_RETRIES", 0)
    with pytest.raises(ModelFailure, match="cannot be reached"):
        await Endpoint("tiny", None, url, None).answer([], [])
    assert heard == [b"CONNECT"]
