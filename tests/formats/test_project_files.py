"""The files beside the store that a release wrote under `.gauntlet/` must serve every later one."""

import shutil
from pathlib import Path

import pytest

import gauntlet
from gauntlet.chaos.bundled.calendar import events_in
from gauntlet.scanner.explorer.memory import ExplorerMemory
from gauntlet.store.project import Project
from tests.scanner.notes import USERS, Notes

PATCH = "PATCH /notes/{id}"
pytestmark = pytest.mark.parametrize(
    "folder", sorted(each.parent for each in Path(__file__).parent.glob("v*/exports")), ids=lambda folder: folder.name
)


@pytest.mark.trial
async def test_a_scan_recalls_its_steps_and_an_accepted_fingerprint(project, serve, monkeypatch, folder):
    shutil.copytree(folder / "exports", project / ".gauntlet" / "exports")
    shutil.copy(folder / "accepted.yaml", project / ".gauntlet")
    recalled, recall = set(), ExplorerMemory.recalled

    def watch(memory):
        found = recall(memory)
        recalled.update(step.operation for step in found[0])
        return found

    monkeypatch.setattr(ExplorerMemory, "recalled", watch)
    result = await gauntlet.scan(await serve(Notes("lost_update")), user_headers=USERS, only=["POST /notes", PATCH])
    assert recalled >= {"POST /notes", PATCH}
    assert (result.findings, [each.operations for each in result.accepted]) == ([], [[PATCH]])


async def test_an_operation_that_did_harm_is_still_left_alone(project, serve, folder):
    shutil.copytree(folder / "exports", project / ".gauntlet" / "exports")
    result = await gauntlet.scan(await serve(Notes()), user_headers=USERS, dry_run=True)
    (row,) = (each for each in result.operations if each.operation == "POST /archive")
    assert (row.left_alone, "earlier scan" in row.reason) == (True, True)


async def test_a_kept_walkthrough_still_runs(project, serve, execute, folder):
    kept = shutil.copytree(folder / "walkthroughs", project / ".gauntlet" / "walkthroughs")
    assert (await execute(await serve(Notes()), kept / "patch_notes_id.yaml", user_headers=USERS)).verdict == "held"


def test_a_config_keeps_its_database_and_what_it_tells_a_scan(project, monkeypatch, folder):
    monkeypatch.setenv("PASSWORD", "an-example-secret")
    shutil.copy(folder / "config.yaml", project / ".gauntlet")
    config = Project(project).config()
    assert (config.database.exclusive, config.database.background) == (True, ["job_queue"])
    assert (config.scan.public, config.scan.private) == (["GET /products/{id}"], ["orders"])


def test_the_pipelines_calendar_keeps_its_events(folder):
    assert [each["id"] for each in events_in(folder)] == [1, 2]
