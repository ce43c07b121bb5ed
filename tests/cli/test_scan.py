import json

import pytest
from aiohttp import web

from gauntlet.store.project import Project
from tests.support.command import gauntlet
from tests.support.scans import scan_of_the_demo


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["-H", "Authorization:", "Bearer", "s3cr3t"], "in quotes"),
        (["--dry-run", "--junit", "a.xml"], "no report"),
        (["--html", "file/a.html"], "file/a.html cannot be written"),
        (["--out", "file"], "file cannot be written"),
    ],
)
@pytest.mark.trial
async def test_bad_flags_are_refused_before_any_request(project, serve, flags, complaint):
    async def handler(request):
        seen.append(request.path)
        return web.Response()

    seen = []
    (project / "file").touch()
    done = await gauntlet("scan", "--url", await serve(handler), *flags)
    assert (done.returncode, done.stdout, seen) == (2, "", [])
    assert complaint in done.stderr
    assert "s3cr3t" not in done.stderr


async def test_a_stored_scan_is_reported_by_its_id(project, buggy):
    scan = await scan_of_the_demo(buggy)
    with Project() as opened:
        opened.scans.save(scan.model_dump())

    page = await gauntlet("report", scan.scan_id)
    plans = await gauntlet("report", scan.scan_id, "--format", "plans", "--out", "races", "--json")

    assert (page.returncode, plans.returncode) == (1, 1)
    assert page.stdout.startswith("FINDING")
    assert "One of two edits is lost." in (project / f".gauntlet/exports/{scan.scan_id}/report.html").read_text()
    shown = json.loads(plans.stdout)
    assert shown["findings"][0]["plan_file"] == "races/wrong_state_patch_tasks_id.yaml"
    assert (len(shown["paths"]), len(list((project / "races").iterdir()))) == (4, 2)
