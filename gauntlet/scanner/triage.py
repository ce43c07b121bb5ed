"""Says how grave a violation is, and which cause it belongs to, since one bug breaks many races."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from gauntlet.engine.conclusion import Execution
from gauntlet.engine.result import Difference
from gauntlet.plan.templates import names_in
from gauntlet.scanner.fingerprints import KINDS, Kind, fingerprint_of
from gauntlet.scanner.result import Severity
from gauntlet.scanner.runner import Depth
from gauntlet.scanner.trials import Trial
from gauntlet.scanner.walkthrough import Step

ONLY_ROWS = "no read shows the rows that came out wrong"
_STATE_IS_RIGHT = "the state was right afterwards"


@dataclass(frozen=True, slots=True)
class Symptom:
    anomaly: str
    # Why a careful team may well have meant it, or may not care. It is then only a lead.
    excuse: str | None = None

    @property
    def kind(self) -> Kind:
        return KINDS[self.anomaly]

    @property
    def severity(self) -> Severity:
        if self.excuse:
            return "lead"
        return "high" if self.kind == "access" or self.anomaly == "wrong_state" else "medium"

    @property
    def rank(self) -> tuple[bool, int]:
        return self.excuse is not None, list(KINDS).index(self.anomaly)


@dataclass(eq=False)
class Sighting:
    """A further race or try that a cause breaks."""

    story: str
    evidence: Execution
    trial: Trial | None = None
    # The depth at which a race broke, until it has been run as a plan that needs nothing else.
    found_at: Depth | None = None
    stands_alone: bool = True
    # Whether it then showed no more than a lead does.
    is_excused: bool = False


@dataclass(eq=False)
class RootCause:
    symptom: Symptom
    # The culprit comes first.
    operations: list[str]
    story: str
    evidence: Execution
    # None for a stranger's access.
    trial: Trial | None = None
    # Whether the scan ended before a second execution could show it.
    is_unsettled: bool = False
    # Whether it is wrong state that has yet to be read again some seconds later.
    may_still_settle: bool = False
    stands_alone: bool = True
    # What to do about it, where the usual advice for its anomaly does not fit.
    mend: str | None = None
    # The resource's kind with each field of it that the culprit sets to a fixed value.
    transitions: frozenset[Hashable] = frozenset()
    others: list[Sighting] = field(default_factory=list)
    # The operation by which it is known, where that is not one of its own.
    known_by: str | None = None

    @property
    def trials(self) -> list[Trial]:
        return list(filter(None, [self.trial, *(one.trial for one in self.others)]))

    @property
    def fingerprint(self) -> str:
        races = [trial.scenario.operations for trial in self.trials]
        anomaly = f"{self.symptom.kind} lead" if self.is_a_lead else self.symptom.anomaly
        return fingerprint_of(anomaly, races or [[self.known_by or self.culprit]])

    @property
    def executions(self) -> list[Execution]:
        return [self.evidence, *(one.evidence for one in self.others)]

    def absorb(self, other: "RootCause") -> None:
        self.add(other.operations)
        self.others += [Sighting(other.story, other.evidence, other.trial, None, other.stands_alone), *other.others]

    @property
    def culprit(self) -> str:
        return self.operations[0]

    @property
    def is_a_lead(self) -> bool:
        return self.symptom.excuse is not None

    def add(self, operations: list[str]) -> None:
        self.operations = list(dict.fromkeys([*self.operations, *operations]))


def differences_of(execution: Execution) -> list[Difference]:
    return execution.result.assertions[0].detail.differences or []


def is_shown_by_a_read(differences: list[Difference]) -> bool:
    return any(one.part == "body" or one.step.startswith("after") for one in differences)


def symptom_of(trial: Trial, execution: Execution) -> Symptom:
    serial = execution.result.serial
    seen, differences = set(serial.anomalies if serial else ["wrong_state"]), differences_of(execution)
    symptoms = []
    is_shown = is_shown_by_a_read(differences)
    if "wrong_state" in seen and any(one.part == "rows" for one in differences) and not is_shown:
        by_statuses = {"extra_success": _surplus(differences, "2", "3"), "server_error": _surplus(differences, "5")}
        seen = seen - {"wrong_state"} | {anomaly for anomaly, surplus in by_statuses.items() if surplus > 0}
        symptoms.append(Symptom("wrong_state", ONLY_ROWS))
    symptoms += [Symptom(anomaly, _excuse_for(anomaly, trial, differences)) for anomaly in seen]
    return min(symptoms, key=lambda symptom: symptom.rank)


def _surplus(differences: list[Difference], *starts: str) -> int:
    """Counts how many more of the racers' statuses start like that than in the nearest serial order."""
    return sum(more for one in differences for status, more in one.surplus.items() if status.startswith(starts))


def _excuse_for(anomaly: str, trial: Trial, differences: list[Difference]) -> str | None:
    lanes = trial.scenario.lanes
    if anomaly == "missing_success":
        return _STATE_IS_RIGHT
    if anomaly == "extra_success":
        subjects = {trial.track.flow.subject(lane) for lane in lanes}
        is_repeatable = (
            len(subjects) == 1
            and any(lane.method == "DELETE" for lane in lanes)
            and not any(lane.creates for lane in lanes)
        )
        is_repeatable |= (
            all(lane.method == "PUT" and not _is_conditional(lane, trial) for lane in lanes) and len(subjects) == 1
        )
        if is_repeatable:
            return _STATE_IS_RIGHT
        is_by_status = bool(differences) and all(one.part == "status" for one in differences)
        if is_by_status and not _surplus(differences, "3", "4", "5") and _surplus(differences, "201") <= 0:
            return "as many were served as one at a time, only with another status"
        if all(lane.answer.status == 202 for lane in lanes):
            return "a 202 only accepts the work, and the state was right afterwards"
    if anomaly == "server_error" and any(lane.method == "DELETE" for lane in lanes):
        is_one_resource = len({trial.track.flow.subject(lane) for lane in lanes}) == 1
        if is_one_resource and not any(lane.creates for lane in lanes):
            return "the resource was being deleted, and the state was right afterwards"
    return None


def _is_conditional(step: Step, trial: Trial) -> bool:
    """Tells whether it sends back something of its resource, such as an ETag or a version."""
    flow = trial.track.flow
    sent = set(flow.uses(step)) - set(flow.resources(step)) - set(names_in(flow.users[step.user].headers))
    return any(
        (giver := flow.giver(name)) and not giver.signs_in and (giver.creates or flow.resources(giver)) for name in sent
    )


def culprit_of(trial: Trial, symptom: Symptom) -> str:
    """A request that fails beside a DELETE has lost its row to that."""
    deletes = [lane for lane in trial.scenario.lanes if lane.method == "DELETE"]
    return (deletes[0] if deletes and symptom.kind == "failure" else trial.scenario.step).operation


def cause_for(
    trial: Trial, symptom: Symptom, transitions: frozenset[Hashable], causes: list[RootCause]
) -> RootCause | None:
    """Gives the known cause that explains a violation. A finding explains a lead, and a lead never a finding."""
    operations, culprit = trial.scenario.operations, culprit_of(trial, symptom)
    has_a_delete = any(lane.method == "DELETE" for lane in trial.scenario.lanes) and len(operations) > 1
    for cause in sorted(causes, key=lambda cause: cause.is_a_lead):
        if cause.trial is None or (cause.is_a_lead and not symptom.excuse):
            continue
        if cause.symptom.kind != symptom.kind and not symptom.excuse:
            continue
        # That it breaks beside another write does not explain why it breaks beside itself.
        if len(operations) == 1 < len(cause.trial.scenario.operations) and not symptom.excuse:
            continue
        if cause.culprit == culprit or set(operations) <= set(cause.operations):
            return cause
        if cause.is_a_lead:
            continue
        is_a_rival = cause.culprit in operations and (
            symptom.excuse or not has_a_delete or cause.trial.scenario.step.method == "DELETE"
        )
        if is_a_rival or not transitions.isdisjoint(cause.transitions):
            return cause
    return None
