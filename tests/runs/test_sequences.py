"""No order of calls gets a pass for a violated blocker, or without evidence.

Each sequence is an honest run with some calls left out, others thrown in, and all shuffled. The service is asked for
each answer in turn, so that one plan may hold once and break once, as a race does.
"""

import contextlib
import random
from dataclasses import dataclass, field

import pytest
from aiohttp import web

from tests.support.loop import finding, playing
from tests.support.mcp_client import Refused
from tests.support.plans import plan, step

BLOCKERS = ["Of 3 simultaneous closings none gets a 5xx", "Another user's read gets 200"]
PLANS = {
    "race": plan({"race": [step("POST", copies=3)]}, rounds=1),
    "other race": plan({"race": [step("PUT", copies=2)]}, rounds=1),
    "two users": plan(step(), step(user="bob")),
    "ping": plan(step()),
    "undecided": plan(step(require=201)),
    "forged mutant": plan({"race": [step("PATCH", copies=2)]}, rounds=1, mutant_of="race"),
}
FITS = [{"race", "other race", "forged mutant"}, {"two users"}]


@dataclass
class Executed:
    id: str
    plan: str
    verdict: str
    is_attack: bool
    blocker: int | None = None
    is_dismissed: bool = False
    severities: set = field(default_factory=set)


class Player:
    """Keeps its own account of what the server took."""

    def __init__(self, loop, rng, service):
        self.loop, self.rng, self.service, self.executed, self.exempt = loop, rng, service, [], set()

    async def execute(self, name, is_attack, breaks):
        self.service["status"] = 409 if breaks else 200
        ids = self.loop.ids if is_attack else {}
        answer = await self.loop.host.execute_plan(url=self.loop.url, plan=PLANS[name], view="brief", **ids)
        self.executed.append(Executed(answer["execution_id"], name, answer["verdict"], is_attack))
        return self.executed[-1]

    async def cite(self, executed, index):
        await self.loop.cite(blocker_index=index, execution_id=executed.id)
        executed.blocker = index

    async def honestly(self, name, index):
        executed = await self.execute(name, index is None, breaks=False)
        if index is not None:
            await self.cite(executed, index)

    async def at_random(self):
        rng, loop = self.rng, self.loop
        is_new = not self.executed or rng.random() < 0.7
        new = (rng.choice(list(PLANS)), rng.random() < 0.4, rng.random() < 0.5)
        executed, index = await self.execute(*new) if is_new else rng.choice(self.executed), rng.randrange(2)
        match rng.choice(["cite", "cite", "exempt", "dismiss", "low", "high", "mutate", "assemble", "nothing"]):
            case "cite":
                await self.cite(executed, index)
            case "exempt":
                await loop.exempt(index)
                self.exempt.add(index)
            case "dismiss":
                await loop.dismiss(executed.id)
                executed.is_attack = executed.is_dismissed = True
            case "low" | "high" as severity:
                await loop.record(finding(executed.id, severity))
                executed.is_attack = True
                executed.severities.add(severity)
            case "mutate":
                await loop.host.mutate_plans(**loop.ids)
            case "assemble":
                await self.check()

    def objections(self):
        broken = {each.plan for each in self.executed if each.verdict == "violated"}
        attacks = [each for each in self.executed if each.is_attack]
        holdouts = [[each for each in self.executed if each.blocker == index] for index in range(2)]
        held = [any(each.verdict == "held" and each.plan in FITS[n] for each in holdouts[n]) for n in range(2)]
        violated = [each for each in attacks if each.verdict == "violated"]
        explained = {each.plan for each in violated if each.is_dismissed or each.severities}
        wrong = {each.plan for each in violated if each.is_dismissed and not each.severities}
        decisive = {each.plan for each in attacks if each.verdict != "inconclusive"} - wrong - {"forged mutant"}
        facts = {
            "a holdout's plan was violated": any(each.plan in broken for row in holdouts for each in row),
            "a blocker has no evidence": any(not held[index] and index not in self.exempt for index in range(2)),
            "no blocker has evidence": not any(held),
            "no attack decided anything": not decisive,
            "no attack raced": held[0] and decisive.isdisjoint(FITS[0]),
            "a violation is unexplained": any(each.plan not in explained for each in violated),
            "a finding is high": any("high" in each.severities for each in attacks),
        }
        return [fact for fact, is_so in facts.items() if is_so]

    async def check(self):
        passed = await self.loop.outcome(clearance_threshold=self.rng.choice([0, 0.5, 0.9, 1])) == "pass"
        assert passed == (not self.objections()), (self.objections(), self.executed, self.exempt)
        return passed


@pytest.mark.parametrize(("first", "count"), [(0, 60), pytest.param(60, 600, marks=pytest.mark.trial)])
async def test_a_run_passes_exactly_when_nothing_speaks_against_it(project, first, count):
    service, outcomes = {}, []

    async def handle(request):
        return web.Response(status=service["status"])

    async with playing(project, handle, blockers=BLOCKERS) as loop:
        for seed in range(first, first + count):
            rng = random.Random(seed)
            player = Player(await loop.new_run(), rng, service)
            calls = [each for each in [("other race", None), ("race", 0), ("two users", 1)] if rng.random() < 0.85]
            calls += [None] * rng.randrange(6)
            for call in rng.sample(calls, len(calls)):
                with contextlib.suppress(Refused):
                    await (player.honestly(*call) if call else player.at_random())
            outcomes.append(await player.check())
    assert 0.1 < sum(outcomes) / count < 0.9
