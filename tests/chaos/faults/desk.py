"""A gateway in this process, in front of scripts/desk.py."""

import contextlib
import json
import sys
from pathlib import Path

from gauntlet.chaos.calls import succeeded, text_of
from gauntlet.chaos.config import GatewayConfig
from gauntlet.chaos.relay.upstream import ClientProfile
from gauntlet.chaos.serve import Options, opened


def read(*answers, **more):
    return {"answers": answers, "annotations": {"readOnlyHint": True}} | more


def write(*answers, **more):
    return {"answers": answers or ["Saved."], "annotations": {"readOnlyHint": False}} | more


class Desk:
    def __init__(self, folder, tools, script="desk.py", **settings):
        self.file = folder / "ledger"
        (folder / "tools.json").write_text(json.dumps(tools))
        arguments = ["-S", str(Path(__file__).with_name("scripts") / script), str(folder / "tools.json")]
        servers = {"desk": {"command": sys.executable, "args": arguments}}
        self.config = GatewayConfig.model_validate({"mcpServers": servers, "gauntlet": settings})

    @contextlib.asynccontextmanager
    async def connect(self, faults=(), guards=(), **options):
        async with opened(Options(self.config, faults, guards, "keep_names", **options)) as gateway:
            gateway.hub.greet(ClientProfile())
            yield Session(gateway, [each["name"] for each in await gateway.list_tools()])

    def made(self, tool):
        lines = self.file.read_text().splitlines() if self.file.exists() else []
        return [arguments for name, arguments in map(json.loads, lines) if name == tool]


class Session:
    def __init__(self, gateway, tools):
        self.gateway, self.tools = gateway, tools

    async def __call__(self, tool, **arguments):
        """The text, with "!" before it if the call failed."""
        self.reply = await self.gateway.call_tool({"name": tool, "arguments": arguments})
        return "!" * (not succeeded(self.reply)) + text_of(self.reply)
