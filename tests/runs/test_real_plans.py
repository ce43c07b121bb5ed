"""A plan with a signature, a poll, a condition and an upload goes through a whole run, on two replicas."""

import base64
import hmac
import json
import random
from pathlib import Path

from aiohttp import web

from gauntlet import execute_plan
from tests.judge.serial.counters import CREATE, READ, Counters, add
from tests.support.loop import Loop, finding, write_weapon
from tests.support.mcp_client import in_memory
from tests.support.plans import plan, step

KEY, IMAGE = "k3y-of-the-hook", random.Random(1).randbytes(20_000)
PLAN = plan(
    CREATE,
    {"let": {"mac": {"expr": f"hmac_sha256('{KEY}', string(vars.row))"}}},
    step(path="/{row}", until={"path": "n", "expected": 0}, id="ready"),
    step(path="/1", query={"padding": "1"}),
    {
        "race": [
            add(copies=3, headers={"X-Mac": "{mac}"}, when="has(vars.mac)", base64=base64.b64encode(IMAGE).decode())
        ]
    },
    READ,
    rounds=4,
    assertions=[{"kind": "expression", "expr": "steps.after.body.n == size(steps.adds)"}],
)
PLAN["steps"][4]["id"] = "adds"


async def test_it_is_shrunk_replayed_exported_and_cleared(project, serve, configure):
    service = Counters(lock="none")

    async def handler(request):
        mac = hmac.digest(KEY.encode(), request.path[1:].encode(), "sha256").hex()
        if "by" in request.query and (request.headers.get("X-Mac"), await request.read()) != (mac, IMAGE):
            return web.Response(status=400)
        return await service.handle(request)

    write_weapon(project)
    first, second = await serve(handler), await serve(handler)
    async with in_memory(project) as host:
        loop = await Loop(host, first).new_run()
        await loop.record(finding(await loop.execute(PLAN, replicas=[second], **loop.ids)))
        await loop.cite(
            blocker_index=0, execution_id=(await host.execute_plan(url=second, plan=plan(CREATE)))["execution_id"]
        )
        assert "origin" not in (await loop.final())["rationale"]
        aim = {"url": first, "finding_index": 0, **loop.ids}
        shrunk = await host.shrink_finding(**aim, replicas=[second], seconds=60)
        assert (shrunk["verdict"], shrunk["after"]["steps"], shrunk["after"]["racers"]) == ("violated", 5, 2)
        exported, image = (await host.export_run(run_id=loop.run_id, format="plans"))["paths"]
        (page,) = (await host.export_run(run_id=loop.run_id, format="html"))["paths"]
        service.lock = "atomic"
        assert (await host.replay_finding(**aim))["replay"] == "inconclusive"
        assert (await host.replay_finding(**aim, replicas=[second]))["replay"] == "not_reproduced"

    assert Path(image).read_bytes() == IMAGE
    assert KEY not in Path(exported).read_text() + Path(page).read_text()
    assert f"URL_2={second}" in Path(page).read_text()
    configure(json.dumps({"vars": {"secret_ledger_0_1": KEY}}))
    assert (await execute_plan(first, Path(exported))).verdict == "held"
