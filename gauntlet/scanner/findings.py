"""Words a cause as a finding: what happened, and the usual mend."""

import re
from typing import Any

from gauntlet.judge.serial.anomalies import NARROWED
from gauntlet.plan.jsonvalue import brief
from gauntlet.scanner.markers import markers_in
from gauntlet.scanner.result import ScanFinding
from gauntlet.scanner.triage import Cause, rounds_needed
from gauntlet.scanner.trials import Trial

_OUTCOMES = {
    "wrong_state": "what is read afterwards fits no one-at-a-time order",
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
    "foreign_read": "Give this route the same check of ownership.",
    "foreign_write": "Check ownership of every thing that this route names, before it writes.",
}
_FOR_KEYS = "Store the idempotency key under a unique constraint, in the transaction that does the work."
_NARROWED = f" ({NARROWED})"
_MOST_FIELDS, _LONGEST = 2, 80
_FOR_FIELDS = "Write only the fields that were sent, or lock the row from the read to the write."


def finding_of(cause: Cause, name: str) -> ScanFinding:
    trial, anomaly = cause.trials[0], cause.anomaly
    mend = _FOR_FIELDS if (trial.shape, anomaly) == ("fields", "wrong_state") else _MENDS[anomaly]
    if (
        anomaly == "wrong_state"
        and trial.shape == "twice"
        and "{$round_uuid}" in str(trial.tested[0].request.get("headers"))
    ):
        mend = _FOR_KEYS
    sentences = [trial.story if trial.anomaly else _what_happened(cause, trial), _reservation(cause)]
    return ScanFinding(
        id=name,
        anomaly=anomaly,
        operations=cause.operations,
        summary=" ".join([*(f"{each}." for each in sentences if each), mend]),
        execution_id=cause.evidence.result.execution_id,
        rounds=rounds_needed(trial),
    )


def _what_happened(cause: Cause, trial: Trial) -> str:
    detail = cause.evidence.result.assertions[0].detail
    actual, expected = (each if isinstance(each, dict) else {} for each in (detail.actual, detail.expected))
    # Which ids were equal is also said in fewer words.
    names = [each for each in actual if "<generated>" not in str(actual[each])[:14]] or list(actual)
    differences = dict.fromkeys(_difference(each, actual[each], expected.get(each), trial) for each in names)
    fields = "; ".join(list(differences)[:_MOST_FIELDS])
    hits = sum(each.result.rounds.violated for each in trial.violations)
    return f"{trial.story}, and in {hits} of {hits + trial.rounds_held} rounds {_OUTCOMES[cause.anomaly]}: {fields}"


def _difference(name: str, actual: Any, expected: Any, trial: Trial) -> str:
    found, wanted = _told(actual, trial), _told(expected, trial)
    if name.endswith(_NARROWED) and [] in (actual, expected):
        return f"{_spelt(name.removesuffix(_NARROWED), trial)} {f'also has {found}' if actual else f'lacks {wanted}'}"
    is_its_fellows = found == wanted and found.startswith("what ")
    return f"{_spelt(name, trial)} is {found}, not {'what another sent' if is_its_fellows else wanted}"


def _told(value: Any, trial: Trial) -> str:
    """A marker means nothing to the reader, and who sent it does."""
    text = value if isinstance(value, str) else ""
    sends = (each for each in trial.script.sends.values() if any(one in text for one in markers_in(each.written)))
    senders = list(dict.fromkeys(each.recipe.operation for each in sends))
    if len(senders) == 1 and len(text) < _LONGEST:
        return f"what {'one ' * (senders[0] in trial.operations)}{senders[0]} sent"
    return brief(value, _LONGEST)


def _spelt(name: str, trial: Trial) -> str:
    """A field of the oracle's, without the plan's names for its steps."""
    if found := re.fullmatch(r"(after(?:_\d+)?)[. ]??([^(]*?)( \(.*)?", name):
        return f"{found[2].lstrip('. ') or 'the body'} of {trial.reads.get(found[1], found[1])}{found[3] or ''}"
    if found := re.fullmatch(r"step \d+\[(\d+)\] (.*)", name):
        return f"the {found[2]} of {trial.tested[min(int(found[1]), len(trial.tested) - 1)].operation}"
    return name


def _reservation(cause: Cause) -> str | None:
    if cause.may_still_settle:
        return "The scan was stopped before it could see whether that is still so some seconds later"
    if cause.trials[0].may_be_meant:
        return "It is only a lead, since the service may mean to allow that"
    if cause.is_harmless:
        return "It is only a lead, since the state was right afterwards"
    if cause.is_unsettled:
        return "It is only a lead, since no second execution came to a verdict"
    return None if cause.is_reproduced else "It is only a lead, since further executions did not show it"
