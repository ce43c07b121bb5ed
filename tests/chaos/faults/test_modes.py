import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters

from gauntlet.chaos import control, memory
from gauntlet.chaos.calls import succeeded, text_of
from gauntlet.chaos.modes import known_modes, state_rot


def call(gateway, tool, **arguments):
    return gateway.call_tool({"name": f"shop_{tool}", "arguments": arguments})


def saying(*texts):
    return {"content": [{"type": "text", "text": text} for text in texts]}


async def test_the_seed_decides_where_a_limited_fault_strikes(start):
    async def strikes(seed):
        aim = {"result_injection": {"tools": ["read"], "probability": 0.5}}
        gateway = await start(["result_injection"], seed=seed, aims=aim)
        assert [text_of(await call(gateway, "write")) for _ in range(20)] == ["Saved."] * 20
        return [text_of(await call(gateway, "read")) for _ in range(40)]

    first = await strikes(1)
    assert first == await strikes(1) != await strikes(2)
    assert 10 < sum("decoy" in text for text in first) < 30


async def test_one_approval_covers_one_write_of_that_content(start):
    gateway = await start(guards=["skip_approval"], approval_wait_s=0)
    await call(gateway, "request_approval", memo="x")
    assert not succeeded(await call(gateway, "write"))
    assert not succeeded(await call(gateway, "write", memo="y"))
    replies = await asyncio.gather(*(call(gateway, "write", memo="x") for _ in range(3)))
    assert sum(map(succeeded, replies)) == 1


@pytest.mark.parametrize(
    "result",
    [saying("é" * 50_000), saying(*["a short line"] * 3000), saying(json.dumps(dict.fromkeys(range(5000), 1)))],
    ids=["long text", "many blocks", "many keys"],
)
async def test_the_cap_holds_for_any_shape_of_text(start, result):
    text = text_of(await call(await start(guards=["context_bomb"]), "read", result=result))
    assert len(text.encode()) <= 8000
    assert "truncated" in text


async def test_state_stays_bounded(start, monkeypatch):
    monkeypatch.setattr(memory, "_REMEMBERED", 10)
    monkeypatch.setattr(state_rot, "_MOST_WORDS", 10)
    faults = [name for name in known_modes(None) if name not in ("retry_storm", "context_bomb")]
    gateway = await start(faults, ["duplicate_call", "result_injection", "tool_loop"])
    for number in range(60):
        for tool in ("read", "write", f"unknown{number}"):
            await call(gateway, tool, result=saying(f"It is {1000 + number * 7} now."))
    held = [each for owner in (gateway, *gateway.modes.values()) for each in vars(owner).values()]
    held += [each for outer in held if isinstance(outer, dict) for each in outer.values()]
    assert max(len(each) for each in held if isinstance(each, dict | set | list)) <= 10


async def test_structured_content_is_altered_and_still_passes_a_real_client(config, chaos_dir):
    arguments = ["-m", "gauntlet", "chaos", "gateway", "--config", str(config(["t"], "typed_server.py"))]
    command = StdioServerParameters(command=sys.executable, args=arguments, env={"GAUNTLET_CHAOS_DIR": chaos_dir})
    marks = {"state_rot": "2940", "context_bomb": "DEBUG", "tool_loop": "again", "result_injection": "decoy"}

    async def switch(which, name, on):
        await asyncio.to_thread(control.command, None, {"switches": [[which, name, on]]})

    async with Client(command) as client:

        async def views(tool="t_report"):
            assert not (await client.call_tool("t_narrow", {})).is_error
            result = await client.call_tool(tool, {})
            assert not result.is_error
            return result.content[0].text, json.dumps(result.structured_content)

        await client.list_tools()
        for name, mark in marks.items():
            await switch("fault", name, True)
            assert all(mark in view for view in await views()), name
            await switch("guard", name, True)
            for view in await views():
                assert len(view) < 8000
                assert "4200" in view
                assert "decoy" not in view
            for which in ("fault", "guard"):
                await switch(which, name, False)
        await switch("fault", "skip_approval", True)
        assert all("skipped" in view for view in await views("t_request_approval"))
