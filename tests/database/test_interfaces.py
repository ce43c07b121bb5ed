"""Forced orders through the command line, MCP, Python and the page, and what goes wrong on the way."""

import asyncio
import json
import socket

import pytest
import yaml

import gauntlet
from gauntlet.demo.service import running
from gauntlet.testing import assert_holds
from tests.database.bank import SCHEMA, twice
from tests.database.bank import bank as bank_on
from tests.support import command
from tests.support.browser import browser_page
from tests.support.mcp_client import in_memory
from tests.support.plans import step
from tests.support.postgres import Cluster, sql

WITHDRAWALS = twice("/plain/withdraw/{a}")


@pytest.fixture
def plan_file(project):
    (project / "race.yaml").write_text(yaml.safe_dump(WITHDRAWALS))
    return "race.yaml"


@pytest.mark.trial
async def test_the_terminal_and_the_page_have_two_columns_and_the_mend(bank, pg, plan_file, project):
    done = await command.gauntlet("run", plan_file, "--url", bank, "--database", pg, "--html", "a.html")
    said = " ".join(done.stdout.split())
    assert (done.returncode, "Violated in 2 of 2 forced orders" in said, "FOR UPDATE" in said) == (1, True, True), said
    assert any(line.strip().startswith("is held before") and "│" in line for line in done.stdout.splitlines())
    assert any("balance 100 → 40" in line.partition("│")[2] for line in done.stdout.splitlines())
    async with browser_page(java_script_enabled=False) as page:
        await page.set_content((project / "a.html").read_text())
        left, right = [await page.locator(f".forced td:nth-child({n})").all_inner_texts() for n in (1, 2)]
        assert (left[0].startswith("is held before UPDATE wallets"), "balance 100 → 40" in right[1]) == (True, True)
        assert 'UPDATE "wallets" SET "balance" = "balance" + ?' in await page.locator(".mend").inner_text()


async def test_a_name_in_the_database_stays_text(bank, pg, plan_file, project):
    hostile = "<img src=x>[bold]\x1b[31m"
    sql(pg, f"ALTER TABLE payouts ADD \"{hostile}\" text DEFAULT '{hostile}'")
    done = await command.gauntlet("run", plan_file, "--url", bank, "--database", pg, "--html", "a.html", env=None)
    assert ("\x1b" in done.stdout, "[bold]" in "".join(done.stdout.split())) == (False, True)
    assert "<img src=x>" not in (project / "a.html").read_text()


@pytest.mark.trial
async def test_a_model_gets_the_order_from_the_config_alone_and_can_shrink_and_replay(
    bank, pg, configure, project, monkeypatch
):
    monkeypatch.setenv("DATABASE_URL", pg)
    configure('database: {url: "${DATABASE_URL}", exclusive: true}')
    (project / ".gauntlet/weapons").mkdir()
    (project / ".gauntlet/weapons/w.yaml").write_text(
        "{id: w, title: W, description: No overdraft., blockers: [No overdraft.]}"
    )
    padded = WITHDRAWALS | {"steps": [step("POST", "/any/open"), *WITHDRAWALS["steps"]], "rounds": 3}
    async with in_memory(project) as host:
        assert not [
            tool.name
            for tool in (await host.client.list_tools()).tools
            if "database" in tool.input_schema["properties"]
        ]
        ids = {"run_id": (await host.start_run(weapon_ids=["w"]))["run_id"], "weapon_id": "w"}
        full = await host.execute_plan(url=bank, plan=padded, **ids)
        short = await host.execute_plan(url=bank, plan=padded, view="brief")
        finding = {"issue": "Overdraft", "severity": "high", "confidence": 1, "rationale": "It paid twice."}
        record = {
            "spec": {"index": 0, "name": "a"},
            "execution_ids": [full["execution_id"]],
            "findings": [finding | {"execution_id": full["execution_id"]}],
        }
        await host.record_iteration(iteration_record=record, **ids)
        replayed = await host.replay_finding(finding_index=0, url=bank, **ids)
        shrunk = await host.shrink_finding(finding_index=0, url=bank, seconds=60, **ids)
    assert full["forced"]["account"]["diagnosis"]["pattern"] == "lost_update"
    assert short["forced_order"][1].startswith("A: is held before UPDATE wallets")
    assert (replayed["replay"], replayed["forced"]["violated"]) == ("reproduced", 2)
    assert (shrunk["after"]["steps"] < shrunk["before"]["steps"], shrunk["plan"]["rounds"]) == (True, 3)


@pytest.mark.trial
async def test_a_finding_that_only_a_forced_order_shows_needs_the_database_to_be_cleared(force, bank, pg):
    plan = twice("/plain/withdraw/{a}")
    plan["steps"][1]["race"][1]["delay_ms"] = 300
    result = await force(plan)
    replays = [
        await command.gauntlet("replay", result.execution_id, "--url", bank, *flags)
        for flags in ([], ["--database", pg])
    ]
    assert [done.returncode for done in replays] == [3, 1]
    assert "Give the service's database" in " ".join(replays[0].stdout.split())


@pytest.mark.parametrize("fixed", [False, True])
async def test_the_demo_has_a_file_on_which_orders_are_forced(stack, tmp_path, project, fixed):
    url = await stack.enter_async_context(running(fixed=fixed, file=tmp_path / "demo.db"))
    steps = [
        step("POST", "/wallets", body={"balance": 100}, extract={"id": "id"}),
        {"race": [step("POST", "/wallets/{id}/withdraw", body={"amount": 60}, copies=2)]},
        step("GET", "/wallets/{id}"),
    ]
    plan = {"name": "spend", "rounds": 1, "steps": steps, "assertions": [{"kind": "serializable"}]}
    test = asyncio.to_thread(assert_holds, url, plan, database=f"sqlite:///{tmp_path}/demo.db")
    if fixed:
        assert (await test).forced.held == 1
    else:
        with pytest.raises(AssertionError, match="balance 100 → 40"):
            await test


async def test_a_database_that_cannot_be_used_is_an_error_before_any_request(serve, cluster, pg, project):
    async def service(request):
        raise AssertionError

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    causes = {
        f"postgresql://app:hunter2hunter2@127.0.0.1:{port}/app": "Check that it is running",
        cluster.url("missing"): "Give the name of the database",
        cluster.url("postgres", "nobody"): "Check the user",
        pg: "There are no tables",
    }
    url = await serve(service)
    for database, cause in causes.items():
        with pytest.raises(gauntlet.DatabaseError, match=cause) as raised:
            await gauntlet.execute_plan(url, WITHDRAWALS, database=database)
        assert "hunter2" not in str(raised.value)
    done = await command.gauntlet("database", "check", "--database", pg)
    assert (done.returncode, "There are no tables" in done.stderr) == (2, True)


async def test_a_lost_connection_ends_the_hold_and_the_run(bank, pg, serve, execute, stack):
    async def cutting(request):
        if sql(pg, "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'advisory'"):
            sql(
                pg,
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'gauntlet'",
            )
        return await service(request)

    service = await stack.enter_async_context(bank_on(pg))
    result = await execute(await serve(cutting), twice("/conditional/withdraw/{a}"), database=pg)
    assert (result.verdict, result.cut_short) == ("inconclusive", True)
    assert "Gauntlet lost the PostgreSQL database" in result.summary
    assert (await execute(bank, twice("/conditional/withdraw/{a}"), database=pg)).verdict == "held"
    assert sql(pg, "SELECT 1 FROM pg_namespace WHERE nspname = 'gauntlet_guest'") == []


@pytest.mark.trial
async def test_a_server_that_goes_away_is_named(cluster, serve, plan_file):
    async def stopping(request):
        if (answer := await service(request)).status == 422:
            own.server.kill()
        return answer

    with Cluster() as own:
        sql(url := own.new_database(), SCHEMA)
        async with bank_on(url) as service:
            done = await command.gauntlet("run", plan_file, "--url", await serve(stopping), "--database", url, "--json")
    (result,) = json.loads(done.stdout)["results"]
    assert (done.returncode, "Gauntlet lost the PostgreSQL database" in result["summary"]) == (3, True), result[
        "summary"
    ]
