import asyncio
import json
import os
import shutil

import pytest
from aiohttp import web

from gauntlet.reports.curl import curl_script
from gauntlet.store.project import Project
from gauntlet.trace.redaction import FINGERPRINT

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH: run .ci/install-browser")
HOSTILE = "@x '; touch made; ' $(touch made) `touch made` \"\\ ! é"


@pytest.mark.parametrize(
    "body",
    [
        {"body": {"note": HOSTILE}},
        {"text": HOSTILE + "\n\x1b[2J"},
        {"text": HOSTILE + "\x001"},
        {"form": {"note": HOSTILE}},
        {"multipart": {"note": HOSTILE, "file": {"filename": "a.txt", "content": HOSTILE}}},
        {"base64": "AP8KDQ=="},
        {"multipart": {"a": {"base64": "AP8KDQ==", "filename": HOSTILE[3:12]}, "b": {"base64": "AP8="}}},
    ],
)
async def test_the_lines_send_what_gauntlet_sent(project, execute, serve, body):
    seen = []

    async def handler(request):
        if request.content_type.startswith("multipart/"):
            content = [(part.name, part.filename, await part.read()) async for part in await request.multipart()]
        else:
            content = await request.read()
        seen.append(
            (request.method, request.raw_path, request.headers["X-Note"], request.headers["Authorization"], content)
        )
        return web.json_response({})

    url = await serve(handler)
    request = {"method": "POST", "path": "/a/../b'[1]?q=$(id)", "headers": {"X-Note": HOSTILE}} | body
    plan = {
        "name": "echo",
        "rounds": 1,
        "steps": [{"id": "both", "race": [{"user": "alice", "copies": 2, "request": request}]}],
        "assertions": [{"name": "answered", "kind": "status_code", "step": "both", "expected": 200}],
    }
    result = await execute(url, plan, {"alice": {"Authorization": "Bearer very-private"}})
    with Project() as opened:
        exchanges = opened.executions.trace(result.execution_id).rounds[0].exchanges
    script, sent = curl_script(exchanges, url), seen[:2]
    assert "very-private" not in script
    assert script.replace("\n", "").isprintable()

    seen.clear()
    name = "SECRET_" + FINGERPRINT.search(json.dumps(exchanges[0].request_headers))[0][-9:-1]
    environment = {"PATH": os.environ["PATH"], name: "very-private"}
    shell = await asyncio.create_subprocess_exec("bash", "-c", script, env=environment)
    assert await shell.wait() == 0
    assert seen == sent
    assert not (project / "made").exists()
