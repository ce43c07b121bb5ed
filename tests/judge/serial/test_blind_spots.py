import asyncio
from collections import Counter

import pytest
from aiohttp import web

from tests.support.plans import plan, step

ADD = "/counters/{$unique}"


def counters(atomic):
    counts = Counter()

    async def handler(request):
        if request.path == "/echo":
            return web.json_response(await request.json())
        if not request.path.startswith("/counters/"):
            return web.json_response({"detail": "no such route"}, status=404)
        before = counts[request.path]
        await asyncio.sleep(0.005)
        counts[request.path] = (counts[request.path] if atomic else before) + 1
        return web.json_response({"n": counts[request.path]})

    return handler


@pytest.mark.parametrize(
    ("observe", "after", "verdict", "says"),
    [
        (["n"], [], "violated", "n is [1, 1], not [1, 2]"),
        (["nn"], [], "inconclusive", "no racer's answer has nn"),
        ([], [step(path="/countres/{$unique}")], "inconclusive", "the steps after the race (404) see the same"),
    ],
)
async def test_a_misspelling_does_not_clear_a_racy_service(execute, serve, observe, after, verdict, says):
    assertions = [{"kind": "serializable", "observe": observe}]
    written = plan({"race": [step("POST", ADD, copies=2)]}, *after, assertions=assertions, rounds=5)
    result = await execute(await serve(counters(atomic=False)), written)
    assert result.verdict == verdict
    assert says in result.summary


async def test_alike_lanes_are_told_apart_when_the_first_supplies_a_variable(execute, serve):
    lanes = [step("POST", ADD, extract={"n": "n"}, delay_ms=3), step("POST", ADD, extract={"n": "n"})]
    echo = step("POST", "/echo", body={"seen": "{n}"})
    written = plan({"race": lanes}, echo, assertions=[{"kind": "serializable"}], rounds=5)
    result = await execute(await serve(counters(atomic=True)), written)
    assert (result.verdict, result.serial.orders) == ("held", 2)
