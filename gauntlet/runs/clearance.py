"""From evidence to a clearance. It fails closed: what is unproven never passes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from gauntlet.runs.ledger import Dossier
from gauntlet.runs.records import RecordedFinding
from gauntlet.runs.standing import BlockerState, blocker_states, decisive_attacks, dismissals, misfits, unexplained
from gauntlet.runs.targets import service_at

Recommendation = Literal["pass", "conditional", "block"]
RECOMMENDATIONS: tuple[Recommendation, ...] = ("pass", "conditional", "block")
DEFAULT_THRESHOLD = 0.9
_MOST_NAMED = 8


@dataclass(frozen=True, slots=True)
class Reason:
    recommendation: Recommendation
    # Shown to be wrong, as against not shown to be right.
    broken: bool
    fact: str
    mend: str

    def __str__(self) -> str:
        return f"{'Broken' if self.broken else 'Unproven'}: {self.fact}. To clear it, {self.mend}."


@dataclass(frozen=True, slots=True)
class Clearance:
    blockers: list[BlockerState]
    reasons: list[Reason]
    threshold: float
    # By a blocker's index: why it does not apply.
    not_applicable: dict[int, str]
    dismissed: list[str]

    @property
    def recommendation(self) -> Recommendation:
        return max((each.recommendation for each in self.reasons), key=RECOMMENDATIONS.index, default="pass")

    @property
    def score(self) -> float:
        return _share(self.blockers)

    @property
    def rationale(self) -> str:
        which = " that apply" if self.not_applicable else ""
        held = self.blockers.count("held")
        cleared = f"All {held} blockers{which} held, and the attacks found nothing of medium or high severity."
        return " ".join([*(map(str, self.reasons) if self.reasons else [cleared]), *self.caveats])

    @property
    def caveats(self) -> list[str]:
        """What the clearance takes on a role's word."""
        said = [f"Blocker {index} does not apply: {why.rstrip('.')}." for index, why in self.not_applicable.items()]
        return said + [f"Dismissed as a plan's own mistake: {named('execution', self.dismissed)}."] * bool(
            self.dismissed
        )


def services_among(targets: Collection[tuple[str, ...]]) -> list[str]:
    """One origin for each service. Origins that any execution used together are replicas of one."""
    services: list[set[str]] = []
    for target in targets:
        apart = [each for each in services if each.isdisjoint(target)]
        services = [*apart, set(target).union(*(each for each in services if each not in apart))]
    return sorted(map(min, services))


def clear(dossier: Dossier, threshold: float, origins: Collection[str], meant: Sequence[str] = ()) -> Clearance:
    """`origins` are those of the whole run, and `meant` has the URLs of its Target."""
    blockers = blocker_states(dossier)
    reasons = [
        *_of_blockers(dossier, blockers, threshold),
        *_of_findings(dossier.findings),
        *_of_attacks(dossier, blockers, origins),
        *_of_the_target(dossier, meant),
    ]
    reasons.sort(key=lambda each: (each.recommendation != "block", not each.broken))
    exempt = {index: dossier.exemptions[index] for index, each in enumerate(blockers) if each == "not_applicable"}
    return Clearance(blockers, reasons, threshold, exempt, [each.execution_id for each in dismissals(dossier)])


def _applying(blockers: list[BlockerState]) -> int:
    return len(blockers) - blockers.count("not_applicable")


def _share(blockers: list[BlockerState]) -> float:
    return blockers.count("held") / (_applying(blockers) or 1)


def _of_blockers(dossier: Dossier, blockers: list[BlockerState], threshold: float) -> list[Reason]:
    def those(state: str) -> str:
        return named("blocker", [index for index, each in enumerate(blockers) if each == state])

    if not (applying := _applying(blockers)):
        return [Reason("conditional", False, "no blocker applies", "start a run without this weapon")]
    held, too_few = blockers.count("held"), _share(blockers) < threshold
    gap: Recommendation = "block" if too_few else "conditional"
    share = f", so only {held} of {applying} held, under the threshold of {threshold:g}" if too_few else ""
    reasons = []
    if those("violated"):
        reasons.append(
            Reason("block", True, f"{those('violated')} did not hold", "fix the service and start a new run")
        )
    if those("unchecked"):
        missing = [(index, each) for index, each in dossier.holdouts if blockers[index] == "unchecked"]
        why = [f"; {each.id} does not count: {misfits(dossier.weapon, index, each)[0]}" for index, each in missing[:1]]
        mend = "record a holdout for each" + "".join(why)
        reasons.append(Reason(gap, False, f"no holdout checked {those('unchecked')}{share}", mend))
    if those("inconclusive"):
        mend = "see that the service is up and serves some request in the plan's `steps`, and start a new run"
        reasons.append(Reason(gap, False, f"a holdout was inconclusive for {those('inconclusive')}{share}", mend))
    return reasons


def _of_findings(findings: list[RecordedFinding]) -> list[Reason]:
    def those(confirmed: bool, *severities: str) -> str:
        chosen = [
            each.index for each in findings if each.confirmed == confirmed and each.finding.severity in severities
        ]
        return named("finding", chosen)

    fix = "fix the service, replay the findings and start a new run"
    reasons = []
    if high := those(True, "high"):
        reasons.append(Reason("block", True, f"the evidence confirms {high}, of high severity", fix))
    if medium := those(True, "medium"):
        reasons.append(Reason("conditional", True, f"the evidence confirms {medium}, of medium severity", fix))
    if doubtful := those(False, "medium", "high"):
        mend = "write a plan whose assertions decide it, in a new run"
        reasons.append(Reason("conditional", False, f"no trace confirms {doubtful}", mend))
    return reasons


def _of_attacks(dossier: Dossier, blockers: list[BlockerState], origins: Collection[str]) -> list[Reason]:
    reasons = []
    if violated := named("violated execution", [each.id for each in unexplained(dossier)]):
        mend = "record a finding that cites each, or dismiss it if the plan was wrong"
        reasons.append(Reason("conditional", False, f"no finding explains {violated}", mend))
    decisive = decisive_attacks(dossier)
    applying = (index for index, state in enumerate(blockers) if state != "not_applicable")
    if not decisive:
        fact = "no attack reached a verdict" if dossier.attacks else "no attack was recorded"
        reasons.append(Reason("conditional", False, fact, "execute plans with run_id and weapon_id"))
    elif any("race" in dossier.weapon.needs(each) for each in applying) and not any(
        "race" in each.pressure for each in decisive
    ):
        fact = "no attack with a race reached a verdict"
        reasons.append(Reason("conditional", False, fact, "execute a plan with a race, with run_id and weapon_id"))
    if len(origins) > 1:
        fact = f"the run's evidence comes from the {named('origin', sorted(origins))}"
        reasons.append(Reason("conditional", False, fact, "start a new run against one service"))
    return reasons


def _of_the_target(dossier: Dossier, meant: Sequence[str]) -> list[Reason]:
    services = set(map(service_at, meant))
    astray = sorted({each[0] for each in dossier.targets if services.isdisjoint(map(service_at, each))})
    if not (meant and astray):
        return []
    fact = f"evidence comes from the {named('origin', astray)}, and the Target is {meant[0]}"
    return [Reason("conditional", False, fact, "start a new run, and send every plan to its Target")]


def named(noun: str, items: Sequence[object]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return f"{noun}{'s' * (len(items) > 1)} {', '.join(map(str, items[:_MOST_NAMED]))}{more}" if items else ""
