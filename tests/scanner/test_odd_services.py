import asyncio
import itertools

import pytest
from aiohttp import web

from gauntlet.scanner.ownership.audit import OwnershipAudit
from tests.scanner.depot import Depot
from tests.scanner.ledgers import Ledgers, refusal
from tests.scanner.notes import TOKENS, USERS, operation


@pytest.mark.trial
async def test_bugs_are_found_behind_envelopes_and_a_strict_pattern(scan, serve, execute, project):
    result = await scan(Depot("ships_twice", "open_delete"), only="/crates*")
    assert sorted((each.anomaly, each.operations[0]) for each in result.findings) == [
        ("foreign_write", "DELETE /crates/{crateId}"),
        ("wrong_state", "POST /crates/{crateId}/ship"),
    ]
    twin = await serve(Depot())
    for each in result.findings:
        assert (await execute(twin, project / each.plan_file, user_headers=USERS)).verdict == "held"


async def test_a_refusal_with_a_200_is_not_reached_and_names_no_older_thing(scan):
    service = Depot()
    result = await scan(service, only="/crates*", min_coverage=75)
    assert (result.verdict, result.findings, result.leads, service.crates) == ("held", [], [], {})
    (row,) = (each for each in result.operations if each.operation.endswith("/load"))
    assert not row.reached
    assert "40401" in row.reason
    assert min(map(len, service.trucks_named)) > 5


async def test_a_create_by_a_natural_key_keeps_away_from_older_rows(scan):
    service = Depot()
    result = await scan(service, skip="/crates*")
    assert set(service.set) == {("quotas", "south")}
    assert {each.operation for each in result.operations if each.left_alone} >= {"POST /rates", "POST /tolls"}


class Shelves:
    """Each kind lies in the one before, and a shelf has room for two boxes."""

    def __init__(self, checks_the_path):
        self.things, self._ids, self._checks_the_path = {}, itertools.count(1), checks_the_path
        named = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
        self.paths, outer = {}, ""
        for kind in ("rooms", "shelves", "boxes"):
            self.paths[f"{outer}/{kind}"] = {"post": operation(201, named)}
            outer += f"/{kind}/{{{kind}_id}}"
            self.paths[outer] = {"get": operation()}
        self.paths[f"{outer}/seal"] = {"post": operation()}

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.0", "paths": self.paths})
        user, parts = TOKENS.get(request.headers.get("Authorization")), request.path.split("/")[1:]
        found = [self.things.get(each) for each in parts[1::2]]
        if not (user and all(found)) or any(each["owner"] != user for each in found[: 2 + self._checks_the_path]):
            return web.json_response({}, status=404 if user else 401)
        if parts[-1] == "seal":
            found[-1]["sealed"] = 1
        if len(parts) % 2 == 0 or parts[-1] == "seal":
            return web.json_response(found[-1])
        if parts[-1] == "boxes" and sum(each["in"] == parts[-2] for each in self.things.values()) > 1:
            return web.json_response({}, status=409)
        body, number = await request.json(), str(next(self._ids))
        self.things[number] = body | {"id": number, "owner": user, "in": "".join(parts[-2:-1]), "sealed": 0}
        return web.json_response(self.things[number], status=201)


async def test_a_stranger_tries_the_innermost_id_under_outer_things_of_their_own(scan):
    result = await scan(Shelves(checks_the_path=False), only="*/boxes/*")
    found = {(each.anomaly, each.operations[0].rpartition("/")[2]) for each in result.findings}
    assert ("foreign_write", "seal") in found
    assert ("foreign_read", "{boxes_id}") in found


async def test_a_write_is_raced_although_the_thing_around_its_own_runs_out_of_room(scan):
    result = await scan(Shelves(checks_the_path=True), only="*/seal")
    assert (result.verdict, result.writes.raced) == ("held", 1), result.summary


async def test_a_public_list_of_what_wants_a_login_is_only_a_lead(scan):
    async def with_public_rooms(request):
        parts = request.path.split("/")[1:]
        if request.method == "GET" and len(parts) == 2:
            return web.json_response(service.things.get(parts[1]), status=200 if parts[1] in service.things else 404)
        if request.method == "GET" and len(parts) == 3:
            return web.json_response([each for each in service.things.values() if each["in"] == parts[1]])
        return await service(request)

    service = Shelves(checks_the_path=True)
    service.paths["/rooms/{rooms_id}/shelves"]["get"] = operation()
    result = await scan(with_public_rooms, skip="*/boxes*", user_headers={"alice": USERS["alice"]})
    assert (result.findings, [each.anomaly for each in result.leads]) == ([], ["foreign_read"])


async def test_an_update_keeps_the_name_by_which_its_thing_is_deleted(scan):
    async def tags(request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.0", "paths": paths})
        name, body = request.path.partition("/tags/")[2], await request.json() if request.can_read_body else {}
        if name and name not in known:
            return web.json_response({}, status=404)
        if request.method in ("POST", "PUT") and "name" not in body:
            return web.json_response({}, status=422)
        if request.method != "GET":
            known.discard(name)
            known.update([body["name"]] if body else [])
        return web.json_response(body or {"name": name})

    known, text = set(), {"type": "string"}
    fields = {"properties": {"description": text, "name": text}, "required": ["description", "name"]}
    item = {"get": operation(), "put": operation(schema=fields), "delete": operation()}
    paths = {"/tags": {"post": operation(201, fields)}, "/tags/{tag}": item}
    result = await scan(tags)
    assert (result.writes.reached, known) == (3, set())


class Tallies:
    """It wraps its answers, and refuses only the loser of a race."""

    def __init__(self):
        self.rows, named = {}, {"properties": {"name": {"type": "string"}}, "required": ["name"]}
        self.paths = {
            "/tallies": {"post": operation(201, named), "get": operation()},
            "/tallies/{id}": {"get": operation(), "delete": operation()},
            "/tallies/{id}/bump": {"post": operation()},
        }
        self._ids = itertools.count(1)

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.0", "paths": self.paths})
        user, (_, *rest) = TOKENS.get(request.headers.get("Authorization")), request.path.split("/")[1:]
        row, code = self.rows.get(rest[0]) if rest else None, 0
        if not user or (rest and (row or {}).get("owner") != user):
            return web.json_response({}, status=404 if user else 401)
        if not rest and request.method == "POST":
            number = str(next(self._ids))
            row = self.rows[number] = await request.json() | {"id": number, "owner": user, "count": 0}
        elif not rest:
            row = [each for each in self.rows.values() if each["owner"] == user]
        elif request.method == "DELETE":
            del self.rows[rest[0]]
        elif request.method == "POST":
            seen = row["count"]
            await asyncio.sleep(0.005)
            code = 17 if row["count"] != seen else 0
            row["count"] += not code
        return web.json_response({"code": code, "data": None if code else row})


async def test_a_refusal_with_a_200_that_only_a_race_meets_is_no_finding(scan):
    result = await scan(Tallies(), only="*/bump")
    assert (result.verdict, result.findings, result.leads, result.writes.raced) == ("held", [], [], 1), result.summary


async def test_what_strangers_had_no_time_for_is_named(scan, monkeypatch):
    async def no_time(*_):
        pass

    monkeypatch.setattr(OwnershipAudit, "run", no_time)
    result = await scan(Tallies(), only="*/bump")
    assert (result.verdict, result.untried_by_strangers) == ("inconclusive", ["POST /tallies/{id}/bump"])
    assert "Operations that strangers did not try: 1." in result.summary
    assert "It is inconclusive: strangers tried 0 of the 1" in result.summary


async def test_a_read_that_fails_for_the_owner_too_keeps_nothing_from_a_stranger(scan, monkeypatch):
    async def open_to_all(request, user):
        is_broken = has_begun and request.method == "GET" and request.path.count("/") == 2
        return refusal(404) if is_broken else await service.answer(request, user and "alice")

    async def visit_all(self, usual=OwnershipAudit.run):
        nonlocal has_begun
        has_begun = True
        await usual(self)

    service, has_begun = Ledgers(intercept=open_to_all), False
    monkeypatch.setattr(OwnershipAudit, "run", visit_all)
    assert (await scan(service, only=["GET /ledgers", "DELETE *"])).findings == []
