"""A scan counts on rewinding only once the service was seen to write to that database."""

import asyncio

import pytest
from aiohttp import web

import gauntlet
from gauntlet.database.attribution import is_the_work_of
from gauntlet.errors import InputError
from gauntlet.trace.response import Response
from gauntlet.trace.rows import RowChange
from tests.scanner import tills
from tests.scanner.test_command import DEPOSIT, suite
from tests.scanner.traffic.entries import entry, har

OLDER = {"id": 1, "name": "Older", "balance": 70}
OF_THE_OLDER_TILL = [entry("GET", "/tills/1", None, OLDER), entry("POST", "/tills/1/deposit", {"amount": 10}, OLDER)]
OWNER = {"alice": {"Authorization": "Bearer alices-token"}}
A_CREATE = entry("POST", "/tills", {"name": "Front"}, {"id": 7001, "name": "Front", "balance": 0}, 201)


@pytest.fixture
def wrong(tmp_path):
    tills.create(url := f"sqlite:///{tmp_path}/another.db")
    return url


@pytest.fixture
async def url(project, serve, database):
    return await serve(tills.service(database))


async def scan(url, project, entries, **options):
    return await gauntlet.scan(url, har=har(project / "a.har", entries), only=DEPOSIT, user_headers=OWNER, **options)


@pytest.mark.trial
async def test_an_older_row_is_raced_and_rechecked_only_with_the_services_database(url, project, database, wrong):
    misled = await scan(url, project, [A_CREATE, *OF_THE_OLDER_TILL], database=wrong)
    assert (misled.verdict, misled.may_use_older_data, misled.writes.raced) == ("inconclusive", False, 0)
    assert any("change no row in" in warning and "Check --database" in warning for warning in misled.warnings)
    older, *made = tills.rows(database)
    assert (older, misled.left_behind) == (tills.OLDER, {"POST /tills": len(made)})

    found = await scan(url, project, [A_CREATE, *OF_THE_OLDER_TILL], database=database)
    assert ([finding.operations for finding in found.findings], tills.rows(database)) == ([[DEPOSIT]], [older, *made])
    again = await gauntlet.scan(url, recheck=found.scan_id, user_headers=OWNER, database=database)
    assert ([row.status for row in again.rechecks], tills.rows(database)) == (["still_there"], [older, *made])
    with pytest.raises(InputError, match=r"Nothing shows that the service writes to.*left behind.*POST /tills"):
        await gauntlet.scan(url, recheck=found.scan_id, user_headers=OWNER, database=wrong)
    assert (tills.rows(database)[0], tills.rows(wrong)) == (tills.OLDER, [tills.OLDER])


@pytest.mark.trial
@pytest.mark.parametrize("is_right", [False, True])
async def test_with_no_safe_write_a_read_must_wait_for_the_database(project, serve, database, wrong, is_right):
    async def with_a_list(request):
        if request.path == "/tills" and request.method == "GET":
            return web.json_response([row[0] for row in await asyncio.to_thread(tills.rows, database)])
        return await tills.service(database)(request)

    url, entries = await serve(with_a_list), [entry("GET", "/tills", None, [1]), *OF_THE_OLDER_TILL]
    result = await scan(url, project, entries, database=database if is_right else wrong)
    assert (result.verdict, tills.rows(database)) == ("violated" if is_right else "inconclusive", [tills.OLDER])
    assert any("No request that is safe by itself" in warning for warning in result.warnings) != is_right
    if is_right:
        elsewhere = {"url": await serve(with_a_list), "recheck": result.scan_id, "user_headers": OWNER}
        assert (await gauntlet.scan(**elsewhere, database=database)).verdict == "violated"
        with pytest.raises(InputError, match="Nothing shows that the service writes to"):
            await gauntlet.scan(**elsewhere, database=wrong)


@pytest.mark.trial
async def test_a_suite_is_scanned_by_replay_if_the_database_is_anothers(url, database, wrong):
    result = await gauntlet.scan(url, command=suite("plain", database), database=wrong, only=DEPOSIT)
    assert (result.writes.raced, result.may_use_older_data) == (1, False)
    assert result.left_behind["POST /tills"]
    assert tills.rows(database)[0] == tills.OLDER


@pytest.mark.parametrize(
    ("key", "after", "busy", "is_its_work"),
    [
        ({"id": 41}, {"state": "done"}, (), True),
        ({"id": 41}, {"state": "done"}, ("jobs",), False),
        ({"id": 4}, {"state": "open"}, (), False),
        ({}, {"name": "a long name"}, ("jobs",), True),
    ],
)
def test_a_row_is_a_requests_work_by_its_key_or_a_long_text(key, after, busy, is_its_work):
    response = Response(200, [], b'{"state": "open"}', 17)
    rows = [RowChange("jobs", key, {}, after)]
    assert is_the_work_of("/jobs/41", {"name": "a long name"}, response, rows, busy) == is_its_work
