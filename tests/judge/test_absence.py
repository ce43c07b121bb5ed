"""An assertion that is true of a missing value holds only where the absence means something."""

import pytest
from aiohttp import web

from tests.judge.test_evidence import (
    GRAPHQL,
    HAS_ERRORS,
    NO_LEAK,
    RPC,
    asking,
    body,
    expression,
    load,
    race,
    run,
    status,
)
from tests.support.plans import plan, step

__all__ = ["run"]

ACCOUNT = {"result": {"credits": 3, "type": "CNAME", "rows": [{"role": "guest"}], "none": [], "parent": None}}
OWNERS = asking(200, {"secret": "s"}, user="bob")


def counting(expected, /, **where):
    return {"kind": "count", "step": "it", "where": where, "expected": expected}


def header(name, expected):
    return {"kind": "header", "step": "it", "header": name, "expected": expected}


@pytest.mark.parametrize("block", [race, load])
@pytest.mark.parametrize(
    ("assertion", "mend"),
    [
        (body({"not": {"max": -1}}, "credits"), "Did you mean result.credits?"),
        (body({"not": -1}, "result.credit"), "Did you mean result.credits?"),
        (body({"not": "admin"}, "rank"), "{exists: false}"),
        (body({"not": "admin"}, "$.result.rows[*].rol"), "Did you mean result.rows.0.role?"),
        (body({"length": 0}, "$.result.rws[*]"), "Did you mean result.rows?"),
        (body({"length": 0}, "$.result.rows[?@.rol == 'admin']"), "no answer has"),
        (body({"not": {"max": -1}}, "result.parent.credits"), "no answer has"),
        (body({"not": "0"}, "regex:balance=(.)"), "no answer has"),
        (header("Content-Typ", {"not": "text/html"}), "Did you mean header:Content-Type?"),
        (header("X-Left", {"not": {"max": -1}}), "no answer has"),
        (counting({"max": 1}, path="result.typ", expected="CNAME"), "Did you mean result.type?"),
        (counting({"max": 1}, path="won"), "expect 0"),
        (counting(0, path="type", expected="CNAME"), "Did you mean result.type?"),
        (counting({"min": 1}, path="state", expected={"not": "failed"}), "{exists: false}"),
        (counting({"max": 1}, path="result.type", expected="cname"), "the limit was not tested"),
        (counting({"max": 1}, status=201, path="result.type"), "the limit was not tested"),
        (counting({"max": "{one}"}, status=201), "Count the status that success has"),
        (body({"exists": False}, "credits"), None),
        (body([{"exists": False}, {"not": "admin"}], "rank"), None),
        (body({"not": "bob"}, "$.result.none[*].owner"), None),
        (body({"not": "bob"}, "result.rows.1.role"), None),
        (body({"not": "bob"}, "result.parent.owner"), None),
        (body({"not": "bob"}, "$..owner"), None),
        (body({"length": 0}, "$.result.rows[?@.role == 'admin']"), None),
        (header("Content-Security-Policy", {"not": {"contains": "unsafe"}}), None),
        (counting(0, path="error"), None),
        (counting(0, path="error.type", expected="deadlock"), None),
        (counting({"max": 5}, status="5xx", path="error"), None),
        (counting({"min": 1}, path="error", expected={"exists": False}), None),
    ],
)
async def test_what_no_answer_has_is_evidence_only_if_the_plan_can_mean_that(run, block, assertion, mend):
    result = await run([block(asking(200, ACCOUNT))], assertion, vars={"one": 1})
    assert result.verdict == ("inconclusive" if mend else "held"), result.summary
    assert (mend or "") in result.summary
    assert not result.warnings


FIELD = body({"not": "s"}, "secret")


@pytest.mark.parametrize(
    ("steps", "assertions", "verdict"),
    [
        *(([asking(each, id="it")], [NO_LEAK], "inconclusive") for each in (400, 405, 422, 502)),
        *(([asking(each, id="it")], [NO_LEAK, FIELD], "held") for each in (403, 404, 409, 410)),
        *(([asking(200), asking(each, id="it")], [NO_LEAK], "inconclusive") for each in (308, 429)),
        ([asking(422, id="it")], [body({"exists": False}, "secret")], "inconclusive"),
        ([asking(422, id="it")], [header("X-Secret", {"exists": False})], "inconclusive"),
        ([asking(422, id="it")], [counting(0, path="secret")], "inconclusive"),
        ([asking(422, id="it")], [expression("!has(steps.it.body.secret)")], "inconclusive"),
        ([asking(422, id="it")], [expression("steps.it.status != 200 || !has(steps.it.body.a)")], "inconclusive"),
        ([asking(422, id="it")], [NO_LEAK, status({"not": "5xx"})], "inconclusive"),
        ([{"race": [asking(200), asking(422, id="it")]}], [NO_LEAK], "inconclusive"),
        ([asking(422, id="it")], [NO_LEAK, status(422)], "held"),
        ([asking(422, id="it")], [NO_LEAK, status("4xx")], "held"),
        ([asking(422, id="it", require="4xx")], [NO_LEAK], "held"),
        ([asking(422, {"code": "foreign"}, id="it")], [NO_LEAK, body("foreign", "code")], "held"),
        ([asking(422, id="it")], [status({"not": "5xx"}), expression("steps.it.status < 500")], "held"),
        ([asking(422, id="it")], [header("Content-Type", {"contains": "json"})], "held"),
        ([OWNERS, asking(200, {"ok": False}, id="it")], [FIELD], "held"),
        ([OWNERS, asking(200, {"data": {"secret": "s"}}, id="it")], [FIELD], "inconclusive"),
    ],
)
async def test_absence_from_a_failure_shows_nothing_unless_the_plan_expects_it(run, steps, assertions, verdict):
    result = await run(steps, *assertions)
    assert result.verdict == verdict, result.summary


UNKNOWN_FIELD = {"errors": [{"message": "Cannot query field"}]}
FORBIDDEN = {"errors": [{"message": "Not yours", "path": ["spend"]}]}


@pytest.mark.parametrize(
    ("sent", "answer", "assertions", "verdict"),
    [
        (GRAPHQL, UNKNOWN_FIELD, [NO_LEAK], "inconclusive"),
        (GRAPHQL, UNKNOWN_FIELD | {"data": None}, [NO_LEAK, status(200)], "inconclusive"),
        (GRAPHQL, UNKNOWN_FIELD, [body({"exists": False}, "data.spend")], "inconclusive"),
        (GRAPHQL, UNKNOWN_FIELD, [NO_LEAK, HAS_ERRORS], "held"),
        (GRAPHQL, FORBIDDEN | {"data": None}, [NO_LEAK], "held"),
        (GRAPHQL, UNKNOWN_FIELD | {"data": {"spend": None}}, [NO_LEAK], "held"),
        (RPC, {"error": {"code": -32602}}, [NO_LEAK], "inconclusive"),
        (RPC, {"error": {"code": -32001}}, [NO_LEAK], "held"),
        ({"name": "no query"}, UNKNOWN_FIELD, [NO_LEAK], "held"),
    ],
)
async def test_absence_from_a_query_or_a_call_that_was_not_run_shows_nothing(run, sent, answer, assertions, verdict):
    result = await run([asking(200, answer, id="it", body=sent)], *assertions)
    assert result.verdict == verdict, result.summary
    assert ("was not run" in result.summary) == (verdict == "inconclusive")


def zones(is_fixed, refusal=404):
    """The buggy one lets a zone be claimed twice, overdraws it, and exports it to anyone."""
    claims = []

    async def handle(request):
        if request.method == "POST":
            claims.append(1)
            if is_fixed and len(claims) > 1:
                return web.json_response({"error": "taken"}, status=409)
            return web.json_response({"result": {"type": "CNAME"}}, status=201)
        if request.query.get("format", "bind") != "bind":
            return web.json_response({"error": "format"}, status=422)
        if is_fixed and request.headers["X-User"] != "alice":
            return web.json_response({"error": "no zone"}, status=refusal)
        return web.json_response({"result": {"name": "leak", "credits": 0 if is_fixed else -1}})

    return handle


def claimed_once(path):
    return plan(race(step("POST")), assertions=[counting({"max": 1}, path=path, expected="CNAME")], rounds=1)


def not_overdrawn(path):
    return plan(step(id="it"), assertions=[body({"not": {"max": -1}}, path)])


def private(form):
    return plan(step(query={"format": "bind"}), step(user="bob", id="it", query={"format": form}), assertions=[NO_LEAK])


@pytest.mark.parametrize(
    ("written", "wrong", "right"),
    [
        (claimed_once, "result.typ", "result.type"),
        (not_overdrawn, "credits", "result.credits"),
        (private, "BIND", "bind"),
    ],
)
async def test_a_slip_holds_on_neither_twin_and_its_mend_tells_them_apart(execute, serve, written, wrong, right):
    verdicts = [
        (await execute(await serve(zones(is_fixed)), written(each))).verdict
        for each in (wrong, right)
        for is_fixed in (False, True)
    ]
    assert verdicts == ["inconclusive", "inconclusive", "violated", "held"]


async def test_a_request_that_is_served_to_its_owner_may_be_refused_with_any_4xx(execute, serve):
    assert (await execute(await serve(zones(True, refusal=422)), private("bind"))).verdict == "held"
