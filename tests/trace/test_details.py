from aiohttp import web

from tests.support.plans import plan, step


async def test_details_lose_their_secrets_and_keep_their_sense(execute, serve, configure, monkeypatch, project):
    async def handler(request):
        response = web.json_response({"asked": request.query_string, "password": "other1"})
        response.set_cookie("a", "tiny1")
        response.set_cookie("b", "tiny2")
        return response

    monkeypatch.setenv("WORD", "ENVpassw0rd!&x y")
    configure("vars:\n  word: ${WORD}\n")
    assertions = [
        {"kind": "header", "header": "Set-Cookie", "expected": {"contains": "HttpOnly"}},
        {"kind": "expression", "expr": 'steps.it.body.password=="short1"'},
    ]
    result = await execute(await serve(handler), plan(step(id="it", query={"q": "{word}"}), assertions=assertions))
    flags, comparison = result.assertions
    assert flags.detail.expected == {"contains": "HttpOnly"}
    assert flags.detail.actual.count("Path=/") == 2
    assert comparison.name.startswith('steps.it.body.password=="[redacted:')
    assert not [each for each in ("tiny1", "tiny2", "short1", "ENVpassw0rd") if each in result.model_dump_json()]
    assert b"ENVpassw0rd" not in (project / ".gauntlet/store.sqlite3").read_bytes()
