"""A violated result names its anomaly as data, also one that was stored without that field."""

import asyncio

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
    assert mention(Result.model_validate(formats.result(stored, {}.__getitem__)).assertions[0]) == mention(
        result.assertions[0]
    )
    assert "”: extra_success: " in result.summary
