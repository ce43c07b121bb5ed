from datetime import UTC, datetime, timedelta

import pytest

from gauntlet import InputError
from gauntlet.store.project import Project
from gauntlet.store.pruning import Pruned, prune
from tests.support.plans import plan, step


def scan(scan_id, days_ago=0, **cited):
    started_at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat(timespec="microseconds")
    lists = {
        kind: [{"execution_id": each, "severity": "medium"} for each in cited.get(kind, [])]
        for kind in ("findings", "leads", "accepted")
    }
    return {"scan_id": scan_id, "started_at": started_at, "verdict": "violated", "gate": "held", **lists}


def test_a_scan_is_kept_even_if_its_evidence_was_not(project):
    saved = scan("sc_1", findings=["ex_lost"])
    with Project() as opened:
        opened.scans.save(saved)
    with Project() as opened:
        assert opened.scans.get("sc_1") == saved
        with pytest.raises(InputError, match='There is no scan "sc_2"'):
            opened.scans.get("sc_2")


async def test_pruning_takes_old_scans_and_spares_what_a_kept_one_cites(execute, twin):
    a, b, c, d = [(await execute(twin, plan(step(path="/tasks")))).execution_id for _ in range(4)]
    with Project() as opened:
        with opened.database.writing() as connection:
            connection.execute("UPDATE executions SET started_at = '2001-01-01'")
        opened.scans.save(scan("sc_old", 40, findings=[a, d]))
        opened.scans.save(scan("sc_new", findings=[a, a], leads=[b], accepted=[c]))

        assert prune(opened.database, 30, dry_run=True) == prune(opened.database, 30) == Pruned(1, 1)

        assert all(opened.executions.trace(each).rounds for each in (a, b, c))
        assert opened.scans.get("sc_new")
        with pytest.raises(InputError):
            opened.scans.get("sc_old")
        assert prune(opened.database, 0) == Pruned(1, 3)


def test_an_old_scan_without_a_gate_is_gated_by_its_verdict(project):
    saved = scan("sc_1")
    del saved["gate"]
    with Project() as opened:
        opened.scans.save(saved)
        assert opened.scans.get("sc_1")["gate"] == "violated"
