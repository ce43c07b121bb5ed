"""From a finding to a gate: fingerprints, accepting, --fail-on, rechecks and the workflow of the docs."""

import asyncio
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

import gauntlet
from gauntlet.cli.accept import accept_findings
from gauntlet.reports.html import scan_page
from gauntlet.scanner.accepted import load_accepted, sort_out
from gauntlet.scanner.fingerprints import fingerprint_of
from gauntlet.scanner.result import ScanFinding
from gauntlet.store.project import Project
from tests.scanner import tills
from tests.scanner.claims import Claims
from tests.scanner.notes import USERS
from tests.scanner.traffic.entries import entry, har
from tests.support import command
from tests.support.browser import browser_page
from tests.support.mcp_client import in_memory
from tests.support.plans import plan, step
from tests.support.sarif import valid_sarif
from tests.support.scans import scan_result

ROOT = Path(__file__).parents[2]
COPY, FIRST, SECOND = "GET /claims/{id}/copy", "fp_0123456789ab", "fp_111111111111"


def statuses(result):
    return {row.anomaly: row.status for row in result.rechecks}


def test_a_fingerprint_leaves_out_what_chance_or_the_source_decides():
    pay, drop = "POST /orders/{id}/pay", "DELETE /orders/{id}"
    alone = fingerprint_of("wrong_state", [[pay]])
    assert alone == fingerprint_of("extra_success", [[drop, pay], ["POST /orders/{order_id}/pay/"]])
    beside = fingerprint_of("wrong_state", [[pay, drop]])
    assert beside == fingerprint_of("wrong_state", [[drop, pay], ["PATCH /orders/{id}", drop]])
    assert len({alone, beside, *(fingerprint_of(one, [[pay]]) for one in ("server_error", "foreign_write"))}) == 4


@pytest.mark.trial
async def test_a_recheck_says_fixed_only_when_every_race_of_a_finding_holds(project, serve):
    url = await serve(service := Claims("approve", "reject", "copy"))
    first = await gauntlet.scan(url, user_headers=USERS)
    (race,) = (finding for finding in first.findings if finding.anomaly == "extra_success")
    assert race.other_plans
    assert all((project / one.plan_file).is_file() for one in race.plans)

    service.bugs -= {race.operations[0].rpartition("/")[2], "copy"}
    second = await gauntlet.scan(url, user_headers=USERS, recheck=first.scan_id)
    assert statuses(second) == {"foreign_read": "fixed", "extra_success": "still_there"}
    assert (second.verdict, [finding.fingerprint for finding in second.findings]) == ("violated", [race.fingerprint])

    service.bugs, service.changed = set(), {"approve"}
    third = await gauntlet.scan(url, user_headers=USERS, recheck=second.scan_id)
    assert (third.recheck_of, statuses(third)["extra_success"]) == (first.scan_id, "inconclusive")

    service.changed = set()
    async with in_memory(project) as host:
        last = await host.scan(url=url, user_headers=USERS, recheck=third.scan_id)
    assert (last["verdict"], [row["status"] for row in last["rechecks"]]) == ("held", ["fixed"] * 2)


async def test_a_refusal_for_another_reason_is_no_fix(project, serve):
    url = await serve(service := Claims("copy"))
    scan = await gauntlet.scan(url, user_headers=USERS, only=[COPY])

    async def recheck(users=USERS):
        result = await gauntlet.scan(url, user_headers=users, recheck=scan.scan_id)
        return result.verdict, result.rechecks[0].summary

    assert await recheck({}) == ("inconclusive", Says("found with headers for alice, bob"))
    del service.tokens[USERS["bob"]["Authorization"]]
    assert await recheck() == ("inconclusive", Says("403"))
    assert (await gauntlet.execute_plan(url, project / scan.findings[0].plan_file, USERS)).verdict == "inconclusive"
    with pytest.raises(gauntlet.InputError, match="the same credentials"):
        await recheck(dict.fromkeys(USERS, USERS["alice"]))
    service.tokens, service.changed = Claims().tokens, {"copy"}
    assert await recheck() == ("inconclusive", Says("422"))
    service.changed = set()
    service.tokens, service.bugs, service.crashes = Claims().tokens, set(), True
    assert await recheck() == ("inconclusive", Says("now gets a 500"))


async def test_a_race_in_which_one_racer_is_always_refused_is_no_fix(project, serve, execute):
    service, claim = Claims("approve", "reject"), "/claims/{claim}"
    lanes = [step("POST", f"{claim}/{action}") for action in ("approve", "reject")]
    steps = [step("POST", "/claims", body={"title": "a"}, extract={"claim": "id"}), {"race": lanes}, step(path=claim)]
    found = await execute(url := await serve(service), plan(*steps, assertions=[{"kind": "serializable"}]), USERS)
    finding = ScanFinding(
        id="F1", anomaly="extra_success", operations=["a"], summary="", execution_id=found.execution_id
    )
    with Project() as opened:
        opened.scans.save(stored := scan_result(findings=[finding]).model_dump())
    service.changed = {"reject"}
    (row,) = (await gauntlet.scan(url, user_headers=USERS, recheck=stored["scan_id"])).rechecks
    assert (row.status, row.summary) == ("inconclusive", Says("always gets 422"))


@pytest.mark.trial
async def test_a_long_plan_leaves_the_others_their_turn_in_a_recheck(project, serve, execute):
    url, findings = await serve(Claims()), []
    for anomaly, steps, rounds in (("wrong_state", [{"wait_ms": 50}], 1000), ("foreign_read", [], 1)):
        found = await execute(url, plan(*steps, step(path="/claims"), expect=403), USERS)
        said = {"id": anomaly, "anomaly": anomaly, "operations": ["a"], "summary": "", "rounds": rounds}
        findings.append(ScanFinding(**said, execution_id=found.execution_id))
    with Project() as opened:
        opened.scans.save(stored := scan_result(findings=findings).model_dump())
    result = await gauntlet.scan(url, user_headers=USERS, recheck=stored["scan_id"], budget=3)
    assert statuses(result)["foreign_read"] == "still_there"


def test_the_last_entry_counts_and_one_for_a_medium_finding_covers_no_high_one(project):
    entries = [{"fingerprint": FIRST, "reason": "Old"}, {"fingerprint": FIRST, "reason": "New", "severity": "medium"}]
    (project / ".gauntlet/accepted.yaml").write_text(json.dumps(entries))
    said = {"id": "", "fingerprint": FIRST, "anomaly": "a", "operations": ["b"], "summary": "", "execution_id": ""}
    findings = [ScanFinding(**said, severity=severity) for severity in ("medium", "high")]
    sort_out(findings, load_accepted(project), result := scan_result())
    assert ([one.reason for one in result.accepted], result.findings) == (["New"], findings[1:])
    assert result.warnings == ["b was accepted as medium, and is now of high severity."]


async def test_a_recorded_credential_that_the_config_has_keeps_its_users_name(scan, tmp_path, no_races):
    claim = {"id": 100, "title": "Lamp"}
    entries = [entry("POST", "/claims", {"title": "Lamp"}, claim, 201, token="bobs-token")]
    assert (await scan(Claims(), har=har(tmp_path / "a.har", entries))).owner == "bob"


class Says(str):
    def __eq__(self, other):
        return str(self) in other

    __hash__ = str.__hash__


@pytest.mark.trial
async def test_the_gate_follows_fail_on_and_what_is_accepted(project, serve, configure):
    configure(json.dumps({"users": USERS}))
    scan = ["scan", "--url", await serve(Claims("approve")), "--only", "POST /claims*", "--json"]
    done = await command.gauntlet(*scan, "--fail-on", "high", "--junit", "a.xml", "--markdown", "a.md")
    result = json.loads(done.stdout)
    (finding,) = result["findings"]
    assert (done.returncode, result["verdict"], result["gate"], finding["severity"]) == (
        0,
        "violated",
        "held",
        "medium",
    )
    assert (
        "<failure" in (project / "a.xml").read_text(),
        finding["fingerprint"] in (project / "a.md").read_text(),
    ) == (False, True)
    assert (await command.gauntlet("scan", "--recheck", result["scan_id"])).returncode == 1

    said = await command.gauntlet("accept", finding["fingerprint"], "--reason", "One clerk decides.")
    assert "extra_success: POST /claims/{id}/approve" in said.stdout
    again = await command.gauntlet(*scan)
    assert (again.returncode, json.loads(again.stdout)["accepted"][0]["reason"]) == (0, "One clerk decides.")


@pytest.mark.parametrize(
    "old",
    [
        b"",
        b"# Ours.",
        b"[]\n",
        f"  - {{fingerprint: {SECOND}, reason: Ours.}}".encode(),
        f"# Ours.\r\n- fingerprint: {SECOND}\r\n  reason: Ours.\r\n".encode("utf-16"),
        b"- operations: ['* /a']\n  anomaly: wrong_state\n  reason: |\n    Ours.",
    ],
)
def test_accepting_keeps_all_that_the_file_has(project, old):
    (file := project / ".gauntlet/accepted.yaml").write_bytes(old)
    before, reason = load_accepted(project), 'no: "yes" # é\n- 1e5'
    for _ in "ab":
        accept_findings([FIRST], reason, "2999-01-01")
    *kept, new = load_accepted(project)
    assert [(one.fingerprint, one.reason.strip()) for one in kept] == [(one.fingerprint, one.reason) for one in before]
    assert (new.fingerprint, new.reason, str(new.until)) == (FIRST, reason, "2999-01-01")
    assert ("Ours." in file.read_text()) == (len(old) > 3)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [((["F1"], "Why", None), "fp_"), (([FIRST], " ", None), "reason"), (([FIRST], "Why", "2001-01-01"), "is past")],
)
def test_a_bad_acceptance_writes_nothing(project, words, complaint):
    with pytest.raises(gauntlet.InputError, match=complaint):
        accept_findings(*words)
    assert list((project / ".gauntlet").iterdir()) == []


@pytest.mark.trial
async def test_what_a_page_offers_for_copying_works_for_a_service_with_a_login(project, serve):
    url = await serve(Claims("approve"))
    scan = await gauntlet.scan(url, headers=USERS["alice"], only=["POST /claims/{id}/approve"])
    with Project() as opened:
        html = scan_page(opened, scan)
    async with browser_page() as page:
        await page.set_content(html)
        run, shown = (await page.locator("#finding-1 .reproduce pre").all_text_contents())[:2]
        recheck = await page.locator(".facts dd").last.inner_text()
        rates = set(re.findall(r"\d+ of \d+ (?:round|burst)", await page.inner_text("#finding-1")))
    assert (shown, len(rates)) == ((project / scan.findings[0].plan_file).read_text(), 1)
    (project / "plan.yaml").write_text(shown)
    for line in (run, recheck):
        words = [word.replace("...", USERS["alice"]["Authorization"]) for word in shlex.split(line)[1:]]
        assert (await command.gauntlet(*words)).returncode == 1


@pytest.mark.trial
async def test_the_workflow_of_the_docs_gates_on_postgresql(project, pg):
    tills.create(pg)
    (text,) = re.findall(
        r"```yaml\n(# \.github/workflows/scan\.yml.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL
    )
    job = yaml.safe_load(text)["jobs"]["scan"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    scripts = {
        "start-service": f"echo $$ > pid; exec python -m tests.scanner.tills serve {port} $DATABASE_URL",
        "api-tests": "exec python -m tests.scanner.tills plain $1 $DATABASE_URL",
    }
    for name, line in scripts.items():
        (project / name).write_text(f"#!/bin/sh\n{line}\n")
        (project / name).chmod(0o755)
    ours = {"DATABASE_URL": pg, "SERVICE_URL": f"http://127.0.0.1:{port}"}
    assert ours.keys() == job["env"].keys()
    env = os.environ | ours | {"GITHUB_STEP_SUMMARY": "summary.md", "PYTHONPATH": str(ROOT), "no_proxy": "127.0.0.1"}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"

    async def run(line):
        words = ["bash", "-e", "-c", line]
        return await asyncio.to_thread(subprocess.run, words, env=env, capture_output=True, text=True, timeout=200)

    try:
        start, scan = [await run(one["run"]) for one in job["steps"] if "name" in one]
        assert (start.returncode, scan.returncode) == (0, 1), scan.stdout + scan.stderr
        sarif = valid_sarif((project / job["steps"][-2]["with"]["sarif_file"]).read_text())
        recheck = await run(f"gauntlet scan --recheck {sarif['properties']['scan_id']}")
        assert (recheck.returncode, "Give the same --database" in recheck.stderr) == (2, True)
        assert (await run(f'{recheck.args[-1]} --database "$DATABASE_URL"')).returncode == 1
    finally:
        psutil.Process(int((project / "pid").read_text())).kill()
    assert tills.rows(pg) == [tills.OLDER]
    assert sarif["results"][0]["ruleId"] == "wrong_state"
    assert "POST /tills/{id}/deposit" in (project / "summary.md").read_text()
    assert (project / job["steps"][-1]["with"]["path"]).is_file()
