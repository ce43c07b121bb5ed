"""A real MCP client for `gauntlet serve` over stdio."""

import contextlib
import json
import sys

from mcp import Client, StdioServerParameters


class Refused(Exception):
    pass


class Host:
    """`await host.execute_plan(url=..., plan=...)` gives the structured answer, or raises Refused."""

    def __init__(self, client):
        self.client = client

    def __getattr__(self, tool):
        async def call(**arguments):
            answer = await self.client.call_tool(tool, arguments)
            assert len(answer.content[0].text) < 40_000
            if answer.is_error:
                raise Refused(answer.content[0].text)
            assert len(json.dumps(answer.structured_content)) < 40_000
            content = answer.structured_content
            return content["result"] if content.keys() == {"result"} else content

        return call


@contextlib.asynccontextmanager
async def over_stdio(project, **options):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "gauntlet", "serve"], env={"CLAUDE_PROJECT_DIR": str(project)}
    )
    async with Client(command, **options) as client:
        yield Host(client)


@contextlib.asynccontextmanager
async def in_memory(project):
    from gauntlet.server.app import create_server
    from gauntlet.store.project import Project

    with Project(project) as opened:
        async with Client(create_server(opened)) as client:
            yield Host(client)
