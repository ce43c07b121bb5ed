"""Each experiment, normaliser and anomaly by itself, on real sockets."""

import asyncio
import itertools
import time
import uuid
from collections import Counter

import pytest
from aiohttp import web

from tests.judge.serial.counters import READ, Counters, add, racing
from tests.support.plans import plan, step


@pytest.fixture
def run(serve, execute):
    async def against(handler, written=None):
        return await execute(await serve(getattr(handler, "handle", handler)), written or racing(rounds=4))

    return against


def page(row, rows):
    items = "".join(f"<li>{each['name']}" for each in rows[-3:])
    html = f"<input type=hidden value={uuid.uuid4().hex}><p>Count: {row['n']}<p>{time.time()}</p><ul>{items}</ul>"
    return web.Response(text=html, content_type="text/html")


async def test_the_result_names_the_normaliser_of_each_noisy_field(run):
    def view(row, rows):
        noise = {"ttl": 30, "at": time.time(), "total": len(rows) * 5, "nonce": uuid.uuid4().hex}
        return row | noise | {"note": f"{row['n']} so far, says {uuid.uuid4().hex}"}

    result = await run(Counters(view), racing(rounds=4, before=[READ | {"id": "before"}]))

    assert result.verdict == "held", result.summary
    assert result.serial.normalisers == {
        "after.id": "name",
        "after.name": "name",
        "after.at": "time",
        "after.total": "change",
        "after.nonce": "generated",
        "after.note": "tokens",
        "after.note (in part)": "masked",
    }


@pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated")])
async def test_a_page_is_compared_element_by_element(run, lock, verdict):
    result = await run(Counters(page, lock))

    assert result.verdict == verdict, result.summary
    assert ('after.p.text is "Count: 1", not "Count: 2"' in result.summary) == (verdict == "violated")


async def test_the_controls_of_two_lanes_cost_less_than_their_twenty_rounds(run):
    service = Counters()

    result = await run(service, racing(add(1), add(2), rounds=20))

    assert (result.verdict, result.serial.controls) == ("held", 8)
    assert service.requests < 2 * 20 * 4


async def test_a_throttled_read_is_sent_again(run):
    reads = itertools.count()
    service = Counters(lambda row, rows: web.json_response({}, status=429) if next(reads) % 5 == 4 else row)

    result = await run(service)

    assert (result.verdict, result.rounds.held) == ("held", 4), result.summary


@pytest.mark.parametrize(
    ("rules", "verdict"), [({}, "violated"), ({"aborts": [{"path": "ok", "expected": False}]}, "held")]
)
async def test_a_refusal_in_a_body_is_an_abort_once_declared(run, rules, verdict):
    service = Counters(lock=409)

    async def handler(request):
        response = await service.handle(request)
        return web.json_response({"ok": False}) if response.status == 409 else response

    assert (await run(handler, racing(rounds=3, **rules))).verdict == verdict


@pytest.mark.parametrize(
    ("status", "anomaly", "words"),
    [(400, "missing_success", '"1 x 200, 1 x 400", not "2 x 200"'), (500, "server_error", '"1 x 200, 1 x 500", not')],
)
async def test_a_failed_racer_that_left_the_state_intact_is_named_for_its_answer(run, status, anomaly, words):
    result = await run(Counters(lock=status))

    assert list(result.serial.anomalies) == [anomaly]
    assert f"{anomaly}: step 2[0] status is {words}" in result.summary


async def test_an_order_alone_is_a_warning_until_it_is_observed(run):
    lists, running = {}, set()

    async def handler(request):
        items = lists.setdefault(request.path, [])
        if request.method == "POST":
            collided = request.path in running
            running.add(request.path)
            await asyncio.sleep(0.01)
            running.discard(request.path)
            items.insert(0 if collided else len(items), len(items))
        return web.json_response({"items": items} if request.method == "GET" else {})

    def written(**rules):
        race, after = {"race": [step("POST", "/{$unique}", copies=2)]}, step("GET", "/{$unique}", id="after")
        return plan(race, after, rounds=3, assertions=[{"kind": "serializable", **rules}])

    warned, observed = await run(handler, written()), await run(handler, written(observe=["order:after.items"]))

    assert (warned.verdict, observed.verdict) == ("held", "violated")
    assert 'observe: ["order:after.items"]' in " ".join(warned.warnings)


@pytest.mark.parametrize(("is_shared", "anomalies"), [(False, []), (True, ["wrong_read"])])
async def test_a_race_of_reads_needs_no_fresh_state(run, is_shared, anomalies):
    current = {}

    async def handler(request):
        current["who"] = request.query["who"]
        await asyncio.sleep(0.004)
        return web.json_response({"who": current["who"] if is_shared else request.query["who"]})

    lanes = [step("GET", "/me", query={"who": who}) for who in "ab"]
    result = await run(handler, plan({"race": lanes}, assertions=[{"kind": "serializable"}]))

    assert (result.rounds.run, list(result.serial.anomalies)) == (20, anomalies)
    assert result.verdict == ("violated" if is_shared else "held")


async def test_reads_that_hang_one_another_are_no_answer(run):
    open_reads = Counter()

    async def handler(request):
        open_reads[request.path] += 1
        await asyncio.sleep(0.01)
        await asyncio.sleep(0.6 if open_reads[request.path] > 1 else 0)
        open_reads[request.path] -= 1
        return web.json_response({})

    lane = {"user": "alice", "copies": 2, "request": {"method": "GET", "path": "/{$unique}", "timeout_s": 0.4}}
    result = await run(handler, plan({"race": [lane]}, rounds=2, assertions=[{"kind": "serializable"}]))

    assert list(result.serial.anomalies) == ["no_answer"], result.summary


async def test_a_plan_that_sees_only_an_order_is_not_blind(run):
    result = await run(Counters(lambda row, rows: ["a", "b"] if row["n"] else ["b", "a"]))

    assert result.verdict == "held", result.summary


@pytest.mark.trial
async def test_a_number_that_runs_down_is_not_taken_for_one_that_reading_changes(run):
    written_at = {}

    def view(row, rows):
        seconds = time.monotonic() - written_at.get(row["id"], time.monotonic())
        return row | {"n": row["n"] - int(20 * seconds)}

    service = Counters(view)

    async def handler(request):
        response = await service.handle(request)
        if request.method == "POST" and request.path != "/new":
            written_at.setdefault(int(request.path[1:]), time.monotonic())
        return response

    result = await run(handler, racing(add(100, copies=2), rounds=2))

    assert result.verdict != "violated", result.summary


@pytest.mark.parametrize(("name", "verdict"), [("access_token", "held"), ("payment_id", "violated")])
async def test_two_different_tokens_are_no_damage_as_two_different_ids_are(run, name, verdict):
    given = {}

    async def give(request):
        value = given.get(request.path) or uuid.uuid4().hex
        await asyncio.sleep(0.02)
        given[request.path] = value
        return web.json_response({name: value})

    race = {"race": [{"user": "alice", "copies": 2, "request": {"method": "POST", "path": "/{$unique}"}}]}
    result = await run(give, {"name": "twice", "rounds": 4, "steps": [race], "assertions": [{"kind": "serializable"}]})

    assert result.verdict == verdict, result.summary


async def test_a_short_unique_form_that_happens_to_spell_the_whole_one_is_no_difference(run):
    body = {"name": "{$unique_number}", "code": "{$unique_number_7}11", "label": "X{$unique_upper_7}EEE"}
    create = step("POST", "/new", body=body | {"password": "{$unique_upper}"}, extract={"row": "id"})
    written = plan(create, {"race": [add(copies=2)]}, READ, rounds=100, assertions=[{"kind": "serializable"}])

    result = await run(Counters(), written)

    assert (result.verdict, result.serial.normalisers["after.label"]) == ("held", "name"), result.summary
