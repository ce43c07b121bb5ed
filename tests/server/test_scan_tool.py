from pathlib import Path

import pytest

from gauntlet.reports.shortening import size
from gauntlet.scanner.result import OperationRow
from gauntlet.server.answers import MAX_ANSWER
from gauntlet.server.scan_answers import scan_answer
from gauntlet.store.project import Project
from tests.support.mcp_client import Refused, in_memory
from tests.support.scans import hostile_scan, scan_of_the_demo


async def test_the_answer_is_small_and_export_run_has_the_rest(project, buggy):
    scan = await scan_of_the_demo(buggy)
    answer = scan_answer(scan, Project())
    assert size(answer) < 2_000
    assert [each["anomaly"] for each in answer["findings"]] == ["wrong_state", "foreign_write"]
    assert answer["not_reached"] == [
        {"operation": "POST /orders", "reason": "422: no such sku", "hint": "values: {sku: ...}"}
    ]
    assert (answer["counts"]["accepted"], answer["counts"]["left_behind"]) == (1, 12)
    with Project() as opened:
        opened.scans.save(scan.model_dump())
    async with in_memory(project) as host:
        (path,) = (await host.export_run(run_id=answer["scan_id"], format="junit"))["paths"]
        with pytest.raises(Refused, match="There is no scan"):
            await host.export_run(run_id="sc_0")
    assert "foreign_write: PUT /tasks/{id}" in Path(path).read_text()


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_huge_scan_fits_and_says_what_is_missing(project, dry_run):
    scan = hostile_scan("é\ud800" * 500)
    scan.findings, scan.leads, scan.warnings = scan.findings * 200, scan.leads * 200, scan.warnings * 200
    scan.operations = [
        OperationRow(operation=f"POST /{'x' * 50}/{n}", reached=False, reason=f"{n % 300}" * 50, left_alone=n % 2)
        for n in range(3_000)
    ]
    answer = scan_answer(scan.model_copy(update={"dry_run": dry_run}), Project())
    assert size(answer) < MAX_ANSWER
    assert answer["omitted"]
    assert answer["would_try" if dry_run else "findings"]
    assert ("verdict" in answer) != dry_run
