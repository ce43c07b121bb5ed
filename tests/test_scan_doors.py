"""Real scans of the demo service, through each door."""

import asyncio
import json
import shlex
import signal
import sys
from asyncio.subprocess import PIPE
from xml.etree import ElementTree

import aiohttp
import pytest

import gauntlet
from tests.support import command
from tests.support.mcp_client import Refused, in_memory

PUT, PATCH = "PUT /tasks/{id}", "PATCH /tasks/{id}"


@pytest.mark.trial
async def test_the_command_names_the_run_that_fails_until_the_bug_is_fixed(project, configure, buggy, twin):
    configure("users: {bob: {X-User: bob}}")
    header = "X-User: private-name"
    flags = [
        "--as",
        "alice",
        "--only",
        PUT,
        "--budget",
        60,
        "--out",
        "races",
        "--html",
        "scan.html",
        "--junit",
        "scan.xml",
    ]

    done = await command.gauntlet("scan", "--url", buggy, "-H", header, *flags)

    assert (done.returncode, done.stdout.split()[0]) == (1, "FINDING"), done.stderr
    assert "Reading" in done.stderr
    assert "Reading" not in done.stdout
    failed = [case.get("name") for case in ElementTree.parse("scan.xml").iterfind(".//testcase[failure]")]
    assert f"foreign_write: {PUT}" in failed
    written = [path.read_text() for path in (project / "scan.html", project / "scan.xml", *project.glob("races/*"))]
    assert not any("private-name" in text for text in (done.stdout, done.stderr, *written))
    named = done.stdout.split("Run the findings again: gauntlet ")[1].splitlines()[0].replace("X-User: ...", header)
    again = [await command.gauntlet(*shlex.split(named.replace(buggy, url))) for url in (buggy, twin)]
    assert [each.returncode for each in again] == [1, 0]


async def test_a_dry_run_lists_every_operation_and_exits_with_0(project, buggy):
    done = await command.gauntlet("scan", "--url", buggy, "--dry-run", "--skip", "* /wallets*")
    tried, left_alone = done.stdout.split("It would leave alone")
    assert (done.returncode, PATCH in tried, "POST /wallets" in left_alone) == (0, True, True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_ctrl_c_cleans_up_and_keeps_the_result(project, buggy, stop):
    words = ["scan", "--url", buggy, "--only", "* /tasks*", "--json", "--junit", "scan.xml"]
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "gauntlet", *words, stdout=PIPE, stderr=PIPE)
    async with aiohttp.ClientSession(buggy, headers={"X-User": "alice"}) as session, asyncio.timeout(60):

        async def tasks():
            async with session.get("/tasks") as response:
                return await response.json()

        while not any(task["id"] > 3 for task in await tasks()):
            assert process.returncode is None, await process.communicate()
            await asyncio.sleep(0.02)
        process.send_signal(stop)
        out, errors = await process.communicate()
        assert (process.returncode, b"Cleaning up" in errors, b"Traceback" in errors) == (130, True, False), errors
        shown = json.loads(out)
        assert len(await tasks()) == sum(shown["left_behind"].values()) == 0
    assert shown["verdict"] != "held"
    assert shown["scan_id"] in (project / "scan.xml").read_text()


@pytest.mark.trial
async def test_the_tool_reports_progress_and_keeps_to_the_project(project, buggy, tmp_path):
    async def on_progress(done, total, message):
        told.append((total, message))

    told = []
    async with aiohttp.request("GET", f"{buggy}/openapi.json") as response:
        (tmp_path / "outside.json").write_bytes(await response.read())
    async with in_memory(project) as host:
        arguments = {"url": buggy, "only": [PATCH], "budget": 60}
        answer = (await host.client.call_tool("scan", arguments, progress_callback=on_progress)).structured_content
        assert (await host.export_run(run_id=answer["scan_id"]))["paths"]
        outside = [({"openapi": "../outside.json"}, "project"), ({"har": ["../outside.json"]}, "project")]
        for bad, complaint in [*outside, ({"yes": True}, "unknown key")]:
            with pytest.raises(Refused, match=complaint):
                await host.scan(url=buggy, dry_run=True, **bad)
    assert "wrong_state" in [each["anomaly"] for each in answer["findings"]]
    assert all((project / each["plan_file"]).is_file() for each in answer["findings"])
    assert told
    assert all(total >= 60 and message for total, message in told)


@pytest.mark.trial
async def test_python_takes_a_lone_pattern_and_clears_the_twin(project, twin):
    result = await gauntlet.scan(twin, only=PATCH, budget=60)
    assert isinstance(result, gauntlet.ScanResult)
    assert (result.verdict, result.findings) == ("held", []), result.summary
    assert [row.operation for row in result.operations if row.raced] == [PATCH]
