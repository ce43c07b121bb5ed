"""An SDK server on streamable HTTP, on the loopback port that it is given, or a free one, which it prints."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore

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


@server.tool()
async def pay(ledger: str, then: str, ctx: Context) -> int:
    with Path(ledger).open("a") as file:
        file.write("paid\n")
    if then == "die":
        os._exit(1)
    for _ in range(2 * (then == "hang up")):
        await ctx.close_sse_stream()
        await asyncio.sleep(0.3)
    return os.getpid()


@server.tool()
async def touch(ctx: Context) -> None:
    await ctx.notify_resource_updated("note://cats")


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self.events[int(last_event_id) - 1][0]
        for number, (its, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and its == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


listener = socket.create_server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 0))
print(listener.getsockname()[1], flush=True)
app = server.streamable_http_app(event_store=Events(), retry_interval=100)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
