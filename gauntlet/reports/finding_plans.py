"""The plan that reproduces a run's finding, as the exports and the pages show it."""

import re

from gauntlet.plan.steps import Written
from gauntlet.runs.ledger import Run
from gauntlet.runs.own_assertions import OwnAssertions
from gauntlet.runs.records import RecordedFinding
from gauntlet.store.project import Project
from gauntlet.weapons.model import Weapon
from gauntlet.weapons.shield import Shield


def plan_of_a_finding(project: Project, run: Run, weapon: Weapon, recorded: RecordedFinding) -> tuple[Written, str]:
    """Gives it without any blocker's wording, and the name of its file, which `gauntlet run` would skip if hidden."""
    plan = OwnAssertions(project, recorded.finding).plan | {"goal": recorded.finding.issue}
    return Shield(run.weapons.values()).cover(plan), re.sub(r"^\.", "_", f"{weapon.id}_{recorded.index}")
