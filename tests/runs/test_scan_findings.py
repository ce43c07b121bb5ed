from pathlib import Path

import pytest

from gauntlet.scanner.result import OperationRow, ScanFinding
from gauntlet.store.project import Project
from tests.support.command import gauntlet
from tests.support.loop import VIOLATED, playing
from tests.support.scans import scan_result

EDIT, LOST = "PATCH /tasks/{id}", "One of two edits is lost."
ACCEPTED = f"- {{operations: '{EDIT}', anomaly: wrong_state, reason: It is cosmetic., until: UNTIL}}\n"


def store(project, url, execution_id=None, anomaly="wrong_state", raced=True):
    said = {"id": "F1", "anomaly": anomaly, "operations": [EDIT], "summary": LOST, "execution_id": execution_id}
    scan = scan_result(url=url, findings=[ScanFinding(**said)] if execution_id else [])
    scan.scan_id, scan.operations = f"sc_{scan.started_at}", [OperationRow(operation=EDIT, reached=True, raced=raced)]
    with Project(project) as opened:
        opened.scans.save(scan.model_dump())


async def honest_run(loop):
    loop = await loop.new_run()
    await loop.attack()
    await loop.hold_all()
    return loop


@pytest.mark.parametrize(("anomaly", "outcome"), [("wrong_state", "block"), ("server_error", "conditional")])
async def test_a_scans_finding_is_reported_with_the_clearance(project, anomaly, outcome):
    async with playing(project) as loop:
        store(project, loop.url.replace("127.0.0.1", "localhost"), await loop.execute(VIOLATED), anomaly)
        loop = await honest_run(loop)
        assert (await gauntlet("report", loop.run_id)).returncode
        final = await loop.final()
        assert (final["final_recommendation"], final["scan_findings"][0]["summary"]) == (outcome, LOST)
        assert EDIT in final["rationale"]
        assert EDIT in (await loop.report())["of_the_run"]
        await gauntlet("prune", "--days", "0")
        for kind in ("html", "junit"):
            (path,) = (await loop.host.export_run(run_id=loop.run_id, format=kind))["paths"]
            assert LOST in Path(path).read_text(encoding="utf-8")
        assert "<failure" in Path(path).read_text(encoding="utf-8")


async def test_it_stands_until_it_is_accepted_or_a_later_scan_races_its_operation(project):
    async with playing(project) as loop:
        store(project, loop.url, await loop.execute(VIOLATED))
        store(project, loop.url, raced=False)
        loop = await honest_run(await honest_run(loop))
        assert await loop.outcome() == "block"
        for until, outcome in (("2999-01-01", "pass"), ("2001-01-01", "block")):
            (project / ".gauntlet" / "accepted.yaml").write_text(ACCEPTED.replace("UNTIL", until))
            final = await loop.final()
            assert (final["final_recommendation"], "accepted" in final["scan_findings"][0]) == (outcome, until > "25")
        store(project, loop.url)
        assert await loop.outcome() == "block"
        assert await (await honest_run(loop)).outcome() == "pass"


async def test_another_services_scan_is_no_part_and_a_later_one_changes_no_report(project):
    async with playing(project) as loop:
        violated = await loop.execute(VIOLATED)
        store(project, "http://127.0.0.1:1", violated)
        loop = await honest_run(loop)
        assert await loop.outcome() == "pass"
        store(project, loop.url, violated)
        assert (await gauntlet("report", loop.run_id)).returncode == 0
        assert await loop.outcome() == "block"
