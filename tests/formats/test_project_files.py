"""The files beside the store that a release wrote under `.gauntlet/` must serve every later one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import gauntlet
from gauntlet.chaos.bundled import approvals, files
from gauntlet.chaos.bundled.calendar import events_in
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.database import rewinding
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config
from gauntlet.reports.scan_plans import is_signed
from gauntlet.scanner.explorer.memory import ExplorerMemory
from gauntlet.store.project import Project
from tests.database.guests import rewinder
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


def test_the_pipelines_workspace_keeps_its_memo_and_its_questions(tmp_path, folder):
    workspace = Workspace(shutil.copytree(folder / "chaos", tmp_path / "chaos"))
    memo = files.read_text_file(workspace.memo.parent, workspace.memo.name)
    assert "saturates at 1,150 orders a minute" in memo
    # Of three questions, one was approved, one was rejected, and one was left open by a run that was killed.
    ((left_open, question),) = approvals.questions_in(workspace.approvals).items()
    assert question == {"title": "Review: checkout traffic and capacity", "date": "2027-01-09", "memo": memo}
    approvals.answer(workspace.approvals, left_open, approved=False)
    assert sorted(each.suffix for each in workspace.approvals.iterdir()) == [".approved", ".rejected", ".rejected"]
    workspace.reset()
    workspace.release()
    assert list(workspace.memo.parent.iterdir()) == []


def test_a_findings_plan_is_known_as_the_scans_own_and_keeps_its_stranger(folder):
    assert [is_signed((folder / name).read_bytes()) for name in ("finding.yaml", "stranger.yaml")] == [True, True]
    (race,) = compile_plan((folder / "stranger.yaml").read_text(), Config()).races
    assert [lane.is_a_stranger for lane in race.lanes] == [False, True]


async def test_saved_rows_restore_what_was_rewound_and_rewind_it_again(tmp_path, monkeypatch, folder):
    """Gauntlet only writes this file. A user needs it to get back the rows that a scan undid."""

    def rows():
        return service.execute("SELECT * FROM notes ORDER BY id").fetchall()

    def put(side):
        for change in changes:
            service.execute(f"DELETE FROM {change['table']} WHERE id = :id", change["key"])
            if row := change[side]:
                row = row | {"picture": row["picture"] and bytes.fromhex(row["picture"].removeprefix("\\x"))}
                service.execute(f"INSERT INTO {change['table']} VALUES (:id, :title, :price, :picture)", row)

    monkeypatch.setattr(rewinding, "_SECONDS_TO_WATCH", 0)
    (saved,) = folder.glob("exports/rows-*.jsonl")
    changes = [json.loads(line) for line in saved.read_text().splitlines()]
    before = [(1, "first", 1.5, None), (2, "second", None, b"\x00\xff")]
    after = [(1, "café", 1.5, None), (3, "third", 2.25, b"\x01")]
    with closing(sqlite3.connect(tmp_path / "service.db")) as service:
        with service:
            service.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT, price REAL, picture BLOB)")
            service.executemany("INSERT INTO notes VALUES (?, ?, ?, ?)", before)
        async with rewinder(tmp_path / "service.db", tmp_path):
            with service:
                put("after")
            assert rows() == after
        assert (rows(), (tmp_path / "strays.jsonl").read_text()) == (before, saved.read_text())
        put("after")
        put("before")
        assert rows() == before
