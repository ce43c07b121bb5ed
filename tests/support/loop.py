"""Plays the roles of a run against a small service of the test's own."""

import contextlib
import json
from dataclasses import dataclass, replace

from aiohttp import web

from tests.support import servers
from tests.support.mcp_client import Host, in_memory
from tests.support.plans import plan, step

BLOCKERS = ["Reading a ledger answers 200 with its balance", "Closing a ledger that is not empty gets 403"]
HELD, VIOLATED = plan(step(), name="held"), plan(step(), expect=404, name="violated")
UNDECIDED = plan(step(require=201), name="undecided")
RACED = plan({"race": [step("POST", copies=3)]}, name="raced", rounds=2)
TOKEN = "s3cr3t-0123456789abcdef"


async def service(request):
    status = int(request.query.get("status", 200))
    return web.json_response({"balance": 5, "access_token": TOKEN, "said": await request.text()}, status=status)


def write_weapon(project, name="ledger", blockers=BLOCKERS, description="Ledgers are private."):
    folder = project / ".gauntlet" / "weapons"
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps({"title": "Ledgers", "description": description, "blockers": blockers}))
    return path


def finding(execution_id=None, severity="high", **fields):
    usual = {"issue": "It is wrong", "confidence": 0.9, "rationale": "The trace shows it."}
    return usual | {"severity": severity, "execution_id": execution_id} | fields


@dataclass
class Loop:
    host: Host
    url: str
    run_id: str = ""
    weapon_id: str = "ledger"

    @property
    def ids(self):
        return {"run_id": self.run_id, "weapon_id": self.weapon_id}

    async def new_run(self, **arguments):
        return replace(self, run_id=(await self.host.start_run(**arguments))["run_id"])

    async def execute(self, plan=HELD, **arguments):
        return (await self.host.execute_plan(url=self.url, plan=plan, **arguments))["execution_id"]

    async def attack(self, plan=HELD):
        return await self.execute(plan, **self.ids)

    async def record(self, *findings, **fields):
        record = {"spec": {"index": 1, "name": "baseline"}, "findings": list(findings)} | fields
        return (await self.host.record_iteration(**self.ids, iteration_record=record))["warnings"]

    async def cite(self, **holdout):
        return (await self.host.record_holdout_result(**self.ids, holdout_result=holdout))["warnings"]

    async def holdout(self, index, plan=HELD):
        return await self.cite(blocker_index=index, execution_id=await self.execute(plan))

    async def exempt(self, index, reason="It has no such route."):
        return await self.cite(blocker_index=index, not_applicable=reason)

    async def dismiss(self, execution_id, reason="The plan expects the wrong status."):
        return await self.record(dismissed=[{"execution_id": execution_id, "reason": reason}])

    async def hold_all(self, count=2, plan=HELD):
        for index in range(count):
            await self.holdout(index, plan)

    async def report(self, **arguments):
        return await self.host.assemble_run_report(**self.ids, **arguments)

    async def final(self, **arguments):
        return await self.host.assemble_final_clearance(run_id=self.run_id, **arguments)

    async def outcome(self, **arguments):
        return (await self.final(**arguments))["final_recommendation"]


@contextlib.asynccontextmanager
async def playing(project, handler=service, **weapon):
    """A started run. Not a fixture, since the client must close in the task that opened it."""
    write_weapon(project, **weapon)
    async with servers.http(handler) as url, in_memory(project) as host:
        yield await Loop(host, url).new_run()
