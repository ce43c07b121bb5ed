"""Each value of a document's enums and booleans is tried in a write, unless it may reach older data or call out."""

import contextlib
import copy
import json
import sqlite3

import pytest
from aiohttp import web

from gauntlet.database import rewinding
from gauntlet.engine import guest
from gauntlet.scanner import schedule
from gauntlet.scanner.harm import may_reach_further
from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.ownership.audit import OwnershipAudit
from gauntlet.scanner.survey import Survey
from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.notes import TOKENS, operation
from tests.scanner.ownership.miniature import Miniature, require, route
from tests.scanner.test_variants import Slow, found, nothing, twins

FLAG = {"type": "boolean"}
CREATE, CLOSE, EDIT = "POST /cards", "POST /cards/{id}/close", "PATCH /cards/{id}"


def one_of(*values):
    return {"enum": list(values), "type": "string" if isinstance(values[0], str) else "integer"}


class Cards(Miniature):
    """Its document gives one write the fields in `body` and `query`. It notes what they were sent as."""

    def __init__(self, is_fixed=True, write=CREATE, body=(), query=(), required=()):
        super().__init__(is_fixed)
        self.write, self.body, self.query, self.seen = write, dict(body), dict(query), set()
        self.required = list(required)

    def chosen(self):
        chosen = {name: json.dumps(value).strip('"') for name, value in (self.sent | dict(self.request.query)).items()}
        pairs = {f"{name}={value}" for name, value in chosen.items() if name in self.body | self.query}
        self.seen |= pairs
        return pairs

    @route(CREATE, 201, title=TEXT)
    def create(self, user, title):
        self.chosen()
        return self.add("cards", user, title=title, state="open", is_default=False)

    @route("GET /cards")
    def cards(self, user):
        return self.all("cards", owner_id=user)

    @route("GET /cards/{id}")
    def card(self, user, key):
        return self.get("cards", key, user)

    @route("DELETE /cards/{id}")
    def delete(self, user, key):
        return self.rows.pop(("cards", self.card(user, key)["id"]))

    @route(CLOSE)
    def close(self, user, key):
        card = self.checked("cards", key, user) if "mode=quick" in self.chosen() else self.card(user, key)
        card["state"] = "closed"
        return card

    def document(self):
        document = super().document()
        method, path = self.write.split()
        write = document["paths"][path][method.lower()]
        write["parameters"] += [
            {"name": name, "in": "query", "schema": one, "required": name in self.required}
            for name, one in self.query.items()
        ]
        if self.body:
            required = ["title", *self.body.keys() & self.required]
            schema = {"type": "object", "properties": {"title": TEXT} | self.body, "required": required}
            write["requestBody"] = {"content": {"application/json": {"schema": schema}}}
        return document


class Trials(Cards, Slow):
    """A user may have one card of the choice `bugged`."""

    bugged = ""

    @route(CREATE, 201, title=TEXT)
    def create(self, user, title):
        if self.bugged in self.chosen():
            require(not (buyer := self.get("users", user)).get("has_one"), 409)
            self.later = lambda: buyer.update(has_one=True)
        return super().create(user, title)


@pytest.mark.trial
@twins
@pytest.mark.parametrize(
    ("fields", "bugged"),
    [
        ({"body": {"kind": one_of("day", "week", "trial")}}, "kind=trial"),
        ({"body": {"level": one_of(1, 2, 3)}}, "level=3"),
        ({"body": {"terms": {"type": "object", "properties": {"kind": one_of("a", "b")}}}}, 'terms={"kind": "b"}'),
        ({"query": {"free": FLAG}}, "free=true"),
    ],
)
async def test_each_choice_of_a_write_is_raced(scan, fields, bugged, is_fixed):
    service = Trials(is_fixed, **fields)
    service.bugged = bugged
    result = await scan(service, only=[CREATE], user_headers={})
    assert [operation for _, operation in found(result)] == ([] if is_fixed else [CREATE])
    assert (result.verdict, result.warnings) == ("held" if is_fixed else "violated", [])


@twins
async def test_strangers_try_each_choice_of_a_write(scan, monkeypatch, is_fixed):
    monkeypatch.setattr(schedule.Schedule, "run", nothing)
    service = Cards(is_fixed, CLOSE, query={"mode": one_of("plain", "quick")}, required=["mode"])
    result = await scan(service, only=[CLOSE])
    assert found(result) == ([] if is_fixed else [("foreign_write", CLOSE)])


class Mined(Cards):
    """Each user has an older card, which is their default. Each choice in `MINES` changes those."""

    MINES = frozenset(
        {"mode=purge", "cascade=true", "all=true", "scope=global", "role=admin", "is_default=true", "notify=true"}
    )

    def __init__(self, **fields):
        super().__init__(**fields)
        self.older = [self.add("cards", self.tokens[one], title="Old", state="open", is_default=True) for one in TOKENS]

    def chosen(self):
        for card in self.older if self.MINES & (pairs := super().chosen()) else ():
            card.update(state="harmed", is_default=False)
        return pairs


@pytest.mark.parametrize("part", ["body", "query"])
@pytest.mark.parametrize("write", [CREATE, CLOSE])
async def test_a_choice_that_may_reach_further_is_named_and_not_sent(scan, no_races, write, part):
    fields = {"mode": one_of("purge", "plain"), "scope": one_of("global", "own"), "role": one_of("admin", "guest")}
    fields |= dict.fromkeys(["cascade", "all", "is_default", "notify", "urgent"], FLAG)
    service = Mined(write=write, required=["mode", "scope", "role"], **{part: fields})
    before = copy.deepcopy(service.older)
    result = await scan(service, only=[write])
    assert (service.older, result.harm) == (before, [])
    assert service.seen >= {"mode=plain", "scope=own", "role=guest"}
    (warning,) = (warning for warning in result.warnings if "may change older data or call out" in warning)
    assert all(mine in warning for mine in Mined.MINES)


class Editable(Mined):
    @route(EDIT, title=TEXT)
    def edit(self, user, key, title):
        self.chosen()
        (card := self.card(user, key)).update(title=title)
        return card


@pytest.mark.parametrize("disposable", [False, True])
@pytest.mark.parametrize(
    ("write", "fields", "mine"),
    [
        (CREATE, {"body": {"best": FLAG}}, "best=true"),
        (CREATE, {"body": {"earlier": one_of("stay", "yield") | {"default": "stay"}}}, "earlier=yield"),
        (CREATE, {"body": {"rank": one_of("top", "low")}}, "rank=top"),
        (CLOSE, {"query": {"mode": one_of("plain", "solo")}}, "mode=solo"),
        (EDIT, {"body": {"best": FLAG}}, "best=true"),
    ],
)
async def test_an_option_is_not_switched_on_as_a_user_with_older_data(scan, no_races, write, fields, mine, disposable):
    service = Editable(write=write, **fields)
    service.MINES = {mine}
    result = await scan(service, only=[write], disposable=disposable)
    assert (mine in service.seen) == disposable
    assert any(mine in warning and "--database" in warning for warning in result.warnings) != disposable


class Stickers(Cards):
    """Only a card lists its stickers. A new one takes the place of the user's others, unless it is fixed."""

    def __init__(self, is_fixed):
        super().__init__(is_fixed)
        for user in self.tokens.values():
            self.add("stickers", user, card=self.add("cards", user, title="Old")["id"], text="Old")

    @route("GET /cards/{id}/stickers")
    def stickers(self, user, key):
        return self.all("stickers", card=self.card(user, key)["id"])

    @route("POST /cards/{id}/stickers", 201, text=TEXT)
    def stick(self, user, key, text):
        card = self.card(user, key)
        for old in () if self.is_fixed else self.all("stickers", owner_id=user):
            del self.rows["stickers", old["id"]]
        return self.add("stickers", user, card=card["id"], text=text)


@twins
async def test_a_loss_in_a_list_inside_an_older_resource_is_reported(scan, no_races, is_fixed):
    result = await scan(Stickers(is_fixed), only=["POST /cards/{id}/stickers"])
    assert ["stickers is gone" in harm for harm in result.harm] == ([] if is_fixed else [True])


class Shelf(Mined):
    """The twentieth card closes the user's oldest, unless it is fixed."""

    made = 0

    @route(CREATE, 201, title=TEXT)
    def create(self, user, title):
        self.made += 1
        if self.made == 20 and not self.is_fixed:
            self.all("cards", owner_id=user)[0]["state"] = "closed"
        return self.add("cards", user, title=title, state="open", is_default=False)


@pytest.mark.trial
@twins
async def test_a_late_change_to_the_oldest_row_is_laid_to_the_create(scan, is_fixed):
    result = await scan(Shelf(is_fixed=is_fixed), only=[CREATE])
    assert [harm.startswith(f"After {CREATE} was sent") for harm in result.harm] == ([] if is_fixed else [True])


async def test_a_required_choice_that_harms_under_a_harmless_word_is_sent_once_and_reported(scan, no_races):
    service = Mined(write=CLOSE, query={"mode": one_of("plain", "solo", "late")}, required=["mode"])
    service.MINES = {"mode=solo"}
    result = await scan(service, only=[CLOSE])
    assert result.verdict == "inconclusive"
    assert CLOSE in result.harm[0]
    assert "mode=late" not in service.seen


@pytest.mark.parametrize(
    ("name", "value", "default", "is_risky"),
    [
        ("sendEmail", True, None, True),
        ("sendEmail", False, True, False),
        ("notify", "owner", None, True),
        ("notify", "none", None, False),
        ("channel", "SMS", None, True),
        ("keep_others", False, True, True),
        ("keep_others", True, None, False),
        ("delete_orders", True, None, True),
        ("category", "other", None, False),
        ("mode", "refund", None, False),
    ],
)
def test_the_words_of_a_choice(name, value, default, is_risky):
    assert may_reach_further(name, value, default, frozenset()) == is_risky


async def test_what_is_refused_or_lies_deep_in_a_long_enum_is_named(scan, no_races):
    class Picky(Cards):
        def chosen(self):
            require("size=huge" not in (pairs := super().chosen()), 422)
            return pairs

    lands = one_of(*(f"{one}{other}" for one in "AB" for other in "CDEFGHIJ"))
    service = Picky(query={"land": lands, "size": one_of("small", "huge")})
    result = await scan(service, only=[CREATE], disposable=True)
    assert {pair for pair in service.seen if "land" in pair} == {"land=AC", "land=AD", "land=AE"}
    refused, long = (warning for warning in result.warnings if "variant" in warning)
    assert refused.startswith(f"It did not race every variant of {CREATE}, such as size=huge. The service refused")
    assert "such as land=AF, land=AG" in long


async def test_choices_for_which_no_time_was_left_are_named(scan, no_races, monkeypatch):
    monkeypatch.setattr(Survey, "_try_other_variants", nothing)
    result = await scan(
        Cards(query={"kind": one_of("day", "week") | {"default": "day"}}), disposable=True, only=[CREATE]
    )
    assert any(f"every variant of {CREATE}, such as kind=week. The time ran out" in one for one in result.warnings)


async def test_a_given_value_is_not_varied(scan, no_races, project):
    (project / ".gauntlet").mkdir(exist_ok=True)
    (project / ".gauntlet/config.yaml").write_text("scan: {values: {mode: purge}}")
    result = await scan(service := Cards(query={"mode": one_of("plain", "purge")}), only=[CREATE])
    assert service.seen == {"mode=purge"}
    assert not any("variant" in warning for warning in result.warnings)


class Rationed(Cards):
    """A user may have two cards. Unless it is fixed, anybody may read one."""

    room = 2

    @route(CREATE, 201, title=TEXT)
    def create(self, user, title):
        require(len(self.cards(user)) < self.room, 403)
        return super().create(user, title)

    @route("GET /cards/{id}")
    def card(self, user, key):
        return self.checked("cards", key, user)


@twins
async def test_strangers_get_the_room_that_a_stopped_race_had_taken(scan, monkeypatch, is_fixed):
    async def stopped_half_way(self, *_):
        for *_, task in self._waiting[:1]:
            create = next(step for step in task.track.flow.walkthrough.steps if step.creates)
            for _ in range(Rationed.room):
                await task.track.runner.probe(Script([create]), Start())

    monkeypatch.setattr(schedule.Schedule, "run", stopped_half_way)
    result = await scan(Rationed(is_fixed), only=[CREATE, "GET /cards/{id}"])
    assert found(result) == ([] if is_fixed else [("foreign_read", "GET /cards/{id}")])
    assert result.untried_by_strangers == []


@pytest.mark.parametrize("full", [slice(1), slice(1, 2)], ids=["owner", "stranger"])
async def test_users_without_room_are_told_the_mend(scan, monkeypatch, full):
    service, run = Rationed(), OwnershipAudit.run

    async def without_room(self):
        for token in list(TOKENS)[full] * Rationed.room:
            service.add("cards", service.tokens[token], title="Theirs")
        await run(self)

    monkeypatch.setattr(schedule.Schedule, "run", nothing)
    monkeypatch.setattr(OwnershipAudit, "run", without_room)
    result = await scan(service, only=[CREATE, "GET /cards/{id}"])
    assert "users with more of their quota or credit left, or a sign-up" in result.warnings[0]


class Stamps(Cards):
    """A stamp costs credit, which only the second user has. Unless it is fixed, anybody may see a summary."""

    solvent, cards = slice(1, 2), None

    @route("POST /stamps", 201, card_id=NUMBER)
    def stamp(self, user, card_id):
        require(user in list(self.tokens.values())[self.solvent], 402)
        return self.add("stamps", user, card_id=self.card(user, card_id)["id"])

    @route("GET /cards/{id}/summary")
    def summary(self, user, key):
        return self.checked("cards", key, user)


@twins
async def test_what_the_second_user_made_for_want_of_credit_hides_no_bug(scan, monkeypatch, is_fixed):
    monkeypatch.setattr(schedule.Schedule, "run", nothing)
    service = Stamps(is_fixed)
    result = await scan(service)
    assert found(result) == ([] if is_fixed else [("foreign_read", "GET /cards/{id}/summary")])
    assert result.untried_by_strangers == ["POST /stamps"]
    assert "users with more of their quota or credit left" in result.warnings[0]


def prepaid(file, is_fixed):
    """A service on SQLite. A user has credit for three cards. Unless it is fixed, anybody may read a summary."""
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("CREATE TABLE cards (id INTEGER PRIMARY KEY, owner TEXT, title TEXT)")
    reads = {f"/cards/{{id}}{view}": {"get": operation()} for view in ("", "/front", "/back", "/summary")}
    paths = {"/cards": {"post": operation(201, {"properties": {"title": TEXT}, "required": ["title"]})}} | reads

    def answer(database, user, path, sent):
        if len(path) == 1:
            if database.execute("SELECT count(*) FROM cards WHERE owner = ?", [user]).fetchone()[0] >= 3:
                return 402, {}
            key = database.execute("INSERT INTO cards VALUES (NULL, ?, ?)", [user, sent["title"]]).lastrowid
            return 201, {"id": key} | sent
        row = database.execute("SELECT id, title, owner FROM cards WHERE id = ?", path[1:2]).fetchone()
        is_allowed = row and (row[2] == user or (path[-1] == "summary" and not is_fixed))
        return (200, {"id": row[0], "title": row[1]}) if is_allowed else (404, {})

    async def handle(request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.0", "paths": paths})
        user, sent = TOKENS.get(request.headers.get("Authorization")), request.body_exists and await request.json()
        with contextlib.closing(sqlite3.connect(file, timeout=10)) as database, database:
            status, body = answer(database, user, request.path.split("/")[1:], sent) if user else (401, {})
        return web.json_response(body, status=status)

    return handle


@twins
async def test_a_database_gives_users_their_credit_back_between_strangers(scan, tmp_path, monkeypatch, is_fixed):
    monkeypatch.setattr(schedule.Schedule, "run", nothing)
    monkeypatch.setattr(guest, "_SECONDS_TO_LISTEN", 0.01)
    monkeypatch.setattr(rewinding, "_SECONDS_TO_WATCH", 0.01)
    file = tmp_path / "cards.db"
    result = await scan(prepaid(file, is_fixed), database=f"sqlite:///{file}")
    assert found(result) == ([] if is_fixed else [("foreign_read", "GET /cards/{id}/summary")])
    assert result.untried_by_strangers == []
