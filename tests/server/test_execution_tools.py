import asyncio
import gzip
import json

import jsonschema
import pytest
import yaml
from aiohttp import web

from gauntlet.demo import PLANS
from tests.support.mcp_client import Refused, in_memory, over_stdio
from tests.support.plans import plan, step

DOUBLE_PATCH = yaml.safe_load((PLANS / "double_patch.yaml").read_text()) | {"rounds": 5}


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
@pytest.mark.trial
async def test_a_client_finds_a_race_over_stdio_and_reads_its_trace_after_a_restart(project, buggy, twin, options):
    async with over_stdio(project, **options) as host:
        found = await host.execute_plan(url=buggy, plan=DOUBLE_PATCH)
        cleared = await host.execute_plan(url=twin, plan=json.dumps(DOUBLE_PATCH))
    assert (found["verdict"], cleared["verdict"]) == ("violated", "held")
    async with in_memory(project) as host:
        witness = await host.read_trace(execution_id=found["execution_id"], round=found["witness_round"])
        first = await host.read_trace(execution_id=found["execution_id"], limit=15)
        rest = await host.read_trace(execution_id=found["execution_id"], offset=first["next_offset"])
    assert witness["exchanges"] == found["steps"]
    seen = [(each["round"], each.get("serial_control", False)) for each in first["exchanges"] + rest["exchanges"]]
    assert seen == [(number, number == 5) for number in range(6) for _ in range(4)]
    assert rest["next_offset"] is None


def meeting_of(count):
    """Answers only once that many requests are inside it together."""
    everyone = asyncio.Barrier(count)

    async def handler(request):
        await everyone.wait()
        return web.Response()

    return handler


async def test_parallel_calls_and_batched_plans_run_at_once(project, serve):
    url = await serve(meeting_of(4))
    plans = [plan(step(timeout_s=3), name=f"p{index}") for index in range(4)]
    async with in_memory(project) as host:
        apart = await asyncio.gather(*(host.execute_plan(url=url, plan=each) for each in plans))
        together = (await host.execute_plans(url=url, plans=plans))["results"]
    for results in (apart, together):
        assert [(each["plan_name"], each["verdict"]) for each in results] == [(f"p{n}", "held") for n in range(4)]


async def test_concurrency_one_runs_plans_in_the_order_given(project, serve):
    seen = []

    async def handler(request):
        seen.append(request.path)
        await asyncio.sleep(0.005)
        return web.Response()

    plans = [plan(step(path=f"/{index}"), step(path=f"/{index}")) for index in range(3)]
    async with in_memory(project) as host:
        await host.execute_plans(url=await serve(handler), plans=plans, concurrency=1)
    assert seen == ["/0", "/0", "/1", "/1", "/2", "/2"]


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("execute_plan", {"plan": plan(step()), "user_header": {}}, 'Did you mean "user_headers"'),
        ("execute_plan", {}, "plan: is missing"),
        ("execute_plan", {"plan": 7}, "should be an object"),
        ("execute_plan", {"plan": plan(step()), "user_headers": {"a": "hunter2"}}, r"user_headers.a: .* object\.$"),
        ("execute_plans", {"plans": [plan(step()), plan(step(path="x"))]}, r"(?s)plans\[1\].*must start with /"),
        ("execute_plans", {"plans": [plan(step())], "concurrency": 0}, "concurrency"),
        ("execute_plane", {}, 'Did you mean "execute_plan"'),
    ],
)
async def test_a_bad_call_is_refused_before_any_request(project, serve, tool, arguments, message):
    seen = []

    async def handler(request):
        seen.append(request.path)
        return web.Response()

    async with in_memory(project) as host:
        with pytest.raises(Refused, match=message):
            await getattr(host, tool)(url=await serve(handler), **arguments)
    assert seen == []


async def test_an_unknown_execution_or_round_is_an_error(project, twin):
    async with in_memory(project) as host:
        result = await host.execute_plan(url=twin, plan=plan(step(path="/tasks")))
        with pytest.raises(Refused, match="no execution"):
            await host.read_trace(execution_id="ex_0")
        with pytest.raises(Refused, match="the last with any is 0"):
            await host.read_trace(execution_id=result["execution_id"], round=1)


AWKWARD_BODIES = {
    "bomb": gzip.compress(b"x" * 50_000_000, 1),
    "wide": gzip.compress(json.dumps({str(n): "é😀" * 9 for n in range(5000)}).encode()),
    "not_strict_json": gzip.compress(b'{"a": "\\ud800", "b": NaN, "c": 123456789012345678901234567890}'),
    "deep": gzip.compress(b"[" * 5000 + b"]" * 5000),
    "binary": gzip.compress(bytes(range(256)) * 99),
}


@pytest.mark.parametrize("name", AWKWARD_BODIES)
async def test_answers_stay_small_and_readable_whatever_the_service_sends(project, serve, name):
    async def handler(request):
        headers = {"Content-Encoding": "gzip", **{f"X-{n}": "v" * 900 for n in range(60)}}
        return web.Response(body=AWKWARD_BODIES[name], headers=headers)

    racing = plan({"race": [step(copies=3)]}, assertions=[{"kind": "body", "expected": "something else"}])
    async with in_memory(project) as host:
        result = await host.execute_plan(url=await serve(handler), plan=racing)
        page = await host.read_trace(execution_id=result["execution_id"])
    assert result["verdict"] == ("inconclusive" if name in ("bomb", "deep") else "violated")
    assert "read_trace" in result["omitted"]
    assert page["exchanges"][0].get("body_cut", False) == (name == "bomb")


async def test_a_wide_race_keeps_the_read_after_it_and_pages_lose_nothing(project, twin):
    wide = plan({"race": [step(path="/tasks", copies=200)]}, step(path="/tasks", id="after"))
    async with in_memory(project) as host:
        result = await host.execute_plan(url=twin, plan=wide)
        copies, offset = [], 0
        while offset is not None:
            page = await host.read_trace(execution_id=result["execution_id"], offset=offset, limit=1000)
            copies += [each["copy"] for each in page["exchanges"]]
            offset = page["next_offset"]
    assert result["steps"][-1]["step"] == "after"
    assert "of 201 exchanges" in result["omitted"]
    assert copies == [*range(200), 0]


async def test_a_long_batch_says_what_it_left_out_and_keeps_the_failure(project, twin):
    plans = [plan(step(path="/tasks"), name="n" * 70)] * 299 + [plan(step(path="/nowhere"))]
    async with in_memory(project) as host:
        answer = await host.execute_plans(url=twin, plans=plans)
    assert answer["verdicts"] == {"held": 299, "violated": 1}
    assert answer["results"][-1]["verdict"] == "violated"


async def test_a_long_call_sends_progress_and_cancelling_it_closes_its_connection(project, serve_raw):
    progressed, closed = asyncio.Event(), asyncio.Event()

    async def answer_once(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        await reader.read()
        closed.set()

    async def on_progress(done, total, message):
        assert (done, total) == (1, 2)
        progressed.set()

    arguments = {"url": await serve_raw(answer_once), "plan": plan(step(timeout_s=60), rounds=2)}
    async with over_stdio(project) as host, asyncio.timeout(30):
        call = asyncio.ensure_future(host.client.call_tool("execute_plan", arguments, progress_callback=on_progress))
        await progressed.wait()
        call.cancel()
        await closed.wait()
        assert (await host.client.list_tools()).tools


async def test_schemas_describe_every_field_and_accept_the_demo_plans(project):
    async with in_memory(project) as host:
        tools = {tool.name: tool for tool in (await host.client.list_tools()).tools}
    for tool in tools.values():
        assert 0 < len(tool.description) < 4096
        for model in (tool.input_schema, *tool.input_schema.get("$defs", {}).values()):
            assert [name for name, field in model.get("properties", {}).items() if not field.get("description")] == []
    for file in PLANS.glob("*.yaml"):
        jsonschema.validate({"url": "", "plan": yaml.safe_load(file.read_text())}, tools["execute_plan"].input_schema)
