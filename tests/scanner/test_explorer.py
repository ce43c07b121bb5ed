"""How the explorer gets a document's writes to work. Nothing is raced here."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

import gauntlet
from gauntlet.database import rewinding
from gauntlet.engine import guest
from tests.scanner.cinema import PATHS, Cinema, kiosk
from tests.scanner.ledgers import row_of
from tests.scanner.notes import USERS

pytestmark = pytest.mark.usefixtures("no_races")
WRITES = {f"{method.upper()} {path}" for path, item in PATHS.items() for method in item if method != "get"}


def reached(result):
    return {row.operation for row in result.operations if row.reached} & WRITES


def served(service, ending):
    return [body for _, path, status, body in service.seen if path.endswith(ending) and status < 300]


async def test_it_gets_to_every_write_that_can_be_learnt(scan, project, serve, execute):
    service = Cinema()
    result = await scan(service)
    assert (WRITES - reached(result), result.harm) == ({"POST /tickets"}, [])
    assert served(service, "/movies")[0]["genre"] == "western"
    assert max(body["amount"] for body in served(service, "/load")) >= 1000
    assert service.rows["users", "alice"] == {"username": "alice"}

    row = row_of(result, "POST /tickets")
    assert "check digit" in row.reason
    assert '/tickets {"barcode":' in row.reason
    assert row.stub in row.hint
    assert "check digit" in (project / row.stub).read_text()

    plans = list((project / row.stub).parent.with_name("walkthroughs").iterdir())
    assert len(plans) == len(WRITES) - 1
    charge = next(plan for plan in plans if "charge" in plan.name)
    assert (await execute(await serve(Cinema()), charge, user_headers=USERS)).verdict == "held"
    (kept := project / ".gauntlet/walkthroughs").mkdir()
    edited = Path(shutil.copy(charge, kept))
    edited.write_text(text := f"# Mine.\n{edited.read_text()}")
    again = await gauntlet.scan(await serve(Cinema()), user_headers=USERS, only="*/charge")
    assert (row_of(again, "POST /cards/{id}/charge").reached, edited.read_text()) == (True, text)


async def test_with_no_users_it_signs_up(scan):
    result = await scan(Cinema(), user_headers={}, only=["/cards*", "/gifts"])
    assert (result.owner, result.other) == ("member", "a new account")
    assert {"POST /cards/{id}/charge", "POST /gifts"} <= reached(result)


@pytest.mark.trial
async def test_a_second_scan_does_not_search_again(scan, project):
    options = {"only": ["/cards*", "/screenings*"]}
    first, service = await scan(Cinema(), **options), Cinema()
    assert reached(await scan(service, **options)) == reached(first)
    # The gate tries a made-up genre once more, and a review's refusal is a step of the walkthrough.
    assert [status for method, _, status, _ in service.seen if method != "GET" and status >= 400] == [400, 403]

    (memory,) = project.glob(".gauntlet/exports/learnt/*")
    for spoilt in (memory.read_text().replace("western", "mystery"), "{", '{"steps": 1}'):
        memory.write_text(spoilt)
        assert "POST /screenings/{id}/seats/{seat_id}/hold" in reached(await scan(Cinema(), **options))


async def test_an_id_that_another_kind_turns_out_to_take_is_sent_once_and_told_first(scan):
    service = Cinema(trucks=5000)
    result = await scan(service, only=["/gifts", "POST /cards"])
    assert (len(service.driven), row_of(result, "POST /gifts").left_alone) == (1, True)
    assert result.summary.startswith("After POST /gifts was sent")


@pytest.mark.parametrize("rewinds", [False, pytest.param(True, marks=pytest.mark.trial)])
async def test_an_older_row_is_named_only_where_it_is_put_back(scan, tmp_path, monkeypatch, rewinds):
    monkeypatch.setattr(guest, "_SECONDS_TO_LISTEN", 0.01)
    monkeypatch.setattr(rewinding, "_SECONDS_TO_WATCH", 0.01)
    file = tmp_path / "kiosk.db"
    result = await scan(kiosk(file), database=f"sqlite:///{file}" if rewinds else None)
    assert row_of(result, "POST /orders").reached == row_of(result, "POST /bills/{id}/pay").reached == rewinds
    with contextlib.closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT * FROM wares").fetchall() == [(7713, 50)]


def test_every_word_list_is_in_the_lexicon():
    folder = Path(gauntlet.__file__).parent / "scanner"
    assert [file.name for file in folder.rglob("*.py") if '_words("' in file.read_text()] == ["lexicon.py"]


async def test_a_skipped_sign_up_is_never_sent(scan):
    service = Cinema()
    result = await scan(service, only=["/me*", "*/reviews"], skip="/auth/register")
    assert (served(service, "/register"), reached(result) & {"PATCH /me", "POST /movies/{id}/reviews"}) == ([], set())
