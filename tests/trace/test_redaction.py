import pytest
from aiohttp import web

from gauntlet.trace.redaction import FINGERPRINT
from tests.support.plans import plan, step

LONG, SHORT = "zq-long-value-1", "zq7"


def assert_hidden(result, project):
    shown = result.model_dump_json()
    assert FINGERPRINT.search(shown)
    assert "zq" not in shown
    stored = b"".join(path.read_bytes() for path in project.rglob("*") if path.is_file())
    assert result.execution_id.encode() in stored
    assert (LONG.encode() in stored, SHORT.encode() in stored) == (False, False)


@pytest.mark.parametrize(
    ("text", "headers", "path"),
    [
        (f'{{"user": {{"password": "{SHORT}"}}}}', {}, "user.password"),
        (f'{{"cvv": "{SHORT}"}}', {}, "cvv"),
        (f"cvc2={SHORT}", {}, None),
        (f'{{"tokens": ["{SHORT}"]}}', {}, "tokens.0"),
        (f'{{"token": "{LONG}", "said": "it is {LONG}"}}', {}, "said"),
        (f"access_token={SHORT}&a=1", {}, r"regex:access_token=(\w+)"),
        (f"<password>{SHORT}</password>", {}, None),
        ("", {"Set-Cookie": f"sid={SHORT}; Path=/"}, "cookie:sid"),
        ("hello zq:long-value", {"Set-Cookie": "sid=zq%3Along-value"}, None),
        ("", {"Location": f"/next?token={SHORT}"}, "header:Location"),
    ],
)
async def test_what_the_service_gives_out_is_hidden(execute, serve, project, text, headers, path):
    async def handler(request):
        return web.Response(text=text, headers=headers)

    result = await execute(
        await serve(handler), plan(step(), assertions=[{"kind": "body", "path": path, "expected": 1}])
    )
    assert result.verdict == "violated"
    assert_hidden(result, project)


async def test_supplied_credentials_are_judged_and_then_hidden(execute, serve, project, configure, monkeypatch):
    async def handler(request):
        return web.Response(text=f"{request.path} for {request.headers['X-Who']}")

    monkeypatch.setenv("LONG", LONG)
    monkeypatch.setenv("SHORT", SHORT)
    configure("vars: {long: '${LONG}', short: '${SHORT}'}")
    written = plan(
        step("POST", "/{long}", body={"pin": "{short}"}),
        assertions=[{"kind": "body", "expected": {"contains": "{long}"}}],
    )
    result = await execute(await serve(handler), written, {"alice": {"X-Who": "zq-supplied", "X-Pin": SHORT}})
    assert result.verdict == "held"
    assert FINGERPRINT.sub("*", result.steps[0]["response"]["body"]) == "/* for *"
    assert_hidden(result, project)


KEY = "sk_live_zq23456789abcdefXYZ"


@pytest.mark.parametrize("under_load", [False, True])
@pytest.mark.parametrize(
    ("selector", "piece"),
    [
        (r"regex:Bearer (\w{20})", KEY[:20]),
        (r"regex:live_(\w{6})", "zq2345"),
        (r"regex:(Bearer \w{10})", "sk_live_zq"),
        (r"regex:(\w{3})\W+$", "XYZ"),
        (r'regex:"password": "(\w{5})', "zqpas"),
        (r"regex:(?<=seen )\w{14}", KEY[:14]),
    ],
)
async def test_what_is_cut_from_a_secret_is_a_secret(execute, serve, project, selector, piece, under_load):
    async def handler(request):
        given = request.headers["Authorization"]
        return web.json_response({"password": "zqpassword", "log": f"seen {given[7:22]}...", "said": given})

    steps = [step(id="it", extract={"part": selector}), step(path="/next/{part}", query={"q": "{part}"}, require=204)]
    if under_load:
        steps = [{"stress": {"steps": steps, "iterations": 3}}]
    written = plan(*steps, assertions=[{"kind": "body", "step": "it", "path": selector, "expected": 1}])
    result = await execute(await serve(handler), written, {"alice": {"Authorization": f"Bearer {KEY}"}})
    assert result.verdict == "violated"
    assert FINGERPRINT.search(result.summary)
    stored = b"".join(path.read_bytes() for path in project.rglob("*") if path.is_file())
    assert piece not in result.model_dump_json()
    assert piece.encode() not in stored


async def test_a_value_that_is_also_part_of_a_secret_stays_if_the_answer_shows_it_anyway(execute, serve):
    async def handler(request):
        return web.json_response({"name": "alice", "password": "alice-pw-12345"})

    result = await execute(
        await serve(handler), plan(step(), assertions=[{"kind": "body", "path": "name", "expected": 1}])
    )
    assert result.assertions[0].detail.actual == "alice"


async def test_every_field_of_a_result_is_redacted_and_its_own_words_stay(execute, serve, configure, monkeypatch):
    async def handler(request):
        return web.Response()

    monkeypatch.setenv("LONG", LONG)
    monkeypatch.setenv("WEAK", "held")
    configure("vars: {long: '${LONG}', weak: '${WEAK}'}")
    written = plan({"id": LONG, "race": [step(copies=2, id="one")]}, name=f"as {LONG}", category=LONG)
    result = await execute(await serve(handler), written)
    assert result.verdict == "held"
    assert LONG not in result.model_dump_json()


async def test_an_expression_that_fails_does_not_quote_what_it_cut_from_a_secret(execute, serve, project):
    async def handler(request):
        return web.json_response({"said": request.headers["Authorization"]})

    cutting = {"kind": "expression", "expr": "int(steps.it.body.said.split('.')[1]) == 1"}
    headers = {"alice": {"Authorization": f"Bearer long-enough.{SHORT}"}}
    result = await execute(await serve(handler), plan(step(id="it"), assertions=[cutting]), headers)
    assert "cannot be read as an int" in result.summary
    assert_hidden(result, project)
