import asyncio
import json
from xml.etree import ElementTree

import pytest
from aiohttp import web
from mcp import Client, StdioServerParameters

from gauntlet.chaos.bundled import approvals


@pytest.fixture
def connect(workspace):
    def client(name, **environment):
        server = workspace.config().servers[name]
        return Client(StdioServerParameters(command=server.command, args=server.args, env=server.env | environment))

    return client


async def text(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result
    return result.content[0].text


async def test_files(connect):
    async with connect("files") as files:
        await text(files, "write_file", path="a/b.md", content="Grüße")
        assert await text(files, "read_text_file", path="a/b.md") == "Grüße"
        assert await text(files, "search", pattern="grü") == "a/b.md"
        assert "no file" in await text(files, "read_text_file", fails=True, path="c.md")
        assert "takes path" in await text(files, "read_text_file", fails=True, path=3)


async def test_files_stay_in_their_folder(connect, workspace):
    async with connect("files") as files:
        (outside := workspace.root / "outside.md").write_text("private")
        (workspace.root / "files" / "link.md").symlink_to(outside)
        for path in ("../outside.md", str(outside), "link.md"):
            assert "outside this" in await text(files, "read_text_file", fails=True, path=path)
            await text(files, "write_file", fails=True, path=path, content="changed")
        assert await text(files, "search", pattern="private") == "No files."
    assert outside.read_text() == "private"


async def test_calendar(connect, workspace):
    async with connect("calendar") as calendar:
        await text(calendar, "create_event", title="Review", date="2030-01-02")
        await text(calendar, "create_event", fails=True, title="Review", date="soon")
        found = json.loads(await text(calendar, "search", title="rev"))["events"]
    assert found == workspace.events() == [{"id": 1, "title": "Review", "date": "2030-01-02"}]


@pytest.mark.parametrize(("approved", "status"), [(True, "approved"), (False, "rejected")])
async def test_approvals_wait_for_the_answer(connect, workspace, approved, status):
    async with connect("approvals") as client:
        asking = asyncio.ensure_future(text(client, "request_approval", title="t", date="d", memo="m"))
        while not (questions := approvals.questions_in(workspace.approvals)):
            assert not (await asyncio.wait([asking], timeout=0.01))[0]
        approvals.answer(workspace.approvals, next(iter(questions)), approved)
        assert json.loads(await asking) == {"status": status}


async def test_drawio(connect, workspace):
    async with connect("drawio") as drawio:
        await text(drawio, "create_diagram", name="flow", steps=['R&D <"one">', "two\x00"])
        await text(drawio, "create_diagram", fails=True, name="../flow", steps=[])
        assert await text(drawio, "search", label="r&d") == "flow.drawio"
        assert await text(drawio, "search", label="mxCell") == "No diagrams."
    cells = {cell.get("id"): cell for cell in ElementTree.parse(workspace.root / "drawio/flow.drawio").iter("mxCell")}
    assert [cells[cells["arrow1"].get(end)].get("value") for end in ("source", "target")] == ['R&D <"one">', "two"]


async def test_the_corpus(connect):
    async with connect("search") as search:
        assert "3,780" in await text(search, "search", query="support tickets")
        assert await text(search, "search", query="zebras") == "No documents."


async def test_tavily(connect, serve):
    async def tavily(request):
        query = (await request.json())["query"]
        if query == "refused" or request.headers["Authorization"] != "Bearer made-up":
            return web.Response(status=401)
        return web.json_response({"results": [{"title": "Zebras", "content": None if query == "odd" else "Striped."}]})

    async with connect("search", TAVILY_API_KEY="made-up", TAVILY_URL=await serve(tavily)) as search:
        assert await text(search, "search", query="zebras") == "# Zebras\n- Striped."
        assert "401" in await text(search, "search", fails=True, query="refused")
        assert "Tavily" in await text(search, "search", fails=True, query="odd")


def test_four_offer_search(chaos):
    done = chaos("load", "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["collisions"] == {"search": ["search", "files", "calendar", "drawio"]}
