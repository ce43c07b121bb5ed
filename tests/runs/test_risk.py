from gauntlet.engine.digest import Digest
from gauntlet.runs.clearance import clear
from gauntlet.runs.ledger import Dossier
from gauntlet.runs.risk import risk_report
from gauntlet.weapons.model import Weapon
from tests.support.loop import finding, playing
from tests.support.plans import plan, step


async def test_the_report_comes_from_what_was_executed(project):
    async with playing(project) as loop:
        first, second = [await loop.attack(plan(step("PUT", f"/ledgers/{each}"), expect=403)) for each in (17, 18)]
        crash = await loop.attack(plan(step(path="/export", query={"status": "500"})))
        await loop.record(
            finding(first, issue="Anyone writes", next_targets=["PUT /ledgers/{ledger}", "DELETE /ledgers/{id}"]),
            finding(second, "low", issue="Anyone writes"),
            finding(None, "low", issue="Odd header", is_anomaly=True),
        )
        await loop.holdout(0, plan(step(path="/hidden")))
        risk = (await loop.report())["risk_report"]
    expected = {
        "risk_level": "high",
        "confidence_score": 0.6,
        "summary": "3 attacks on 2 routes; 3 findings, 2 confirmed; 1 of 2 blockers held, 0 violated.",
        "confirmed_failures": ["Anyone writes"],
        "anomalies": ["Odd header"],
        "suspicious_patterns": [
            "Unconfirmed: Odd header",
            "GET /export answered with a 5xx",
            f"No finding explains {crash} (test)",
        ],
        "coverage": ["GET /export", "PUT /ledgers/{id}"],
        "unexplored_surfaces": ["DELETE /ledgers/{id}"],
        "failure_clusters": [{"route": "PUT /ledgers/{id}", "size": 2, "severity": "high", "finding_indexes": [0, 1]}],
    }
    assert {key: risk[key] for key in expected} == expected
    assert risk["conclusion"].startswith("block: Broken")


def test_a_timing_anomaly_is_both_slow_and_unusual():
    routes = {"GET /spike": [9, 0, 20, 900], "GET /quick": [9, 0, 1, 50], "GET /slow": [9, 0, 800, 900]}
    attack = Digest("e", "p", "h", "o", "held", 1, 0, 1, False, [], [], True, [], routes, None)
    dossier = Dossier(Weapon(title="t", description="d", blockers=["b"]), [attack], [], [])
    assert risk_report(dossier, clear(dossier, 0.9, ["o"]))["timing_anomalies"] == [
        {"route": "GET /spike", "median_ms": 20, "slowest_ms": 900, "execution_id": "e"}
    ]
