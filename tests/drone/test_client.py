import json

import pytest

from gauntlet import InputError
from tests.support.plans import plan, step


def redirect(status, location):
    return {"status": status, "headers": {"Location": location}}


@pytest.mark.parametrize(("status", "method", "body"), [(302, "GET", b""), (303, "GET", b""), (307, "POST", b"{}")])
async def test_a_redirect_is_followed_only_on_request(send, service, status, method, body):
    service.replies["/a/old"] = redirect(status, "new?x=1")
    assert (await send(service.url, "POST", "/a/old", body={}))["response"]["status_code"] == status
    exchange = await send(service.url, "POST", "/a/old", body={}, follow_redirects=True)
    assert exchange["redirects"] == [[status, "/a/new?x=1"]]
    assert (service.requests[-1].method, service.bodies[-1]) == (method, body)


async def test_a_redirect_loop_ends(send, service):
    service.replies["/"] = redirect(302, "/")
    assert "not followed" in (await send(service.url, follow_redirects=True))["note"]
    assert len(service.requests) == 11


@pytest.mark.parametrize("form", ["http://{other}/x", "//{other}/x", "http://{own}@{other}/x", "/\\{other}/x"])
async def test_no_redirect_or_link_reaches_another_origin(execute, service, record, sent, form):
    other = await record()
    link = form.format(other=other.url.removeprefix("http://"), own=service.url.removeprefix("http://"))
    service.replies |= {"/go": redirect(307, link), "/link": {"text": json.dumps({"to": link})}}
    steps = sent(path="/go", follow_redirects=True), step(path="/link", extract={"to": "to"}), sent(path="{to}")
    await execute(service.url, plan(*steps, rounds=1))
    assert ("/link" in service.paths, other.paths) == (True, [])


async def test_no_path_reaches_another_origin(send, service, record):
    other = await record()
    authority = other.url.removeprefix("http://")
    await send(service.url, path=f"//{authority}/x")
    for path in (f"@{authority}/x", other.url):
        with pytest.raises(InputError, match="must start with /"):
            await send(service.url, path=path)
    assert (service.paths, other.paths) == ([f"//{authority}/x"], [])


@pytest.mark.parametrize("where", ["headers", "session_headers"])
async def test_an_extracted_line_break_cannot_add_a_header(execute, service, sent, where):
    service.replies["/"] = {"text": json.dumps({"v": "a\r\nX-Added: 1"})}
    steps = step(extract={"v": "v"}), sent(**{where: {"X-Value": "{v}"}}), step()
    result = await execute(service.url, plan(*steps, rounds=1))
    assert (result.verdict, "line break" in result.summary) == ("inconclusive", True)
    assert not any("X-Added" in each.headers or "X-Value" in each.headers for each in service.requests)


async def test_an_extracted_line_break_is_escaped_in_a_path(execute, service, sent):
    service.replies["/"] = {"text": json.dumps({"v": "a\r\nX: 1"})}
    await execute(service.url, plan(step(extract={"v": "v"}), sent(path="/{v}"), rounds=1))
    assert service.paths == ["/", "/a%0D%0AX:%201"]
