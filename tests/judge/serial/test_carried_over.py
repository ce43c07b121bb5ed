"""State that outlives a round, values that must agree across fields, and a rate limit that does both."""

import itertools
import uuid
from datetime import date, timedelta

import pytest
from aiohttp import web

from tests.judge.serial.counters import READ, Counters, add, racing
from tests.support.plans import step

BEFORE = [READ | {"id": "before"}]
TWINS = pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated")])


def total(rows):
    return sum(each["n"] for each in rows)


def used(row):
    return {"name": row["name"], "is_used": row["n"] > 0}


def invoices(row, rows):
    if not row["n"]:
        return {}
    first = row.setdefault("first", uuid.uuid4().hex)
    return {"a": first, "b": row.setdefault("second", uuid.uuid4().hex) if row["n"] > 1 else first}


def months_later(months):
    return str(date(2030 + months // 12, months % 12 + 1, 15))


def german(amount):
    return f"{amount:,.2f} EUR".translate(str.maketrans(",.", ".,"))


VIEWS = {
    "two columns": lambda row, rows: {"csv": f"{row['id'] ** 2},{row['n']}"},
    "a total with commas": lambda row, rows: used(row) | {"raised": f"${995 + total(rows):,}.00 so far"},
    "a decimal comma": lambda row, rows: used(row) | {"raised": german(991 + total(rows) * 1.35)},
    "calendar months": lambda row, rows: used(row) | {"until": months_later(total(rows))},
    "a date": lambda row, rows: used(row) | {"until": str(date(2030, 1, 1) + timedelta(30 * total(rows)))},
    "a row of the first run": lambda row, rows: [used(rows[0]) | {"sum": total(rows)}, *map(used, rows[1:])],
    "equal values in two fields": invoices,
}


@TWINS
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.trial
async def test_damage_is_seen_in(serve, execute, view, lock, verdict):
    result = await execute(await serve(Counters(VIEWS[view], lock).handle), racing(before=BEFORE, rounds=3))

    assert result.verdict == verdict, result.summary


@pytest.mark.trial
@TWINS
async def test_a_text_keeps_its_length_where_the_orders_are_sampled(serve, execute, lock, verdict):
    service = Counters(lambda row, rows: " ".join(row.get("log", ())[: row["n"].bit_count()]), lock)

    async def handler(request):
        if "by" in request.query:
            service.rows[-1].setdefault("log", []).append(request.query["by"])
        return await service.handle(request)

    result = await execute(await serve(handler), racing(*(add(2**n) for n in range(5)), rounds=2))

    assert (result.verdict, result.serial.masked) == (verdict, ["after"]), result.summary


async def test_a_throttled_control_is_no_standard(serve, execute, monkeypatch):
    monkeypatch.setattr("gauntlet.engine.experiments._SECONDS_OF_REST", 0)
    service, writes = Counters(), itertools.count()

    async def handler(request):
        is_refused = "by" in request.query and 10 <= next(writes) < 34
        return web.json_response({}, status=429) if is_refused else await service.handle(request)

    result = await execute(await serve(handler), racing(add(copies=3), rounds=6))

    assert result.verdict == "inconclusive"
    assert "throttled" in result.summary


@pytest.mark.parametrize(
    "view",
    [lambda rows: {"total": total(rows)}, lambda rows: {"odd": sum(n["n"] == 1 for n in rows)}],
    ids=["moved by each run", "moved by damage alone"],
)
async def test_a_round_with_no_earlier_read_may_be_the_one_that_hit(serve, execute, view):
    service, throttled = Counters(), 13

    async def handler(request):
        if request.path != "/all":
            service.lock = "none" if len(service.rows) == throttled + 1 else "atomic"
            return await service.handle(request)
        return web.json_response(
            used(service.rows[-1]) | view(service.rows), status=429 if len(service.rows) == throttled else 200
        )

    result = await execute(await serve(handler), racing(after=[step("GET", "/all", id="after")], rounds=14))

    assert result.verdict == "inconclusive"
    assert "earlier read" in result.summary


async def test_what_happens_every_so_often_without_a_race_is_no_violation(serve, execute):
    service = Counters(lambda row, rows: row | {"is_audited": row["id"] in (11, 24, 37)})

    result = await execute(await serve(service.handle), racing(rounds=20))

    assert result.verdict == "held", result.summary
    assert result.serial.controls <= 20


@TWINS
async def test_a_field_that_a_blank_control_lacks_is_compared_from_the_first_round(serve, execute, lock, verdict):
    service = Counters(lock=lock)

    async def handler(request):
        if request.path != "/latest":
            return await service.handle(request)
        return web.json_response({"revision": total(service.rows)} if service.rows[-1]["n"] else {})

    result = await execute(await serve(handler), racing(after=[step("GET", "/latest", id="after")], rounds=3))

    assert (result.verdict, result.rounds.inconclusive) == (verdict, 0), result.summary


@pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "inconclusive")])
async def test_lasting_damage_to_shared_state_is_not_taken_for_noise(serve, execute, lock, verdict):
    def view(row, rows):
        """The round's own row looks right, and the URL is new each round, so there is no earlier read."""
        losses = sum(each["n"] == 1 for each in rows)
        return used(row) | {"stock": [{"id": 1, "left": 50 - losses}, {"id": 2, "left": 50}]}

    result = await execute(await serve(Counters(view, lock).handle), racing(rounds=3))

    assert result.verdict == verdict, result.summary
    assert ("after.stock.*.left changed in a raced round" in result.summary) == (lock == "none")
