"""A resource that a list no longer shows, or that is shown in part, is no sign of a fix."""

from functools import partial

import pytest

import gauntlet
from tests.scanner import tills
from tests.scanner.kilns import Kilns
from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.notes import USERS
from tests.scanner.ownership import flawed
from tests.scanner.ownership.miniature import Miniature, require, route
from tests.scanner.ownership.test_kinds import found
from tests.scanner.traffic.entries import entry, har

pytestmark = pytest.mark.usefixtures("only_strangers")
CANCEL = "POST /bookings/{id}/cancel"


class Bookings(Miniature):
    """A booking has no read of its own, and the list has the oldest first."""

    page = None

    @route("POST /bookings", 201, day=TEXT)
    def book(self, user, day):
        require(not self.all("bookings", day=day, status="open"), 409)
        return self.add("bookings", user, day=day, status="open")

    @route("GET /bookings")
    def bookings(self, user):
        return self.all("bookings", owner_id=user)[: self.page]

    @route(CANCEL)
    def cancel(self, user, key):
        self.checked("bookings", key, user)["status"] = "cancelled"
        return {}


async def recheck(url, scan):
    (row,) = (await gauntlet.scan(url, user_headers=USERS, recheck=scan.scan_id)).rechecks
    return row


@pytest.mark.parametrize("is_fixed", [False, True])
async def test_a_write_to_what_lies_on_a_later_page_is_found(scan, is_fixed):
    service = Bookings(is_fixed)
    service.page = 1
    for user in service.tokens.values():
        service.add("bookings", user, day=f"day {user}", status="open")
    result = await scan(service, disposable=True)
    assert found(result.findings) == [("foreign_write", CANCEL)] * (not is_fixed)
    assert (result.leads, result.untried_by_strangers) == ([], [])


async def test_a_list_that_has_lost_sight_of_the_resource_shows_no_fix(project, serve):
    url = await serve(service := Bookings(is_fixed=False))
    scan = await gauntlet.scan(url, user_headers=USERS)
    service.page = 1
    assert (await recheck(url, scan)).status == "inconclusive"
    service.page, service.is_fixed = None, True
    assert (await recheck(url, scan)).status == "fixed"


async def test_a_plan_holds_on_the_twin_where_two_users_cannot_have_one_day(scan, serve, execute, project, tmp_path):
    made = {"id": 7001, "owner_id": 1000, "day": "2031-05-06", "status": "open"}
    entries = [
        entry("POST", "/bookings", {"day": made["day"]}, made, 201),
        entry("GET", "/bookings", None, [made]),
        entry("POST", "/bookings/7001/cancel", None, {}),
    ]
    (finding,) = (await scan(Bookings(is_fixed=False), har=har(tmp_path / "a.har", entries))).findings
    for is_fixed, verdict in (False, "violated"), (True, "held"):
        assert (await execute(await serve(Bookings(is_fixed)), project / finding.plan_file, USERS)).verdict == verdict


async def test_a_leak_of_the_rest_of_a_resource_is_no_fix(project, serve):
    class Masking(flawed.Letters):
        mask = {}  # noqa: RUF012

        @route("GET /letters/{id}")
        def letter(self, user, key):
            row = self.checked("letters", key, user)
            return row if row["owner_id"] == user else row | self.mask

    url = await serve(service := Masking(is_fixed=False))
    scan = await gauntlet.scan(url, user_headers=USERS)
    service.mask = {"title": "(private)"}
    row = await recheck(url, scan)
    assert (row.status, "still served the owner's resource" in row.summary) == ("inconclusive", True)
    service.is_fixed = True
    assert (await recheck(url, scan)).status == "fixed"


async def test_a_leaking_list_that_turns_a_page_is_no_fix(project, serve):
    class Everybodys(flawed.Letters):
        page = None

        @route("GET /letters")
        def letters(self, user):
            return self.all("letters", **{"owner_id": user} if self.is_fixed else {})[: self.page]

    url = await serve(service := Everybodys(is_fixed=False))
    scan = await gauntlet.scan(url, user_headers=USERS)
    service.page = len(service.all("letters"))
    row = await recheck(url, scan)
    assert (row.status, "later page" in row.summary) == ("inconclusive", True)
    service.page, service.is_fixed = None, True
    assert (await recheck(url, scan)).status == "fixed"


@pytest.mark.parametrize("is_claimed_by_another", [False, True])
async def test_what_the_tests_let_another_user_act_on_may_be_read_by_them(scan, tmp_path, is_claimed_by_another):
    class Raffles(flawed.Binders):
        @route("POST /binders/{id}/raffles", 201, tickets=NUMBER)
        def hold(self, user, key, tickets):
            return self.add("raffles", user, binder_id=self.get("binders", key, user)["id"], tickets=tickets)

        @route("GET /raffles/{id}")
        def raffle(self, _, key):
            return self.get("raffles", key)

        @route("POST /raffles/{id}/draw")
        def draw(self, _, key):
            return {"won": bool(self.get("raffles", key))}

    binder = {"id": 7001, "owner_id": 1000, "name": "Spring fair"}
    raffle = {"id": 7002, "owner_id": 1000, "binder_id": 7001, "tickets": 5}
    entries = [
        entry("POST", "/binders", {"name": binder["name"]}, binder, 201),
        entry("GET", "/binders/7001", None, binder | {"letters": []}),
        entry("POST", "/binders/7001/raffles", {"tickets": 5}, raffle, 201),
        *[entry("POST", "/raffles/7002/draw", None, {"won": True}, token="bobs-token")] * is_claimed_by_another,
        entry("GET", "/raffles/7002", None, raffle),
    ]
    result = await scan(Raffles(), har=har(tmp_path / "a.har", entries))
    assert found(result.findings) == [("foreign_read", "GET /raffles/{id}")] * (not is_claimed_by_another)
    assert "no plan could settle" not in result.summary


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_a_move_is_learnt_with_a_second_container(scan, database):
    query = partial(tills.query, database)

    class Sheets(flawed.Binders):
        @route("POST /binders/{id}/sheets", 201, title=TEXT)
        def insert(self, user, key, title):
            sheet = self.add("sheets", user, binder_id=self.get("binders", key, user)["id"], title=title)
            query("INSERT INTO sheets VALUES (?, ?)", sheet["id"], key)
            return sheet

        @route("GET /sheets/{id}")
        def sheet(self, user, key):
            return self.get("sheets", key, user)

        @route("POST /sheets/{id}/move", binder_id=NUMBER)
        def move(self, user, key, binder_id):
            self.get("sheets", key, user)["binder_id"] = self.get("binders", binder_id)["id"]
            query("UPDATE sheets SET binder_id = ? WHERE id = ?", binder_id, key)
            return {}

    query("CREATE TABLE sheets (id INTEGER PRIMARY KEY, binder_id INTEGER)")
    service = Sheets()
    service.insert(1000, service.bind(1000, name="Old")["id"], "Old")
    result = await scan(service, database=database)
    assert found(result.findings) == [("foreign_write", "POST /sheets/{id}/move")]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_a_plan_that_was_learnt_with_rewinding_finds_a_free_day_each_time(serve, execute, project, database):
    class Diary(Miniature):
        @route("POST /visits", 201, day={"type": "string", "format": "date"})
        def visit(self, user, day):
            require(not tills.query(database, "SELECT 1 FROM visits WHERE day = ?", day), 409)
            visit = self.add("visits", user, day=day)
            tills.query(database, "INSERT INTO visits VALUES (?, ?)", visit["id"], day)
            return visit

    tills.query(database, "CREATE TABLE visits (id INTEGER PRIMARY KEY, day TEXT)")
    await gauntlet.scan(url := await serve(Diary()), user_headers=USERS, database=database)
    (learnt,) = project.glob(".gauntlet/exports/*/walkthroughs/*visits*")
    assert [(await execute(url, learnt, USERS)).verdict for _ in range(2)] == ["held", "held"]


@pytest.mark.parametrize(("is_public", "is_fixed"), [(False, False), (False, True), (True, False)])
async def test_the_first_page_of_a_list_tells_whether_its_kind_is_private(scan, is_public, is_fixed):
    class Paged(flawed.Letters):
        @route("GET /letters")
        def letters(self, user):
            return self.all("letters", **{} if is_public else {"owner_id": user})[:1]

        @route("GET /letters/{id}")
        def letter(self, user, key):
            return self.checked("letters", key, user)

    service = Paged(is_fixed)
    for user in service.tokens.values():
        service.write(user, title="Older")
    assert found((await scan(service)).findings) == [("foreign_read", "GET /letters/{id}")] * (
        not (is_public or is_fixed)
    )


@pytest.mark.parametrize("is_fixed", [False, True])
async def test_what_only_the_second_user_makes_in_the_tests_is_tried_too(scan, tmp_path, is_fixed):
    place, bobs = {"id": 7003, "owner_id": 1001, "kiln_id": 7001, "pot_id": 7002}, {"token": "bobs-token"}
    entries = [
        entry("POST", "/kilns", {"capacity": 5}, {"id": 7001, "owner_id": 1000, "capacity": 5}, 201),
        entry("POST", "/pots", {"title": "Bowl"}, {"id": 7002, "owner_id": 1001, "title": "Bowl"}, 201, **bobs),
        entry("POST", "/kilns/7001/places", {"pot_id": 7002}, place, 201, **bobs),
        entry("GET", "/places", None, [place], **bobs),
        entry("DELETE", "/places/7003", None, {}, **bobs),
    ]
    result = await scan(Kilns(is_fixed), har=har(tmp_path / "a.har", entries))
    assert found(result.findings) == [("foreign_write", "DELETE /places/{id}")] * (not is_fixed)


async def test_a_calendar_that_shows_a_taken_day_leaks_no_booking(scan):
    class Calendar(Miniature):
        @route("POST /visits", 201, day={"type": "string", "format": "date"}, title=TEXT)
        def visit(self, user, day, title):
            require(not self.all("visits", day=day), 409)
            return self.add("visits", user, day=day, title=title)

        @route("GET /visits/{id}")
        def own_visit(self, user, key):
            return self.get("visits", key, user)

        @route("GET /visits")
        def taken(self, _):
            return [{"day": row["day"]} for row in self.all("visits")]

    result = await scan(Calendar())
    assert (result.findings, result.leads) == ([], [])
