"""From evidence to a clearance. It fails closed: what is unproven never passes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from gauntlet.engine.digest import Digest
from gauntlet.judge.verdicts import Verdict, worst
from gauntlet.runs.ledger import Dossier
from gauntlet.runs.records import RecordedFinding

Recommendation = Literal["pass", "conditional", "block"]
BlockerState = Verdict | Literal["unchecked"]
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

    @property
    def recommendation(self) -> Recommendation:
        return max((each.recommendation for each in self.reasons), key=RECOMMENDATIONS.index, default="pass")

    @property
    def score(self) -> float:
        return self.blockers.count("held") / len(self.blockers)

    @property
    def rationale(self) -> str:
        cleared = f"All {len(self.blockers)} blockers held, and the attacks found nothing of medium or high severity."
        return " ".join(map(str, self.reasons)) or cleared


def holdout_verdict(holdout: Digest) -> Verdict:
    return "inconclusive" if holdout.verdict == "held" and _proves_nothing(holdout) else holdout.verdict


def _proves_nothing(execution: Digest) -> bool:
    """A race with a stale token keeps any limit, and a gateway with nothing behind it refuses anyone."""
    only_errors = all(errors == answers for answers, errors, *_ in execution.routes.values())
    return only_errors or (bool(execution.idle_races) and not execution.any_success)


def unexplained(dossier: Dossier) -> list[Digest]:
    """Violated attacks that no finding cites. A finding also explains other executions of the same plan."""
    cited = {each.finding.execution_id for each in dossier.findings}
    explained = {each.plan_hash for each in dossier.attacks if each.id in cited and each.verdict == "violated"}
    return [
        each
        for each in dossier.attacks
        if each.verdict == "violated" and not each.mutant and each.plan_hash not in explained
    ]


def decisive_attacks(dossier: Dossier) -> list[Digest]:
    return [each for each in dossier.attacks if holdout_verdict(each) != "inconclusive" and not each.mutant]


def services_among(targets: Collection[tuple[str, ...]]) -> list[str]:
    """One origin for each service. Origins that any execution used together are replicas of one."""
    services: list[set[str]] = []
    for target in targets:
        apart = [each for each in services if each.isdisjoint(target)]
        services = [*apart, set(target).union(*(each for each in services if each not in apart))]
    return sorted(map(min, services))


def clear(dossier: Dossier, threshold: float, origins: Collection[str]) -> Clearance:
    """`origins` are those of the whole run."""
    verdicts: list[list[Verdict]] = [[] for _ in dossier.weapon.blockers]
    for index, holdout in dossier.holdouts:
        verdicts[index].append(holdout_verdict(holdout))
    blockers: list[BlockerState] = [worst(each) if each else "unchecked" for each in verdicts]
    reasons = [*_of_blockers(blockers, threshold), *_of_findings(dossier.findings), *_of_attacks(dossier, origins)]
    reasons.sort(key=lambda each: (each.recommendation != "block", not each.broken))
    return Clearance(blockers, reasons, threshold)


def _of_blockers(blockers: list[BlockerState], threshold: float) -> list[Reason]:
    def those(state: str) -> str:
        return _name("blocker", [index for index, each in enumerate(blockers) if each == state])

    held = blockers.count("held")
    too_few = held / len(blockers) < threshold
    gap: Recommendation = "block" if too_few else "conditional"
    share = f", so only {held} of {len(blockers)} held, under the threshold of {threshold:g}" if too_few else ""
    reasons = []
    if those("violated"):
        reasons.append(
            Reason("block", True, f"{those('violated')} did not hold", "fix the service and start a new run")
        )
    if those("unchecked"):
        reasons.append(
            Reason(gap, False, f"no holdout checked {those('unchecked')}{share}", "record a holdout for each")
        )
    if those("inconclusive"):
        mend = "check that the service is up, and start a new run"
        reasons.append(Reason(gap, False, f"a holdout was inconclusive for {those('inconclusive')}{share}", mend))
    return reasons


def _of_findings(findings: list[RecordedFinding]) -> list[Reason]:
    def those(confirmed: bool, *severities: str) -> str:
        chosen = [
            each.index for each in findings if each.confirmed == confirmed and each.finding.severity in severities
        ]
        return _name("finding", chosen)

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


def _of_attacks(dossier: Dossier, origins: Collection[str]) -> list[Reason]:
    reasons = []
    if violated := _name("violated execution", [each.id for each in unexplained(dossier)]):
        mend = "record a finding that cites each, of low severity if the plan was wrong"
        reasons.append(Reason("conditional", False, f"no finding explains {violated}", mend))
    if not decisive_attacks(dossier):
        fact = "no attack reached a verdict" if dossier.attacks else "no attack was recorded"
        reasons.append(Reason("conditional", False, fact, "execute plans with run_id and weapon_id"))
    if len(origins) > 1:
        fact = f"the run's evidence comes from the {_name('origin', sorted(origins))}"
        reasons.append(Reason("conditional", False, fact, "start a new run against one service"))
    return reasons


def _name(noun: str, items: Sequence[object]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return f"{noun}{'s' * (len(items) > 1)} {', '.join(map(str, items[:_MOST_NAMED]))}{more}" if items else ""
