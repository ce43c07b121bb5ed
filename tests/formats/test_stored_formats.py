"""Files that a release wrote must open whole in every later one. Add a folder for each new format; change none."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from gauntlet.chaos.config_file import load_config
from gauntlet.judge.judgement import judge
from gauntlet.plan.compiler import compile_plan
from gauntlet.runs.ledger import Ledger
from gauntlet.scanner.accepted import load_accepted
from gauntlet.store.database import seal
from gauntlet.store.project import Project
from tests.support.command import gauntlet
from tests.support.mcp_client import in_memory

FORMATS = sorted(Path(__file__).parent.glob("v[0-9]*"))


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
async def test_a_stored_run_is_read_judged_replayed_and_exported(project, twin, folder):
    shutil.copy(folder / "store.sqlite3", project / ".gauntlet")
    with Project(project) as opened, opened.database.reading() as connection:
        (run_id,) = connection.execute("SELECT id FROM runs").fetchone()
        raced, load = (each for (each,) in connection.execute("SELECT id FROM executions ORDER BY number").fetchall())
        stored = [opened.executions.digest(each).verdict for each in (raced, load)]
        # A finding's own assertions are judged on the stored trace.
        edits = [{"kind": "body", "step": "after", "path": f, "expected": f"new {f}"} for f in ("title", "notes")]
        plans = {raced: opened.executions.plan(raced) | {"assertions": edits}, load: opened.executions.plan(load)}
        judged = [
            judge(compile_plan(plan, opened.config()), opened.executions.trace(each)).verdict
            for each, plan in plans.items()
        ]
    assert stored == judged == ["violated", "held"]
    async with in_memory(project) as host:
        final = await host.assemble_final_clearance(run_id=run_id)
        replays = await host.replay_findings(run_id=run_id, url=twin)
        pages = [await host.export_run(run_id=run_id, format=each) for each in ("html", "junit", "plans")]
        lines = await host.read_trace(execution_id=raced, round=0, view="brief")
    assert (final["final_recommendation"], final["all_confirmed_failures"]) == ("block", ["An edit is lost"])
    assert final["per_weapon_reports"][0]["risk_report"]["blockers"] == ["held"]
    assert [row["replay"] for row in replays["results"]] == ["not_reproduced"]
    assert all("An edit is lost" in Path(each["paths"][0]).read_text(encoding="utf-8") for each in pages)
    assert [at for at, line in enumerate(lines["exchanges"]) if "PATCH" in line] == [1, 2]


@pytest.mark.parametrize(("name", "is_believed"), [("v1", True), ("v3", True), ("v4", False)])
def test_a_mutant_is_believed_only_from_before_they_were_recorded(project, name, is_believed):
    store = shutil.copy(Path(__file__).parent / name / "store.sqlite3", project / ".gauntlet")
    with closing(sqlite3.connect(store)) as connection, connection:
        for number, digest in connection.execute("SELECT number, digest FROM executions").fetchall():
            changed = seal(json.loads(digest[8:]) | {"mutant": True})
            connection.execute("UPDATE executions SET digest = ? WHERE number = ?", (changed, number))
        (run_id,) = connection.execute("SELECT id FROM runs").fetchone()
    with Project(project) as opened:
        (dossier,) = Ledger(opened).dossiers(Ledger(opened).run(run_id)).values()
    (attack,) = dossier.attacks
    assert (attack.id in dossier.mutants, "race" in attack.pressure) == (is_believed, True)


@pytest.mark.parametrize("store", sorted(Path(__file__).parent.glob("v*/run.sqlite3")), ids=lambda it: it.parent.name)
async def test_a_stored_run_keeps_its_target_its_scan_and_what_was_set_aside(project, store):
    shutil.copy(store, project / ".gauntlet" / "store.sqlite3")
    with Project(project) as opened, opened.database.reading() as connection:
        (run_id,) = connection.execute("SELECT id FROM runs").fetchone()
    async with in_memory(project) as host:
        final, target = await host.assemble_final_clearance(run_id=run_id), await host.get_target(run_id=run_id)
        holdouts = await host.read_holdout_results(run_id=run_id, weapon_id="ledger")
    (report,) = final["per_weapon_reports"]
    assert (final["final_recommendation"], report["clearance"]["recommendation"]) == ("block", "pass")
    assert [each["operations"] for each in final["scan_findings"]] == [["POST /projects"]]
    assert (report["risk_report"]["blockers"], len(report["risk_report"]["dismissed"])) == (
        ["held", "not_applicable"],
        1,
    )
    assert [each["counts"] for each in holdouts] == [False, True, True]
    assert (target["notes"], "/projects" in str(target["recipes"])) == ("X-User names the user.", True)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
async def test_a_stored_load_is_judged_from_its_tallies(project, folder):
    shutil.copy(folder / "load.sqlite3", project / ".gauntlet" / "store.sqlite3")
    with Project(project) as opened, opened.database.reading() as connection:
        (stored,) = connection.execute("SELECT id FROM executions").fetchone()
        judged = judge(compile_plan(opened.executions.plan(stored), opened.config()), opened.executions.trace(stored))
    assert [each.verdict for each in judged.checks] == ["held", "violated", "held", "held", "violated", "held"]
    assert (await gauntlet("report", stored)).returncode == 1


@pytest.mark.parametrize("log", sorted(Path(__file__).parent.glob("v*/audit.jsonl")), ids=lambda log: log.parent.name)
async def test_an_audit_log_is_read_whole(log):
    done = await gauntlet("chaos", "audit", log, "--json")
    assert json.loads(done.stdout) == [json.loads(line) for line in log.read_text().splitlines()]
    assert "executed twice" in (await gauntlet("chaos", "audit", log, "--kind", "damage")).stdout


@pytest.mark.parametrize("store", sorted(Path(__file__).parent.glob("v*/scan.sqlite3")), ids=lambda it: it.parent.name)
async def test_a_stored_scan_is_reported_with_its_evidence(project, store):
    shutil.copy(store, project / ".gauntlet" / "store.sqlite3")
    with Project(project) as opened, opened.database.reading() as connection:
        (scan_id,) = connection.execute("SELECT id FROM scans").fetchone()
    done = await gauntlet("report", scan_id, "--json")
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["anomaly"], finding["operations"]) == (1, "wrong_state", ["PATCH /notes/{id}"])
    assert "Timeline of round" in (project / f".gauntlet/exports/{scan_id}/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "store", sorted(Path(__file__).parent.glob("v*/forced.sqlite3")), ids=lambda it: it.parent.name
)
async def test_stored_forced_orders_are_judged_from_their_rows_and_reported(project, store):
    shutil.copy(store, project / ".gauntlet" / "store.sqlite3")
    with Project(project) as opened, opened.database.reading() as connection:
        (stored,) = connection.execute("SELECT id FROM executions").fetchone()
        trace = opened.executions.trace(stored)
        (check,) = judge(compile_plan(opened.executions.plan(stored), opened.config()), trace).checks
    assert [(each.forced.order.write, each.forced.rival) for each in trace.rounds[:2]] == [(1, "done"), (2, "blocked")]
    assert (check.verdict, check.ruling.differences[0].step) == ("violated", "table:payouts")
    assert (await gauntlet("report", stored, "--out", "a.html")).returncode == 1
    assert "balance 100 → 40" in (project / "a.html").read_text(encoding="utf-8")


with_files = pytest.mark.parametrize(
    "folder", [each for each in FORMATS if (each / "config.yaml").exists()], ids=lambda folder: folder.name
)


@with_files
async def test_the_files_that_users_write_open_whole(project, monkeypatch, folder):
    monkeypatch.setenv("PASSWORD", "an-example-secret")
    for name in ("config.yaml", "accepted.yaml", "weapon.yaml"):
        shutil.copy(folder / name, project / ".gauntlet")
    with Project(project) as opened:
        config, (weapon,) = opened.config(), opened.weapons(".gauntlet/weapon.yaml").weapons.values()
    assert config.model_fields_set >= {"logins", "basic_auth", "scan"}
    assert [len(compile_plan(each.read_text(), config).races) for each in folder.glob("plans/*")] == [1, 1]
    assert ("race" in str(weapon.whole_view()), len(load_accepted(project))) == (True, 1)
    gateway = load_config(folder / "servers.json")
    assert gateway.servers["notes"].expanded().args == ["north", "an-example-secret"]
    assert gateway.settings.host_approves == ["refund"]


@with_files
@pytest.mark.trial
async def test_a_recording_and_a_findings_plan_still_run(project, buggy, twin, folder):
    done = await gauntlet("scan", "--url", buggy, "--har", folder / "recording.har", "--dry-run")
    assert (done.returncode, "POST /wallets/{id}/withdraw" in done.stdout) == (0, True)
    assert [(await gauntlet("run", folder / "finding.yaml", "--url", url)).returncode for url in (buggy, twin)] == [
        1,
        0,
    ]
