import asyncio
import contextlib
import json
import os
import re
import signal
import subprocess

import psutil
import pytest
from aiohttp import web
from mcp import MCPError

from gauntlet.chaos.relay.front import Front
from tests.chaos.relay.support import cancel, hanging, names, opened_hub, scripted, value

RESULTS = [
    {"content": [], "structuredContent": {"deep": [None, {"big": 2**62, "text": "é\u2028"}]}},
    {"content": [{"type": "image", "data": "AAAA" * 100_000, "mimeType": "image/png"}]},
    {"content": [{"type": "text", "text": "no"}], "isError": True, "_meta": {"trace": "t"}},
]


async def test_results_errors_pages_progress_and_cancellation_pass_through_noise(connect, launch):
    async with connect(launch({"a": scripted("a", "noisy", "brittle")})) as client:
        assert await names(client) == [
            f"a_{name}" for name in ("reply", "who", "progress", "hang", "cancelled", "grow", "die", "pids")
        ]
        for sent in RESULTS:
            got = (await client.call_tool("a_reply", {"result": sent})).model_dump(by_alias=True, exclude_unset=True)
            assert {key: got[key] for key in sent} == sent

        error = {"code": -31999, "message": "slow down", "data": {"retry": [1, 2]}}
        with pytest.raises(MCPError) as raised:
            await client.call_tool("a_reply", {"error": error})
        assert raised.value.error.model_dump() == error

        steps = asyncio.Queue()
        await client.call_tool("a_progress", progress_callback=lambda *step: steps.put(step[:2]))
        assert [await asyncio.wait_for(steps.get(), 30) for _ in range(2)] == [(1, 2), (2, 2)]

        kept, dropped = await hanging(client, "a_hang"), await hanging(client, "a_hang")
        await cancel(dropped)
        async with asyncio.timeout(30):
            while not any(seen := await value(client, "a_cancelled")):
                pass
        assert seen == [False, True]
        await cancel(kept)


async def test_list_changes_and_a_late_server_are_announced(connect, launch, mode, tmp_path):
    changed = asyncio.Event()

    async def on_message(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            changed.set()

    async def until_listed(name):
        async with asyncio.timeout(30):
            while True:
                await (anext(events) if mode == "auto" else changed.wait())
                changed.clear()
                if name in await names(client):
                    return

    gate = tmp_path / "gate"
    servers = {"late": scripted("late", env={"GATE": str(gate)}), "a": scripted("a")}
    async with (
        connect(launch(servers, startup_s=0.3), message_handler=on_message) as client,
        client.listen(tools_list_changed=True) if mode == "auto" else contextlib.nullcontext() as events,
    ):
        if "a_who" not in await names(client):
            await until_listed("a_who")
        await client.call_tool("a_grow")
        await until_listed("a_grown")
        assert await value(client, "a_grown") == ["a", "grown"]
        gate.touch()
        await until_listed("late_who")


async def test_broken_servers_harm_no_other_and_odd_names_stay_apart(connect, launch):
    long = "x" * 70
    servers = {
        "missing": {"command": "no-such-program"},
        "ancient": scripted("ancient", "ancient"),
        "a": scripted("a", "tool=b_who", f"tool={long}1", f"tool={long}2", "tool=p.q", "tool=p/q"),
        "a_b": scripted("a_b"),
    }
    async with connect(launch(servers)) as client:
        listed = await names(client)
        assert len(set(listed)) == 21
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in listed)
        reached = [await value(client, name) for name in listed if re.search("who|xxx|p_q", name)]
        assert len({tuple(each) for each in reached}) == 7
        with pytest.raises(MCPError, match="ancient is unavailable"):
            await client.call_tool("ancient_who")

        stuck = await hanging(client, "a_hang")
        assert await value(client, "a_b_pids")
        for tool in ("a_die", "a_b_who"):  # a's tool `b_who` must not turn into a_b's tool `who`
            with pytest.raises(MCPError, match=r"server a is unavailable.*out of cheese"):
                await client.call_tool(tool)
        with pytest.raises(MCPError, match="unavailable"):
            await stuck
        assert await names(client) == listed[13:]
        assert await value(client, "a_b_pids")


@pytest.mark.parametrize(
    ("route", "tool", "winner"),
    [
        ("namespace", "b_who", "b"),
        ("keep_names", "b_who", "b"),
        ("first_match", "who", "a"),
        ("priority", "who", "b"),
        ("capability", "who", "c"),
    ],
)
@pytest.mark.trial
async def test_routes(connect, launch, route, tool, winner):
    servers = {"a": scripted("a"), "b": scripted("b", priority=5), "c": scripted("c")}
    async with connect(launch(servers, "--route", route)) as client:
        assert (await names(client)).count(tool) == 1
        assert await value(client, tool, c=1) == [winner, "who"]


async def test_only_names_that_collide_are_changed_and_a_warning_says_so():
    async with opened_hub({"a": scripted("a"), "b": scripted("b", "tool=own")}, "keep_names") as hub:
        listed = [tool["name"] for tool in await hub.listed("tools/list")]
        assert ("own" in listed, "who" in listed, {"a_who", "b_who"} <= set(listed)) == (True, False, True)
        assert "They collide" in hub.warnings()[0]
    async with opened_hub({"a": scripted("a")}, "keep_names") as hub:
        assert hub.warnings() == []


async def test_each_unusable_server_has_its_cause(serve, monkeypatch):
    async def refuse(request):
        return web.Response(status=401 if request.headers.get("X-Key") == "wrong" else 500)

    monkeypatch.delenv("NEVER_SET", raising=False)
    cases = {
        "no-such-program": {"command": "no-such-program"},
        "1999-01-01": scripted("a", "ancient"),
        "NEVER_SET is not set": scripted("a", "${NEVER_SET}"),
        "no licence": {"command": "sh", "args": ["-c", "echo no licence >&2"]},
        "HTTP 401": {"url": str(await serve(refuse)), "headers": {"X-Key": "wrong"}},
    }
    async with opened_hub(cases) as hub:
        for server in hub.inventory()["servers"]:
            assert server["state"] == "unavailable"
            assert server["name"] in server["cause"]


async def test_a_dead_servers_calls_go_to_no_namesake():
    async with opened_hub({"a": scripted("a"), "b": scripted("b", "tool=own")}, "first_match") as hub:
        await hub.forward("a", "tools/call", {"name": "die"}, False)
        assert [tool["name"] for tool in await hub.listed("tools/list")] == ["own"]
        assert hub.tools["who"][0].server == "a"


async def test_a_server_that_ignores_the_log_level_holds_nothing_up():
    sent = asyncio.Queue()
    async with opened_hub({"a": scripted("a")}) as hub:
        front = Front(hub, None, sent.put_nowait)
        front.on_line(b'{"jsonrpc": "2.0", "id": 1, "method": "logging/setLevel", "params": {"level": "info"}}')
        assert await asyncio.wait_for(sent.get(), 30) == {"id": 1, "result": {}}


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("stop", [None, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.trial
async def test_no_process_outlives_the_gateway_even_if_its_stderr_is_never_read(launch, stop):
    how, pipe = launch({"a": scripted("a", "stubborn", "chatty"), "b": scripted("b")}), subprocess.PIPE
    command = [how.command, *how.args]
    with subprocess.Popen(command, env=os.environ | how.env, stdin=pipe, stdout=pipe, stderr=pipe) as gateway:
        try:
            gateway.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "a_pids"}}\n')
            gateway.stdin.flush()
            reply = json.loads(await asyncio.wait_for(asyncio.to_thread(gateway.stdout.readline), 30))
            family = psutil.Process(gateway.pid).children(recursive=True)
            assert set(reply["result"]["structuredContent"]["value"]) < {each.pid for each in family}
            if stop:
                gateway.send_signal(stop)
            else:
                gateway.stdin.close()
            assert gateway.wait(30) == (-stop if stop == signal.SIGKILL else 0)
            async with asyncio.timeout(30):
                while any(map(alive, family)):
                    await asyncio.sleep(0.05)
        finally:
            gateway.kill()
