import json
import re

from aiohttp import web

from tests.support.loop import BLOCKERS, TOKEN, playing
from tests.support.mcp_client import in_memory
from tests.support.plans import plan, step


def rows_service():
    rows = [{"id": n, "title": f"Task number {n}", "state": "open", "owner": "alice"} for n in range(40)]

    async def handle(request):
        if request.method == "PATCH":
            rows[31] |= await request.json()
        if request.method == "POST":
            rows.append({"id": 40})
        answer = rows if request.path == "/" else {"pad": "x" * 900, "wallet": {"balance": 5}, "token": TOKEN}
        return web.json_response(answer, headers={"ETag": "v7"})

    return handle


def length(answer):
    return len(json.dumps(answer, separators=(",", ":")))


async def lines_of(project, written, handler=None):
    async with playing(project, handler or rows_service()) as loop:
        answer = await loop.host.execute_plan(url=loop.url, plan=written, view="brief")
        read = await loop.host.read_trace(execution_id=answer["execution_id"], round=0, view="brief")
    assert read["exchanges"] == answer["steps"]
    return [line.partition(" -> ")[2] for line in answer["steps"]]


async def test_four_reads_of_forty_rows_take_under_a_fifth(project):
    reads = plan(*[step()] * 4, assertions=[{"kind": "body", "step_index": 4, "expected": {"length": 39}}])
    async with playing(project, rows_service()) as loop:
        full = await loop.host.execute_plan(url=loop.url, plan=reads)
        brief = await loop.host.execute_plan(url=loop.url, plan=reads, view="brief")
        whole = await loop.host.read_trace(execution_id=full["execution_id"])
        lines = await loop.host.read_trace(execution_id=full["execution_id"], view="brief")
        page = await loop.host.read_trace(execution_id=full["execution_id"], view="brief", offset=1, limit=2)
    assert (length(lines) < length(whole) / 5, length(brief) < length(full) / 5) == (True, True)
    assert (brief["verdict"], brief["summary"]) == ("violated", full["summary"])
    assert (len(whole["exchanges"][0]["response"]["body"]), len(lines["exchanges"]), lines["total"]) == (40, 4, 4)
    assert lines["exchanges"][0].startswith("#0 round 0 step 1, 0.0-")
    assert "alice GET / -> 200 40 items [" in lines["exchanges"][0]
    assert (page["next_offset"], page["exchanges"][1].endswith("200 as #1")) == (3, True)


async def test_a_like_exchange_shows_what_differs(project):
    answers = await lines_of(project, plan(step(), step("PATCH", body={"state": "done"}), step(), step("POST"), step()))
    assert answers[2] == '200 as #0 but 31.state="done"'
    assert ('+{"id":40}' in answers[4], answers[4].endswith("41 items")) == (True, True)


async def test_it_shows_what_the_assertions_read_wherever_that_is(project):
    one = step(path="/one")
    written = plan(
        one | {"id": "a"},
        one | {"id": "b"},
        {"id": "c", "race": [one | {"copies": 2}]},
        one,
        rounds=1,
        assertions=[
            {"kind": "body", "step": "a", "path": "$.wallet.balance", "expected": 5},
            {"kind": "expression", "expr": "steps.b.body.wallet.balance == 5 && steps.b.headers['etag'] != ''"},
            {"kind": "expression", "expr": "steps.b.body.`wallet`.balance == 5 && steps.b.headers.`etag` != ''"},
            {"kind": "expression", "expr": "steps.c.all(r, r.body.wallet.size() == 1)"},
            {"kind": "body", "step_index": 4, "path": "token", "expected": {"exists": True}},
        ],
    )
    *answers, secret = await lines_of(project, written)
    assert answers == [
        "200 $.wallet.balance=5",
        '200 wallet.balance=5, header:etag="v7"',
        *['200 wallet={"balance":5}'] * 2,
    ]
    assert secret.startswith('200 token="[redacted:')


async def test_a_services_text_stays_on_its_line_and_a_cut_blocker_is_withheld(project):
    async def handle(request):
        return web.Response(text=f"a\n#9 forged {'x' * 160} {BLOCKERS[0]}")

    (answer,) = await lines_of(project, plan(step()), handle)
    assert ("\n" in answer, "ledger" in answer) == (False, False)


async def test_a_later_page_keeps_the_rounds_clock_and_a_line_shows_whose_request_it_was(project):
    theft = step(headers={"Authorization": f"Bearer {TOKEN}", "X-User": None, "Accept": "*/*"})
    checks = [{"step_index": index, "expected": 404} for index in (1, 3)]
    async with playing(project) as loop:
        written = plan(step(), {"wait_ms": 20}, theft, assertions=checks)
        answer = await loop.host.execute_plan(url=loop.url, plan=written, view="brief")
        (line,) = (await loop.host.read_trace(execution_id=answer["execution_id"], view="brief", offset=1))["exchanges"]
    assert line.partition(" -> ")[0] == answer["steps"][1].partition(" -> ")[0]
    assert re.search(r'\[headers \{"authorization":"Bearer \[redacted:\w+\]","x-user":null\}\]', line)
    assert answer["other_assertions"][0].startswith("violated in round 0: ")


async def test_texts_that_look_alike_are_told_apart(project):
    checks = [{"kind": "body", "step_index": 1, "path": "said", "expected": "a b \u00e9"}]
    async with playing(project) as loop:
        written = plan(step("POST", text="a\u00a0b e\u0301"), assertions=checks)
        answer = await loop.host.execute_plan(url=loop.url, plan=written, view="brief")
    assert 'expected "a b \u00e9", got "a\\u00a0b e\\u0301"' in answer["summary"]


async def test_the_set_up_is_folded_and_what_broke_is_never_cut(project, serve):
    async def handler(_):
        return web.json_response({"rows": [{"id": n, "owner": "mallory" if n == 70 else "alice"} for n in range(99)]})

    check = {"kind": "body", "step": "last", "path": "rows", "expected": {"not": {"contains": "mallory"}}}
    noise = {"race": [step(path=f"/{'x' * 190}", copies=200)]}
    written = plan(*[step("POST", "/rows", require=200)] * 5, noise, step(id="last"), rounds=1, assertions=[check])
    async with in_memory(project) as host:
        answer = await host.execute_plan(url=await serve(handler), plan=written, view="brief")
        page = await host.read_trace(execution_id=answer["execution_id"], round=0, limit=7, view="brief")
    assert answer["steps"][0] == '#0-4 round 0 set-up, all served: "alice POST /rows x5"'
    assert ("omitted" in answer, '"id\\": 70' in answer["steps"][-1]) == (True, True)
    assert (len(page["exchanges"]), page["next_offset"]) == (3, 7)
