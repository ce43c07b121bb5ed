"""A broken assertion says which part broke, with the evidence and without secrets."""

import pytest
from aiohttp import web

from gauntlet.engine import explanations
from gauntlet.trace.redaction import FINGERPRINT
from tests.support.plans import plan, step

FILLER = "lorem ipsum " * 50
ITEMS = [{"id": each, "note": FILLER, "owner": "bob" if each == 37 else "alice"} for each in range(50)]
BODY = {
    "views": 2807,
    "ok": False,
    "tags": ["xa", "a", "b"],
    "small": [{"n": 1}, {"n": -2}, {"n": -3}],
    "before": f"{FILLER}first{FILLER}",
    "after": f"{FILLER}second{FILLER}",
    "items": ITEMS,
    "edited": [*ITEMS[:20], ITEMS[20] | {"owner": "eve"}, *ITEMS[21:]],
}
SECRETS = {
    "token": "zq7",
    "secret": "zq-first.zq-second",
    "otp": 987,
    "users": [{"name": "al", "password": "zq8"}],
    "link": "/next?token=zq9",
    "log": f"{FILLER}zq-first.zq-second then Traceback {FILLER}",
    "owners": {"zq-first.zq-second": [FILLER, "bob"]},
}


@pytest.fixture
def broken(execute, serve):
    async def run(assertion, body=BODY, steps=None, **fields):
        async def handler(request):
            return web.json_response(body, headers={"X-Api-Key": "zq5", "X-Note": f"{FILLER}debug=1"})

        written = plan(*steps or [step(id="it")], assertions=[{"name": "rule"} | assertion], **fields)
        result = await execute(await serve(handler), written)
        assert result.verdict == "violated"
        assert result.assertions[0].detail.explanation in result.summary
        return result

    return run


def expression(text):
    return {"kind": "expression", "expr": text.replace("B.", "steps.it.body.")}


def explanation_of(result):
    return FINGERPRINT.sub("#", result.assertions[0].detail.explanation.replace("steps.it.body.", "B."))


@pytest.mark.parametrize(
    ("text", "explanation"),
    [
        ("B.views == 2800 + 69", "`B.views == 2800 + 69` is false: 2,807 against 2,869"),
        ("B.views > 0 && B.views < 9", "`B.views < 9` is false: 2,807 against 9"),
        ("B.absent == 1 && B.ok", "`B.ok` is false"),
        ("B.ok || B.views < 9", "`B.ok` is false; `B.views < 9` is false: 2,807 against 9"),
        ("!(B.ok || B.views > 9)", "`B.views > 9` is true: 2,807 against 9"),
        ("B.ok ? B.views == 1 : B.views == 2", "`B.views == 2` is false: 2,807 against 2; `B.ok` is false"),
        ("B.views > 9 ? false : true", "`B.views > 9` is true: 2,807 against 9"),
        (
            "(B.views > 9) == B.ok",
            "`B.views > 9 == B.ok` is false: true against false; `B.views > 9` is true: 2,807 against 9",
        ),
        ("'c' in B.tags", '`"c" in B.tags` is false: "c" is not in ["xa", "a", "b"]'),
        ("!('a' in B.tags)", '`"a" in B.tags` is true: "a" is at [1] in ["xa", "a", "b"]'),
        ("'m' in B.small[0]", '`"m" in B.small[0]` is false: "m" is not a key; the keys are ["n"]'),
        ("has(B.small[0].m)", '`has(B.small[0].m)` is false: the keys are ["n"]'),
        ("!has(B.small[0].n)", '`has(B.small[0].n)` is true: it is in {"n": 1}'),
        ("B.small.all(s, s.n > 0)", '`s.n > 0` is false: -2 against 0, where s is {"n": -2} (B.small[1])'),
        ("!B.small.exists(s, s.n < -2)", '`s.n < -2` is true: -3 against -2, where s is {"n": -3} (B.small[2])'),
        (
            "B.tags.all(t, B.tags.all(t, t != 'b'))",
            '`t != "b"` is false: "b" against "b", where t is "xa" (B.tags[0]) and t is "b" (B.tags[2])',
        ),
        (
            "B.tags.exists(t, t == 'c')",
            '`B.tags.exists(t, t == "c")` is false: none of 3 fit, in ["xa", "a", "b"]',
        ),
        (
            "B.small.exists_one(s, s.n < 0)",
            "`B.small.exists_one(s, s.n < 0)` is false: 2 of 3 fit, "
            'as where s is {"n": -2} (B.small[1]) and where s is {"n": -3} (B.small[2])',
        ),
        ("B.tags[0].startsWith('a')", '`B.tags[0].startsWith("a")` is false: "xa" against "a"'),
        ("B.items == B.edited", '`B.items == B.edited` is false: "alice" against "eve" at [20].owner'),
        ("B.items + [7] == B.items", "`B.items + [7] == B.items` is false: 7 against nothing at [50]"),
        ("duration('1s') > duration(string(B.views) + 's')", 'is false: "1s" against "2807s"'),
        ("B.ok && false", "`B.ok` is false"),
    ],
)
async def test_an_expression_names_the_part_that_made_it_false(broken, text, explanation):
    result = await broken(expression(text))
    assert explanation_of(result).partition(". The whole")[0].endswith(explanation)
    assert result.assertions[0].detail.expected == expression(text)["expr"]


async def test_the_whole_expression_follows_the_evidence_even_under_a_long_name(broken):
    text = " && ".join([f"B.views > {each}" for each in range(15)] + ["B.views < 9"])
    result = await broken(expression(text) | {"name": None})
    assert "2,807 against 9" in result.summary[:400]
    assert explanation_of(result).endswith(f"The whole expression is `{text}`")


def body(path, expected):
    return {"kind": "body", "step": "it", "path": path, "expected": expected}


@pytest.mark.parametrize(
    ("assertion", "evidence"),
    [
        (expression("B.before == B.after"), ["ipsum firstlorem", "ipsum secondlorem"]),
        (expression("!B.after.contains('second')"), ["ipsum secondlorem"]),
        (expression("!B.after.matches('sec.nd')"), ["ipsum secondlorem"]),
        (expression("B.items.all(i, i.owner == 'alice')"), ['"bob" against "alice"', "items[37]"]),
        (body("items", {"not": {"contains": "bob"}}), ['at [37] in {"id": 37, …, "owner": "bob"}']),
        (body(None, {"not": {"contains": "eve"}}), ['at edited[20] in {"id": 20, …, "owner": "eve"}']),
        (body("items", {"not": {"contains": {"owner": "bob"}}}), ['at [37] in {"id": 37, …, "owner": "bob"}']),
        (body("tags", {"not": {"contains": "a"}}), ['at [1] in "a"']),
        (body("$.items[*].owner", {"not": {"contains": "{who}"}}), ['at [37] in "bob"']),
        (body("after", {"not": {"contains": "second"}}), ["ipsum secondlorem"]),
        (body("after", {"not": [{"matches": "third"}, {"matches": "sec.nd"}]}), ["a match in", "ipsum secondlorem"]),
        (body("items", {"not": {"matches": '"{who}"'}}), ["a match in", "bob"]),
        (body("$.items[*].owner", {"not": {"in": ["eve", "bob"]}}), ['got "bob" at [37]']),
        (body("$.items[*].id", {"min": 0, "max": 40}), ["expected at most 40, got 41 at [41]"]),
        (body("items.37", {"contains": {"id": 37, "owner": "eve"}}), ['expected "eve" at owner, got "bob"']),
        (body("items.37", {"contains": {"id": 37, "size": 1}}), ["expected 1 at size, got no such field"]),
        (body("items", {"length": {"max": 3}}), ["got a length of 50"]),
        (body("before", BODY["after"]), ["ipsum firstlorem", "ipsum secondlorem"]),
        (body("edited", {"equals": ITEMS}), ['expected "alice", got "eve" at [20].owner']),
        ({"kind": "header", "step": "it", "header": "X-Note", "expected": {"not": {"matches": "debug"}}}, ["debug=1"]),
        ({"step": "it", "expected": {"not": "2xx"}}, ['expected anything but "2xx", got 200']),
        (
            {"kind": "count", "step": "race", "expected": {"not": {"in": list(range(99, 0, -1))}}},
            ["expected none of […, 2, …], got 2"],
        ),
    ],
)
async def test_long_values_are_cut_around_the_evidence(broken, assertion, evidence):
    steps = [{"id": "race", "race": [step(copies=2)]}] if assertion.get("step") == "race" else None
    result = await broken(assertion, steps=steps, vars={"who": "bob"}, rounds=1)
    assert [each for each in evidence if each not in result.summary[:400]] == [], result.summary


@pytest.mark.parametrize(
    ("assertion", "evidence"),
    [
        (expression("size(steps.it.filter(r, r.status == 200)) == 3"), "is false: 30 against 3"),
        (
            expression("steps.it.all(r, r.status == 201)"),
            '200 against 201, where r is {"status": 200} (30 of steps.it)',
        ),
        (expression("steps.it.exists_one(r, r.status == 200)"), "30 of 30 fit"),
        (body("items", {"not": {"matches": "{who}|{$iteration}x"}}), "bob"),
        (body("items", {"not": {"contains": "{who}"}}), '"owner": "bob"} (30 of 30 exchanges broke it)'),
    ],
)
async def test_a_stress_block_is_explained_too(broken, assertion, evidence):
    load = {"id": "it", "stress": {"workers": 2, "iterations": 30, "steps": [step()]}}
    result = await broken(assertion, steps=[load], vars={"who": "bob"})
    assert evidence in explanation_of(result).rpartition(" but ")[2]


@pytest.mark.parametrize(
    ("assertion", "evidence"),
    [
        (expression("B.token == 'x'"), '"#" against "#"'),
        (expression("B.token != 'zq7'"), '"#" against "#"'),
        (expression("B.otp + 1 == 5"), '"[redacted]" against 5'),
        (expression("B.secret.split('.')[1] == 'x'"), '"[redacted]" against "x"'),
        (expression("B.secret.split('.')[0] == B.secret"), '"[redacted]" against "#"'),
        (expression("B.secret.split('.').all(p, p == 'x')"), 'where p is "[redacted]"'),
        (expression("base64(B.token) == 'x'"), '"[redacted]" against "x"'),
        (expression("B.token.upperAscii() == 'x'"), '"[redacted]" against "x"'),
        (expression("hmac_sha256('k', B.users[0].name) == 'x'"), '"[redacted]" against "x"'),
        (expression("B.link.split('=')[1] == 'x'"), '"#" against "x"'),
        (expression("B.users.map(u, u.password) == []"), '["#"] against []'),
        (expression("B.users.all(u, u.name == 'x')"), '{"name": "al", "password": "#"}'),
        (expression("steps.it.headers['x-api-key'] == 'x'"), '"#" against "x"'),
        (expression("vars.taken == vars.password"), '"#" against "#"'),
        (expression("size(B.token) > 30"), "3 against 30"),
        (expression("!B.log.contains('Traceback')"), "then Traceback"),
        (body("log", {"not": {"matches": "Traceback"}}), "then Traceback"),
        (body("log", {"not": {"matches": "second"}}), "ipsum # then"),
        (body("owners", {"not": {"contains": "bob"}}), 'at ["#"][1] in "bob"'),
        (body("users", {"not": {"contains": "al"}}), '"password": "#"'),
    ],
)
async def test_a_secret_stays_hidden_whatever_is_made_of_it(broken, assertion, evidence):
    result = await broken(assertion, SECRETS, [step(id="it", extract={"taken": "token"})], vars={"password": "zq4"})
    assert evidence in explanation_of(result)
    assert "zq" not in result.model_dump_json().lower()


async def test_without_time_to_explain_the_verdict_and_the_values_stay(execute, serve, monkeypatch):
    async def handler(request):
        return web.Response()

    monkeypatch.setattr(explanations, "_MOST_SECONDS", 0)
    result = await execute(await serve(handler), plan(step(id="it"), assertions=[expression("steps.it.status == 1")]))
    assert (result.verdict, result.assertions[0].detail.explanation) == ("violated", None)
    assert '"steps.it.status == 1" is false for {"steps": {"it": {"status": 200}}}' in result.summary
