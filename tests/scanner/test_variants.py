"""A bug is found where only one variant of an operation has it, or where only a new account can still reach it."""

import asyncio
import io

import aiohttp
import pytest
from rich.console import Console

from gauntlet.reports.scan_terminal import print_scan
from gauntlet.scanner import schedule
from gauntlet.scanner.survey import Survey
from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.ownership.miniature import WithSignUps, require, route
from tests.scanner.traffic.entries import entry, har

VIEWS = ["short", "dates", "authors", "sizes", "links", "full-text"]
KINDS = ["day", "week", "month", "year", "family", "trial"]
SUMMARY, PASSES = "GET /drafts/{id}/summary", "POST /passes"
twins = pytest.mark.parametrize("is_fixed", [False, True], ids=["buggy", "fixed"])


async def nothing(*_):
    pass


def found(result):
    return [(one.anomaly, one.operations[0]) for one in result.findings]


class Slow(WithSignUps):
    """Unless it is fixed, it does what a handler leaves in `later` only after a pause."""

    later = None

    async def __call__(self, request):
        answer = await super().__call__(request)
        later, self.later = self.later, None
        if later and not self.is_fixed:
            await asyncio.sleep(0.01)
        if later:
            later()
        return answer


class Library(Slow):
    """The last view, the widest scope and the last kind of pass each have a bug."""

    @route("POST /drafts", 201, title=TEXT)
    def write(self, user, title):
        return self.add("drafts", user, title=title)

    @route("GET /drafts/{id}")
    def draft(self, user, key):
        return self.get("drafts", key, user)

    @route("GET /drafts")
    def drafts(self, user):
        is_open = self.request.query.get("scope") == "team" and not self.is_fixed
        return self.all("drafts") if is_open else self.all("drafts", owner_id=user)

    @route(SUMMARY)
    def summary(self, user, key):
        return (
            self.checked("drafts", key, user) if self.request.query.get("view") == VIEWS[-1] else self.draft(user, key)
        )

    @route(PASSES, 201, kind_=TEXT, flavour_=TEXT)
    def buy(self, user, kind=None, flavour=None):
        buyer, kind = self.get("users", user), kind or flavour
        if kind == "trial":
            require(not buyer.get("has_tried"), 409)
            self.later = lambda: buyer.update(has_tried=True)
        return self.add("passes", user, type=kind)

    @route("POST /tickets", 201, flavour=TEXT)
    def buy_without_an_echo(self, user, flavour):
        return self.add("passes", user)

    @route("GET /passes")
    def passes(self, user):
        return self.all("passes", owner_id=user)

    def document(self):
        document = super().document()
        for path, name, values in ("/drafts/{id}/summary", "view", VIEWS), ("/drafts", "scope", ["own", "team"]):
            parameter = {"name": name, "in": "query", "schema": {"type": "string", "enum": values}}
            document["paths"][path]["get"]["parameters"].append(parameter)
        return document


@pytest.fixture
def purchases():
    return [("/passes", {"kind": kind}) for kind in KINDS]


@pytest.fixture
async def recording(serve, tmp_path, purchases):
    url, entries, user = await serve(Library()), [], {}

    async def call(method, path, body=None):
        async with session.request(method, url + path, headers=user, json=body) as response:
            answer = await response.json()
        headers = [{"name": name, "value": value} for name, value in user.items()]
        entries.append(entry(method, path, body, answer, response.status, headers=headers))
        return answer

    async with aiohttp.ClientSession() as session:
        account = await call("POST", "/register", {"username": "pia", "password": "pia-long-secret-1"})
        user["Authorization"] = f"Bearer {account['token']}"
        draft = f"/drafts/{(await call('POST', '/drafts', {'title': 'On the sea'}))['id']}"
        for path in draft, "/drafts?scope=own", "/drafts?scope=team", *(f"{draft}/summary?view={one}" for one in VIEWS):
            await call("GET", path)
        for path, body in purchases:
            await call("POST", path, body)
        await call("GET", "/passes")
    return {"har": har(tmp_path / "a.har", entries), "user_headers": {}}


@twins
@pytest.mark.parametrize("read", [SUMMARY, "GET /drafts"])
@pytest.mark.parametrize("is_recorded", [True, False], ids=["recording", "document"])
async def test_strangers_try_each_variant_of_a_read(scan, recording, monkeypatch, is_recorded, read, is_fixed):
    monkeypatch.setattr(schedule.Schedule, "run", nothing)
    result = await scan(Library(is_fixed), only=[read, "POST /drafts"], **recording if is_recorded else {})
    assert found(result) == ([] if is_fixed else [("foreign_read", read)])
    assert not any("variant" in warning for warning in result.warnings)


async def test_a_documents_choice_that_may_change_something_is_not_sent(scan, no_races):
    sent = set()

    class Purges(Library):
        def document(self):
            document = super().document()
            for name, schema in ("then", {"enum": ["delete", "compact"]}), ("reset", {"type": "boolean"}):
                document["paths"]["/passes"]["get"]["parameters"].append(
                    {"name": name, "in": "query", "schema": schema}
                )
            return document

        async def __call__(self, request):
            sent.update(request.query.items())
            return await super().__call__(request)

    result = await scan(Purges(), only=["GET /passes"])
    assert sent == {("then", "compact")}
    assert result.warnings[0].startswith(
        "Strangers did not try every variant of GET /passes, such as then=delete, reset=true, reset=false. They may"
    )


@pytest.mark.trial
@twins
async def test_each_variant_of_a_create_is_raced(scan, recording, is_fixed):
    result = await scan(Library(is_fixed), only=[PASSES], **recording)
    assert [operation for _, operation in found(result)] == ([] if is_fixed else [PASSES])
    assert (result.verdict, result.warnings) == ("held" if is_fixed else "violated", [])


async def test_variants_that_were_not_tried_are_named(scan, recording, monkeypatch):
    monkeypatch.setattr(Survey, "_try_other_variants", nothing)
    result = await scan(Library(), only=[PASSES, SUMMARY], **recording)
    assert [warning.partition(",")[0] for warning in result.warnings] == [
        f"It did not race every variant of {PASSES}",
        f"Strangers did not try every variant of {SUMMARY}",
    ]


@pytest.mark.trial
@pytest.mark.parametrize(
    ("purchases", "disposable", "is_sent"),
    [
        ([(path, {"flavour": "trial"})], disposable, (path, disposable) == ("/passes", True))
        for path in ("/passes", "/tickets")
        for disposable in (False, True)
    ],
)
async def test_a_recorded_word_is_sent_or_else_named(scan, recording, purchases, disposable, is_sent):
    operation = f"POST {purchases[0][0]}"
    result = await scan(Library(is_fixed=False), only=[operation], disposable=disposable, **recording)
    assert [name for _, name in found(result)] == [operation] * is_sent
    named = [warning for warning in result.warnings if f"{operation} with a made-up flavour" in warning]
    assert ["--disposable" in warning for warning in named] == ([] if is_sent else [not disposable])


@pytest.mark.trial
@pytest.mark.parametrize("purchases", [[("/passes", {"flavour": "trial"})]])
async def test_a_word_under_scan_values_is_raced(scan, recording, project):
    (project / ".gauntlet/config.yaml").write_text("scan: {values: {'POST /passes': {flavour: trial}}}")
    result = await scan(Library(is_fixed=False), only=[PASSES], **recording)
    assert ([name for _, name in found(result)], result.warnings) == ([PASSES], [])


@pytest.mark.parametrize(("read", "verdict"), [(SUMMARY, "held"), ("GET /passes", "inconclusive")])
async def test_reads_alone_hold_if_strangers_tried_them(scan, recording, read, verdict):
    result = await scan(Library(), only=[read], **recording)
    assert result.verdict == verdict
    assert "With no write chosen, it tested no race." in result.summary


class Courses(Slow):
    """A seat costs a credit, of which an account has few. A course can be overbooked, and anybody may cancel a seat."""

    @route("POST /courses", 201, title=TEXT, capacity=NUMBER)
    def offer(self, user, **fields):
        return self.add("courses", user, taken=0, **fields)

    @route("GET /courses/{id}")
    def course(self, _, key):
        return self.get("courses", key)

    @route("POST /courses/{id}/seats", 201)
    def book(self, user, key):
        course = self.get("courses", key)
        require(course["taken"] < course["capacity"], 409)
        require(len(self.all("seats", owner_id=user)) < 6, 402)
        self.later = lambda: course.update(taken=course["taken"] + 1)
        return self.add("seats", user, course_id=key, status="booked")

    @route("GET /seats")
    def seats(self, user):
        return self.all("seats", owner_id=user)

    @route("POST /seats/{id}/cancel")
    def cancel(self, user, key):
        self.checked("seats", key, user)["status"] = "cancelled"
        return self.get("seats", key)


@pytest.mark.trial
@twins
async def test_an_account_that_has_run_out_is_replaced(scan, is_fixed):
    result = await scan(Courses(is_fixed), user_headers={})
    bugs = {"POST /courses/{id}/seats", "POST /seats/{id}/cancel"}
    assert {operation for _, operation in found(result)} == (set() if is_fixed else bugs)
    assert result.untried_by_strangers == []
    said = "A user with a new account cannot see the owner's thing in GET /seats, yet their POST /seats/{id}/cancel"
    assert is_fixed or any(finding.summary.startswith(said) for finding in result.findings)


class UnlistedSeats(Courses):
    seats = None


async def test_the_terminal_says_why_a_write_was_left_alone(scan, no_races):
    console = Console(file=(text := io.StringIO()), width=200)
    print_scan(console, await scan(UnlistedSeats(), user_headers={}))
    why = "no read proves that the id from POST /courses/{id}/seats names the scan's own thing there"
    assert f"Left alone: 1 write\n  POST /seats/{{id}}/cancel  {why}" in text.getvalue()
