"""A violated result names its anomaly as data, also one that was stored without that field."""

import asyncio
from collections import Counter

from aiohttp import web

from gauntlet.engine.result import Result
from gauntlet.engine.summary import mention
from gauntlet.store import formats
from tests.support.plans import plan, step


async def test_a_result_that_was_stored_without_its_anomaly_reads_the_same(execute, serve):
    used = set()

    async def redeem(request):
        is_used = request.path in used
        await asyncio.sleep(0.02)
        used.add(request.path)
        return web.Response(status=400 if is_used else 200)

    race = {"race": [step("POST", "/coupons/{$unique}", copies=2)]}
    result = await execute(await serve(redeem), plan(race, assertions=[{"kind": "serializable"}], rounds=2))
    detail = result.assertions[0].detail
    assert (detail.anomaly, detail.differences[0].surplus) == ("extra_success", {"200": 1, "400": -1})
    stored = result.model_dump() | {"caveats": []}
    del stored["assertions"][0]["detail"]["anomaly"]
    assert "surplus" not in str(stored)
    converted = Result.model_validate(formats.result(stored, {}.__getitem__))
    assert mention(converted.assertions[0]) == mention(result.assertions[0])
    assert "”: extra_success: " in result.summary


async def test_a_difference_has_its_own_step_although_another_steps_id_begins_that_one(execute, serve):
    uses = Counter()

    async def redeem(request):
        _, kind, code = request.path.split("/")
        if kind == "redeem":
            is_used = bool(uses[code])
            await asyncio.sleep(0.02)
            uses[code] += not is_used
            return web.json_response({}, status=400 if is_used else 200)
        if kind == "audit":
            return web.json_response({"spent": uses[code]}, status=200 if uses[code] < 2 else 409)
        return web.json_response({"uses": {"in all": uses[code]}})

    race = {"race": [step("POST", "/redeem/{$unique}", copies=2)]}
    reads = [step(path="/audit/{$unique}", id="after"), step(path="/coupons/{$unique}", id="after_2")]
    result = await execute(await serve(redeem), plan(race, *reads, assertions=[{"kind": "serializable"}], rounds=2))
    assert [(each.step, each.part, each.path, each.lane) for each in result.assertions[0].detail.differences] == [
        ("after", "status", "", None),
        ("after_2", "body", "uses.in all", None),
        ("step 1[0]", "status", "", 0),
    ]
