"""A walkthrough that a team has written is taken by a stranger too, who has older things of their own."""

import pytest

from gauntlet.scanner import copies, schedule
from gauntlet.scanner.walkthrough import Actor
from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.notes import USERS
from tests.scanner.ownership.flawed import Binders, Letters
from tests.scanner.ownership.miniature import require, route


class Purses(Letters):
    """Each user has a purse and a motto, and all share one tariff."""

    def __init__(self):
        super().__init__()
        self.alices, self.bobs = (self.add("purses", user["id"], coins=1000) for user in self.all("users"))
        self.tariff, self.with_a_motto = self.add("tariffs", None), set()

    @route("GET /purses")
    def purses(self, user):
        return self.all("purses", owner_id=user)

    @route("GET /tariffs")
    def tariffs(self, _):
        return [self.tariff]

    @route("PUT /motto", text=TEXT)
    def motto(self, user, text):
        self.all("purses", owner_id=user)[0]["motto"] = text
        self.with_a_motto.add(self.get("users", user)["username"])
        return {}

    @route("POST /stamps", 201, purse_id_=NUMBER, tariff_id_=NUMBER)
    def buy(self, user, purse_id=None, **_):
        if purse_id:
            self.get("purses", purse_id, user)["coins"] -= 1
        return self.add("stamps", user)

    @route("POST /letters/{id}/post", stamp_id=NUMBER)
    def post(self, user, key, stamp_id):
        return self.get("letters", key, user) and self.get("stamps", stamp_id, user)


@pytest.fixture
def take(scan, project, monkeypatch):
    async def nothing(*_):
        pass

    async def run(service, *steps, **options):
        lines = [f"- {{user: alice, require: 2xx, {step}}}" for step in steps]
        (project / "walk.yaml").write_text("\n".join(["name: walk", "steps:", *lines]))
        service.document = dict
        return await scan(service, examples=[project / "walk.yaml"], **options)

    monkeypatch.setattr(schedule.Schedule, "run", nothing)
    return run


WRITE = "request: {method: POST, path: /letters, body: {title: 'a{$unique}'}}, extract: {letter: id}"
POST = "request: {method: POST, path: '/letters/{letter}/post', body: {stamp_id: '{stamp}'}}"


def buying(kind):
    return (
        f"request: {{method: GET, path: /{kind}s}}, extract: {{older: '[0].id'}}",
        f"request: {{method: POST, path: /stamps, body: {{{kind}_id: '{{older}}'}}}}, extract: {{stamp: id}}",
    )


def row_of(result, operation):
    return next(row for row in result.access if row.operation == operation)


async def test_a_strangers_older_thing_is_not_spent_and_the_try_counts_as_not_made(take):
    result = await take(service := Purses(), *buying("purse"), WRITE, POST)
    assert (service.alices["coins"] < 1000, service.bobs["coins"]) == (True, 1000)
    assert "may change an older thing when bob sends it" in row_of(result, "POST /letters/{letter}/post").untried


async def test_an_older_thing_that_both_users_list_is_used_by_both(take):
    result = await take(Purses(), *buying("tariff"), WRITE, POST)
    assert row_of(result, "POST /letters/{letter}/post").swaps == {"{letter}": "404", "stamp_id": "404"}


async def test_a_write_about_the_owners_account_is_not_sent_about_the_strangers(take):
    class Formal(Purses):
        @route("POST /stamps", 201, tariff_id=NUMBER)
        def buy(self, user, **_):
            require(self.all("purses", owner_id=user)[0].pop("motto", None), 409)
            return self.add("stamps", user)

    motto = "request: {method: PUT, path: /motto, body: {text: Onward}}"
    await take(service := Formal(), motto, *buying("tariff"), WRITE, POST)
    assert service.with_a_motto == {"alice"}


async def test_a_read_whose_state_cannot_be_made_again_counts_as_not_tried(take):
    class Full(Letters):
        @route("POST /letters", 201, title=TEXT)
        def write(self, *_, **__):
            require(False, 409)

    result = await take(Full(), WRITE, "request: {method: GET, path: '/letters/{letter}'}")
    assert result.untried_by_strangers == ["GET /letters/{letter}"]
    assert "could not be made again" in result.access[0].untried


async def test_each_of_many_values_is_changed_by_itself(take):
    names = [f"letter_{letter}" for letter in "abcdefghij"]

    class Bundles(Binders):
        @route("POST /bundles", 201, **dict.fromkeys(names, NUMBER))
        def bundle(self, user, **letters):
            return all(self.get("letters", key, user) for key in letters.values()) and self.add("bundles", user)

    writes = [WRITE.replace("letter:", f"{name}:") for name in names]
    body = ", ".join(f"{name}: '{{{name}}}'" for name in names)
    result = await take(Bundles(), *writes, f"request: {{method: POST, path: /bundles, body: {{{body}}}}}")
    assert row_of(result, "POST /bundles").swaps == dict.fromkeys(names, "404")


async def test_the_summary_says_so_if_there_was_no_second_user(take):
    result = await take(Letters(), WRITE, user_headers={"alice": USERS["alice"]})
    assert "With one user, it did not test ownership between users." in result.summary


@pytest.mark.parametrize(
    ("usual", "expected"),
    [({"X-Ref": "{first}"}, "{bobs}"), ({"X-Ref": "{first}", "Authorization": "{token}"}, "{later}")],
)
def test_a_header_stays_in_a_strangers_copy_only_if_a_credential_travels_beside_it(usual, expected):
    request = {"headers": usual | {"X-Ref": "{later}"}}
    sent = copies.sent_by(request, Actor("alice", usual), Actor("bob", dict.fromkeys(usual, "{bobs}")))
    assert sent["headers"]["X-Ref"] == expected


async def test_a_step_gets_the_writes_to_what_its_thing_was_put_into(take):
    class Mail(Binders):
        @route("POST /binders/{id}/letters", letter_id=NUMBER)
        def file(self, user, key, letter_id):
            return self.get("letters", letter_id, user).update(binder_id=key) or {}

        @route("POST /binders/{id}/send")
        def send(self, user, key):
            return [row.update(is_sent=True) for row in self.all("letters", binder_id=key, owner_id=user)]

        @route("GET /letters/{id}/receipt")
        def receipt(self, user, key):
            require(self.get("letters", key, user).get("is_sent"), 409)
            return {}

    result = await take(
        Mail(),
        WRITE,
        "request: {method: POST, path: /binders, body: {name: 'b{$unique}'}}, extract: {binder: id}",
        "request: {method: POST, path: '/binders/{binder}/letters', body: {letter_id: '{letter}'}}",
        "request: {method: POST, path: '/binders/{binder}/send'}",
        "request: {method: GET, path: '/letters/{letter}/receipt'}",
    )
    assert (result.untried_by_strangers, row_of(result, "GET /letters/{letter}/receipt").other) == ([], "404")
