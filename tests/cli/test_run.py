import json

from aiohttp import web

from gauntlet.demo import PLANS
from tests.support import servers
from tests.support.command import gauntlet
from tests.support.plans import plan, step


async def test_the_exit_status_is_the_verdict(project, buggy, twin):
    file = PLANS / "double_spend.yaml"
    with servers.down() as down:
        violated, held, unknown = [await gauntlet("run", file, "--url", url, "--json") for url in (buggy, twin, down)]
    assert (violated.returncode, held.returncode, unknown.returncode) == (1, 0, 3)
    assert json.loads(violated.stdout)["results"][0]["plan_name"] == "double_spend"


async def test_a_bad_plan_in_a_folder_is_named_by_file_and_line(project, twin):
    (project / "good.json").write_text(json.dumps(plan(step())))
    (project / "bad.yaml").write_text("name: x\nsteps:\n  - user: a\n    reqest: {}\n")
    done = await gauntlet("run", ".", "--url", twin)
    assert (done.returncode, done.stdout) == (2, "")
    assert 'bad.yaml:4: steps[0].reqest: unknown key. Did you mean "request"?' in done.stderr


async def test_an_empty_folder_is_not_a_pass(project, twin):
    done = await gauntlet("run", ".", "--url", twin)
    assert done.returncode == 2
    assert "has no plans" in done.stderr


async def test_text_from_the_service_cannot_drive_the_terminal(project, serve):
    async def handler(request):
        return web.Response(text="[bold]x[/] \x1b[2J\x9b1m\u202e")

    (project / "p.json").write_text(json.dumps(plan(step(), assertions=[{"kind": "body", "expected": "y"}])))
    done = await gauntlet("run", "p.json", "--url", await serve(handler))
    assert "[bold]x[/]" in done.stdout
    assert not set(done.stdout) & set("\x1b\x9b\u202e")
