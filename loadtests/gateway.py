"""What the chaos gateway adds to a tool call, beside FastMCP's proxy, and its memory over many calls.

The SDK's client calls an SDK echo server over stdio: directly, through the gateway and through the proxy. The three
take turns, and the first round is dropped. The gateway writes its audit log throughout, with no fault or guard on.
"""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from mcp import Client, StdioServerParameters

from gauntlet.drone import runtime
from loadtests.harness import SERVERS, Limit, NotMeasured, Row, Within, resident_kb, scaled

ROUNDS, CALLS_A_ROUND = 10, 25
MEMORY_CALLS, IN_FLIGHT = 100_000, 100
# By then the gateway's bounded buffers are full.
WARM_CALLS = 5_000
# About 10 bytes a call, which is less than any object that could be kept.
FLAT_KB = 1_000
TIMEOUT_SECONDS = 120

_FASTMCP_PYTHON = Path(__file__).parent.parent / ".tools/fastmcp/bin/python"
_SDK_ECHO = """
from mcp.server import MCPServer
server = MCPServer("echo", log_level="ERROR")
@server.tool()
async def echo(text: str) -> str:
    return text
server.run()
"""
_PROXY = """
import sys
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
create_proxy(StdioTransport(sys.argv[1], sys.argv[2:], keep_alive=True)).run(show_banner=False, log_level="ERROR")
"""


def measure() -> Iterator[Row | Limit]:
    with tempfile.TemporaryDirectory() as folder:
        echo = [sys.executable, "-c", _SDK_ECHO]
        commands = [echo, _gateway_to(echo, folder)]
        if _FASTMCP_PYTHON.exists():
            commands.append([str(_FASTMCP_PYTHON), "-c", _PROXY, *echo])
        direct, *relayed = runtime.run(_median_calls_us(commands, folder))
        ours, *proxied = ([us - plain for us, plain in zip(each, direct, strict=True)] for each in relayed)
        yield Limit(f"Gateway's added time a call ({median(direct):,.0f} µs direct)", "µs", ours, 1_000)
        for theirs in proxied:
            yield Row("Gateway's added time a call", "µs", ours, theirs, "FastMCP", Within(0.25))
        count = scaled(MEMORY_CALLS)
        before, after = _resident_kb_around(count, folder)
        name = f"Gateway's memory growth over {count:,} calls (from {before / 1024:.0f} MB)"
        yield Limit(name, "kB", [after - before], FLAT_KB)
    if not proxied:
        raise NotMeasured("FastMCP is not installed. Run .ci/install-peers.")


def _gateway_to(server: list[str], folder: str) -> list[str]:
    """The command of a gateway that keeps the server's own tool names."""
    config = Path(folder, "servers.json")
    config.write_text(json.dumps({"mcpServers": {"echo": {"command": server[0], "args": server[1:]}}}))
    flags = [f"--config={config}", f"--audit={folder}/audit.jsonl", "--route=first_match"]
    return [sys.executable, "-m", "gauntlet", "chaos", "gateway", *flags]


async def _median_calls_us(commands: list[list[str]], folder: str) -> list[list[float]]:
    environment = {"GAUNTLET_CHAOS_DIR": folder, "FASTMCP_CHECK_FOR_UPDATES": "off"}
    async with asyncio.timeout(TIMEOUT_SECONDS), contextlib.AsyncExitStack() as stack:
        clients = []
        for program, *arguments in commands:
            client = Client(StdioServerParameters(command=program, args=arguments, env=environment))
            clients.append(await stack.enter_async_context(client))
            await client.list_tools()
        rounds = [[await _turn_us(client) for client in clients] for _ in range(scaled(ROUNDS) + 1)]
    return [list(map(median, turns)) for turns in zip(*rounds[1:], strict=True)]


async def _turn_us(client: Client) -> list[float]:
    times = []
    for number in range(CALLS_A_ROUND):
        text = f"call {number}"
        start = perf_counter()
        answer = await client.call_tool("echo", {"text": text})
        times.append((perf_counter() - start) * 1e6)
        if answer.structured_content != {"result": text}:
            raise NotMeasured(f"the echo came back as {str(answer)[:500]}")
    return times


def _resident_kb_around(count: int, folder: str) -> tuple[int, int]:
    command = _gateway_to([sys.executable, str(SERVERS / "echo.py")], folder)
    environment = os.environ | {"GAUNTLET_CHAOS_DIR": folder}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as gateway:
        watchdog = threading.Timer(TIMEOUT_SECONDS, gateway.kill)
        watchdog.start()
        try:
            hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
            _exchange(gateway, [{"id": "hello", "method": "initialize", "params": hello}])
            _exchange(gateway, [{"method": "notifications/initialized"}])
            _pipeline(gateway, range(WARM_CALLS))
            before = resident_kb(gateway.pid)
            _pipeline(gateway, range(WARM_CALLS, WARM_CALLS + count))
            return before, resident_kb(gateway.pid)
        finally:
            watchdog.cancel()
            gateway.terminate()


def _pipeline(gateway: subprocess.Popen[bytes], numbers: range) -> None:
    """No two calls are alike, so that anything kept for each would show."""
    for start in range(0, len(numbers), IN_FLIGHT):
        calls = [
            {"id": number, "method": "tools/call", "params": {"name": "echo", "arguments": {"text": f"call {number}"}}}
            for number in numbers[start : start + IN_FLIGHT]
        ]
        _exchange(gateway, calls)


def _exchange(gateway: subprocess.Popen[bytes], messages: list[dict[str, Any]]) -> None:
    assert gateway.stdin
    assert gateway.stdout
    gateway.stdin.write("".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages).encode())
    gateway.stdin.flush()
    for _ in range(sum("id" in each for each in messages)):
        if b'"result"' not in (line := gateway.stdout.readline()):
            raise NotMeasured(f"the gateway answered {line[:500]!r}.")
