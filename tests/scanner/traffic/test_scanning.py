import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gauntlet
from gauntlet.plan.config import Config
from gauntlet.reports.plan_files import plan_file
from tests.scanner.notes import USERS, Notes
from tests.scanner.traffic import boards, library
from tests.scanner.traffic.entries import entry, har, note_session
from tests.support import command
from tests.support.recording import credentials_in, files_with, recording


@pytest.mark.trial
async def test_a_recorded_token_is_used_and_kept_out_of_all_that_is_written(project, serve, tmp_path):
    entries = note_session()
    entries[0]["request"]["headers"].append({"name": "X-Tenant-Pin", "value": "a-key-under-another-name-77"})
    file, url = har(tmp_path / "a.har", entries), await serve(service := Notes("lost_update"))
    result = await gauntlet.scan(url, har=file, only="PATCH *")
    assert [(each.anomaly, each.operations[0]) for each in result.findings] == [("wrong_state", "PATCH /notes/{id}")]
    await command.gauntlet("report", result.scan_id)
    assert (files_with({"alices-token", "another-name-77"}, project), service.notes) == ([], Notes().notes)


async def test_given_users_take_the_place_of_recorded_ones_and_no_fixture_is_touched(scan, tmp_path):
    older = [entry("PATCH", "/notes/1", {"title": "Mine"}, {"id": 1}), entry("POST", "/archive", {"note_id": 1}, {})]
    entries = [*note_session(), *older, entry("GET", "/notes/2/print", None, "Errands")]
    for each in entries:
        each["request"]["headers"][0]["value"] = "Bearer expired-long-ago"
    service = Notes("open_print")
    result = await scan(service, har=har(tmp_path / "a.har", entries), skip="PATCH *")
    assert [(each.anomaly, each.operations) for each in result.findings] == [
        ("foreign_read", ["GET /notes/{id}/print"])
    ]
    assert service.notes == Notes().notes
    assert "POST /archive" not in service.seen


async def test_an_export_without_credentials_says_how_to_export_again(scan, tmp_path):
    entries = [each | {"request": each["request"] | {"headers": []}} for each in note_session()]
    with pytest.raises(gauntlet.InputError, match=r"no credentials.*with sensitive data"):
        await scan(Notes(), har=har(tmp_path / "a.har", entries), user_headers=None)


async def test_a_recording_reaches_what_a_document_cannot(scan, tmp_path):
    async def with_a_password(request):
        if request.path.endswith("/star") and request.query.get("as") != "favourite":
            return await service(request.clone(rel_url="/nothing"))
        return await service(request)

    service, star = Notes(), entry("POST", "/notes/2/star?as=favourite", None, {"id": 2})
    options = {"only": ["*/star", "/archive"], "budget": 20, "disposable": True}
    file = har(tmp_path / "a.har", [note_session()[0], star])
    results = [
        await scan(with_a_password, **options | sources)
        for sources in ({}, {"har": file, "only": "*/star"}, {"har": file, "openapi": "/openapi.json"})
    ]
    assert [each.writes.reached for each in results] == [1, 1, 2]


@pytest.fixture
async def boards_har(serve, tmp_path):
    with recording(await serve(boards.Boards(fixed=False)), tmp_path / "boards.har") as url:
        await boards.use(url)
    return tmp_path / "boards.har"


@pytest.mark.trial
async def test_a_plan_from_a_recorded_sign_up_runs_on_an_empty_service(project, serve, execute, boards_har):
    result = await gauntlet.scan(await serve(boards.Boards(fixed=False)), har=boards_har, only="*#voteCard")
    (finding,) = result.findings
    for is_fixed, verdict in ((False, "violated"), (True, "held")):
        assert (await execute(await serve(boards.Boards(is_fixed)), project / finding.plan_file)).verdict == verdict
    assert files_with({boards.PASSWORD, *credentials_in(boards_har)}, project) == []


@pytest.mark.trial
@pytest.mark.parametrize("is_fixed", [False, True])
async def test_each_graphql_mutation_gets_a_recipe(project, serve, boards_har, is_fixed):
    result = await gauntlet.scan(await serve(boards.Boards(is_fixed)), har=boards_har, budget=120)
    assert (result.writes.total, result.writes.reached, result.verdict) == (9, 8, "held" if is_fixed else "violated")
    # A login that changes nothing has nothing to race for.
    assert [(row.operation, row.reached) for row in result.operations if row.left_alone] == [
        ("POST /graphql#logIn", True)
    ]
    found = sorted(each.operations[0].partition("#")[2] for each in result.findings)
    assert found == ([] if is_fixed else ["deleteCard", "updateCard", "voteCard"])


@pytest.mark.trial
async def test_a_browsers_visit_to_djangos_admin_gives_recipes_for_its_forms(project, tmp_path):
    file = tmp_path / "visit.har"
    with library.running(tmp_path / "recorded") as url:
        await asyncio.to_thread(library.browse, url, file)
    with library.running(tmp_path / "scanned") as url:
        result = await gauntlet.scan(url, har=file, budget=100)
    assert (result.verdict, result.writes.reached, result.writes.raced) == ("held", 6, 6), result.summary
    assert not any("blind" in (each.reason or "") for each in result.operations)
    await command.gauntlet("report", result.scan_id)
    assert files_with({library.PASSWORD, *credentials_in(file)}, project) == []


@pytest.mark.trial
async def test_a_scan_of_a_suite_that_make_runs_fails_on_a_finding(project, serve):
    token, url = USERS["alice"]["Authorization"], await serve(Notes("lost_update"))
    send = f"curl -s --noproxy '*' -H 'Authorization: {token}' -H 'Content-Type: application/json'"
    tests = [f"""{send} $$BASE_URL/notes -d '{{"title": "Shop", "body": "Milk"}}'"""]
    tests += [f"""{send} $$BASE_URL/notes/2 -X PATCH -d '{{"title": "Errands"}}'"""]
    (project / "Makefile").write_text("\n\t".join(["api-tests:", *tests]) + "\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"SERVICE_URL": url, "PATH": path}
    script = 'gauntlet scan --url "$SERVICE_URL" --junit scan.xml -- make api-tests BASE_URL={url}'
    done = await asyncio.to_thread(
        subprocess.run, ["sh", "-c", script], env=environment, capture_output=True, timeout=90
    )
    assert done.returncode == 1, done.stderr
    assert "PATCH /notes/{id}" in (project / "scan.xml").read_text()


async def test_an_extraction_finds_a_row_by_its_unique_name(execute, buggy):
    def send(method, path, **more):
        return {"user": "alice", "request": {"method": method, "path": path} | more.pop("request", {})} | more

    steps = [
        send("POST", "/tasks", request={"body": {"title": "a{$unique}"}}),
        send("GET", "/tasks", extract={"task": "$[?@.title=='a{$unique}'].id"}),
        send("GET", "/tasks/{task}", id="found"),
    ]
    assertion = {"kind": "body", "step": "found", "path": "title", "expected": "a{$unique}"}
    assert (
        await execute(buggy, {"name": "row", "rounds": 3, "steps": steps, "assertions": [assertion]})
    ).verdict == "held"


async def test_a_200_among_the_aborts_leaves_the_reads_served(execute, twin):
    def send(method, path, body=None, **more):
        return {"user": "alice", "request": {"method": method, "path": path} | ({"body": body} if body else {})} | more

    steps = [
        {"race": [send("POST", "/tasks", {"title": f"{each}{{$unique}}"}) for each in "ab"]},
        send("GET", "/tasks"),
    ]
    plan = {"name": "forms", "rounds": 3, "steps": steps, "assertions": [{"kind": "serializable", "aborts": [200]}]}
    assert (await execute(twin, plan)).verdict == "held"


def test_a_plan_says_which_recorded_credential_it_needs():
    request = {"method": "POST", "path": "/login", "form": {"password": "{recorded_password}"}}
    text = plan_file({"name": "a", "steps": [{"user": "alice", "request": request}]}, Config(), "a")
    assert text.partition("\n")[0].endswith("config.yaml: recorded_password")
