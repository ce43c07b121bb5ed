"""`held` needs evidence. Each request says in its path how it is to be answered."""

import asyncio
import itertools
import json

import pytest
from aiohttp import web

from tests.support.plans import plan, step

TOKENS = {"alice": {"Authorization": "Bearer alices-token"}, "bob": {"X-Session": "bobs-token"}}
GRAPHQL, RPC = {"query": "mutation { spend }"}, {"jsonrpc": "2.0", "method": "spend", "id": 1}


def asking(status, answer=None, method="POST", **fields):
    """`answer` is JSON, or text for a page."""
    query = {"page": answer} if isinstance(answer, str) else {"json": json.dumps(answer or {}).replace("{", "{ ")}
    return step(method, f"/{status}", query=query, **fields)


async def as_asked(request):
    status, query = int(request.path[1:]), request.query
    if "page" in query:
        return web.Response(status=status, body=query["page"].encode("latin-1"), content_type="text/html")
    return web.Response(status=status, text=query["json"], content_type="application/json")


@pytest.fixture
def run(execute, serve):
    async def one(steps, *assertions, headers=None, **fields):
        return await execute(await serve(as_asked), plan(*steps, assertions=list(assertions), **fields), headers)

    return one


def race(request):
    return {"id": "it", "race": [request | {"copies": 3}]}


def load(request):
    return {"id": "it", "stress": {"steps": [request], "iterations": 12}}


def count(status, expected):
    return {"kind": "count", "step": "it", "where": {"status": status}, "expected": expected}


def status(expected, of="it"):
    return {"step": of, "expected": expected}


def expression(text):
    return {"kind": "expression", "expr": text}


NO_LEAK = {"kind": "body", "step": "it", "expected": {"not": {"contains": "leak"}}}
HAS_ERRORS = {"kind": "body", "step": "it", "path": "errors", "expected": {"exists": True}}


@pytest.mark.parametrize("block", [race, load])
@pytest.mark.parametrize(
    ("request_", "assertion", "verdict"),
    [
        (asking(404), count(200, {"max": 1}), "inconclusive"),
        (asking(409), status([201, 409]), "inconclusive"),
        (asking(409), status(["3xx", 409]), "inconclusive"),
        (asking(422), status({"not": "5xx"}), "inconclusive"),
        (asking(403), NO_LEAK, "inconclusive"),
        (asking(409), count(409, {"min": 2}), "inconclusive"),
        (asking(502), status({"not": "2xx"}), "inconclusive"),
        (asking(400), {"kind": "latency", "step": "it", "percentile": 50, "expected": {"max": 1e6}}, "inconclusive"),
        (asking(308), count(200, {"max": 1}), "inconclusive"),
        (asking(200, {"errors": [{"message": "no"}]}, body=GRAPHQL), status(200), "inconclusive"),
        (
            asking(200, {"errors": [1]}, text="{ me }", headers={"Content-Type": "application/graphql"}),
            NO_LEAK,
            "inconclusive",
        ),
        (asking(200, {"error": {"code": -32601}}, body=RPC), status(200), "inconclusive"),
        (asking(200, [{"error": 1}, {"error": 2}], body=[RPC, RPC]), status(200), "inconclusive"),
        (asking(403), status(403), "held"),
        (asking(404), status("4xx"), "held"),
        (asking(503), status(503), "held"),
        (asking(403), count(201, 0), "held"),
        (asking(403), expression("steps.it.all(r, r.status == 403)"), "held"),
        (asking(200, {"errors": [{"message": "no"}]}, body=GRAPHQL), HAS_ERRORS, "held"),
        (asking(303), NO_LEAK, "held"),
        (asking(200, {"errors": [], "data": 1}, body=GRAPHQL), status(200), "held"),
        (asking(200, {"errors": ["logged"]}, body={"query": "red shoes"}), status(200), "held"),
        (asking(200, {"error": None, "result": 1}, body=RPC), status(200), "held"),
        (asking(404), count(200, 1), "violated"),
    ],
)
async def test_a_block_in_which_nobody_was_served(run, block, request_, assertion, verdict):
    result = await run([asking(200), block(request_)], assertion)
    assert result.verdict == verdict, result.summary
    assert verdict != "inconclusive" or "was served" in result.summary


async def test_state_that_agrees_with_an_idle_race_does_not_assert_its_refusal(run):
    steps = [race(asking(402)), asking(200, {"spent": 0}, id="after", extract={"spent": "spent"})]
    sums = expression("steps.after.body.spent == size(steps.it.filter(r, r.status == 200))")
    assert (await run(steps, sums, count(200, "{spent}"), rounds=1)).verdict == "inconclusive"


async def test_a_lane_is_not_served_by_its_read_and_each_lane_needs_its_refusal_asserted(run):
    lane = {"steps": [asking(200, method="GET"), asking(404)], "copies": 2}
    assert (await run([{"id": "it", "race": [lane]}], count(201, {"max": 1}))).verdict == "inconclusive"
    lanes = {"race": [asking(403, id="thief"), asking(404, id="owner")]}
    assert (await run([lanes], status(403, "thief"))).verdict == "inconclusive"
    assert (await run([lanes], status(403, "thief"), status(404, "owner"))).verdict == "held"


OWNER, THIEF = asking(401, id="first"), asking(401, id="it", user="bob")


@pytest.mark.parametrize(
    ("steps", "assertions", "headers", "verdict"),
    [
        ([THIEF], [status("4xx")], TOKENS, "inconclusive"),
        ([THIEF], [NO_LEAK], None, "inconclusive"),
        ([OWNER, THIEF], [status("4xx")], None, "inconclusive"),
        ([OWNER, THIEF], [status([401, 403])], TOKENS, "inconclusive"),
        ([asking(401, id="it", headers={"X-Api-Key": "old"})], [status("4xx")], None, "inconclusive"),
        ([asking(429, id="it")], [status({"min": 400, "max": 429})], None, "inconclusive"),
        ([asking(307, id="it")], [status({"not": "2xx"})], None, "inconclusive"),
        ([asking(201), THIEF], [status("4xx")], TOKENS, "inconclusive"),
        ([asking(201), asking(429, id="it", user="bob")], [NO_LEAK], None, "inconclusive"),
        ([THIEF], [status([401, 403])], TOKENS, "held"),
        ([THIEF], [expression("steps.it.status in [401, 403]")], TOKENS, "held"),
        ([THIEF], [status("4xx")], None, "held"),
        ([OWNER, THIEF], [status("4xx", "first"), status({"not": "2xx"})], None, "held"),
        ([asking(401, id="it", headers={"Authorization": None})], [status("4xx")], TOKENS, "held"),
        ([asking(201), THIEF], [status("4xx")], {"alice": TOKENS["alice"]}, "held"),
        ([asking(204, user="bob"), THIEF], [status("4xx")], TOKENS, "held"),
        ([OWNER, asking(429, id="it")], [status(429)], TOKENS, "held"),
        ([asking(308, id="it")], [status(308)], None, "held"),
        ([THIEF], [status(403)], TOKENS, "violated"),
    ],
)
async def test_requests_that_were_turned_away(run, steps, assertions, headers, verdict):
    result = await run(steps, *assertions, headers=headers)
    assert result.verdict == verdict, result.summary
    assert verdict != "inconclusive" or "name it in an assertion" in result.summary


@pytest.mark.parametrize(
    ("where", "fault", "verdict"),
    [
        ("before", 500, "held"),
        ("before", "drop", "held"),
        ("race", 429, "held"),
        ("after", 429, "held"),
        ("race", 500, "inconclusive"),
        ("race without require", 503, "held"),
        ("race without require", 500, "inconclusive"),
        ("extraction", "other shape", "inconclusive"),
        ("race", "drop", "inconclusive"),
        ("after", 503, "inconclusive"),
        ("after", "drop", "inconclusive"),
        ("after", 404, "inconclusive"),
        ("after", "other shape", "inconclusive"),
    ],
)
async def test_one_round_that_may_have_hit_is_not_outweighed(execute, serve, where, fault, verdict):
    async def handler(request):
        if request.path != f"/{where.split()[0]}/7":
            return web.json_response({"n": 1})
        if fault == "drop":
            request.transport.abort()
        return web.json_response({}, status=fault if isinstance(fault, int) else 200)

    before, racer, after = (step("POST", f"/{each}/{{$round}}", require=200) for each in ("before", "race", "after"))
    if where == "race without require":
        del racer["require"]
    lookup = [step(path="/extraction/{$round}", extract={"n": "n"}), step(path="/{n}")]
    written = plan(
        before,
        race(racer),
        *lookup,
        after | {"id": "after"},
        rounds=20,
        assertions=[expression("steps.after.body.n == 1")],
    )
    result = await execute(await serve(handler), written)
    assert (result.verdict, result.rounds.held, result.witness_round) == (verdict, 19, 7), result.summary
    assert ("19 overlapping rounds" if verdict == "held" else "Round 7 may be one that hit") in result.summary


def body(expected, path=None):
    return {"kind": "body", "step": "it", "expected": expected, "path": path}


@pytest.mark.parametrize(
    ("request_", "assertion", "verdict"),
    [
        (asking(200, "<p>secret</p>"), body({"exists": False}, "secret"), "inconclusive"),
        (asking(500, "<p>secret</p>"), body({"not": 1}, "$..secret"), "inconclusive"),
        (asking(200, ')]\'{ "n": 1 }'), body(1, "n"), "inconclusive"),
        (asking(200, "<p>secret</p>"), expression("!has(steps.it.body.secret)"), "inconclusive"),
        (
            asking(500, "<p>secret</p>"),
            {"kind": "count", "step": "it", "where": {"path": "secret"}, "expected": 0},
            "inconclusive",
        ),
        (asking(200, "José"), body({"not": {"contains": "José"}}), "inconclusive"),
        (asking(200, "s\0e\0c\0"), body({"exists": False}, "regex:sec"), "inconclusive"),
        (asking(200, "José"), expression("!steps.it.body.contains('José')"), "inconclusive"),
        (asking(200, "José"), body({"contains": "Jos"}), "held"),
        (asking(200, "José"), expression("steps.it.body.contains('Jos')"), "held"),
        (asking(200, ""), body({"exists": False}, "secret"), "held"),
        (asking(200, "<p>fine</p>"), body({"not": {"contains": "secret"}}), "held"),
        (asking(500, "<p>oops</p>"), body(1, "n"), "violated"),
        (asking(200, {"said": 'say "hi"'}), body({"not": {"matches": 'say "hi"'}}), "violated"),
        (asking(200, '{ "a": "le\\u0061k" }\n{ "a": 1 }'), NO_LEAK, "violated"),
        (asking(200, '{ "a": "leak", "a": 1 }'), NO_LEAK, "inconclusive"),
        (asking(200, [["a leak here"]]), NO_LEAK, "violated"),
        (asking(200, ["a leak here"]), body({"not": {"contains": "leak"}}, "$"), "violated"),
        (asking(200, {"tags": ["a leak here"]}), body({"not": {"contains": "leak"}}, "tags"), "held"),
    ],
)
async def test_absence_needs_a_body_that_can_be_read(run, request_, assertion, verdict):
    result = await run([request_ | {"id": "it"}], assertion)
    assert result.verdict == verdict, result.summary


async def test_a_loser_may_answer_with_a_page(run):
    lanes = {"id": "it", "race": [asking(200, {"won": True, "id": 1}), asking(409, "taken")]}
    winners = {"kind": "count", "step": "it", "where": {"path": "won", "expected": True}, "expected": 1}
    assert (await run([lanes], winners, {"kind": "distinct", "step": "it", "path": "id"})).verdict == "held"


@pytest.mark.trial
@pytest.mark.parametrize("block", [lambda request: request | {"id": "it"}, race, load], ids=["step", "race", "load"])
@pytest.mark.parametrize(
    ("head", "assertion", "verdict"),
    [
        (b"Content-Encoding: br\r\nContent-Length: 4", NO_LEAK, "inconclusive"),
        (b"Content-Encoding: br\r\nContent-Length: 4", status(200), "held"),
        (b"X-Kind: stream", status(403), "violated"),
        (b"X-Kind: stream", {"kind": "header", "step": "it", "header": "X-Kind", "expected": "stream"}, "held"),
        (b"X-Kind: stream", NO_LEAK, "inconclusive"),
        (
            b"X-Kind: stream",
            {"kind": "latency", "step": "it", "percentile": 50, "expected": {"max": 1e6}},
            "inconclusive",
        ),
        (b"Content-Length: 99", status(403), "violated"),
        (b"Content-Length: 99", status(200), "inconclusive"),
    ],
)
async def test_the_head_is_judged_without_the_body(execute, serve_raw, block, head, assertion, verdict):
    async def handler(reader, writer):
        while await reader.readuntil(b"\r\n\r\n"):
            writer.write(b"HTTP/1.1 200 OK\r\n%b\r\n\r\nsome" % head)

    result = await execute(await serve_raw(handler), plan(block(step(timeout_s=0.3)), assertions=[assertion]))
    assert result.verdict == verdict, result.summary


@pytest.mark.parametrize("block", [lambda request: request | {"id": "it"}, race, load], ids=["step", "race", "load"])
@pytest.mark.parametrize(
    ("bound", "verdict"),
    [({"max": 20}, "violated"), ({"max": 60_000}, "inconclusive"), ({"min": 50_000, "max": 60_000}, "inconclusive")],
)
async def test_requests_that_all_timed_out_can_break_a_bound(execute, serve, block, bound, verdict):
    latency = {"kind": "latency", "step": "it", "percentile": 90, "expected": bound}
    result = await execute(
        await serve(lambda _: asyncio.Future()), plan(block(step(timeout_s=0.05)), assertions=[latency])
    )
    assert result.verdict == verdict, result.summary


@pytest.mark.parametrize("block", [race, load])
@pytest.mark.parametrize(("stride", "verdict"), [(1, "violated"), (2, "held")])
async def test_distinct_compares_each_match(execute, serve, block, stride, verdict):
    starts = itertools.count(0, stride)

    async def handler(request):
        first = next(starts)
        return web.json_response({"seats": [{"n": first}, {"n": first + 1}] if first != 4 else []})

    seats = {"kind": "distinct", "path": "$.seats[*].n"}
    assert (await execute(await serve(handler), plan(block(step("POST")), assertions=[seats]))).verdict == verdict


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("steps.a == steps.b", "held"),
        ("steps.a != steps.status_c && steps.a.status == 200", "held"),
        ("[steps.a, steps.b].all(s, s == steps.status_c)", "violated"),
        ("steps.a.body.price + 1 == 3.5 && size(steps.a.body.name) == 3", "held"),
        ("steps.a.body.id == steps.status_c.body.id", "violated"),
    ],
)
async def test_expressions_get_whole_steps(run, text, verdict):
    row = {"price": 2.5, "name": "Zoë", "id": 2**70, "mean": float("nan")}
    steps = [
        asking(200, row, id="a"),
        asking(200, row, id="b", user="bob"),
        asking(200, row | {"id": 2**70 + 1}, id="status_c"),
    ]
    assert (await run(steps, expression(text))).verdict == verdict


@pytest.mark.parametrize(
    ("crash", "seen"),
    [(asking(500), "1 answer"), ({"stress": {"steps": [asking(500), asking(200)], "iterations": 3}}, "3 answers")],
)
async def test_a_plan_that_held_says_that_it_saw_a_5xx(run, crash, seen):
    result = await run([crash, asking(200, id="it")], status(200))
    assert result.verdict == "held"
    assert f"saw {seen} with a 5xx, to POST /500" in result.summary


@pytest.mark.parametrize("first", [asking(200, '{ "secret": 1 } oops'), asking(429, user="bob")])
async def test_a_variable_is_not_absent_because_its_answer_could_not_tell(run, first):
    steps = [asking(200), first | {"extract": {"v": "secret"}}]
    assert (await run(steps, expression("!has(vars.v)"))).verdict == "inconclusive"
    assert (await run([asking(200, extract={"v": "secret"})], expression("!has(vars.v)"))).verdict == "held"


async def test_reading_a_served_step_too_does_not_make_a_401_evidence(run):
    both = expression("steps.first.status == 201 && steps.it.status != 200")
    assert (await run([asking(201, id="first"), THIEF], both, headers=TOKENS)).verdict == "inconclusive"


@pytest.mark.parametrize("block", [race, load])
@pytest.mark.parametrize(("answer", "verdict"), [(201, "inconclusive"), (302, "inconclusive"), (200, "held")])
async def test_a_limit_on_a_success_that_never_comes(run, block, answer, verdict):
    assert (await run([block(asking(answer))], count(200, {"max": 12}), count(500, {"max": 1}))).verdict == verdict


@pytest.mark.parametrize(
    ("expected", "verdict"), [({"max": 1}, "violated"), (11, "inconclusive"), (20, "inconclusive")]
)
async def test_a_count_under_a_load_that_was_stopped_breaks_if_more_cannot_mend_it(execute, serve, expected, verdict):
    async def handler(request):
        if request.path == "/3":
            request.transport.abort()
        return web.Response()

    written = plan(load(step(path="/{$iteration}")), assertions=[count(200, expected)])
    assert (await execute(await serve(handler), written)).verdict == verdict
