"""Blockers that do not apply, and violations that were the plan's own mistake."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.command import gauntlet
from tests.support.loop import BLOCKERS, UNDECIDED, VIOLATED, finding, playing
from tests.support.mcp_client import Refused

REASON, MISTAKE = "Ledgers are <b>never</b> closed here.", "It expects 404 of a ledger that exists."


async def exported(loop, kind):
    paths = (await loop.host.export_run(run_id=loop.run_id, format=kind))["paths"]
    return "".join(Path(each).read_text(encoding="utf-8") for each in paths)


async def test_an_honest_run_passes_and_every_report_says_what_was_set_aside(project):
    async with playing(project, blockers=[BLOCKERS[0], "Of 5 simultaneous closings one succeeds"]) as loop:
        await loop.attack()
        await loop.holdout(0)
        assert await loop.exempt(1, REASON) == []
        wrong, _ = [await loop.attack(VIOLATED) for _ in range(2)]
        assert await loop.outcome() == "conditional"
        assert await loop.dismiss(wrong, MISTAKE) == []
        final, report = await loop.final(clearance_threshold=1), await loop.report()
        page, xml = await exported(loop, "html"), ElementTree.fromstring(await exported(loop, "junit"))
        assert (await loop.host.read_holdout_results(**loop.ids))[-1]["not_applicable"] == REASON
        assert MISTAKE in str(await loop.host.read_iteration_records(**loop.ids))
    assert (final["final_recommendation"], report["clearance"]["holdout_satisfaction_score"]) == ("pass", 1)
    for rationale in (final["rationale"], report["clearance"]["rationale"]):
        assert REASON in rationale
        assert wrong in rationale
    assert report["risk_report"]["blockers"] == ["held", "not_applicable"]
    assert report["risk_report"]["not_applicable"] == [{"blocker_index": 1, "reason": REASON}]
    assert report["risk_report"]["dismissed"] == [{"execution_id": wrong, "reason": MISTAKE}]
    assert ("&lt;b&gt;never" in page, "<b>never" in page, MISTAKE in page) == (True, False, True)
    assert [each.text.split(": ")[-1] for each in xml.iter("skipped")] == [REASON, MISTAKE]
    assert (xml.get("failures"), xml.get("errors")) == ("0", "0")
    done = await gauntlet("report", loop.run_id)
    assert (done.returncode, "never" in done.stdout, "404" in done.stdout) == (0, True, True)


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize(("holdout", "state"), [(VIOLATED, "violated"), (UNDECIDED, "inconclusive")])
async def test_not_applicable_outweighs_no_holdout(project, holdout, state, is_first):
    async with playing(project) as loop:
        await loop.attack()
        await loop.holdout(0)
        if is_first:
            await loop.exempt(1)
        await loop.holdout(1, holdout)
        assert "does not count" in (await loop.exempt(1))[0]
        assert ((await loop.report())["risk_report"]["blockers"], await loop.outcome()) == (["held", state], "block")


async def test_a_weapon_of_which_nothing_applies_does_not_pass(project):
    async with playing(project) as loop:
        await loop.attack()
        await loop.exempt(0)
        assert "cannot pass" in (await loop.exempt(1))[0]
        assert [await loop.outcome(clearance_threshold=each) for each in (0, 1)] == ["conditional"] * 2


async def test_what_cannot_be_set_aside_is_refused(project):
    async with playing(project) as loop:
        held, holdout = await loop.attack(), await loop.execute(VIOLATED)
        await loop.cite(blocker_index=0, execution_id=holdout)
        for call, said in [
            (lambda: loop.exempt(1, " "), "not_applicable"),
            (lambda: loop.exempt(2), "blocker_index"),
            (lambda: loop.cite(blocker_index=1, not_applicable="No.", execution_id=held), "Give one"),
            (lambda: loop.dismiss(held), "only a violation"),
            (lambda: loop.dismiss(holdout), "is a holdout"),
            (lambda: loop.dismiss("ex_0"), "no execution"),
            (lambda: loop.dismiss(held, ""), "reason"),
            (lambda: loop.dismiss(held, BLOCKERS[0]), "blocker's wording"),
        ]:
            with pytest.raises(Refused, match=said):
                await call()


async def test_a_dismissal_is_no_failure_and_no_evidence(project):
    async with playing(project) as loop:
        for _ in range(2):
            loop = await loop.new_run()
            await loop.hold_all()
            await loop.dismiss(await loop.attack(VIOLATED))
            final = await loop.final()
        assert (final["final_recommendation"], final["all_confirmed_failures"]) == ("conditional", [])
        assert "no attack reached a verdict" in final["rationale"]
        assert (await loop.host.replay_findings(run_id=loop.run_id, url=loop.url))["results"] == []
        assert await exported(loop, "plans") == ""
        assert await loop.host.recurring_failures(weapon_id="ledger") == []


async def test_a_dismissal_takes_back_no_finding(project):
    async with playing(project) as loop:
        await loop.hold_all()
        violated = await loop.attack(VIOLATED)
        await loop.record(finding(violated))
        assert "does not take that back" in (await loop.dismiss(violated))[0]
        assert (await loop.outcome(), (await loop.report())["risk_report"]["dismissed"]) == ("block", [])
