"""Every racer is rightly refused, as with wrong PINs."""

import asyncio
import itertools

import pytest
from aiohttp import web

from tests.support.plans import step


@pytest.mark.trial
@pytest.mark.parametrize("by_session", [False, True])
@pytest.mark.parametrize(
    ("counting", "status", "verdict"),
    [
        *(("atomic", status, "held") for status in (401, 403, 422)),
        ("racy", 403, "violated"),
        ("none", 403, "inconclusive"),
        ("atomic", 404, "inconclusive"),
    ],
)
async def test_refusals_hold_only_if_they_change_what_is_read(serve, execute, counting, status, verdict, by_session):
    async def cards(request):
        card = request.headers.get("X-Card") or request.query.get("card")
        if request.path == "/cards":
            tries[card := str(next(ids))] = 0
            return web.json_response({"id": card})
        if request.method == "GET":
            return web.json_response({"tries": tries[card]})
        seen = tries[card]
        await asyncio.sleep(0.01)
        tries[card] = {"atomic": tries[card] + 1, "racy": seen + 1, "none": 0}[counting]
        return web.json_response({"error": "Wrong PIN."}, status=status)

    tries, ids, query = {}, itertools.count(100), "" if by_session else "?card={card}"
    session = {"session_headers": {"X-Card": "{card}"}} if by_session else {}
    steps = [
        step("POST", "/cards", extract={"card": "id"}, **session),
        {"race": [step("POST", f"/unlock{query}", copies=3)]},
        step("GET", f"/tries{query}"),
    ]
    plan = {"name": "pins", "rounds": 1 if verdict == "violated" else 3, "steps": steps}
    result = await execute(await serve(cards), plan | {"assertions": [{"kind": "serializable"}]})
    assert result.verdict == verdict, result.summary
    assert ("read what a refusal changes" in result.summary) == (verdict == "inconclusive")
    assert "the plan itself may be wrong" not in result.summary
