import asyncio
from itertools import permutations

import pytest
from aiohttp import web

from gauntlet.demo import HOLDOUTS, PLANS
from gauntlet.errors import InputError
from tests.support.plans import plan, step


class Witness:
    """Keeps the paths of each round in the order they came, and how many were ever open at once."""

    def __init__(self):
        self.rounds, self.open, self.most_open = {}, 0, 0

    async def handle(self, request):
        seen = self.rounds.setdefault(request.query["round"], [])
        seen.append(request.path[1:])
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await asyncio.sleep(0.002)
        self.open -= 1
        return web.json_response({"name": seen[-1]}, status=self.status(seen))

    def status(self, seen):
        return 200

    def orders(self):
        orders, self.rounds = [" ".join(seen) for seen in self.rounds.values()], {}
        return orders


@pytest.fixture
async def witness(serve):
    witness = Witness()
    witness.url = await serve(witness.handle)
    return witness


def call(name, **fields):
    return step(path=f"/{name}", query={"round": "{$unique}"}, **fields)


def lane(*names, **fields):
    return {"steps": [call(name) for name in names], **fields}


def block(*lanes, **fields):
    return {"interleave": list(lanes), **fields}


async def test_every_merge_is_sent_once_in_turns_and_alike_on_each_run(execute, witness):
    written = plan(block(lane("a", "b"), lane("x", "y"), call("m")))
    result = await execute(witness.url, written)
    orders = witness.orders()
    merges = [" ".join(order) for order in permutations("abxym")]
    assert sorted(orders) == sorted(o for o in merges if o.index("a") < o.index("b") and o.index("x") < o.index("y"))
    assert witness.most_open == 1
    assert (result.verdict, result.rounds.run, result.interleaving.sampled) == ("held", 30, False)
    await execute(witness.url, written)
    assert witness.orders() == orders


async def test_a_sample_is_seeded_and_says_so(execute, witness):
    written = plan(block(lane(*"abc"), lane(*"xyz"), max_orders=6))
    result = await execute(witness.url, written)
    orders = witness.orders()
    assert len(set(orders)) == len(orders) == 6
    assert "a sample: 6 of 20" in result.summary
    await execute(witness.url, written)
    assert witness.orders() == orders


async def test_held_needs_every_order(execute, witness):
    witness.status = lambda seen: 503 if seen == list("abxym") else 200
    checks = [{"step": "a", "expected": 200}]
    lanes = {"steps": [call("a", id="a"), call("b")]}, lane("x", "y"), call("m", require=200)
    result = await execute(witness.url, plan(block(*lanes), assertions=checks))
    assert (result.verdict, result.rounds.held) == ("inconclusive", 29)


async def test_a_lane_keeps_its_own_variables_until_the_block_ends(execute, witness):
    copies = {"copies": 2, "steps": [call("a{$copy}", extract={"mine": "name"}), call("{mine}-{$copy}")]}
    await execute(witness.url, plan(block(copies), call("then-{mine}")))
    orders = witness.orders()
    assert len(orders) == 6
    for order in orders:
        assert sorted(order.split()) == ["a0", "a0-0", "a1", "a1-1", "then-a0"]


async def test_the_one_broken_order_is_named(execute, buggy, twin):
    result = await execute(buggy, PLANS / "publish_after_transfer.yaml")
    assert (result.rounds.violated, result.rounds.held) == (1, 2)
    [order] = result.interleaving.broken_orders
    assert order.index("draft") < order.index("accept") < order.index("publish")
    assert order in result.summary
    for holdout in (HOLDOUTS / "ownership_transfer").iterdir():
        assert [(await execute(url, holdout)).verdict for url in (buggy, twin)] == ["violated", "held"]


PAIR = block(call("a"), call("b"))


@pytest.mark.parametrize(
    ("written", "mend"),
    [
        (plan(block(lane("a", "b"))), "Add another"),
        (plan(PAIR, PAIR), "Split the plan"),
        (plan(call("a"), setup=[PAIR]), "in `steps`"),
        (plan(block(call("a", delay_ms=5), call("b"))), "Remove them"),
        (plan(block(lane("a", "b", copies=51))), "Use fewer"),
        (plan(block(call("a", extract={"mine": "name"}), call("{mine}"))), "mine"),
        (plan(PAIR, assertions=[{"kind": "serializable"}]), "needs a `race`"),
    ],
)
async def test_a_bad_block_is_refused_with_a_mend(execute, witness, written, mend):
    with pytest.raises(InputError, match=mend):
        await execute(witness.url, written)
    assert witness.orders() == []
