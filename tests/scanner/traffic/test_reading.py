import base64
import json

import pytest

import gauntlet
from gauntlet.scanner.sources.traffic import har as reader
from gauntlet.scanner.sources.traffic.calls import Upload
from gauntlet.scanner.sources.traffic.links import Links
from gauntlet.trace.rows import RowChange, Table
from tests.scanner.traffic.entries import entry, har, note_session

NOTES = ["POST /notes", "GET /notes/{id}", "PATCH /notes/{id}", "DELETE /notes/{id}"]
FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def operations(project, serve):
    async def refuse(request):
        pytest.fail("A dry run from a recording sends nothing.")

    async def run(file, base="", **options):
        result = await gauntlet.scan(await serve(refuse) + base, har=file, dry_run=True, **options)
        return {each.operation: each.reason for each in result.operations if not each.left_alone}

    return run


async def test_a_browsers_export_gives_the_same_as_a_clean_one(operations, tmp_path):
    entries = note_session()
    for each in entries:
        each["request"]["headers"] += [
            {"name": ":authority", "value": "localhost"},
            {"name": "sec-fetch-mode", "value": "cors"},
        ]
        content = each["response"]["content"]
        content |= {"text": base64.b64encode(content["text"].encode()).decode(), "encoding": "base64"}
    entries += [
        entry("POST", "/drafts", {}, status=0),
        entry("GET", "/app.js"),
        entry("GET", "/notes/2", status=304),
        entry("OPTIONS", "/notes"),
        entry("POST", "/collect", {}, origin="https://statistics.invalid"),
        entry("GET", "image/png;base64,AAAA", origin="data:"),
    ]
    file = har(tmp_path / "a.har", entries)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes())
    assert list(await operations(file)) == NOTES


async def test_a_recording_that_was_cut_off_keeps_its_whole_entries(project, tmp_path):
    head = '{"log":{"version":"1.2","creator":{"name":"gauntlet"},"entries":[\n'
    (file := tmp_path / "a.har").write_text(head + "\n,".join(map(json.dumps, note_session()))[:-30])
    calls, warnings = reader.read_har(file)
    assert ([each.method for each in calls], len(warnings)) == (["POST", "GET", "PATCH"], 1)


@pytest.mark.parametrize(
    ("sent", "kind", "fields"),
    [
        ({"mimeType": FORM, "params": [{"name": "a%5Bb%5D", "value": "x+y"}]}, "form", [("a[b]", "x y")]),
        ({"mimeType": FORM, "text": "a=1%2B1", "params": [{"name": "a", "value": "1+1"}]}, "form", [("a", "1+1")]),
        (
            {"mimeType": "multipart/form-data", "params": [{"name": "f", "fileName": "a.txt"}]},
            "multipart",
            [("f", Upload("a.txt", "", b""))],
        ),
        (
            {
                "mimeType": "multipart/form-data; boundary=b",
                "text": '--b\r\nContent-Disposition: form-data; name="a"\r\n\r\nnaïve\r\n--b--\r\n',
            },
            "multipart",
            [("a", "naïve")],
        ),
    ],
)
def test_fields_are_read_from_the_text_or_the_params(tmp_path, sent, kind, fields):
    (call,), _ = reader.read_har(har(tmp_path / "a.har", [entry("POST", "/a", postData=sent)]))
    assert (call.kind, call.body) == (kind, fields)


async def test_an_unclear_origin_is_asked_for(operations, tmp_path):
    file = har(tmp_path / "a.har", [*note_session(), entry("POST", "/mail", {}, origin="http://localhost:4000")])
    with pytest.raises(gauntlet.InputError, match=r"localhost:3000 \(4 requests\).*--har-origin"):
        await operations(file)
    assert list(await operations(file, har_origin="127.0.0.1:3000")) == NOTES


async def test_the_path_of_the_url_is_not_sent_twice(operations, tmp_path):
    entries = json.loads(json.dumps(note_session()).replace("/notes", "/api/notes"))
    assert list(await operations(har(tmp_path / "a.har", entries), base="/api")) == NOTES


async def test_colliding_ids_go_by_their_kind_and_a_fixture_is_left_alone(operations, tmp_path):
    entries = [
        entry("POST", "/me/listings", {"title": "A lamp"}, {"id": 1, "title": "A lamp"}, 201),
        entry("GET", "/products/1", None, {"id": 1, "title": "A lamp"}),
        entry("DELETE", "/products/1"),
        entry("DELETE", "/categories/1"),
        entry("POST", "/projects/apollo/tasks", {"title": "Launch"}, {"id": 9}, 201),
    ]
    found = await operations(har(tmp_path / "a.har", entries))
    assert list(found) == ["POST /me/listings", "GET /products/{id}", "DELETE /products/{id}"]


def _without(part, key):
    entries = note_session()
    for each in entries:
        each["request"]["bodySize"] = len(each["request"].get("postData", ""))
        (each["request"] if part == "request" else each["response"]["content"]).pop(key, None)
    return json.dumps({"log": {"entries": entries}})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "not valid JSON"),
        ("[" * 100_000, "nested too deep"),
        ('{"openapi": "3.0.0"}', "--openapi"),
        ('{"log": {"entries": []}}', "no answered request"),
        ('{"log": {"entries": [{"response": {}}]}}', "entry 1 .* no `request`"),
        ('{"log": {"entries": [7]}}', "entry 1"),
        (json.dumps({"log": {"entries": [entry("GET", "/notes", status=float("inf"))]}}), "entry 1 .* wrong form"),
        (json.dumps({"log": {"entries": note_session()[1:2]}}), "no write"),
        (_without("request", "postData"), "bodies of its requests. In Chrome"),
        (_without("response", "text"), "bodies of its answers.* In Chrome"),
    ],
    ids=range(10),
)
async def test_what_cannot_be_scanned_is_refused_with_its_cause(operations, tmp_path, text, complaint):
    (tmp_path / "a.har").write_text(text)
    with pytest.raises(gauntlet.InputError, match=complaint):
        await operations(tmp_path / "a.har")


async def test_a_file_past_the_limit_is_refused_unread(operations, tmp_path):
    with (tmp_path / "a.har").open("wb") as file:
        file.truncate(reader.MAX_BYTES + 1)
    with pytest.raises(gauntlet.InputError, match="over the limit"):
        await operations(tmp_path / "a.har")


@pytest.mark.parametrize("tokens", [["a1"] * 3, ["a1", "b2", "c3"], ["a1", "a1", "c3"], ["a1", "b2", "b2"]])
async def test_logins_and_refreshes_are_known_although_one_second_gives_one_token(operations, tmp_path, tokens):
    signed_up, logged_in, refreshed = (
        {"access_token": f"access-{token}-0123456789", "refresh_token": f"refresh-{number}-0123456789"}
        for number, token in enumerate(tokens)
    )
    account = {"email": "ann@example.com", "password": "a long password"}
    entries = [
        entry("POST", "/accounts", account, signed_up, 201, token=None),
        entry("POST", "/enter", account, logged_in, token=None),
        entry("POST", "/renew", {"refresh_token": logged_in["refresh_token"]}, refreshed, token=None),
        entry("GET", "/me", None, {"email": account["email"]}, token=refreshed["access_token"]),
    ]
    assert {"POST /enter", "POST /renew"} <= set(await operations(har(tmp_path / "a.har", entries)))


async def test_the_last_word_of_a_stored_url_is_no_id_in_a_route_of_that_name(operations, tmp_path):
    link = {"url": "https://example.com/help/notes"}
    entries = [entry("POST", "/links", link, link | {"id": 9}, 201), *note_session()]
    assert list(await operations(har(tmp_path / "a.har", entries))) == ["POST /links", *NOTES]


@pytest.mark.parametrize(
    "source",
    [
        entry("POST", "/auth/register", {"login": "ann", "password": "a long password"}, {"id": 1}, 201, token=None),
        entry("GET", "/api/me/", None, {"id": 1}),
    ],
)
def test_a_users_id_is_not_taken_from_a_later_thing_with_the_same_number(tmp_path, source):
    entries = [
        source,
        entry("POST", "/payouts", {"amount": 5}, {"id": 1}, 201),
        entry("GET", "/payouts?user_id=1", None, []),
    ]
    calls, _ = reader.read_har(har(tmp_path / "a.har", entries))
    ((link,),) = Links(calls, {}).of[calls[-1]].values()
    assert (link.offers[0].call, link.is_sure) == (calls[0], True)


def test_an_id_is_not_taken_for_another_kinds_that_a_write_stores_by_chance(tmp_path):
    """On an empty database the first user and the first trip both have the id 1."""
    trip = {"id": 1, "ownerId": 1, "title": "Spring break"}
    entries = [
        entry("POST", "/users", {"name": "Ann"}, {"id": 1}, 201),
        entry("POST", "/trips", {"title": "Spring break"}, trip, 201),
        entry("PATCH", "/trips/1", {"notes": ""}, trip),
        entry("POST", "/trips/1/duplicate", None, trip | {"id": 2}, 201),
    ]
    calls, _ = reader.read_har(har(tmp_path / "a.har", entries))
    for call, (table, key) in zip(calls, [("users", 1), ("trips", 1), ("log", 9), ("trips", 2)], strict=True):
        call.rows = [RowChange(table, {"id": key}, None, {"id": key, "owner_id": 1})]
    links = Links(calls, {"users": Table(["id"], {}), "trips": Table(["id"], {"owner_id": "users"})})
    for call in calls[2:]:
        ((link,),) = (links for place, links in links.of[call].items() if place[0] == "path")
        assert (link.offers[0].call, link.offers[0].name) == (calls[1], "id")
