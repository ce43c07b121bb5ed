"""The same questions, put to real servers directly and through the gateway."""

import asyncio
import re
import shutil
import subprocess
import sys

import pytest
from mcp import MCPError, StdioServerParameters, types

from tests.chaos.relay.support import HERE, cancel, hanging, names

pytestmark = pytest.mark.trial

TOOLS = HERE.parents[2] / ".tools"


def installed(path, *args):
    if not (TOOLS / path).exists() or ("node_modules" in path and not shutil.which("node")):
        pytest.skip(f"{path} is missing, or Node.js is; run .ci/install-mcp-servers")
    return {"command": str(TOOLS / path), "args": list(args)}


def node_server(name, *args):
    return installed(f"mcp-servers/node_modules/.bin/mcp-server-{name}", *args)


async def outcome(request):
    """Without clock times, and without the name of whoever answered."""
    try:
        result = (await request).model_dump_json(exclude={"meta", "result_type", "ttl_ms", "cache_scope"})
    except MCPError as error:
        return error.error
    return re.sub(r"\d+:\d\d:\d\d(\W+[AP]M)?", "TIME", result)


async def observe(client, prefix, calls):
    tools = (await client.list_tools()).tools
    seen = [each.model_dump() | {"name": each.name[len(prefix) :]} for each in tools if each.name.startswith(prefix)]
    assert {name for name, _ in calls} <= {each["name"] for each in seen}
    return seen + [await outcome(client.call_tool(prefix + name, arguments)) for name, arguments in calls]


async def compare(connect, gateway, direct, look, **options):
    async def visit(server, prefix):
        async with connect(server, **options) as client:
            return await look(client, prefix)

    through, expected = await asyncio.gather(visit(gateway, "s_"), visit(direct, ""))
    assert through == expected
    return str(through)


async def test_everything(connect, launch):
    calls = [
        ("echo", {"message": "é"}),
        ("get-sum", {"a": "wrong"}),
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ("get-resource-links", {"count": 2}),
    ]

    async def look(client, prefix):
        prompt = types.PromptReference(type="ref/prompt", name=prefix + "completable-prompt")
        return [
            await observe(client, prefix, calls),
            [each.model_dump() | {"name": each.name[len(prefix) :]} for each in (await client.list_prompts()).prompts],
            await outcome(client.list_resources()),
            await outcome(client.list_resource_templates()),
            await outcome(client.read_resource((await client.list_resources()).resources[0].uri)),
            await outcome(client.read_resource("demo://resource/dynamic/text/1")),
            await outcome(client.read_resource("demo://nothing")),
            await outcome(client.get_prompt(prefix + "args-prompt", {"city": "Oslo"})),
            await outcome(client.complete(prompt, {"name": "department", "value": "E"})),
        ]

    server = node_server("everything")
    seen = await compare(connect, launch({"s": server}), StdioServerParameters(**server), look)
    assert all(part in seen for part in ("Oslo", "Engineering", "image/png"))


async def test_everything_can_ask_the_client(connect, launch):
    async def sample(context, params):
        return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(text="a sample"))

    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"name": "Lovelace"})

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///a-root")])

    calls = [
        ("trigger-sampling-request", {"prompt": "hi"}),
        ("trigger-elicitation-request", {}),
        ("get-roots-list", {}),
    ]
    server = node_server("everything")
    seen = await compare(
        connect,
        launch({"s": server}),
        StdioServerParameters(**server),
        lambda client, prefix: observe(client, prefix, calls),
        sampling_callback=sample,
        elicitation_callback=elicit,
        list_roots_callback=roots,
    )
    assert all(part in seen for part in ("a sample", "Lovelace", "a-root"))


async def test_two_filesystems(connect, launch, tmp_path):
    servers = {}
    for name in "st":
        (tmp_path / name).mkdir()
        (tmp_path / name / "note").write_text(f"kept by {name}")
        servers[name] = node_server("filesystem", str(tmp_path / name))
    calls = [("read_text_file", {"path": str(tmp_path / name / "note")}) for name in servers]
    async with connect(launch(servers)) as gateway:
        for name, server in servers.items():
            async with connect(StdioServerParameters(**server)) as direct:
                seen = await observe(gateway, f"{name}_", calls)
                assert seen == await observe(direct, "", calls)
            assert set(re.findall(r"kept by (\w)", str(seen))) == {name}


async def test_time(connect, launch):
    server = installed("mcp-time/bin/mcp-server-time", "--local-timezone", "UTC")
    calls = [
        ("convert_time", {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}),
        ("get_current_time", {"timezone": "Nowhere/Land"}),
    ]
    direct = StdioServerParameters(**server)
    assert "+9" in await compare(connect, launch({"s": server}), direct, lambda *who: observe(*who, calls))


@pytest.fixture(scope="module")
def url():
    with subprocess.Popen([sys.executable, HERE / "over_http.py"], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
        finally:
            server.kill()


async def test_streamable_http(connect, launch, url):
    async def look(client, prefix):
        if prefix:
            await names(client)
            await cancel(await hanging(client, "s_hang"))
            assert (await client.call_tool("s_cancelled")).structured_content == {"result": True}
        return [
            await observe(client, prefix, [("add", {"a": 1, "b": 41}), ("add", {})]),
            await outcome(client.read_resource("note://cats")),
            await outcome(client.read_resource("nothing://here")),
            await outcome(client.get_prompt(prefix + "greet", {"name": "Ada"})),
        ]

    seen = await compare(connect, launch({"s": {"url": url}}), url, look)
    assert all(part in seen for part in ("42", "about cats", "Hello, Ada"))
