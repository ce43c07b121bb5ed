import asyncio
import contextlib
import sys
from pathlib import Path

from gauntlet.chaos.config import GatewayConfig
from gauntlet.chaos.relay.hub import Hub

HERE = Path(__file__).parent


def scripted(label, *quirks, **entry):
    return {"command": sys.executable, "args": ["-S", str(HERE / "scripted.py"), label, *quirks], **entry}


async def value(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).structured_content["value"]


async def names(client):
    return [tool.name for tool in (await client.list_tools(cache_mode="bypass")).tools]


async def hanging(client, tool):
    """A call that has reached its server, which will not answer it."""
    reached = asyncio.Event()

    async def on_progress(*_):
        reached.set()

    call = asyncio.ensure_future(client.call_tool(tool, progress_callback=on_progress))
    await asyncio.wait_for(reached.wait(), 30)
    return call


async def cancel(call):
    call.cancel()
    await asyncio.wait([call])


@contextlib.asynccontextmanager
async def opened_hub(servers, strategy="namespace"):
    hub = Hub(GatewayConfig(mcpServers=servers), strategy)
    try:
        await hub.listed("tools/list")
        yield hub
    finally:
        await hub.close()
