"""Words a cause as a finding: what happened, and the usual mend."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from gauntlet.engine.result import Difference
from gauntlet.engine.summary import hit_rate
from gauntlet.plan.jsonvalue import brief
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.markers import PREFIX, is_marker
from gauntlet.scanner.result import ScanFinding, ScanPlan
from gauntlet.scanner.state.protocol import lane_name, read_name
from gauntlet.scanner.triage import RootCause, Sighting, differences_of
from gauntlet.scanner.trials import Trial
from gauntlet.scanner.walkthrough import Step

_OUTCOMES = {
    "wrong_state": "the state afterwards fits no one-at-a-time order",
    "extra_success": "more of them are served than in any one-at-a-time order",
    "wrong_read": "one sees what no one-at-a-time order shows",
    "no_answer": "one gets no answer",
    "missing_success": "one is refused that every one-at-a-time order serves",
    "server_error": "one gets a server error, which none does one at a time",
}
_MENDS = {
    "wrong_state": "Read, check and write in one transaction that locks the row, or make it one conditional UPDATE.",
    "extra_success": "Make the check and the write one step: a unique constraint, a conditional UPDATE or a row lock.",
    "wrong_read": "Make the change in one transaction.",
    "no_answer": "Take locks in one order, and give them a timeout.",
    "missing_success": "If losers are meant to be refused, answer 409.",
    "server_error": "Catch the conflict or the missing row, and answer 409 or 404.",
}
_FOR_KEYS = "Store the idempotency key under a unique constraint, in the transaction that does the work."
_FOR_FIELDS = "Write only the fields that were sent, or lock the row from the read to the write."
_FOR_MIRRORS = "If that is a deadlock, lock the rows in one order, such as that of their ids."
_MOST_FIELDS, _LONGEST = 2, 80


def finding_of(cause: RootCause, exposed: Container[str]) -> ScanFinding:
    """`exposed` has the operations for which the scan reports a stranger's access."""
    trial, symptom = cause.trial, cause.symptom
    sentences = [_what_happened(cause, trial) if trial else cause.story, *_reservations(cause)]
    return ScanFinding(
        id="",
        fingerprint=cause.fingerprint,
        anomaly=symptom.anomaly,
        severity=symptom.severity,
        operations=cause.operations,
        summary=" ".join([*(f"{sentence}." for sentence in sentences), _mend(cause)]),
        mend=_mend(cause),
        other_plans=[_plan_of(one, exposed) for one in cause.others if not (one.is_excused or cause.is_a_lead)],
        **_plan_of(cause, exposed).model_dump(),
    )


def _plan_of(seen: RootCause | Sighting, exposed: Container[str]) -> ScanPlan:
    serial = seen.evidence.result.serial
    return ScanPlan(
        story=seen.story,
        execution_id=seen.evidence.result.execution_id,
        rounds=seen.trial.rounds_needed if seen.trial else 1,
        stands_alone=seen.stands_alone,
        strangers=_strangers_in(seen.trial, exposed) if seen.trial else [],
        contested=serial is not None and serial.is_contested,
    )


def _strangers_in(trial: Trial, exposed: Container[str]) -> list[int]:
    """Gives the lanes in which the scan has a second user send an exposed operation on what somebody else made."""
    flow, scenario = trial.track.flow, trial.scenario
    return [
        index
        for index, lane in enumerate(dict.fromkeys(scenario.lanes))
        if lane.operation in exposed and lane.model and lane.user != scenario.step.user
        if any(giver.user != lane.user for giver in flow.givers_for(lane))
    ]


def _mend(cause: RootCause) -> str:
    scenario, symptom = cause.trial and cause.trial.scenario, cause.symptom
    if scenario and scenario.shape == "mirror" and symptom.kind == "failure":
        return _FOR_MIRRORS
    if scenario and symptom.kind == "damage":
        has_a_key = any("idempoten" in name.lower() for name in scenario.step.request.get("headers", ()))
        if has_a_key and len(set(scenario.lanes)) == 1:
            return _FOR_KEYS
        if scenario.shape == "two fields":
            return _FOR_FIELDS
    return cause.mend or _MENDS[symptom.anomaly]


def _what_happened(cause: RootCause, trial: Trial) -> str:
    result, names = cause.evidence.result, _operations_by_id(trial) | _senders_of_markers(trial)
    # What an answer shows tells more than a row does, and which ids were equal tells least.
    differences = sorted(
        differences_of(cause.evidence), key=lambda one: (one.part == "rows", "<generated" in str(one.actual)[:14])
    )
    fields = "; ".join(list(dict.fromkeys(_told(one, names) for one in differences))[:_MOST_FIELDS])
    often = hit_rate(result).in_words
    return f"{cause.story}, and in {often} {_OUTCOMES[cause.symptom.anomaly]}{f': {fields}' if fields else ''}"


def _operations_by_id(trial: Trial) -> dict[str, str]:
    lanes = {lane_name(index): lane.operation for index, lane in enumerate(dict.fromkeys(trial.scenario.lanes))}
    return lanes | _names_of_reads(trial.last_reads)


def _names_of_reads(reads: Sequence[Step]) -> dict[str, str]:
    """Tells the reads of one operation apart by their users, and those of one user by their ids in the plan."""
    operations, alike = Counter(one.operation for one in reads), Counter((one.operation, one.user) for one in reads)
    names = {}
    for index, read in enumerate(reads):
        count, step = alike[read.operation, read.user], read_name(index)
        whose = f"{read.user}'s " if operations[read.operation] > count else ""
        names[step] = whose + read.operation + (f' (step "{step}")' if count > 1 else "")
    return names


def _senders_of_markers(trial: Trial) -> dict[str, str]:
    flow, lanes = trial.track.flow, trial.scenario.lanes
    senders = {step: f"one {'mutation' if step.is_graphql else step.request['method']}" for step in lanes} | {
        step: step.operation for step in flow.slice(lanes)
    }
    sent = ((value, sender) for step, sender in senders.items() for _, value in values_in(flow.request_of(step)))
    return {value: f"what {sender} sent" for value, sender in sent if is_marker(value)}


def _told(difference: Difference, names: dict[str, str]) -> str:
    source = names.get(difference.step if difference.lane is None else lane_name(difference.lane), difference.step)
    if difference.part == "rows":
        what = f"the table {difference.table}" + (f" ({difference.path})" if difference.path else "")
    else:
        what = f"{'the status' if difference.part == 'status' else difference.path or 'the body'} of {source}"
    if [] in (difference.actual, difference.expected):
        verb = "also has" if difference.actual else "lacks"
        return f"{what} {verb} {_value(difference.actual or difference.expected, names)}"
    found, wanted = _value(difference.actual, names), _value(difference.expected, names)
    is_anothers = found == wanted and _is_a_marker(difference.actual)
    return f"{what} is {found}, not {'what another sent' if is_anothers else wanted}"


def _value(value: Any, senders: dict[str, str]) -> str:
    """A marker means nothing to the reader."""
    return senders.get(value, "what one request sent") if _is_a_marker(value) else brief(value, _LONGEST)


def _is_a_marker(value: Any) -> bool:
    return isinstance(value, str) and len(value) < _LONGEST and value.lower().startswith(PREFIX)


def _reservations(cause: RootCause) -> list[str]:
    if cause.symptom.excuse:
        return [f"It is only a lead, since {cause.symptom.excuse}"]
    said = []
    if cause.may_still_settle:
        said.append("The scan was stopped before it could see whether that is still so some seconds later")
    if not cause.stands_alone:
        said.append(
            "It showed twice in the state that your tests had reached, but its plan cannot make that state by itself"
        )
    return said
