"""Single-packet bursts against nginx and Node."""

import json
import subprocess
from pathlib import Path

import pytest
from aiohttp import web
from yarl import URL

from loadtests.nginx import certify, find, nginx
from tests.support.plans import plan, step

ECHO = Path(__file__).parent.parent / "support" / "echo_http2.js"


def need(program):
    return find(program) or pytest.skip(f"{program} is missing: run .ci/install-servers")


def race(lane, copies=5, sync="single_packet"):
    return plan({"race": [lane | {"copies": copies}], "sync": sync}, rounds=2)


def echoes(result):
    bodies = [each["response"]["body"] for each in result.steps]
    return [json.loads(body) if isinstance(body, str) else body for body in bodies]


async def echo(request):
    who, jar = request.headers.get("x-who", ""), request.headers.get("cookie", "")
    response = web.json_response(
        {
            "method": request.method,
            "who": who,
            "jar": sorted(jar.replace("=", " ").split("; ")),
            "size": len(await request.read()),
        }
    )
    response.set_cookie("who", who)
    response.set_cookie("seen", "1")
    return response


@pytest.fixture
def behind_nginx(serve, stack):
    async def start(pem, directives=""):
        need("nginx")
        return stack.enter_context(nginx(URL(await serve(echo)).port, pem, directives))

    return start


@pytest.fixture(params=["nginx https", "nginx http", "node https", "node http"])
async def url(request, project, stack, behind_nginx):
    program, scheme = request.param.split()
    pem = certify(project) if scheme == "https" else None
    if program == "nginx":
        return await behind_nginx(pem)
    command = [need("node"), ECHO, pem or ""]
    node = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    stack.callback(node.kill)
    return f"{scheme}://127.0.0.1:{int(node.stdout.readline())}"


async def test_bodies_of_every_size_arrive_whole(execute, url):
    for method, size in [("GET", 0), ("DELETE", 0), ("POST", 1), ("PUT", 20_000)]:
        result = await execute(url, race(step(method, **({"text": "x" * size} if size else {})), copies=3))
        assert result.races[0].sync == "single_packet", result.warnings
        assert {each["response"]["status_code"] for each in result.steps} == {200}
        assert {(each["method"], each["size"]) for each in echoes(result)} == {(method, size)}
        assert any("may have run early" in warning for warning in result.warnings) == (size > 1)


async def test_each_user_has_their_own_headers_and_keeps_their_cookies(execute, url):
    burst = {"race": [step(user="alice"), step(user="bob")], "sync": "single_packet"}
    headers = {name: {"X-Who": name[0]} for name in ("alice", "bob")}
    seen = echoes(await execute(url, plan(burst, burst, rounds=1), user_headers=headers))
    assert [each["who"] for each in seen] == ["a", "b", "a", "b"]
    assert [each["jar"] for each in seen] == [[""], [""], ["seen 1", "who a"], ["seen 1", "who b"]]


@pytest.mark.parametrize("directives", ["", "keepalive_requests 5;"], ids=["plain", "graceful GOAWAY"])
async def test_auto_takes_http2_where_tls_offers_it(execute, project, behind_nginx, directives):
    result = await execute(await behind_nginx(certify(project), directives), race(step(), sync="auto"))
    assert result.races[0].sync == "last_byte+single_packet"
    assert {each["outcome"] for each in result.steps} == {"ok"}


@pytest.mark.parametrize("sync", ["auto", "single_packet"])
@pytest.mark.parametrize(
    ("directives", "lane", "cause"),
    [
        ("http2_max_concurrent_streams 2;", step(), "allows 2 streams"),
        ("", step("POST", text="x" * 70_000), "flow-control window"),
    ],
    ids=["streams", "window"],
)
async def test_a_burst_that_does_not_fit_falls_back(execute, project, behind_nginx, sync, directives, lane, cause):
    result = await execute(await behind_nginx(certify(project), directives), race(lane, 3, sync))
    assert result.races[0].sync == "last_byte"
    assert {each["outcome"] for each in result.steps} == {"ok"}
    assert any(cause in warning for warning in result.warnings) == (sync == "single_packet")
