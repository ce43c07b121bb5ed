import asyncio
import itertools
from importlib.resources import files

import pytest
import yaml
from aiohttp import web

from gauntlet.judge.statistics import rounds_to_reproduce
from tests.support import servers
from tests.support.mcp_client import Refused, in_memory
from tests.support.plans import plan, step

WEAPON = "title: Guard\ndescription: Things stay sound.\nblockers:\n  - A stranger's overwrite gets status 403\n"
ALICE = {"alice": {"Authorization": "Bearer s3cret-of-alice"}}


def demo_plan(name):
    return yaml.safe_load((files("gauntlet.demo") / "plans" / f"{name}.yaml").read_text())


def arm(project):
    folder = project / ".gauntlet" / "weapons"
    folder.mkdir(exist_ok=True)
    (folder / "guard.yaml").write_text(WEAPON)


async def start(host):
    return {"run_id": (await host.start_run(weapon_ids=["guard"]))["run_id"], "weapon_id": "guard"}


async def record(host, run, *findings):
    findings = [{"issue": "Broken", "severity": "high", "confidence": 1, "rationale": "Seen"} | f for f in findings]
    await host.record_iteration(**run, iteration_record={"spec": {"index": 0, "name": "first"}, "findings": findings})


async def find(host, url, *plans, issue="Broken", **options):
    """A run with a confirmed finding for each plan."""
    run = await start(host)
    for each in plans:
        result = await host.execute_plan(url=url, plan=each, **run, **options)
        assert result["verdict"] == "violated", result["summary"]
        await record(host, run, {"execution_id": result["execution_id"], "issue": issue})
    return run


async def replay_all(host, run, url, **options):
    return (await host.replay_findings(run_id=run["run_id"], url=url, **options))["results"]


def race(path, rounds):
    return plan({"race": [step("POST", path, copies=2)]}, rounds=rounds)


def failing_in(*rounds):
    async def handler(request):
        return web.Response(status=409 if int(request.path.split("/")[1]) in rounds else 200)

    return handler


@pytest.fixture(autouse=True)
def weapon(project):
    arm(project)


async def test_a_replay_tells_the_bug_from_the_fix_and_from_a_service_that_is_down(project, buggy, twin):
    async with in_memory(project) as host:
        run = await find(host, buggy, demo_plan("double_spend") | {"rounds": 4}, demo_plan("non_owner_write"))
        before = await host.assemble_run_report(**run)
        with servers.down() as down:
            for url, outcome in (buggy, "reproduced"), (twin, "not_reproduced"), (down, "inconclusive"):
                rows = await replay_all(host, run, url)
                assert [(row["finding_index"], row["replay"]) for row in rows] == [(0, outcome), (1, outcome)]
                assert (await host.replay_finding(**run, finding_index=1, url=url))["replay"] == outcome
        assert await host.assemble_run_report(**run) == before


@pytest.mark.parametrize(
    ("expect", "headers", "reason"),
    [
        (403, None, "headers for alice"),
        ([401, 403], None, "headers for alice"),
        (403, {"alice": {"Authorization": "Bearer expired-long-ago"}}, "may have expired"),
    ],
)
async def test_a_replay_that_is_not_let_in_is_inconclusive(project, serve, expect, headers, reason):
    async def handler(request):
        return web.Response(status=200 if request.headers.get("Authorization") in ALICE["alice"].values() else 401)

    url = await serve(handler)
    async with in_memory(project) as host:
        run = await find(host, url, plan(step(), expect=expect), user_headers=ALICE)
        (row,) = await replay_all(host, run, url, **({"user_headers": headers} if headers else {}))
        assert row["replay"] == "inconclusive"
        assert reason in row["summary"]
        assert (await replay_all(host, run, url, user_headers=ALICE))[0]["replay"] == "reproduced"


async def test_a_replay_makes_its_own_ids(project, serve):
    ids, deleted = itertools.count(), []

    async def handler(request):
        if request.method == "DELETE":
            deleted.append(request.path.split("/")[1:])
        return web.json_response({"id": next(ids)})

    url = await serve(handler)
    written = plan(step("POST", extract={"id": "id"}), step("DELETE", "/{id}/{$unique}"), expect=403)
    async with in_memory(project) as host:
        run = await find(host, url, written)
        await replay_all(host, run, url)
        await replay_all(host, run, url)
    assert [len(set(column)) for column in zip(*deleted, strict=True)] == [3, 3]


async def test_findings_replay_at_once_or_in_order(project, serve):
    together, seen = asyncio.Barrier(4), []

    async def meeting(request):
        await together.wait()
        return web.Response()

    async def noting(request):
        seen.append(request.path)
        await asyncio.sleep(0.005)
        seen.append(request.path)
        return web.Response()

    url = await serve(noting)
    async with in_memory(project) as host:
        run = await find(host, url, *(plan(step(path=f"/{n}"), expect=403) for n in range(4)))
        assert [row["replay"] for row in await replay_all(host, run, await serve(meeting))] == ["reproduced"] * 4
        seen.clear()
        await replay_all(host, run, url, concurrency=1)
    assert seen == [f"/{n // 2}" for n in range(8)]


async def test_a_rare_race_gets_enough_rounds_or_a_warning(project, serve, configure):
    async with in_memory(project) as host:
        run = await find(host, await serve(failing_in(3, 7)), race("/{$round}/{$unique}", 10))
        (row,) = await replay_all(host, run, await serve(failing_in(70)))
        assert (row["replay"], row["rounds"]) == ("reproduced", 79)
        configure("limits: {max_requests: 40}")
        (row,) = await replay_all(host, run, await serve(failing_in(70)))
    assert (row["replay"], row["rounds"]) == ("not_reproduced", 20)
    assert "takes 79 rounds; the limits allowed only 20" in row["summary"]


async def test_a_race_on_fixed_state_is_not_repeated(project, serve):
    async def half(request):
        return web.Response(status=next(statuses))

    statuses = iter([200, 409])
    async with in_memory(project) as host:
        run = await find(host, await serve(half), race("/0", 1))
        (row,) = await replay_all(host, run, await serve(failing_in()))
        assert row["rounds"] == 1
        assert "does not start fresh" in row["summary"]
        assert (await replay_all(host, run, await serve(failing_in(0))))[0]["replay"] == "inconclusive"


@pytest.mark.parametrize(("hits", "rounds"), [(1, 1), (1, 20), (20, 20), (1, 100_000), (500, 1000)])
def test_the_rounds_miss_less_than_once_in_a_hundred(hits, rounds):
    assert (1 - hits / rounds) ** rounds_to_reproduce(hits, rounds) < 0.01


async def test_a_finding_is_replayed_with_its_own_assertions_and_one_without_a_plan_is_inconclusive(project, serve):
    url = await serve(failing_in())
    async with in_memory(project) as host:
        run = await start(host)
        held = await host.execute_plan(url=url, plan=plan(step(path="/0")), **run)
        added = {"execution_id": held["execution_id"], "assertions": [{"step_index": 1, "expected": 403}]}
        await record(host, run, added, {})
        assert [row["replay"] for row in await replay_all(host, run, url)] == ["reproduced", "inconclusive"]
        for index, message in (1, "cites no execution"), (2, "has 2 findings"):
            with pytest.raises(Refused, match=message):
                await host.replay_finding(**run, finding_index=index, url=url)
