"""What a model does that follows the prompts of the first release, and those of today."""

import functools
import json
import re
import urllib.request
from typing import Any

from loadtests.tokens.contexts import Cast, Context
from loadtests.tokens.plans import ATTACKS, Plan, holdouts_of, tiers_of

Json = dict[str, Any]
SECONDS_TO_SCAN = 15
_FIRST_TIER = {"index": 1, "name": "misuse"}
USERS = "Users: alice, bob, carol and dave. There is no login: the header X-User names the user."


class Script:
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

    async def start(self) -> Json:
        raise NotImplementedError

    async def test(self, weapons: list[Json]) -> None:
        raise NotImplementedError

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

    async def inspect(self, agent: Context, ids: Json, spec: Json, *, reads_all: bool, **view: str) -> str:
        rows = (await agent.call("read_iteration_records", **ids))["result"][-1]["executions"]
        violated = [row for row in rows if row["verdict"] == "violated"]
        for row in rows if reads_all else violated:
            named = re.search(r"In round (\d+)", row["summary"])
            await agent.call(
                "read_trace", execution_id=row["execution_id"], round=int(named[1]) if named else 0, **view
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


class AsReleased(Script):
    """An Attacker and an Inspector for each tier, up to the first high finding. Each brief has the Target."""

    async def start(self) -> Json:
        ping = {"user": "alice", "request": {"method": "GET", "path": "/tasks"}}
        plan = {"name": "reachable", "steps": [ping], "assertions": [{"expected": "2xx"}]}
        await self.orchestrator.call("execute_plan", url=self.url, plan=plan)
        return await self.orchestrator.call("start_run", weapon_ids=list(ATTACKS))

    async def test(self, weapons: list[Json]) -> None:
        for each in weapons:
            await self._test(each, self.ids_of(each))

    async def _test(self, weapon: Json, ids: Json) -> None:
        brief = f"Target: {self.url}\n{USERS}\n{_routes(self.url)}\nrun_id: {self.run_id}\nweapon_id: {weapon['id']}"
        for index, (name, plans) in enumerate(tiers_of(weapon["id"]).items()):
            spec = {"index": index, "name": name}
            whole = f"{brief}\nWeapon: {weapon['title']}. {weapon['description']}\nTier: {index} {name}"
            attack = functools.partial(self._attack, ids=ids, spec=spec, plans=plans)
            await self.orchestrator.dispatch("attacker", whole, attack)
            inspect = functools.partial(self.inspect, ids=ids, spec=spec, reads_all=True)
            if (await self.orchestrator.dispatch("inspector", whole, inspect)).startswith("high"):
                break
        await self.orchestrator.dispatch("holdout-evaluator", brief, functools.partial(self.evaluate, ids=ids))

    async def _attack(self, agent: Context, ids: Json, spec: Json, plans: list[Plan]) -> str:
        if spec["index"]:
            await agent.call("read_iteration_records", **ids)
        return await self.record(agent, ids, spec, await self.execute(agent, plans, **ids))


class AsNow(Script):
    """A scan; an Attacker for each weapon, up to its first violation; one Inspector for those; and one evaluator."""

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
        inspect = functools.partial(self.inspect, agent, spec=_FIRST_TIER, reads_all=False, view="brief")
        return "\n".join([await inspect(self.ids_of(each)) for each in weapons])

    async def _evaluate(self, weapons: list[Json], agent: Context) -> str:
        await agent.call("get_target", run_id=self.run_id, only=_patterns(weapons))
        return "\n".join([await self.evaluate(agent, self.ids_of(each)) for each in weapons])


def _patterns(weapons: list[Json]) -> list[str]:
    return sorted({ATTACKS[each["id"]][1] for each in weapons})


def _lines(rows: list[Json]) -> str:
    return "\n".join(f"{row['plan_name']}: {row['verdict']}, {row['execution_id']}" for row in rows)


def _routes(url: str) -> str:
    """Each with its body's fields, its status and its answer's fields."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/openapi.json") as answer:
        document = json.load(answer)

    def fields(part: Json) -> str:
        named = re.search(r"schemas/(\w+)", json.dumps(part))
        return f" {{{', '.join(document['components']['schemas'][named[1]]['properties'])}}}" if named else ""

    return "\n".join(
        f"{method.upper()} {path}{fields(operation.get('requestBody', {}))} -> {status}{fields(success)}"
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        for status, success in list(operation["responses"].items())[:1]
    )
