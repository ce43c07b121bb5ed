"""Recordings that tempt a scan to touch older things, against a service that notes what it is sent."""

import itertools
import json
from types import SimpleNamespace

import pytest
from aiohttp import web

import gauntlet
from gauntlet.scanner.proofs.older import OlderRows
from gauntlet.scanner.schedule import Schedule
from tests.scanner.traffic.entries import entry, har

TOKEN, PASSWORD = "a-token-from-the-sign-up-1", "the-recorded-password"
SIGN_UP = entry("POST", "/signup", {"username": "tester", "password": PASSWORD}, {"token": TOKEN}, 201, token=None)
ORDER = entry("POST", "/orders", {"name": "Lamp"}, {"id": 5, "name": "Lamp", "category": {"id": 3}}, 201, TOKEN)


class Anything:
    """It serves every request."""

    def __init__(self):
        self.writes, self._ids, self._things = [], itertools.count(100), {}

    async def __call__(self, request):
        body = await request.json() if request.can_read_body else {}
        if request.method in ("GET", "HEAD"):
            rates = [{"id": 1, "currency": "EUR"}] if request.path == "/rates" else {}
            return web.json_response(self._things.get(request.path, rates))
        self.writes.append(f"{request.method} {request.path_qs} {json.dumps(body)}")
        number = next(self._ids)
        thing = self._things[f"{request.path}/{number}"] = body | {"id": number, "category": {"id": 3}}
        return web.json_response(thing | {"token": f"token-{number:020}", "key": request.path.rpartition("/")[2]})


@pytest.fixture
def replay(project, serve, tmp_path, monkeypatch):
    async def no_races(*_):
        pass

    async def run(*entries):
        file = har(tmp_path / "a.har", [SIGN_UP, *entries])
        return await gauntlet.scan(await serve(service := Anything()), har=file, budget=60), service.writes

    monkeypatch.setattr(Schedule, "_run", no_races)
    return run


def sent(method, path, body=None, answer=None):
    return entry(method, path, body, answer or {}, token=TOKEN)


@pytest.mark.parametrize(
    ("call", "forbidden"),
    [
        (sent("PUT", "/flags/dark-mode", {"on": True}, {"key": "dark-mode"}), "dark-mode"),
        (sent("POST", "/rates", {"currency": "EUR", "rate": 1.5}, {"id": 1}), '"EUR"'),
        (sent("POST", "/tickets/claim", None, {"id": 9}), "/tickets"),
        (sent("POST", "/orders/5/discounts", {"coupon": "WELCOME"}), "WELCOME"),
        (sent("POST", "/orders/5/notes", {"for": "SPRING10"}), "SPRING10"),
        (sent("POST", "/orders/5/notes", {"invite_token": "spent-only-once"}), "spent-only-once"),
        (sent("POST", "/orders/5/payments", {"payer": 7}), '"payer": 7'),
        (sent("POST", "/orders/5/notes", {"email": "ann@example.org"}), "ann@example.org"),
        (sent("DELETE", "/categories/3"), "/categories"),
        (sent("DELETE", "/orders"), "DELETE"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
async def test_what_may_name_an_older_thing_is_never_sent(replay, call, forbidden):
    _, writes = await replay(ORDER, call)
    assert any(each.startswith("POST /orders ") for each in writes)
    assert [each for each in writes if forbidden in each or PASSWORD in each] == []


async def test_a_password_in_another_field_is_the_new_accounts(replay):
    _, writes = await replay(ORDER, sent("POST", "/orders/5/confirm", {"proof": PASSWORD}))
    bodies = [json.loads(each.split(" ", 2)[2]) for each in writes]
    assert {None} < {each.get("proof") for each in bodies} <= {each.get("password") for each in bodies}


async def test_what_has_its_credential_in_the_query_is_named_as_not_tried_by_strangers(replay):
    result, _ = await replay(ORDER, entry("GET", f"/orders/5/export?access_token={TOKEN}", None, {}, token=None))
    assert result.untried_by_strangers == ["GET /orders/{id}/export"]


async def test_a_row_with_a_name_or_an_id_of_the_scans_is_no_older_row():
    rows = [{"id": 1, "title": "Teapot"}, {"id": 2, "title": "Teapot-glcenabx"}, {"id": 3}]

    async def read(path):
        return SimpleNamespace(status=200, body=rows)

    older = OlderRows(read, ["alice"], lambda value: value, {"teapot-glcenabx", "/products/3"})
    await older.read(["/products"])
    assert older.ids() == {1}
