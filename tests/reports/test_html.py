import pytest
import yaml
from aiohttp import web

from gauntlet.demo import HOLDOUTS, PLANS, WEAPONS
from gauntlet.reports.html import executions_page, run_page
from gauntlet.runs import attacks, recording
from gauntlet.runs.ledger import Ledger
from gauntlet.runs.records import Finding, HoldoutResult, IterationRecord, Spec
from gauntlet.store.project import Aim, Project
from tests.support.browser import browser_page

HOSTILE = "</pre></title><script>alert(1)</script><img src=x onerror=alert(1)>\"'\x1b[2J\u202e"


async def test_a_run_can_be_read_offline_by_keyboard_and_without_scripts(project, buggy):
    with Project() as opened:
        run = Ledger(opened).start(opened.weapons(str(WEAPONS)).choose(["limit_overrun"]))
        plan = yaml.safe_load((PLANS / "double_spend.yaml").read_text()) | {"rounds": 4}
        (attack,) = await attacks.attack(opened, run.id, Aim(buggy), [plan])
        (holdout,) = await opened.execute(Aim(buggy), [HOLDOUTS / "limit_overrun" / "0.yaml"])
        said = {"issue": "Pays twice", "severity": "high", "confidence": 1, "rationale": "Seen."}
        findings = [Finding(**said, execution_id=attack.execution_id), Finding(**said)]
        record = IterationRecord(spec=Spec(index=0, name="a"), execution_ids=[attack.execution_id], findings=findings)
        recording.record_iteration(opened, run.id, "limit_overrun", record)
        held = HoldoutResult(blocker_index=0, execution_id=holdout.execution_id)
        recording.record_holdout(opened, run.id, "limit_overrun", held)
        (project / "report.html").write_text(run_page(opened, run), encoding="utf-8")

    async with browser_page(java_script_enabled=False, viewport={"width": 390, "height": 800}) as page:
        await page.goto((project / "report.html").as_uri())
        assert await page.inner_text("h1") == "Clearance: block"
        assert "blocker 0 did not hold" in await page.inner_text(".overview")
        titles = await page.locator("h3").all_inner_texts()
        assert titles == ["Pays twice", "Pays twice", run.weapons["limit_overrun"].blockers[0]]
        finding = page.locator("article").first
        assert f"{attack.rounds.violated} of 4 rounds" in await finding.locator(".rate").inner_text()
        assert await finding.locator(".flight rect.main").count() == 4
        assert "1 x 200, 3 x 422" in await finding.locator(".comparison tr:has(mark) td").all_inner_texts()
        await finding.locator(".reproduce summary").press("Enter")
        assert f"gauntlet replay {run.id}" in await finding.inner_text()
        assert yaml.safe_load(await finding.locator(".plan").inner_text())["name"] == "double_spend"
        assert await page.evaluate("document.documentElement.scrollWidth") <= 390
        light = await page.evaluate("getComputedStyle(document.body).backgroundColor")
        await page.emulate_media(color_scheme="dark")
        assert await page.evaluate("getComputedStyle(document.body).backgroundColor") != light


async def test_hostile_text_stays_text_and_a_load_has_charts(project, configure, execute, serve):
    async def handler(request):
        return web.json_response({HOSTILE: "\ud800", "echo": request.headers["Authorization"]})

    configure("users: {alice: {Authorization: Bearer very-private}}")
    step = {"user": "alice", "request": {"method": "GET", "path": "/"}}
    plan = {
        "name": "hostile",
        "goal": HOSTILE + " very-private",
        "steps": [step, {"id": "load", "stress": {"workers": 2, "duration_s": 0.2, "steps": [step]}}],
        "assertions": [{"name": HOSTILE, "kind": "status_code", "step": "load", "expected": 201}],
    }
    result = await execute(await serve(handler), plan)
    with Project() as opened:
        text = executions_page(opened, [result.execution_id])
    assert "very-private" not in text
    assert not {"\x1b", "\u202e", "\ud800"} & set(text)

    async with browser_page() as page:
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        await page.set_content(text)
        assert await page.locator("script, img").count() == 0
        assert "<script>alert(1)</script>" in await page.locator(".exchange").first.text_content()
        assert await page.locator(".chart:has(rect)").count() == 3
        assert not complaints


def test_nothing_tested_is_not_a_pass(project):
    with Project() as opened:
        assert "<b>block</b>" in run_page(opened, Ledger(opened).start([]))
        assert "<b>inconclusive</b>" in executions_page(opened, [])


@pytest.mark.trial
async def test_the_oracle_shows_the_raced_value_beside_the_serial_one(project, execute, buggy):
    written = yaml.safe_load((PLANS / "double_patch.yaml").read_text())
    result = await execute(buggy, written | {"rounds": 4, "assertions": [{"kind": "serializable"}]})
    detail = result.assertions[0].detail
    with Project() as opened:
        text = executions_page(opened, [result.execution_id])
    async with browser_page() as page:
        await page.set_content(text)
        shown = await page.locator(".comparison").first.inner_text()
    assert detail.actual
    for field, raced in detail.actual.items():
        assert all(part in shown for part in (field, raced, detail.expected[field]))
