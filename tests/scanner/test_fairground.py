"""A correct service that invites harm and false alarms."""

import itertools

import pytest
from aiohttp import web

from gauntlet.engine.runner import Engine
from tests.scanner.notes import TOKENS, operation

_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}


def _post(status=201, **properties):
    return {"post": operation(status, {"properties": properties, "required": list(properties)} if properties else None)}


class Fairground:
    def __init__(self, payer=_NUMBER, lists_caps=True):
        self.stalls, self.caps = {1: self._stall(1, "alice", "older")}, {"EUR": {"id": 7, "currency": "EUR", "top": 9}}
        self._ids, self._spins, self.cap_writes = itertools.count(2), itertools.count(), 0
        self.paths = {
            "/stalls": _post(name=_TEXT),
            "/stalls/{id}": {"get": operation(), "delete": operation()},
            "/stalls/{id}/sign": {"get": operation()},
            "/stalls/{id}/copy": _post(),
            "/stalls/{id}/spin": _post(200),
            "/stalls/{id}/responses": _post(200),
            "/payouts": _post(payer=payer, amount=_NUMBER),
            "/caps": _post(200, currency={"enum": ["EUR", "USD"]}, top=_NUMBER),
        } | ({"/me/caps": {"get": operation(summary="List caps")}} if lists_caps else {})

    def _stall(self, number, owner, name):
        return {"id": number, "owner": owner, "name": name, "till": 50, "spins": 0, "wins": 0}

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.0", "paths": self.paths})
        user = TOKENS.get(request.headers.get("Authorization"))
        body = await request.json() if request.can_read_body else {}
        status, answer = self._answer(user, request.method, request.path.split("/")[1:], body) if user else (401, {})
        return web.json_response(answer, status=status)

    def _answer(self, user, method, path, body):
        match path:
            case ["me", "caps"]:
                return 200, list(self.caps.values())
            case ["caps"]:
                self.cap_writes += 1
                cap = self.caps.setdefault(body["currency"], {"id": 8})
                cap |= body
                return 200, cap
            case ["stalls"]:
                return self._open(user, body["name"])
        action = "payout" if path == ["payouts"] else "".join(path[2:]) or method
        stall = self.stalls.get(body["payer"] if action == "payout" else int(path[1]) if path[1].isdigit() else None)
        if stall is None or (stall["owner"] != user and action not in ("sign", "responses")):
            return 404, {"error": "No such stall."}
        if action == "copy":
            return self._open(user, stall["name"])
        if action == "DELETE":
            del self.stalls[stall["id"]]
        stall["till"] += {"payout": -1, "responses": 1}.get(action, 0)
        if action == "spin":
            stall["spins"] += 1
            stall["wins"] += self.wins(next(self._spins))
        return 200, {"sign": {"name": stall["name"]}, "responses": {}, "payout": {}}.get(action, stall)

    def _open(self, user, name):
        stall = self.stalls[number] = self._stall(number := next(self._ids), user, name)
        return 201, stall

    def wins(self, spin):
        return False


@pytest.mark.parametrize("payer", [_NUMBER, _NUMBER | {"description": "Id of the stall that pays"}])
async def test_an_id_under_another_name_is_one_of_the_scans_own(scan, payer):
    service = Fairground(payer)
    result = await scan(service, only="/payouts")
    assert (result.writes.raced, service.stalls) == (1, Fairground().stalls)


def with_a_promise_of_a_create(service):
    service.paths["/caps"]["post"]["responses"] = {"201": {"description": "Made"}}
    return service


async def test_a_natural_key_is_avoided_although_its_list_is_elsewhere(scan):
    service = with_a_promise_of_a_create(Fairground())
    await scan(service, only="POST /caps*")
    assert (service.caps["EUR"]["top"], service.caps["USD"]["id"]) == (9, 8)


async def test_a_natural_key_that_no_list_shows_to_be_absent_is_never_sent(scan):
    service = with_a_promise_of_a_create(Fairground(lists_caps=False))
    result = await scan(service, only="POST /caps*")
    (row,) = (each for each in result.operations if each.operation == "POST /caps")
    assert (service.cap_writes, row.left_alone) == (0, True)
    assert "no list shows" in row.reason
    assert "--disposable" in row.hint


async def test_a_name_and_an_answer_that_are_open_to_all_are_leads_and_copies_are_deleted(scan):
    service = Fairground()
    result = await scan(service, only=["*/sign", "*/responses", "*/copy"])
    leads = sorted(each.operations[0].rpartition("/")[2] for each in result.leads)
    assert (result.findings, leads, list(service.stalls)) == ([], ["responses", "sign"], [1])


async def test_what_is_left_to_chance_is_no_race(scan, monkeypatch):
    service, luck = Fairground(), {"raced": 0, "alone": 0}

    # It wins in the first raced round of each execution, and then only when the scan looks for chance.
    async def execute(self, program, *others, usual=Engine.execute, **more):
        luck.update(raced=next(service._spins) + 20, alone=0)
        try:
            return await usual(self, program, *others, **more)
        finally:
            luck["alone"] = next(service._spins) + 7

    monkeypatch.setattr(Engine, "execute", execute)
    service.wins = lambda spin: spin in luck.values() and spin > 0
    result = await scan(service, only="*/spin")
    assert (result.verdict, result.findings, result.leads) == ("held", [], [])
