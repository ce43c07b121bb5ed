"""Long lists take shorter ways through the oracle, and must come to the same verdicts."""

import uuid

import pytest

from gauntlet.judge.serial import long_lists
from gauntlet.plan import jsonvalue
from gauntlet.trace.response import Response
from tests.judge.serial.counters import READ, Counters, racing

OLD = [{"id": -number, "title": f"An old row, number {number}", "n": 0} for number in range(1, 201)]


def hidden(row):
    """Shows that the racers ran, and not whether one was lost."""
    return {"name": row["name"], "is_used": row["n"] > 0}


def if_lost(damaged):
    return lambda row, rows: [*(damaged if row["n"] == 1 else OLD), hidden(row)]


VIEWS = {
    "the round's own row": lambda row, rows: [*OLD, row],
    "a list that grows": lambda row, rows: [*OLD, *rows],
    "a list inside an object": lambda row, rows: {"data": {"items": [row, *OLD]}},
    "a field beside the list": lambda row, rows: row | {"related": OLD},
    "an old row that is lost": if_lost(OLD[1:]),
    "an old row that is repeated": if_lost([*OLD, OLD[7]]),
    "an old row in another's place": if_lost([OLD[1], *OLD[1:]]),
    "an old row that is changed": if_lost([*OLD[:-1], OLD[-1] | {"n": 1}]),
}
TWINS = pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated")])


@TWINS
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.trial
async def test_damage_is_seen_in(serve, execute, view, lock, verdict):
    result = await execute(await serve(Counters(VIEWS[view], lock).handle), racing(rounds=3))
    assert result.verdict == verdict, result.summary


@TWINS
async def test_the_order_of_old_rows_counts_where_the_plan_says_so(serve, execute, lock, verdict):
    service = Counters(if_lost([OLD[1], OLD[0], *OLD[2:]]), lock)
    result = await execute(await serve(service.handle), racing(rounds=3, observe=["order:after"]))
    assert result.verdict == verdict, result.summary


def lasting(damage, grows, is_noisy):
    old, seen = OLD[:12], set()

    def view(row, rows):
        if row["n"] == 1 and row["id"] not in seen:
            seen.add(row["id"])
            old[:] = damage(old)
        shown = [*old, *map(hidden, rows if grows else [row])]
        return [each | {"at": uuid.uuid4().hex} for each in shown] if is_noisy else shown

    return view


DAMAGE = {
    "lost": lambda old: old[1:],
    "repeated": lambda old: [*old, old[0]],
    "changed": lambda old: [old[0] | {"n": old[0]["n"] + 1}, *old[1:]],
    "reordered": lambda old: [*old[1:], old[0]],
}


@TWINS
@pytest.mark.parametrize(("grows", "is_noisy"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.trial
async def test_lasting_damage_to_old_rows_is_seen(serve, execute, damage, grows, is_noisy, lock, verdict):
    service = Counters(lasting(DAMAGE[damage], grows, is_noisy), lock)
    rules = {"observe": ["order:after"]} if damage == "reordered" else {}
    result = await execute(await serve(service.handle), racing(before=[READ | {"id": "before"}], rounds=3, **rules))
    assert result.verdict == verdict, result.summary


@pytest.mark.parametrize("odd", [b"NaN", b"1" * 25, b"[" * 100 + b"]" * 100, b'"\\ud800"'])
def test_what_the_quick_parser_would_misread_is_left_to_the_other(odd):
    def shelved(raw):
        return long_lists.shelved(Response(200, [], raw, len(raw)))

    plain = jsonvalue.dumps(OLD)
    assert (shelved(plain), shelved(plain[:-1] + b"," + odd + b"]")) == (OLD, None)
