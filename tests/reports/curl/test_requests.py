"""The script is run, and the server must get what it gets from the plan."""

import base64
import itertools
import json
import re
import ssl
import uuid

import pytest
import trustme
from aiohttp import web

from gauntlet.plan.blobs import FILE, decoded
from tests.reports.curl.building import post, step

HOSTILE = "@x '; touch made; ' $(touch made) `touch made` \"\\(1) \\ ! é&=+%20#*"
JSON = {"Content-Type": "application/json"}


async def test_bodies_and_headers_are_the_same_bytes(compare):
    requests = [
        {},
        {"body": None},
        {"body": {"note": HOSTILE, "braces": "\\{id}", "long": 2**70}},
        {"body": "text"},
        {"body": [1], "headers": {"content-type": None}},
        {"text": "not json", "headers": JSON},
        {"text": ""},
        {"text": HOSTILE + "\n\x1b[2J\n"},
        {"text": HOSTILE + "\x001"},
        {"form": {"note": HOSTILE, "many": ["1", "2"]}},
        {"multipart": {"note": HOSTILE, "file": {"filename": HOSTILE, "content": HOSTILE}, "b": {"base64": "AP8="}}},
        {"base64": "AP8KDQ=="},
        {"query": {"q": [HOSTILE, ""]}, "headers": {"X-Note": HOSTILE, "X-Empty": "", "X-User": None, "Accept": None}},
    ]
    steps = [post("/a/../b'[1]?q=$(id)", **each) for each in requests] + [step("/", "HEAD"), step("/", "DELETE")]
    ran = await compare(
        {"goal": HOSTILE, "steps": steps, "assertions": [{"name": "a\ntouch made", "step_index": 1, "expected": 201}]}
    )
    assert (ran.status, ran.errors) == (0, "")


@pytest.mark.parametrize("value", [43, "43", HOSTILE, "line\n\n", "", False, 1.5, {"a": [HOSTILE]}])
async def test_an_extracted_value_is_the_new_one_wherever_it_stands(compare, value):
    steps = [
        step("/new", extract={"id": "id"}),
        post("/w/{id}/x", query={"q": "{id}", "{id}": "1"}, body={"id": "{id}", "amount": 1, "k{id}": ['"{id}']}),
        post("/form", form={"id": "a {id}"}),
        post("/text", text="{id}"),
        {"let": {"both": ["{id}", "{fixed}"]}},
        post("/let", body="{both}"),
        step("/header", request={"headers": {"X-Id": "<{id}>"}}),
    ]
    ran = await compare({"vars": {"fixed": 1}, "steps": steps}, lambda n: lambda _: {"id": value if n == 2 else 1})
    assert ran.status == ("\n" in str(value))


async def test_every_kind_of_selector(compare):
    def service(n):
        body = {
            "items": [{"id": n, "k": "a"}, {"id": n + 10, "k": "b", "on": None}, {"id": "x"}],
            "m": {"0": n, "a-b": -n},
        }
        headers = [("ETag", f'"{n}"'), ("Two", "a"), ("Two", str(n)), ("Location", f"/next?code=c{n}")]
        return lambda _: web.json_response(body, headers=[*headers, ("Set-Cookie", f"sid=s{n}; Path=/")])

    selectors = ["items.0.id", "items[-2].id", "m.0", "m.a-b", "$", "$.items[*].k", "$..id", "$.items[1:].id"]
    selectors += ["$.items[?@.k == 'b'].id", "$.items[?@.id > 5 && @.on].id", "$.items[?!@.k || @.id == $.m['0']].id"]
    selectors += ["header:etag", "header:Two", "cookie:sid", r'regex:"id": (?P<n>\d+)', r"regex:-\d"]
    selectors += [r"header:Location | regex:code=(\w+)", r"$.items[*].id | regex:\d$"]
    extract = {f"v{n}": each for n, each in enumerate(selectors)}
    plan = {"setup": [step("/", extract=extract)], "steps": [post("/", body=[f"{{{name}}}" for name in extract])]}
    assert (await compare(plan, service)).errors == ""


async def test_built_ins_are_fresh_and_find_their_row(listen, script_of, bash):
    url, seen = await listen(lambda request: [{"name": "other", "id": 1}, {"name": request.query.get("n"), "id": 2}])
    forms = ["unique", "round_uuid", "uuid", "uuid", "unique_upper", "unique_number", "unique_upper_4", "unique_month"]
    forms += ["round", "user"]
    find = step("/?n={$unique}", extract={"id": "$[?@.name == '{$unique}'].id"})
    steps = [find, post("/{id}", body=[f"{{${each}}}" for each in forms])]
    script = await script_of(url, {"setup": [step("/?n={$unique}")], "steps": steps})
    await bash(script), await bash(script)
    bodies = [json.loads(body) for _, path, _, body in seen if path == "/2"]
    assert len({each for body in bodies for each in body[:6]}) == 18
    assert len({path for _, path, _, _ in seen if "?" in path}) == 6
    for unique, shared, own, _, upper, number, short, month, *rest in bodies:
        assert re.fullmatch(r"[2-9]\d{3}-(0[1-9]|1[0-2])", month)
        assert re.fullmatch(r"g[0-9a-f]{11} [A-Z]{8} \d{9}", f"{unique} {upper} {number:d}")
        assert (uuid.UUID(shared).version, uuid.UUID(own).version, short, rest) == (4, 4, upper[:4], [0, "alice"])


async def test_uploads_with_values_and_large_files(listen, script_of, bash, project):
    url, seen = await listen(lambda _: {"name": 'a"b', "bytes": "AP8="})
    large = base64.b64encode(bytes(range(256)) * 20).decode()
    parts = {"f": {"filename": "{name}", "base64": large}, "g": {"base64": "{bytes}"}, "h": "{name}"}
    script = await script_of(
        url, {"steps": [step("/", extract={"name": "name", "bytes": "bytes"}), post("/", multipart=parts)]}
    )
    blob = decoded(large)
    assert f"{blob.shown[FILE]} must be in this folder" in (await bash(script)).errors
    (project / blob.shown[FILE]).write_bytes(blob.content)
    await bash(script)
    planned, sent = (body.replace(headers["content-type"][-32:].encode(), b"") for _, _, headers, body in seen if body)
    assert sent == planned


async def test_each_user_keeps_their_own_cookies(compare):
    def service(n):
        def answer(request):
            cookies = {
                "/in": [f"sid={request.headers.get('X-User')}{n}; Secure", f"deep={n}; Path=/deep", "old=1", "pre=new"],
                "/out": ["sid=; Max-Age=0", "old=; Expires=Thu, 01 Jan 1970 00:00:01 GMT"],
            }
            return web.Response(headers=[("Set-Cookie", each) for each in cookies.get(request.path, ())])

        return answer

    paths = ["/", "/in", "/deep/x", "/deeper", "/out", "/"]
    steps = [step(path, user=user) for path in paths for user in ("alice", "bob", "u{$round}")]
    await compare(
        {"steps": steps}, service, headers={"bob": {"Cookie": "pre=very-private"}}, SECRET_bob_Cookie="very-private"
    )


async def test_logins_and_credentials(compare, configure, monkeypatch):
    def login(user):
        request = {"form": {"name": user, "pin": "${PIN}", "password": "open-sesame"}}
        keys = {
            "extract": {"token": "token"},
            "session_headers": {"Authorization": "Bearer {token}", "X-Team": "hush-hush"},
        }
        return [step("/login", "POST", user, request, **keys)]

    monkeypatch.setenv("PIN", "q7z")
    users = {"carol": {"Authorization": "Bearer very-private"}, "anonymous": {}}
    logins = {user: login(user) for user in ("alice", "bob")}
    configure(json.dumps({"logins": logins, "users": users, "vars": {"code": "${PIN}", "size": 3}}))
    steps = [
        step("/", "POST", user, {"body": ["{token}", "{bob.token}", "{size}", "{code}"]}) for user in (*logins, "{who}")
    ]
    steps.insert(0, {"let": {"who": "bob"}})
    steps += [step("/", user=user) for user in users] + [post("/", body={"password": 'in"the-plan', "otp": 987654})]

    def service(n):
        tokens = itertools.count(n * 10**9)
        return lambda _: {"token": f"t{next(tokens)}"}

    secrets = {
        "SECRET_alice_1": "open-sesame",
        "SECRET_bob_1": "open-sesame",
        "SECRET_env_1": "q7z",
        "SECRET_code": "q7z",
    }
    secrets |= {"SECRET_carol_Authorization": "very-private", "SECRET_plan_1": 'in"the-plan', "SECRET_plan_2": "987654"}
    secrets |= {"SECRET_alice_X_Team": "hush-hush", "SECRET_bob_X_Team": "hush-hush"}
    await compare({"steps": steps}, service, **secrets)


async def test_nothing_is_sent_without_a_credential(listen, script_of, bash):
    url, seen = await listen()
    script = await script_of(url, {"steps": [step("/")]}, {"alice": {"X-Key": "very-private"}})
    assert "SECRET_alice_X_Key: set it" in (await bash(script)).errors
    assert len(seen) == 1


async def test_redirects_and_links_stay_on_the_service(compare, listen):
    elsewhere, strayed = await listen()

    def service(n):
        def answer(request):
            if request.path == "/api/links":
                return {
                    "bare": f"/t/{n}?a=1",
                    "based": f"/api/t/{n}",
                    "whole": f"{request.url.origin()}/t",
                    "away": elsewhere,
                }
            if (status := request.path[-3:]).isdigit():
                headers = {"Location": request.query.get("to", f"end/{n}"), "Set-Cookie": f"hop={status}"}
                return web.Response(status=int(status), headers=headers)
            return None

        return answer

    steps = [post(f"/{status}", body=[1], follow_redirects=True) for status in (302, 303, 307)]
    steps += [post("/302"), post("/302", query={"to": elsewhere}, follow_redirects=True)]
    links = ["bare", "based", "whole", "away"]
    steps += [step("/links", extract={each: each for each in links})]
    steps += [step(f"{{{each}}}", request={"query": {"b": "2"}}) for each in links]
    ran = await compare({"steps": steps}, service, base="/api")
    assert "is not on the service" in ran.errors
    assert not strayed


@pytest.mark.parametrize("trust", [{"ca_file": "ca.pem"}, {"verify": False}])
async def test_tls_is_as_the_execution_had_it(listen, script_of, bash, project, configure, trust):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("alice.test")
    for name, pem in {
        "ca": authority.cert_pem,
        "cert": client.cert_chain_pems[0],
        "key": client.private_key_pem,
    }.items():
        pem.write_to_path(project / f"{name}.pem")
    configure(json.dumps({"tls": trust | {"client_cert": "cert.pem", "client_key": "key.pem"}}))
    url, seen = await listen(ssl=context)
    script = await script_of(url, {"steps": [step("/")]})
    assert (await bash(script)).out == "200 alice GET /\n"
    assert seen[0] == seen[1]
    assert ("--insecure" in script) == ("verify" in trust)
