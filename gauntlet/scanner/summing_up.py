"""Fills in a scan's result from what its survey has found."""

import itertools
from collections.abc import Iterator

from gauntlet.plan.config import FOLDER
from gauntlet.plan.jsonvalue import brief
from gauntlet.scanner import given
from gauntlet.scanner.accepted import Acceptance, sort_out
from gauntlet.scanner.coverage import CoverageLedger
from gauntlet.scanner.findings import finding_of
from gauntlet.scanner.ownership.declarations import declared_route, unused
from gauntlet.scanner.result import ScanResult
from gauntlet.scanner.safety import WHAT_ALLOWS_IT
from gauntlet.scanner.survey import Survey
from gauntlet.scanner.triage import RootCause
from gauntlet.scanner.variants import Omission

_MOST_NAMED, _MOST_CHOICES = 3, 12


def sum_up(
    survey: Survey, ledger: CoverageLedger, accepted: list[Acceptance], result: ScanResult, min_coverage: float
) -> None:
    causes = sorted(survey.confirmer.causes, key=lambda cause: cause.symptom.rank)
    audits = survey.audits.values()
    rows = {
        row.operation: row
        for row in sorted((row for one in audits for row in one.rows()), key=lambda row: not row.untried)
    }
    result.access = [rows[name] for name in sorted(rows, key=lambda name: name.split(" ", 1)[::-1])]
    result.left_behind = dict(survey.left_behind)
    tried = {name for audit in audits for name in audit.tried}
    due = dict.fromkeys(name for audit in audits for name in audit.due)
    result.untried_by_strangers = untried = [name for name in due if name not in tried]
    exposed = {name for cause in causes if cause.symptom.kind == "access" for name in cause.operations}
    sort_out([finding_of(cause, exposed) for cause in _merged(causes)], accepted, result)
    if untried:
        result.warnings.append(f"Strangers did not try {some_of(untried)}. {_why_untried(survey, untried)}")
    result.warnings += [*_untried_variants(survey), *_made_up_choices(survey)]
    declared = unused(survey.sender.engine.config.scan, (row.operation for row in ledger.rows()))
    result.warnings += [f"{brief(entry)} under scan.public or scan.private fits no operation." for entry in declared]
    if result.has_one_user:
        result.warnings.append(
            f"With one user, only requests without credentials were tried as a stranger. "
            f"Add a second under `users` in {FOLDER}/config.yaml."
        )
    result.warnings += _overwrites(survey, result)
    ledger.doubts += ["it changed older data"] if result.harm else []
    if untried and (len(untried) == len(due) or 100 * (len(due) - len(untried)) < min_coverage * len(due)):
        said = f"strangers tried {len(due) - len(untried)} of the {len(due)} operations that they should"
        ledger.doubts.append(f"{said}. {_why_untried(survey, untried)}")
    ledger.doubts += [f"no plan could settle this: {story}" for audit in audits for story in audit.prover.undecided]
    known = {finding.execution_id for finding in result.accepted}
    unsettled = (cause for cause in causes if cause.is_unsettled and cause.evidence.result.execution_id not in known)
    ledger.doubts += [f"a plan for {cause.culprit} was violated, and could not be run again" for cause in unsettled]
    ledger.conclude(result, min_coverage)


def some_of(names: list[str], most: int = _MOST_NAMED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _merged(causes: list[RootCause]) -> list[RootCause]:
    """No two findings may have one fingerprint, or to accept one would accept the other."""
    found: dict[str, RootCause] = {}
    for cause in causes:
        if (first := found.setdefault(cause.fingerprint, cause)) is not cause:
            first.absorb(cause)
    return causes if len(found) == len(causes) else _merged(list(found.values()))


def _why_untried(survey: Survey, untried: list[str]) -> str:
    failures = ((name, audit.failure(name)) for name in untried for audit in survey.audits.values())
    if found := next((pair for pair in failures if pair[1]), None):
        return f"For {found[0]}, {found[1]}."
    return "The scan stopped early." if survey.stopped else "If time was short, give a larger --budget or use --only."


def _untried_variants(survey: Survey) -> Iterator[str]:
    kinds = {"It did not race": survey.unraced_variants, "Strangers did not try": survey.variants_untried_by_strangers}
    for (start, variants), gap in itertools.product(kinds.items(), Omission):
        if untried := [variant for variant in variants if variant.gap is gap]:
            operations = list(dict.fromkeys(variant.operation for variant in untried))
            choices = list(dict.fromkeys(variant.choice for variant in untried if variant.choice))
            examples = some_of(choices, _MOST_CHOICES) or "another value of a parameter"
            mend = "" if gap is Omission.UNFINISHED else " To test one, give it under scan.values, or in a recording."
            if gap is Omission.UNSAFE and not all(track.permits.may_refer for track in survey.tracks):
                mend = f" With --database or --disposable, it tries more of them.{mend}"
            yield f"{start} every variant of {some_of(operations)}, such as {examples}. {gap.value}{mend}"


def _made_up_choices(survey: Survey) -> list[str]:
    pairs = dict.fromkeys(pair for track in survey.tracks for pair in track.made_up_choices(survey.schedule.tested))
    if not (fields := [pair for pair in pairs if not survey.confirmer.is_broken(pair[0])]):
        return []
    operation, name = fields[0]
    allowing = "" if all(track.permits.may_refer for track in survey.tracks) else f", or {WHAT_ALLOWS_IT}"
    return [
        f"It raced {some_of([' with a made-up '.join(pair) for pair in fields])}, since the recorded word may be a "
        f"secret or name older data. To test what that word does, give {given.hint(operation, [name])}{allowing}."
    ]


def _overwrites(survey: Survey, result: ScanResult) -> list[str]:
    """Tells of a stranger's updates and deletes that are no finding and no lead."""
    shown = (*result.findings, *result.leads, *result.accepted)
    told = {name for finding in shown if finding.anomaly.startswith("foreign") for name in finding.operations}
    served = dict.fromkeys(name for audit in survey.audits.values() for name in audit.overwrites())
    config = survey.sender.engine.config.scan
    if not (silent := [name for name in served if name not in told and declared_route(config, name) is not False]):
        return []
    return [
        f"A stranger was served {some_of(silent)} on the owner's things. Check that the service means to allow that."
    ]
