"""Races that an explored write shows only in the right state, with the right values and the right judgement."""

import asyncio
import contextlib
import itertools

import pytest
from aiohttp import web

from tests.scanner.minefield import NUMBER, TEXT, needs
from tests.scanner.notes import TOKENS, operation

PATHS = {
    "/lockers": {"post": operation(201, needs(name=TEXT))},
    "/lockers/{id}": {"get": operation()},
    **{f"/lockers/{{id}}/{action}": {"post": operation()} for action in ("rent", "vacate", "wipe-down")},
    "/halls": {"post": operation(201, needs(name=TEXT, max_shelves=NUMBER))},
    "/halls/{id}": {"get": operation()},
    "/shelves": {"post": operation(201, needs(name=TEXT, hall_id=NUMBER, max_load=NUMBER))},
    "/shelves/{id}": {"get": operation()},
    "/shelves/{id}/mount": {"post": operation()},
    "/visits": {"post": operation(201, needs(day=TEXT | {"format": "date"}))},
}


class Lockers:
    def __init__(self, is_fixed=False):
        self._is_fixed, self._rows, self._ids, self._busy = is_fixed, {}, itertools.count(100), set()
        self.days, self._lock = set(), asyncio.Lock()

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.1.0", "paths": PATHS})
        user, body = (
            TOKENS.get(request.headers.get("Authorization")),
            await request.json() if request.body_exists else {},
        )
        status, answer = await self._answer(user, request.path.split("/")[1:], body) if user else (401, {})
        return web.Response(status=204) if status == 204 else web.json_response(answer, status=status)

    async def _answer(self, user, path, body):
        if path == ["visits"]:
            is_taken = body["day"] in self.days or self.days.add(body["day"])
            return (409, {"detail": "That day is full."}) if is_taken else (201, {"id": next(self._ids)} | body)
        if "hall_id" in body and "max_shelves" not in self._rows.get(str(body["hall_id"]), ()):
            return 404, {}
        if len(path) == 1:
            row = {"id": next(self._ids), "owner": user, "rented": False, "refunds": 0} | body
            return 201, self._rows.setdefault(str(row["id"]), row)
        if (row := self._rows.get("".join(path[1:2]), {})).get("owner") != user:
            return 404, {}
        if path[2:] == ["mount"]:
            return await self._mount(row, self._rows[str(row["hall_id"])])
        if path[2:] == ["wipe-down"]:
            row["clean"], was_busy = True, row["id"] in self._busy or self._busy.add(row["id"])
            await asyncio.sleep(0.004)
            self._busy.discard(row["id"])
            return (204, None) if was_busy else (200, row)
        if path[2:] == ["vacate"] and row["rented"]:
            await asyncio.sleep(0.004)
            row["refunds"] += row["rented"] or not self._is_fixed
        row["rented"] = {"rent": True, "vacate": False}.get(path[-1], row["rented"])
        return 200, row

    async def _mount(self, shelf, hall):
        async with self._lock if self._is_fixed else contextlib.nullcontext():
            if hall.get("mounted", 0) >= hall["max_shelves"] or "mounted" in shelf:
                return 409, {}
            shelf["mounted"] = True
            await asyncio.sleep(0.004 * (hall["max_shelves"] == 1))
            hall["mounted"] = hall.get("mounted", 0) + 1
            return 200, shelf


@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.trial
async def test_a_limit_over_siblings_is_found_behind_a_number_that_limits_nothing(scan, is_fixed):
    result = await scan(Lockers(is_fixed), only="*/mount")
    assert ["for the last place" in finding.summary for finding in result.findings] == [True] * (not is_fixed)
    assert result.verdict == ("held" if is_fixed else "violated"), result.summary


@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.trial
async def test_a_write_that_is_served_and_does_nothing_is_raced_where_it_does_something(scan, is_fixed):
    result = await scan(Lockers(is_fixed), only="*/vacate")
    assert [finding.operations[0] for finding in result.findings] == ["POST /lockers/{id}/vacate"] * (not is_fixed)
    assert result.verdict == ("held" if is_fixed else "violated"), result.summary


async def test_a_success_with_another_status_is_only_a_lead(scan):
    result = await scan(Lockers(), only="*/wipe-down")
    assert (result.findings, ["another status" in lead.summary for lead in result.leads]) == ([], [True])


async def test_a_day_that_must_be_free_is_drawn_from_all_months(scan):
    service = Lockers()
    result = await scan(service, only="/visits")
    assert (result.verdict, result.writes.raced) == ("held", 1), result.summary
    assert len({day[5:7] for day in service.days}) > 2
