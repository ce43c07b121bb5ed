"""What a model does that follows the plugin's prompts."""

import functools
import re
from typing import Any

from loadtests.tokens.contexts import Cast, Context
from loadtests.tokens.plans import ATTACKS, Plan, holdouts_of, tiers_of

Json = dict[str, Any]
SECONDS_TO_SCAN = 15
_FIRST_TIER = {"index": 1, "name": "misuse"}
USERS = "Users: alice, bob, carol and dave. There is no login: the header X-User names the user."


class Script:
    """A scan; an Attacker for each weapon, up to its first violation; one Inspector for those; and one evaluator."""

    def __init__(self, cast: Cast, url: str) -> None:
        self.orchestrator, self.url, self.run_id = Context(cast, "orchestrator"), url, ""

    async def play(self) -> str:
        """Gives the clearance."""
        weapons = (await self.orchestrator.call("list_weapons"))["result"]
        self.run_id = (await self.start())["run_id"]
        await self.test(weapons)
        final = await self.orchestrator.call("assemble_final_clearance", run_id=self.run_id)
        for report in final["per_weapon_reports"]:
            for each in report["risk_report"]["findings"]:
                which = {"weapon_id": report["weapon_id"], "finding_index": each["finding_index"]}
                await self.orchestrator.call("shrink_finding", run_id=self.run_id, url=self.url, **which)
        await self.orchestrator.call("export_run", run_id=self.run_id)
        return str(final["final_recommendation"])

    def ids_of(self, weapon: Json) -> Json:
        return {"run_id": self.run_id, "weapon_id": weapon["id"]}

    async def execute(self, agent: Context, plans: list[Plan], **ids: str) -> list[Json]:
        return list((await agent.call("execute_plans", url=self.url, plans=plans, **ids))["results"])

    async def evaluate(self, agent: Context, ids: Json) -> str:
        await agent.call("get_weapon", **ids)
        rows = await self.execute(agent, holdouts_of(ids["weapon_id"]))
        for index, row in enumerate(rows):
            holdout = {"blocker_index": index, "execution_id": row["execution_id"]}
            await agent.call("record_holdout_result", holdout_result=holdout, **ids)
        return _lines(rows)

    async def inspect(self, agent: Context, ids: Json, spec: Json) -> str:
        rows = (await agent.call("read_iteration_records", **ids))["result"][-1]["executions"]
        violated = [row for row in rows if row["verdict"] == "violated"]
        for row in violated:
            named = re.search(r"In round (\d+)", row["summary"])
            await agent.call(
                "read_trace", execution_id=row["execution_id"], round=int(named[1]) if named else 0, view="brief"
            )
        findings = [
            {"issue": f"{row['plan_name']} breaks the promise", "severity": "high", "confidence": 0.95}
            | {"rationale": row["summary"][:150], "execution_id": row["execution_id"]}
            for row in violated
        ]
        await agent.call("record_iteration", iteration_record={"spec": spec, "findings": findings}, **ids)
        return "\n".join(f"high: {each['issue']}" for each in findings) or "Nothing found."

    async def record(self, agent: Context, ids: Json, spec: Json, rows: list[Json]) -> str:
        record = {"spec": spec, "execution_ids": [row["execution_id"] for row in rows]}
        await agent.call("record_iteration", iteration_record=record, **ids)
        return _lines(rows)

    async def start(self) -> Json:
        await self.orchestrator.call("scan", url=self.url, budget=SECONDS_TO_SCAN)
        target = {"url": self.url, "notes": USERS}
        return await self.orchestrator.call("start_run", weapon_ids=list(ATTACKS), target=target)

    async def test(self, weapons: list[Json]) -> None:
        dispatch, broken = self.orchestrator.dispatch, []
        for each in weapons:
            if "violated" in await dispatch("attacker", self._brief([each]), functools.partial(self._attack, each)):
                broken.append(each)
        if broken:
            told = "".join(f"\n{each['title']}. {each['description']}" for each in broken)
            await dispatch("inspector", self._brief(broken) + told, functools.partial(self._inspect, broken))
        await dispatch("holdout-evaluator", self._brief(weapons), functools.partial(self._evaluate, weapons))

    def _brief(self, weapons: list[Json]) -> str:
        names = ", ".join(each["id"] for each in weapons)
        return f"run_id: {self.run_id}\nweapon_id: {names}\nRoutes: {', '.join(_patterns(weapons))}"

    async def _attack(self, weapon: Json, agent: Context) -> str:
        ids, tiers, rows = self.ids_of(weapon), tiers_of(weapon["id"]), []
        assert (await agent.call("get_target", only=_patterns([weapon]), **ids))["recipes"]
        for name in ("misuse", "boundary", "escalation"):
            rows += await self.execute(agent, tiers[name], **ids)
            if any(row["verdict"] == "violated" for row in rows):
                break
        return await self.record(agent, ids, _FIRST_TIER, rows)

    async def _inspect(self, weapons: list[Json], agent: Context) -> str:
        inspect = functools.partial(self.inspect, agent, spec=_FIRST_TIER)
        return "\n".join([await inspect(self.ids_of(each)) for each in weapons])

    async def _evaluate(self, weapons: list[Json], agent: Context) -> str:
        await agent.call("get_target", run_id=self.run_id, only=_patterns(weapons))
        return "\n".join([await self.evaluate(agent, self.ids_of(each)) for each in weapons])


def _patterns(weapons: list[Json]) -> list[str]:
    return sorted({ATTACKS[each["id"]][1] for each in weapons})


def _lines(rows: list[Json]) -> str:
    return "\n".join(f"{row['plan_name']}: {row['verdict']}, {row['execution_id']}" for row in rows)
