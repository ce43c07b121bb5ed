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
