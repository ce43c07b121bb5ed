import json

import pytest
from aiohttp import web

from gauntlet import InputError
from gauntlet.cli.headers import parse_headers
from tests.support.command import gauntlet
from tests.support.plans import plan, step

SECRET = "s3cr3t-0123456789"


def test_a_value_keeps_its_colons():
    assert parse_headers(["A:b", " Cookie : a=b:c "]) == {"A": "b", "Cookie": "a=b:c"}


@pytest.mark.parametrize(
    "line", [SECRET, f"Bearer {SECRET}:x", f": {SECRET}", f"{SECRET}:", f"B: {SECRET}\nC: d", f"a: {SECRET}"]
)
def test_a_malformed_header_is_named_by_its_place_alone(line):
    with pytest.raises(InputError, match="-H number 2 ") as raised:
        parse_headers(["A: b", line])
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("config", "flags", "sender"),
    [("", [], "alice"), ("users: {bob: {}, alice: {}}", [], "bob"), ("", ["--as", "bob"], "bob")],
)
@pytest.mark.trial
async def test_run_gives_the_header_to_one_user_and_never_shows_it(project, configure, serve, config, flags, sender):
    async def handler(request):
        if request.headers.get("X-Tenant") == SECRET:
            senders.append(request.path)
        return web.Response()

    senders = []
    configure(config)
    (project / "p.json").write_text(json.dumps(plan(*(step(path=f"/{user}", user=user) for user in ("alice", "bob")))))

    done = await gauntlet("run", "p.json", "--url", await serve(handler), "-H", f"X-Tenant: {SECRET}", *flags, "--json")

    assert (done.returncode, senders, SECRET in done.stdout) == (0, [f"/{sender}"], False)
