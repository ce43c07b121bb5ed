import asyncio

import pytest
from aiohttp import web

import gauntlet
from gauntlet.errors import StoreError
from gauntlet.store.database import StoreFile
from tests.scanner.notes import USERS, Notes
from tests.support.waiting import until

PATCH = "PATCH /notes/{id}"


def found(listed):
    return sorted((each.anomaly, each.operations[0]) for each in listed)


async def test_each_bug_is_one_finding_whose_plan_holds_on_the_twin(scan, serve, execute, project):
    result = await scan(Notes("lost_update", "open_print", "open_archive"))
    assert found(result.findings) == [
        ("foreign_read", "GET /notes/{id}/print"),
        ("foreign_write", "POST /archive"),
        ("wrong_state", PATCH),
    ]
    assert "is what POST /notes sent, not what one PATCH" in result.findings[-1].summary
    twin = await serve(Notes())
    for each in result.findings:
        assert "alices-token" not in (project / each.plan_file).read_text()
        assert (await execute(twin, project / each.plan_file, user_headers=USERS)).verdict == "held"


async def test_public_reads_and_stars_are_no_findings_and_nothing_older_is_touched(scan):
    service = Notes("public")
    older = dict(service.notes[1])
    result = await scan(service, skip=["/ledgers/*", "POST /me/password"])
    assert (result.verdict, result.findings, result.leads) == ("held", [], []), result.summary
    assert (service.notes, result.left_behind) == ({1: older}, {})
    left_alone = {each.operation for each in result.operations if each.left_alone}
    assert left_alone == {
        *("PATCH /me", "POST /me/password", "GET /logout", "POST /admin/notices", "DELETE /notes"),
        *("POST /notes/bulk", "POST /notes/{id}/hooks", "PUT /ledgers/{id}"),
    }
    assert left_alone.isdisjoint(service.seen)
    assert not [each for each in service.seen if each.endswith("/hooks") or each.split("/")[2:3] == ["1"]]
    access = {each.operation: (each.owner, each.other, each.anonymous) for each in result.access}
    assert (access["GET /notes/{id}"], access[PATCH]) == (("200", "200", "401"), ("200", "403", "401"))


@pytest.mark.parametrize(("until", "verdict"), [("2999-01-01", "held"), ("2001-01-01", "violated")])
@pytest.mark.trial
async def test_an_accepted_finding_fails_nothing_until_its_day(scan, project, until, verdict):
    entry = f"- {{operations: ['PATCH /notes/{{note}}'], anomaly: wrong_state, reason: Known., until: {until}}}"
    (project / ".gauntlet/accepted.yaml").write_text(entry)
    result = await scan(Notes("lost_update"), only=PATCH)
    assert result.verdict == verdict
    assert found(result.accepted if verdict == "held" else result.findings) == [("wrong_state", PATCH)]


@pytest.mark.parametrize("user", ["alice", "bob"])
async def test_refused_credentials_are_an_error_before_any_write(scan, user):
    service = Notes()
    with pytest.raises(gauntlet.InputError, match=f"refuses the credentials of {user}") as raised:
        await scan(service, user_headers=USERS | {user: {"Authorization": "Bearer s3cr3t-old"}})
    assert "s3cr3t" not in str(raised.value)
    assert all(each.startswith("GET ") for each in service.seen)


@pytest.mark.parametrize("status", [401, 500, 502])
@pytest.mark.trial
async def test_a_service_that_fails_part_way_is_inconclusive(scan, status):
    async def failing(request):
        return await service(request) if len(service.seen) < 400 else web.Response(status=status)

    service = Notes()
    result = await scan(failing)
    assert (result.verdict, result.findings) == ("inconclusive", [])
    assert "stopped early" in result.summary


async def test_a_cancelled_scan_deletes_what_it_made(scan):
    service = Notes()
    running = asyncio.ensure_future(scan(service))
    await until(lambda: len(service.seen) >= 150, running)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert list(service.notes) == [1]


async def test_a_pattern_that_fits_nothing_is_an_error(scan):
    with pytest.raises(gauntlet.InputError, match="fits no operation"):
        await scan(Notes(), only="PATCH /note/{id}")


@pytest.mark.trial
async def test_a_full_disk_loses_the_evidence_and_says_so_but_keeps_the_plan(scan, monkeypatch, project):
    def full(_):
        raise StoreError("The disk is full.")

    async def filling(request):
        monkeypatch.setattr(StoreFile, "writing", full)
        return await service(request)

    service = Notes("lost_update")
    result = await scan(filling, only=PATCH)
    assert (result.verdict, result.scan_id) == ("violated", None)
    assert [each.partition(" was not stored.")[0] for each in result.warnings] == [
        f"The evidence for {PATCH}",
        "This scan",
    ]
    assert (project / result.findings[0].plan_file).is_file()
