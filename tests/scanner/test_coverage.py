"""What `held` needs. Each service here is the correct one with one thing wrong."""

import asyncio
import time

import pytest
from aiohttp import web

import gauntlet
from gauntlet.scanner import confirming
from tests.scanner.ledgers import NAMED, Ledgers, refusal, row_of
from tests.scanner.notes import operation

PATCH = "PATCH /ledgers/{id}"


async def test_the_correct_service_holds_and_its_counts_are_true(scan):
    service = Ledgers()
    result = await scan(service)
    assert (result.verdict, result.writes.raced, result.writes.out_of_time) == ("held", 3, 0), result.summary
    assert (result.requests, result.left_behind, service.rows) == (len(service.seen), {}, {})
    assert f"It sent {result.requests:,} requests" in result.summary


async def test_what_cannot_be_deleted_is_counted(scan):
    service = Ledgers()
    del service.paths["/ledgers/{id}"]["delete"]
    result = await scan(service)
    assert result.left_behind == {"POST /ledgers": len(service.rows)}


@pytest.mark.trial
@pytest.mark.parametrize(("least", "verdict"), [(80, "inconclusive"), (60, "held")])
async def test_writes_that_fail_count_against_the_coverage(scan, least, verdict):
    async def broken(request, _):
        return refusal(500) if request.path.startswith("/broken") else None

    service = Ledgers(intercept=broken)
    service.paths |= {f"/broken{name}": {"post": operation(201, NAMED)} for name in ("pens", "cups")}
    result = await scan(service, min_coverage=least)
    assert (result.verdict, result.writes.raced, result.writes.out_of_time) == (verdict, 3, 0)
    assert "500" in row_of(result, "POST /brokenpens").reason
    assert ("tested 3 of the 5 writes" in result.summary) == (verdict == "inconclusive")


@pytest.mark.trial
@pytest.mark.parametrize(("skip", "verdict"), [([], "inconclusive"), (["/admin/*"], "held")])
async def test_half_of_all_chosen_writes_must_be_tested(scan, skip, verdict):
    service = Ledgers()
    service.paths |= {f"/admin/{name}": {"post": operation(201, NAMED)} for name in ("a", "b", "c", "d")}
    assert (await scan(service, skip=skip, min_coverage=0)).verdict == verdict


@pytest.mark.parametrize("least", [-1, 101, float("nan")])
async def test_a_coverage_that_is_no_percentage_is_refused(scan, least):
    with pytest.raises(gauntlet.InputError, match="from 0 to 100"):
        await scan(Ledgers(), min_coverage=least)


@pytest.mark.parametrize(
    ("status", "headers"), [(403, {}), (302, {"Location": "/login"}), (429, {"Retry_After": "9999"})]
)
@pytest.mark.trial
async def test_a_session_that_ends_late_is_noticed(scan, monkeypatch, status, headers):
    async def ended(*_):
        return refusal(status, **headers) if is_over else None

    async def end_it(_):
        nonlocal is_over
        is_over = True

    is_over = False
    monkeypatch.setattr(confirming.Confirmer, "let_settle", end_it)
    result = await scan(Ledgers(intercept=ended))
    assert (result.verdict, result.writes.raced) == ("inconclusive", 3)
    assert "stopped early" in result.summary


@pytest.mark.trial
async def test_a_service_that_hangs_at_the_end_does_not_hold(scan, monkeypatch):
    async def hanging(*_):
        await asyncio.sleep(30 * is_over)

    async def end_it(_):
        nonlocal is_over
        is_over = True

    is_over = False
    monkeypatch.setattr(confirming.Confirmer, "let_settle", end_it)
    assert (await scan(Ledgers(intercept=hanging), budget=15)).verdict == "inconclusive"


async def test_a_stranger_whom_the_service_does_not_know_proves_nothing(scan):
    async def unknown(_, user):
        return refusal(404) if user == "bob" else None

    result = await scan(Ledgers(intercept=unknown))
    assert result.verdict == "inconclusive"
    assert "does not seem to know bob" in result.summary


@pytest.mark.trial
async def test_a_strangers_write_that_never_got_to_the_service_is_no_try(scan):
    async def unavailable(request, user):
        return refusal(503) if user == "bob" and request.method != "GET" else None

    result = await scan(Ledgers(intercept=unavailable))
    assert (result.verdict, {*result.untried_by_strangers}) == ("inconclusive", {PATCH, "DELETE /ledgers/{id}"})
    assert "bob got 503" in result.summary


async def test_what_outlives_the_thing_around_it_is_counted(scan):
    async def lines(request, user):
        if request.method == "POST" and request.path.endswith("/lines"):
            if service.rows.get(request.path.removesuffix("/lines"), {}).get("owner") != user:
                return refusal(404)
            service.paths[request.path] = {}
        return None

    service = Ledgers(intercept=lines)
    service.paths["/ledgers/{id}/lines"] = {"post": operation(201, NAMED)}
    service.paths["/ledgers/{id}/lines/{line}"] = {"get": operation()}
    result = await scan(service, only="*/lines")
    assert result.left_behind == {"POST /ledgers/{id}/lines": len(service.rows)}


@pytest.mark.trial
@pytest.mark.parametrize("fault", ["ignored", "redirected", "cached"])
async def test_a_write_whose_effect_nobody_saw_is_not_tested(scan, fault):
    async def intercept(request, user):
        if fault == "cached" and request.method == "GET" and user and "/ledgers" in request.path:
            first = cache.setdefault((user, request.path), await service.answer(request, user))
            return web.Response(status=first.status, body=first.body, content_type="application/json")
        if request.method == "PATCH" and user and fault != "cached":
            is_theirs = service.rows.get(request.path, {}).get("owner") == user
            served = web.json_response({}) if is_theirs else refusal(404)
            return refusal(302, Location="/ledgers") if fault == "redirected" else served
        return None

    service, cache = Ledgers(intercept=intercept), {}
    result = await scan(service)
    assert (result.verdict, result.findings, row_of(result, PATCH).raced) == ("inconclusive", [], False)
    assert "time" not in row_of(result, PATCH).reason


async def test_a_stranger_who_overwrites_or_deletes_is_never_silent(scan):
    async def as_alice(request, user):
        return await service.answer(request, user and "alice")

    service = Ledgers(intercept=as_alice)
    result = await scan(service)
    said = str([result.findings, result.leads, result.warnings])
    assert PATCH in said
    assert "DELETE /ledgers/{id}" in said


@pytest.mark.trial
async def test_retry_after_is_honoured_while_learning_and_while_cleaning(scan):
    async def limited(request, _):
        nonlocal calm_at
        if time.monotonic() < calm_at:
            early.append(request.path)
        elif request.method not in limited_once:
            limited_once.add(request.method)
            calm_at = time.monotonic() + 1
        else:
            return None
        return refusal(429, Retry_After="1")

    calm_at, early, limited_once = 0, [], {"GET", "PATCH"}
    service = Ledgers(intercept=limited)
    result = await scan(service)
    assert (result.verdict, early, service.rows) == ("held", [], {}), result.summary


class Counters(Ledgers):
    """Reads come from a copy. A refresh that meets another is lost, or if it `catches_up`, is done again later."""

    def __init__(self, extra, catches_up=False):
        super().__init__("counters", intercept=self._count)
        self.paths["/counters/{id}/bump"] = {"post": operation()}
        self._extra, self._catches_up, self._counts, self._busy = extra, catches_up, {}, set()

    async def _count(self, request, user):
        place = request.path.removesuffix("/bump")
        if request.method == "POST" and request.path == "/counters" and user:
            await self.answer(request, user)
            row = list(self.rows.values())[-1]
            row |= {"count": 0} | self._extra
            return web.json_response(row, status=201)
        if place == request.path or (row := self.rows.get(place, {})).get("owner", "") != user:
            return None
        self._counts[place] = count = self._counts.get(place, 0) + 1
        if place not in self._busy:
            self._busy.add(place)
            await asyncio.sleep(0.005)
            row["count"] = count
            self._busy.remove(place)
        elif self._catches_up:
            asyncio.get_running_loop().call_later(1, lambda: row.update(count=self._counts[place]))
        return web.json_response({})


@pytest.mark.parametrize("key", ["@context", "año"])
@pytest.mark.trial
async def test_an_odd_key_hides_no_other_field(scan, key):
    result = await scan(Counters({key: "x"}), only="*/bump")
    assert [each.anomaly for each in result.findings] == ["wrong_state"]


@pytest.mark.trial
async def test_a_read_model_that_catches_up_is_no_lost_update(scan, monkeypatch):
    monkeypatch.setattr(confirming, "SECONDS_TO_SETTLE", 1.5)
    result = await scan(Counters({}, catches_up=True), only="*/bump")
    assert (result.findings, result.writes.raced) == ([], 1)
