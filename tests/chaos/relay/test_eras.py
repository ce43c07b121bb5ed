"""What the gateway must translate when the agent and a server speak different eras of MCP."""

import asyncio
import sys

import pytest
from mcp import types

from tests.chaos.relay.support import HERE

URI = "note://today"


def speaking(era):
    return {"only": {"command": sys.executable, "args": ["-S", str(HERE / "one_era.py"), era]}}


async def test_a_modern_servers_question_reaches_either_client(launch, connect):
    async def answer(context, question):
        return types.ElicitResult(action="accept", content={"name": f"{question.message} Me"})

    async with connect(launch(speaking("modern")), elicitation_callback=answer) as client:
        result = await client.call_tool("only_greet")
    assert result.content[0].text == "Hello, Who? Me"


@pytest.mark.filterwarnings("ignore:.*subscribe")
@pytest.mark.parametrize("era", ["modern", "legacy"])
async def test_a_subscribed_resource_reports_its_change(launch, connect, mode, era):
    heard = asyncio.Queue()
    async with connect(launch(speaking(era)), message_handler=heard.put) as client, asyncio.timeout(30):
        if mode == "legacy":
            await client.subscribe_resource(URI)
            await client.call_tool("only_edit")
            while not isinstance(notice := await heard.get(), types.ResourceUpdatedNotification):
                pass
            changed = notice.params.uri
        else:
            async with client.listen(resource_subscriptions=[URI]) as events:
                await client.call_tool("only_edit")
                changed = (await anext(aiter(events))).uri
    assert str(changed) == URI
