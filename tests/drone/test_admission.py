import asyncio

import pytest
from aiohttp import web

import gauntlet
from tests.support.plans import plan, step

WIDE = plan({"race": [step(copies=5)]}, rounds=1)


@pytest.mark.parametrize(
    ("limit", "too_much"),
    [
        ("max_in_flight", WIDE),
        ("max_requests", plan(step(), rounds=5)),
        ("max_seconds", plan({"wait_ms": 1000}, step(), rounds=5)),
    ],
)
async def test_a_plan_that_must_exceed_a_limit_is_refused_up_front(execute, service, configure, limit, too_much):
    configure(f"limits: {{{limit}: 4}}")
    with pytest.raises(gauntlet.InputError, match=f"raise limits.{limit}"):
        await execute(service.url, too_much)
    assert service.requests == []


async def test_too_few_descriptors(execute, service, monkeypatch):
    monkeypatch.setattr("gauntlet.engine.admission.free_descriptors", lambda wanted: 4)
    with pytest.raises(gauntlet.InputError, match="ulimit -n"):
        await execute(service.url, WIDE)


@pytest.mark.parametrize(("limit", "concurrency"), [(5, None), (1000, 1)])
async def test_plans_wait_their_turn(serve, configure, limit, concurrency):
    configure(f"limits: {{max_in_flight: {limit}}}")
    inside, crowds = [], []

    async def handler(request):
        inside.append(None)
        crowds.append(len(inside))
        await asyncio.sleep(0.02)
        inside.pop()
        return web.Response()

    results = await gauntlet.execute_plans(await serve(handler), [WIDE] * 3, concurrency=concurrency)
    assert [result.verdict for result in results] == ["held"] * 3
    assert max(crowds) <= 5
