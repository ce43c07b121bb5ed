"""Nothing that a scan writes has a secret from its recording or its config, whatever the secret is called."""

import json
import re

import pytest
import yaml
from aiohttp import web

import gauntlet
from gauntlet.scanner.harmless import is_harmless, may_be_a_key
from gauntlet.store.project import Project
from tests.scanner import notes
from tests.scanner.traffic.entries import entry, har, note_session
from tests.support import command

FAKE = "fake0fake1fake2fake3"
CARD = "4242 4242 4242 4242"


async def leaks(project, result, secrets):
    """Looks in the result, the reports, the plan files and the store, whose traces are compressed."""
    texts = [result.model_dump_json()]
    await command.gauntlet("report", result.scan_id)
    texts += [path.read_text() for path in project.rglob("*") if path.suffix in (".html", ".yaml", ".xml")]
    texts = [text for text in texts if not text.startswith("# config")]
    store = Project(project)
    texts.append(json.dumps(store.scans.get(result.scan_id)))
    for finding in result.findings:
        texts += [str(store.executions.plan(finding.execution_id)), str(store.executions.trace(finding.execution_id))]
    found = (re.search(rf".{{,60}}(?<![\w.]){re.escape(str(secret))}(?![\w.])", "\n".join(texts)) for secret in secrets)
    return [match[0] for match in found if match]


def needed_by(plan_file):
    first_line = plan_file.read_text().partition("\n")[0]
    return first_line.partition("config.yaml: ")[2].split(", ") if "`vars`" in first_line else []


@pytest.mark.trial
async def test_what_was_sent_under_any_name_becomes_a_variable(project, serve, execute, configure, tmp_path):
    fields = {"karte": CARD, "nummer": 4000056655665556, "geheimzahl": 48213, "losung": "Wolkenbruch"}
    service = notes.Notes("lost_update")

    async def guarded(request):
        sent = await request.json() if (request.method, request.path) == ("POST", "/notes") else fields
        keys = request.headers.get("Ocp-Apim-Subscription-Key"), request.query.get("sid")
        if keys != ("h" + FAKE, "q" + FAKE) or not fields.items() <= sent.items():
            return web.json_response({"error": f"Not {keys} with {sent}."}, status=400)
        if request.method == "POST":
            number = len(service.seen) + 100
            service.seen.append("POST")
            service.notes[number] = sent | {"id": number, "owner": "alice", "stars": 0}
            return web.json_response(service.notes[number], status=201)
        return await service(request)

    entries = note_session()
    entries[0]["request"]["postData"]["text"] = json.dumps({"title": "Shop", "body": "Milk", "paid": True} | fields)
    for recorded in entries:
        recorded["request"]["url"] += f"?sid=q{FAKE}"
        recorded["request"]["headers"].append({"name": "Ocp-Apim-Subscription-Key", "value": "h" + FAKE})
    url = await serve(guarded)
    result = await gauntlet.scan(url, har=har(tmp_path / "a.har", entries), only="PATCH *", disposable=True)
    (finding,) = result.findings
    secrets = ["h" + FAKE, "q" + FAKE, *fields.values()]
    assert await leaks(project, result, secrets) == []

    variables = {"recorded_token": "q" + FAKE, "recorded_token_2": "h" + FAKE}
    variables |= {f"recorded_secret_{name}": value for name, value in fields.items()}
    assert sorted(needed_by(project / finding.plan_file)) == sorted(variables)
    configure(yaml.safe_dump({"vars": variables, "users": notes.USERS}))
    again = await execute(url, project / finding.plan_file)
    assert again.verdict == "violated"
    assert [secret for secret in secrets if str(secret) in str(again.steps)] == []


@pytest.mark.parametrize(("name", "signs_up"), [("contraseña", True), ("motDePasse", False)])
@pytest.mark.trial
async def test_a_password_is_known_by_what_it_does(project, serve, tmp_path, name, signs_up):
    service, password = notes.Notes("lost_update"), "un mot vraiment faux"
    accounts = {} if signs_up else {"anna": password}

    async def with_accounts(request):
        if request.path not in ("/register", "/login"):
            return await service(request)
        sent = await request.json()
        if request.path == "/register":
            accounts[sent["wer"]] = sent[name]
            return web.json_response({}, status=201)
        if accounts.get(sent["wer"]) != sent[name]:
            return web.json_response({}, status=401)
        return web.json_response({"token": "alices-token", "neu": FAKE})

    account = {"wer": "anna", name: password}
    entries = [entry("POST", "/register", account, {}, 201, token=None)] * signs_up
    entries += [entry("POST", "/login", account, {"token": "alices-token"}, token=None), *note_session()]
    result = await gauntlet.scan(await serve(with_accounts), har=har(tmp_path / "a.har", entries), only="PATCH *")
    assert result.findings, (result.summary, result.operations)
    finding = result.findings[0]
    assert needed_by(project / finding.plan_file) == ([] if signs_up else ["recorded_password", "recorded_secret_wer"])
    assert await leaks(project, result, [password, FAKE]) == []


async def test_paths_graphql_texts_and_cookies_keep_their_secrets(project, serve, tmp_path):
    received = []

    async def anything(request):
        received.append(f"{request.headers.get('Cookie')} {await request.text()}")
        return web.json_response({"id": len(received), "data": {"a": 1}}, status=201)

    query = 'mutation ($a: String = "fake-1") { addCard(wort: """fake "block" 1""", zahl: "737", a: $a) { id } }'
    xml = f'<card kind="debit"><nummer>{CARD}</nummer><wort art="a">Wolkenbruch</wort><note>for the shop</note></card>'
    entries = [
        entry("POST", "/graphql", {"query": query, "zugang": "!fake-beside"}, {"data": {"addCard": {"id": 1}}}),
        entry("POST", "/cards", None, {"id": 1}, 201, postData={"mimeType": "text/xml", "text": xml}),
        entry("GET", "/feed/FaKeFaKeFaKeFaKe/all", None, []),
        entry("GET", "/feed;jsessionid=fake", None, []),
    ]
    for recorded in entries:
        recorded["request"]["headers"] = [{"name": "Cookie", "value": f"keks={FAKE}"}]
    result = await gauntlet.scan(await serve(anything), har=har(tmp_path / "a.har", entries), budget=4, disposable=True)
    assert f"keks={FAKE} {xml}" in received
    assert any(r"wort: \"fake \\\"block\\\" 1\", zahl: \"737\"" in text for text in received)
    secrets = [
        FAKE,
        CARD,
        "Wolkenbruch",
        "fake-1",
        "!fake-beside",
        "FaKeFaKeFaKeFaKe",
        "jsessionid=fake",
    ]
    assert "<note>for the shop</note>" in json.dumps(Project(project).scans.get(result.scan_id))
    assert await leaks(project, result, secrets) == []


@pytest.mark.trial
async def test_a_given_secret_stays_in_the_config(project, serve, execute, configure, monkeypatch):
    service = notes.Notes("lost_update")
    fields = {name: {"type": "string"} for name in ("title", "body", "losung", "zugang", "currency")}
    about = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    paths = {
        "/{tresor}/notes": {"post": notes.operation(201, {"properties": fields})},
        "/{tresor}/notes/{id}": notes.DOCUMENT["paths"]["/notes/{id}"] | {"parameters": [about]},
    }

    async def in_a_vault(request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.3", "paths": paths})
        if not request.path.startswith(f"/p{FAKE}/"):
            return web.json_response({}, status=404)
        return await service(request.clone(rel_url=request.path.removeprefix(f"/p{FAKE}")))

    monkeypatch.setenv("ACCESS", "plain")
    values = {"tresor": "p" + FAKE, "currency": "EUR", "POST /*": {"losung": "a fake phrase", "zugang": "${ACCESS}"}}
    configure("# config\n" + yaml.safe_dump({"users": notes.USERS, "scan": {"values": values}}))
    url = await serve(in_a_vault)
    result = await gauntlet.scan(url, only="PATCH *")
    file = project / result.findings[0].plan_file
    assert await leaks(project, result, ["p" + FAKE, "a fake phrase", 'zugang": "plain', "zugang: plain"]) == []
    assert (needed_by(file), "currency: EUR" in file.read_text()) == ([], True)
    again = await execute(url, file)
    assert again.verdict == "violated"
    assert not re.search("fake|'plain'", str(again.steps))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("stufe", 3),
        ("address_line1", "221b Baker Street"),
        ("betrag", 2500),
        ("amount_minor", 1999),
        ("preis", "12.50"),
        ("von", "2027-03-01T10:00:00Z"),
        ("Accept", "application/vnd.api+json; version=2"),
        ("stufe", "gold"),
        ("sort", "-created_at"),
        ("next", "/admin/books/?page=2"),
        ("hinweis", "Bitte 2 Mal klingeln, ab 10:30."),
        ("hinweis", "请按门铃"),
        ("owner_id", "6f1c2a9e-3b7d-4c58-9a10-2e4f6a8b0c1d"),
    ],
)
def test_ordinary_values_are_harmless(name, value):
    assert is_harmless(name, value, {"gold"})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("pruefziffer", 737),
        ("credit", 4242424242424242),
        ("value", "4821"),
        ("losung", "Wolkenbruch"),
        ("losung", "gold1!"),
        ("hinweis", f"my card is {CARD}"),
        ("hinweis", "the code is 4821"),
        ("next", f"/in?with={FAKE}"),
        ("next", "https://anna:geheim@example.test/"),
        ("zugang", "6f1c2a9e-3b7d-4c58-9a10-2e4f6a8b0c1d"),
    ],
)
def test_anything_else_is_not(name, value):
    assert not is_harmless(name, value, {"gold"})


def test_the_name_of_a_route_is_no_key():
    routes = ["oauth2", "v1beta1", "getUserById", "listOrdersV2", "password-reset", "subscriptions", "openapi.json"]
    assert [route for route in routes if may_be_a_key(route)] == []
