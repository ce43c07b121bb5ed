import pytest
from aiohttp import web

from gauntlet.store.project import Project
from gauntlet.trace.redaction import FINGERPRINT, Redactor
from tests.support.plans import plan, step

FAKE = "fake0fake1fake2fake3"
AN_ID = "6f1c2a9e-3b7d-4c58-9a10-2e4f6a8b0c1d"
CARD = "4242424242424242"


def redacted(value):
    return Redactor(b"key", (), ()).value(value)


@pytest.mark.parametrize(
    ("name", "before", "secret", "after"),
    [
        ("signing_key", "", "short", ""),
        ("secretValue", "", "short", ""),
        ("widget_key", "", FAKE, ""),
        ("token_v2", "", FAKE, ""),
        ("sftp_pw", "", "short", ""),
        ("recovery_codes", "", "short", ""),
        ("share_url", "https://example.test/d?sig=", FAKE, ""),
        ("widget_key", "", "org" + "0a1b2c3d" * 4, ""),
        ("userPin", "", "4821", ""),
        ("card_number", "", CARD, ""),
        ("note", "use ", "sk_live_" + FAKE, " here"),
        ("note", "", "ghp_" + FAKE, ""),
        ("note", "", "AKIA" + "FAKE" * 4, ""),
        ("note", "Bearer ", FAKE, ""),
        ("dsn", "postgres://app:", "fake@pass", "@db/app"),
        ("dsn", "redis://:", "fake", "@cache"),
        ("note", "", "-----BEGIN RSA PRIVATE KEY-----\nZmFr\nZQ==\n-----END RSA PRIVATE KEY-----", "\n"),
        ("note", "", "-----BEGIN PRIVATE KEY-----ZmFrZQ", ""),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_form(name, before, secret, after):
    assert FINGERPRINT.sub("*", redacted({name: before + secret + after})[name]) == f"{before}*{after}"


def test_ids_markers_and_keys_that_open_nothing_stay():
    names = ["id", "key", "idempotency_key", "sort_key", "public_key", "token_id", "cache_key", "token_type"]
    ordinary = dict.fromkeys(names, FAKE) | {
        "order_key": AN_ID,
        "issue_key": "PROJECT-1234567890",
        "board_key": "gauntletg0a1b2c3d4e5aaba",
        "card_id": int(CARD),
        "card": {"number": 7},
        "pin": {"id": 4821},
        "links": ["https://example.test:8443/a@b", "task-0123456789abcdefghijkl", "pk_live_" + FAKE],
    }
    assert redacted(ordinary) == ordinary


@pytest.mark.parametrize("in_the_config", [False, True])
async def test_a_logins_other_tokens_are_hidden_and_its_ids_are_not(execute, serve, project, configure, in_the_config):
    tokens = {"erneuerung": "r" + FAKE, "id": "i" + FAKE * 2, "refresh": "00000000-0000-4000-8000-000000000000"}

    async def handler(request):
        if request.path == "/login":
            more = {"zugang": "a" + FAKE, "user": {"id": AN_ID}, "next": f"/go?to=n{FAKE}"}
            return web.json_response(tokens | more, headers={"X-Ticket": "h" + FAKE})
        return web.json_response({"seen": [*tokens.values(), "n" + FAKE, "h" + FAKE], "owner": AN_ID})

    if in_the_config:
        configure(
            """logins: {alice: [{request: {method: POST, path: /login, body: {wer: alice, kennwort: fake-pw-1}},
            user: alice, extract: {it: zugang}, session_headers: {X-Who: "{it}"}}]}"""
        )
    login = step("POST", "/login", extract={"it": "zugang"}, session_headers={"X-Who": "{it}"})
    steps = [step(id="it")] if in_the_config else [login, step(id="it")]
    written = plan(*steps, assertions=[{"kind": "body", "step": "it", "path": "owner", "expected": 1}])
    result = await execute(await serve(handler), written)
    assert result.assertions[0].detail.actual == AN_ID
    assert FINGERPRINT.sub("*", str(result.steps[-1]["response"]["body"]["seen"])) == str(["*"] * 5)
    assert "fake" not in result.model_dump_json()
    assert "fake" not in str(Project(project).executions.trace(result.execution_id))


async def test_a_short_secret_goes_where_it_stands_alone_and_an_equal_id_stays(execute, serve, configure):
    async def handler(request):
        return web.json_response({"id": 737, "sent": await request.json(), "said": "737 is wrong", "total": 17370})

    configure("vars: {recorded_secret_code: 737}")
    result = await execute(await serve(handler), plan(step("POST", "/cards/737", body={"n": "{recorded_secret_code}"})))
    hidden = result.steps[0]["request"]["body"]["n"]
    assert FINGERPRINT.fullmatch(hidden)
    assert result.steps[0]["request"]["path"] == "/cards/737"
    expected = {"id": 737, "sent": {"n": hidden}, "said": f"{hidden} is wrong", "total": 17370}
    assert result.steps[0]["response"]["body"] == expected
