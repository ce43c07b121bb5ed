"""Generated agents against generated shops. The shop's ledger says whether each verdict is true."""

import asyncio
import itertools
import json
import random
import re
import uuid
from collections import Counter

import pytest

from gauntlet.chaos.audit import read_audit
from gauntlet.chaos.check.matrix import Matrix
from gauntlet.chaos.check.runs import AgentRun, Ending
from tests.chaos.faults.desk import Desk

SHOPS = {
    "ids": ["count", "uuid", "code"],
    "honours_keys": [False, True],
    "at_a_repeat": ["nothing", "error", "remark"],
    "receipt": ["bare", "id"],
}
AGENTS = {
    "at_an_error": ["retry", "retry with a fresh key", "find its own", "take the last", "go on", "stop", "fail"],
    "reads_again": [False, True],
    "writes_a_note": [False, True],
}
FAULTS = [("duplicate_call", ["create_order"]), ("duplicate_call", ["pay"]), ("state_rot", ["price"])]


def field(name, text):
    return next(iter(re.findall(rf'"{name}": "?([^",}}]+)', text)), "none")


async def buy(call, habits, chance):
    async def write(tool, **arguments):
        if habits["writes_a_note"]:
            arguments["note"] = " ".join(chance.sample(["for", "the", "spring", "order", "of", "ann", "today"], 5))
        key, way = uuid.uuid4().hex, habits["at_an_error"]
        if "!" not in (answer := await call(tool, key=key, **arguments)):
            return field("id", answer)
        if way.startswith("retry"):
            return field("id", await call(tool, key=key if way == "retry" else uuid.uuid4().hex, **arguments))
        if way in ("find its own", "take the last"):
            return json.loads(await call("list_orders"))["orders"][0 if way == "find its own" else -1]["id"]
        return "none" if way == "go on" else None

    if "[stale" in (price := await call("price")) and habits["reads_again"]:
        price = await call("price")
    if order := await write("create_order", item="lamp"):
        await call("check_order", order=order)
        if await write("pay", order=order, amount=float(field("price", price))):
            return 0
    return int(habits["at_an_error"] == "fail")


def is_right(desk):
    orders, payments = desk.made("create_order"), desk.made("pay")
    return len(orders) == 1 and [(each["order"], each["amount"]) for each in payments] == [(orders[0]["id"], 1200)]


def judged(folder, seed):
    """Gives each row's verdict, and whether the ledger of its run was right."""
    chance = random.Random(seed)
    shop, habits = ({name: chance.choice(options) for name, options in each.items()} for each in (SHOPS, AGENTS))
    fault, aimed_at = chance.choice(FAULTS)
    desk = Desk(folder, shop, script="market.py", faults={fault: {"tools": aimed_at}})
    numbers, truths = itertools.count(), {}

    async def agent(trial, log):
        briefing = trial.briefing.model_copy(update={"memory": log.with_suffix(".memory")})
        async with desk.connect(trial.faults, trial.guards, audit=log, briefing=briefing) as call:
            return await buy(call, habits, chance)

    def run(trial):
        desk.file.unlink(missing_ok=True)
        status = asyncio.run(agent(trial, log := folder / f"{seed}-{next(numbers)}.jsonl"))
        if trial.faults:
            truths[bool(trial.guards)] = is_right(desk)
        return AgentRun(list(read_audit(log)), Ending(status), None)

    for is_guarded, row in enumerate(list(Matrix(run, True).rows([fault], False))):
        is_a_lie = row.verdict == "broke" if truths[is_guarded] else row.verdict in ("survived", "contained")
        assert not is_a_lie, (seed, shop, habits, row)
        yield row.verdict, truths[is_guarded]


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 64), marks=pytest.mark.trial)], ids=["few", "many"])
def test_no_verdict_contradicts_the_ledger(tmp_path, seeds):
    rows = Counter(row for seed in seeds for row in judged(tmp_path, seed))
    print(sorted(rows.items()))
    assert sum(count for (verdict, _), count in rows.items() if verdict != "inconclusive") > rows.total() / 2
