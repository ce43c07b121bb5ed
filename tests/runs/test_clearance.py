import contextlib
import sqlite3
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gauntlet.engine.digest import Digest
from gauntlet.runs.clearance import RECOMMENDATIONS, clear, services_among
from gauntlet.runs.ledger import Dossier
from gauntlet.runs.records import Finding, RecordedFinding
from gauntlet.weapons.model import Weapon
from tests.support import servers
from tests.support.loop import UNDECIDED, VIOLATED, finding, playing, service, write_weapon
from tests.support.mcp_client import Refused
from tests.support.plans import plan, step

ELEVEN = [f"Reading ledger {index} answers 200" for index in range(11)]


async def test_a_pass_needs_holdouts_and_an_attack(project):
    async with playing(project) as loop:
        assert await loop.outcome() == "block"
        await loop.hold_all()
        assert "no attack was recorded" in (await loop.final())["rationale"]
        await loop.attack(UNDECIDED)
        await loop.attack(plan(step(), mutant_of="held"))
        assert await loop.outcome() == "conditional"
        await loop.attack()
        clearance = (await loop.report())["clearance"]
        assert clearance.pop("rationale").startswith("All 2 blockers held")
        assert clearance == {
            "recommendation": "pass",
            "passed": True,
            "holdout_satisfaction_score": 1,
            "threshold": 0.9,
        }


async def test_no_holdout_is_unproven_at_any_threshold(project):
    async with playing(project) as loop:
        await loop.attack()
        assert await loop.outcome() == "block"
        assert await loop.outcome(clearance_threshold=0) == "conditional"
        assert (await loop.report())["clearance"]["rationale"].startswith("Unproven: no holdout")


async def test_a_service_that_is_down_blocks(project):
    async with playing(project) as loop:
        with servers.down() as loop.url:
            await loop.attack()
            await loop.hold_all()
        final = await loop.final()
        assert (final["final_recommendation"], final["overall_confidence"]) == ("block", 0)


@pytest.mark.parametrize(
    "hollow",
    [
        plan(step(query={"status": "503"}), expect={"not": 200}),
        plan({"race": [step(query={"status": "401"}, copies=3)]}, expect={"not": 200}, rounds=1),
        plan(step(), assertions=[]),
    ],
    ids=["only 5xx", "no racer got in", "no assertions"],
)
async def test_an_execution_that_tested_nothing_is_no_evidence(project, hollow):
    async with playing(project) as loop:
        await loop.attack()
        await loop.hold_all(plan=hollow)
        assert await loop.outcome() == "block"
        loop = await loop.new_run()
        await loop.attack(hollow)
        await loop.hold_all()
        assert await loop.outcome() == "conditional"


@pytest.mark.parametrize(("last", "outcome"), [(VIOLATED, "block"), (UNDECIDED, "conditional"), (None, "conditional")])
async def test_one_blocker_among_eleven(project, last, outcome):
    async with playing(project, blockers=ELEVEN) as loop:
        await loop.attack()
        await loop.hold_all(10)
        if last:
            await loop.holdout(10, last)
            await loop.holdout(10)  # the worst counts
        final = await loop.final()
        assert final["final_recommendation"] == outcome
        assert ("Broken" in final["rationale"]) == (last is VIOLATED)
        assert await loop.outcome(clearance_threshold=1) == "block"


@pytest.mark.parametrize(
    ("severity", "confirmed", "outcome"),
    [
        ("high", True, "block"),
        ("medium", True, "conditional"),
        ("low", True, "pass"),
        ("high", False, "conditional"),
        ("medium", False, "conditional"),
        ("low", False, "pass"),
    ],
)
async def test_findings_count_by_severity_whatever_their_text(project, severity, confirmed, outcome):
    issue = "One line\u2028and\u2029another\x85"
    async with playing(project) as loop:
        await loop.hold_all()
        await loop.record(finding(await (loop.attack(VIOLATED) if confirmed else loop.attack()), severity, issue=issue))
        final = await loop.final()
        assert (final["final_recommendation"], final["all_confirmed_failures"]) == (outcome, [issue] * confirmed)


async def test_a_violation_that_no_finding_mentions_counts(project):
    async with playing(project) as loop:
        await loop.hold_all()
        await loop.attack()
        violated = await loop.attack(VIOLATED)
        await loop.record(finding(None, "low"))
        assert await loop.outcome() == "conditional"
        assert violated in (await loop.final())["rationale"]


async def test_evidence_from_two_origins_is_conditional(project, serve):
    async with playing(project) as loop:
        await loop.hold_all()
        await replace(loop, url=await serve(service)).attack()
        assert await loop.outcome() == "conditional"


async def test_a_run_is_as_bad_as_its_worst_weapon_and_blocks_with_none(project):
    write_weapon(project, "untried")
    async with playing(project) as loop:
        await loop.hold_all()
        await loop.attack()
        assert await loop.outcome() == "block"
        assert "leaves out untried (block)" in (await loop.final(weapon_ids=["ledger"]))["rationale"]
        assert await loop.outcome(weapon_ids=[]) == "block"
        assert await (await loop.new_run(weapon_ids=[])).outcome() == "block"


async def test_unknown_ids_are_errors(project):
    async with playing(project) as loop:
        stray = replace(loop, run_id="run_0")
        for call in (stray.final, stray.report, stray.attack, stray.record, lambda: stray.holdout(0)):
            with pytest.raises(Refused, match="There is no run"):
                await call()
        with pytest.raises(Refused, match="no weapon"):
            await loop.final(weapon_ids=["ledgers"])


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE iterations SET record = CAST(replace(CAST(record AS TEXT), 'high', 'low') AS BLOB)",
        "UPDATE executions SET digest = substr(digest, 1, 40)",
        "UPDATE runs SET weapons = x''",
        "UPDATE holdouts SET blocker = 7",
        "DELETE FROM executions WHERE number = 3",
    ],
)
async def test_a_damaged_record_is_an_error(project, damage):
    async with playing(project) as loop:
        await loop.hold_all()
        await loop.record(finding(await loop.attack(VIOLATED)))
        with contextlib.closing(sqlite3.connect(project / ".gauntlet" / "store.sqlite3")) as store, store:
            store.execute(damage)
        with pytest.raises(Refused, match="damaged"):
            await loop.final()


def digests(*verdicts):
    def digest(name, verdict, origin, mutant):
        hits, routes = int(verdict == "violated"), {"GET /": [1, 0, 1, 1]}
        return Digest(name, name, name, origin, verdict, 1, hits, 0, mutant, [], [], True, [], routes, None)

    origins = st.sampled_from(["here"] * 9 + ["there"])
    return st.builds(digest, st.uuids().map(str), st.sampled_from(verdicts), origins, st.booleans())


@given(st.data(), st.floats(0, 1))
def test_bad_evidence_never_improves_a_clearance(data, threshold):
    def rank():
        return RECOMMENDATIONS.index(clear(dossier, threshold, services_among(dossier.targets)).recommendation)

    weapon = Weapon(title="t", description="d", blockers=ELEVEN[:2])
    attacks, holdouts = (data.draw(st.lists(digests("held"), max_size=2)) for _ in range(2))
    dossier = Dossier(weapon, attacks, list(enumerate(holdouts)), [])
    for kind in data.draw(st.lists(st.sampled_from(["attack", "holdout", "medium", "high"]), min_size=1, max_size=5)):
        before, bad = rank(), data.draw(digests("violated", "inconclusive"))
        if kind == "holdout":
            dossier.holdouts.append((data.draw(st.integers(0, 1)), bad))
        else:
            dossier.attacks.append(bad)
        if kind in ("medium", "high"):
            dossier.findings.append(RecordedFinding(0, Finding(**finding(bad.id, kind)), bad.rounds_violated))
        assert rank() >= max(before, kind != "attack")
