"""An SDK server on streamable HTTP, on a free loopback port that it prints."""

import asyncio
import socket

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("web", log_level="ERROR")
was_cancelled = asyncio.Queue()


@server.tool()
async def add(a: int, b: int, ctx: Context) -> dict[str, int]:
    await ctx.report_progress(1, 2)
    return {"sum": a + b}


@server.tool()
async def hang(ctx: Context) -> None:
    try:
        await ctx.report_progress(1, 2)
        await asyncio.Event().wait()
    finally:
        was_cancelled.put_nowait(True)


@server.tool()
async def cancelled() -> bool:
    return await was_cancelled.get()


@server.resource("note://{name}")
def note(name: str) -> str:
    return f"about {name}"


@server.prompt()
def greet(name: str) -> str:
    return f"Hello, {name}"


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
