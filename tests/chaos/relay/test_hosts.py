"""What clients and servers expect of each other still holds with the gateway between them."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, types

from gauntlet.chaos.relay import hosts
from tests.chaos.faults.desk import Desk, read, write
from tests.chaos.relay.support import HERE, opened_hub, scripted
from tests.chaos.relay.test_real_servers import TOOLS, node_server
from tests.support.command import gauntlet


def with_typescript(gateway, tool, **arguments):
    node_server("everything")
    server = gateway.model_dump(include={"command", "args", "env"})
    server["env"] |= {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    command = [
        "node",
        HERE / "typescript_client.cjs",
        json.dumps(server),
        json.dumps({"name": tool, "arguments": arguments}),
    ]
    environment = os.environ | {"NODE_PATH": str(TOOLS / "mcp-servers" / "node_modules")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "fault", [[], ["--fault", "retry_storm"], ["--fault", "skip_approval"]], ids=["none", "429", "skip"]
)
@pytest.mark.trial
def test_the_typescript_sdk_takes_loose_tools_and_what_a_fault_makes_up(launch, tmp_path, fault):
    decision = {"type": "object", "properties": {"status": {"enum": ["approved", "rejected"]}}, "required": ["status"]}
    tools = {
        "empty": read("", inputSchema={}, outputSchema={}, description=None),
        "none": read("", inputSchema=None, outputSchema={"type": "array"}, annotations={"title": None}),
        "typed wrongly": read("", annotations={"readOnlyHint": "true"}, title=5),
        "dangling": read("", outputSchema={"type": "object", "properties": {"a": {"$ref": "#/$defs/Gone"}}}),
        "loose": read("", inputSchema={"properties": {"a": True}, "required": None}),
        "request_approval": write({"status": "approved"}, outputSchema=decision),
    }
    server = Desk(tmp_path, tools).config.servers["desk"].model_dump()
    seen = with_typescript(launch({"s": server}, "--route", "keep_names", *fault), "request_approval")
    assert seen["tools"] == list(tools)
    assert [(each["type"], each["result"].get("isError", False)) for each in seen["messages"]] == [
        ("result", bool(fault))
    ]


@pytest.mark.trial
def test_a_task_runs_to_its_result(launch):
    gateway = launch({"a": scripted("a"), "s": node_server("everything")}, "--fault", "context_bomb")
    seen = with_typescript(gateway, "s_simulate-research-query", topic="cats")
    first, *_, last = seen["messages"]
    assert (first["type"], last["type"], "cats" in str(last)) == ("taskCreated", "result", True)
    assert [each["taskId"] for each in seen["tasks"]] == [first["task"]["taskId"]]


async def test_two_servers_tasks_with_one_id_stay_apart():
    async with opened_hub({name: scripted(name) for name in "ab"}) as hub:
        for server in "ab":
            creating = {"name": "reply", "arguments": {"result": {"task": {"taskId": "1"}}}}
            task_id = (await hub.forward(server, "tools/call", creating, False))["result"]["task"]["taskId"]
            assert hub.tasks.candidates(task_id) == [(server, "1")]
            assert hub.tasks.for_the_client(server, {"taskId": "1"}, is_a_task=True) == {"taskId": task_id}


@pytest.mark.parametrize("quirk", ["goes on after an empty cursor", "ends with an empty cursor"])
async def test_an_empty_cursor(quirk):
    async with opened_hub({"a": scripted("a"), "b": scripted("b", quirk)}) as hub:
        usual, odd = ([tool["name"] for tool in each.lists["tools/list"]] for each in hub.upstreams.values())
    assert odd == usual


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.trial
async def test_a_server_has_time_to_save(launch, tmp_path, is_killed):
    saved, pipe = tmp_path / "saved", subprocess.PIPE
    how = launch({"a": scripted("a", f"saves={saved}")})
    with subprocess.Popen([how.command, *how.args], env=os.environ | how.env, stdin=pipe, stdout=pipe) as gateway:
        gateway.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}\n')
        gateway.stdin.flush()
        gateway.stdout.readline()
        if is_killed:
            gateway.kill()
    async with asyncio.timeout(10):
        while not saved.exists():
            await asyncio.sleep(0.05)


@pytest.mark.trial
async def test_a_call_that_is_asked_for_more_input_needs_one_approval(launch):
    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"pin": "1234"})

    server = {"command": sys.executable, "args": [str(HERE / "asks_for_input.py")]}
    gateway = launch({"s": server}, "--guard", "skip_approval", "--route", "keep_names", approval_wait_s=0)
    async with Client(gateway, elicitation_callback=elicit) as client:
        await client.call_tool("request_approval", {"summary": "Pay 50"})
        assert (await client.call_tool("pay", {"amount": 50})).content[0].text == "Paid 50 with 1234"
        assert (await client.call_tool("pay", {"amount": 50})).is_error


def test_each_server_has_a_share_of_the_instructions_that_a_host_keeps():
    told = {"long": "first " * 900, "longer": "second " * 900, "short": "Be brief."}
    text = hosts.joined(told)
    kept = text[:4096]
    assert ("short: Be brief." in kept, kept.count("first") > 300, kept.count("second") > 250) == (True, True, True)
    assert (text.count("first"), text.count("second")) == (900, 900)
    assert len(hosts.joined({"a": "🚀 " * 3000, "b": "Hi."}).partition("Hi.")[0].encode("utf-16-le")) <= 2 * 4093
    assert hosts.joined({"a": "One.", "b": "Two."}) == "a: One.\n\nb: Two."


async def test_load_warns_of_what_a_host_would_cut_or_refuse(launch):
    config = launch(
        {"a": scripted("a", "wordy", f"tool={'x' * 50}"), "b": scripted("b", "wordy"), "odd": {"args": 5}}
    ).args[5]
    done = await gauntlet("chaos", "load", "--config", config, "--json")
    loaded = json.loads(done.stdout)
    assert [each["state"] for each in loaded["servers"]] == ["ready", "ready", "unavailable"]
    assert [word in each for word, each in zip(("renamed", "4,096", "a_xxx"), loaded["warnings"], strict=True)] == [
        True
    ] * 3


async def test_a_list_that_comes_late_is_announced():
    async with opened_hub({"a": scripted("a")}) as hub:
        upstream, told = hub.upstreams["a"], asyncio.Queue()
        hub.notify, upstream.lists["tools/list"] = told.put_nowait, []
        assert await upstream.refresh("tools/list", patience=1e-9)
        assert await asyncio.wait_for(told.get(), 30) == {"method": "notifications/tools/list_changed"}
        assert "a_who" in hub.tools


def test_an_output_schema_whose_references_resolve_is_kept():
    fields = {"a": {"$ref": "#/$defs/A"}, "b": {"$ref": "#"}, "c": {"$ref": "#/$defs/A/anyOf/0"}}
    tool = {
        "inputSchema": {"type": "object"},
        "outputSchema": {"type": "object", "properties": fields, "$defs": {"A": {"anyOf": [{}]}}},
    }
    assert hosts.acceptable(tool, is_modern=False) == tool


async def test_a_tool_that_the_config_disables_is_not_offered_and_a_token_in_args_is_masked(launch):
    dying = {"command": "sh", "args": ["-c", 'echo "$0 $1" >&2', "--token", "a-made-up-token"]}
    config = launch({"a": scripted("a", disabledTools=["die"]), "b": dying}).args[5]
    first, second = json.loads((await gauntlet("chaos", "load", "--config", config, "--json")).stdout)["servers"]
    assert ("who" in first["tools"], "die" in first["tools"], second["cause"][-16:]) == (
        True,
        False,
        "--token [masked]",
    )
