"""Each kind of ownership bug is found from a document, and what only looks like one is not."""

import contextlib
import sqlite3

import pytest

import gauntlet
from gauntlet.database import rewinding
from gauntlet.engine import guest
from tests.scanner.notes import USERS
from tests.scanner.ownership import flawed, sound
from tests.scanner.ownership.miniature import Miniature, route
from tests.support.recording import files_with

pytestmark = pytest.mark.usefixtures("only_strangers")


def named(service):
    return service.__name__


def found(listed):
    return [(one.anomaly, *one.operations) for one in listed]


@pytest.mark.parametrize("service", flawed.FLAWED, ids=named)
async def test_a_bug_is_found_and_its_twin_is_cleared(scan, serve, execute, project, service):
    users = USERS | {name: USERS[name] | more for name, more in getattr(service, "HEADERS", ())}
    result = await scan(service(is_fixed=False), user_headers=users)
    assert found(result.findings) == [service.BUG]
    twin = await scan(service(), user_headers=users)
    assert (twin.findings, twin.leads, twin.untried_by_strangers) == ([], [], [])
    (project / ".gauntlet/config.yaml").write_text("vars: {recorded_secret_alice_x_office: north-1000}")
    for is_fixed, verdict in (False, "violated"), (True, "held"):
        url = await serve(service(is_fixed))
        assert (await execute(url, project / result.findings[0].plan_file, user_headers=users)).verdict == verdict
    assert files_with({"alices-token", "bobs-token"}, project) == []


@pytest.mark.parametrize(
    "service",
    [
        sound.CatalogueUnderAPrivateParent,
        sound.Transfers,
        sound.Offers,
        sound.WithdrawnGifts,
        sound.Wiki,
        sound.Tags,
        sound.JobTitles,
        sound.DeletesThatDoNothing,
        sound.Storefronts,
        sound.AnothersSlot,
        sound.InvitationLink,
        sound.CommentsAndStars,
    ],
    ids=named,
)
async def test_what_strangers_are_meant_to_do_is_no_finding(scan, service):
    result = await scan(service())
    assert (result.findings, [row.operation for row in result.operations if not row.reached]) == ([], [])
    assert result.untried_by_strangers == []


async def test_the_refusal_of_another_role_proves_nothing(scan):
    result = await scan(sound.RolesAndNoOwners())
    assert (result.findings, found(result.leads)) == ([], [("foreign_write", "PATCH /records/{id}")])
    assert result.untried_by_strangers == ["DELETE /records/{id}"]
    assert "bob lacks the owner's role" in next(row.untried for row in result.access if row.untried)


async def test_an_administrator_is_no_stranger(scan):
    result = await scan(sound.Administrator())
    assert (result.findings, result.untried_by_strangers) == ([], ["GET /letters/{id}", "DELETE /letters/{id}"])
    assert "as an administrator is" in result.warnings[0]


async def test_a_third_user_is_the_stranger_to_what_two_share_and_has_a_column(scan):
    class Crowded(flawed.Shares):
        register = None

    users = USERS | {"carol": {"Authorization": "Bearer carols-token"}}
    assert (await scan(Crowded())).untried_by_strangers == ["DELETE /letters/{id}/shares/{share_id}"]
    service = Crowded()
    service.tokens["Bearer carols-token"] = service.add("users", None, username="carol")["id"]
    result = await scan(service, user_headers=users)
    assert result.untried_by_strangers == []
    assert next(row.roles for row in result.access if row.operation == "GET /letters/{id}") == {"carol": "403"}


async def test_the_table_has_a_route_that_only_one_swap_gets_through(scan):
    result = await scan(flawed.OwnThingMovedIntoAnothers(is_fixed=False))
    row = next(row for row in result.access if row.operation.endswith("/file"))
    assert (row.other, row.swaps) == ("404", {"{id}": "404", "binder_id": "200"})


async def test_an_empty_list_proves_nothing(scan):
    class Unfilled(Miniature):
        @route("GET /users/{user_id}/letters")
        def letters(self, *_):
            return []

    result = await scan(Unfilled())
    assert (result.untried_by_strangers, "empty" in result.access[0].untried) == (
        ["GET /users/{user_id}/letters"],
        True,
    )


@pytest.mark.parametrize(
    ("service", "declared", "findings"),
    [
        (flawed.UnlistedButReadable, "public: [letters]", []),
        (flawed.UnlistedButReadable, "public: ['GET /letters/*']", []),
        (flawed.Stalls, "private: [stall]", [("foreign_read", "GET /stalls/{id}")]),
        (flawed.Stalls, "private: ['/stalls/{id}']", [("foreign_read", "GET /stalls/{id}")]),
        (flawed.Stalls, "private: ['/stalls/*'], public: ['GET /stalls/{id}']", []),
    ],
)
async def test_the_config_outranks_the_experiment(scan, project, service, declared, findings):
    (project / ".gauntlet").mkdir(exist_ok=True)
    (project / ".gauntlet/config.yaml").write_text(f"scan: {{{declared}}}")
    result = await scan(service(is_fixed=False))
    assert (found(result.findings), result.leads, result.warnings) == (findings, [], [])


async def test_a_declaration_that_fits_nothing_is_told(scan, project):
    (project / ".gauntlet").mkdir(exist_ok=True)
    (project / ".gauntlet/config.yaml").write_text("scan: {public: [leters]}")
    assert '"leters" under scan.public' in (await scan(flawed.Letters())).warnings[0]


@pytest.mark.parametrize("is_fixed", [False, True])
async def test_a_changed_row_is_evidence_where_no_read_shows_it(serve, project, tmp_path, monkeypatch, is_fixed):
    monkeypatch.setattr(guest, "_SECONDS_TO_LISTEN", 0.01)
    monkeypatch.setattr(rewinding, "_SECONDS_TO_WATCH", 0.01)

    def query(sql, *values):
        with contextlib.closing(sqlite3.connect(tmp_path / "a.db", timeout=10, isolation_level=None)) as database:
            database.execute(sql, values)

    class Sealing(flawed.Letters):
        @route("POST /letters", 201, title=flawed.TEXT)
        def write(self, user, title):
            letter = self.add("letters", user, title=title)
            query("INSERT INTO seals VALUES (?, ?, 0)", letter["id"], user)
            return letter

        @route("POST /letters/{id}/seal")
        def seal(self, user, key):
            query("UPDATE seals SET sealed = 1 WHERE id = ? AND (owner = ? OR ?)", key, user, not is_fixed)
            return {}

    query("CREATE TABLE seals (id INTEGER PRIMARY KEY, owner INTEGER, sealed INTEGER)")
    result = await gauntlet.scan(await serve(Sealing()), user_headers=USERS, database=f"sqlite:///{tmp_path / 'a.db'}")
    assert found(result.findings) == [("foreign_write", "POST /letters/{id}/seal")] * (not is_fixed)
    assert all("changes sealed in the owner's row {" in one.summary for one in result.findings)
