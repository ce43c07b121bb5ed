"""Sorts violated trials by their cause, since one bug breaks many plans."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from gauntlet.engine.conclusion import Execution
from gauntlet.judge.serial.anomalies import ANOMALIES
from gauntlet.judge.statistics import rounds_to_reproduce
from gauntlet.plan.jsonvalue import as_text
from gauntlet.scanner.differences import STATUS
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.trials import Trial

_GRAVEST_FIRST = (
    "foreign_write",
    "foreign_read",
    "wrong_state",
    "extra_success",
    "wrong_read",
    "no_answer",
    "server_error",
    "missing_success",
)
_DAMAGE = {"wrong_state", "extra_success"}
_FAILURES = {"server_error", "no_answer"}
_FEWEST_ROUNDS, _MOST_ROUNDS = 10, 200
_LEAST_WORDS_OF_AN_ERROR = 3
_SAYING_NOTHING = re.compile(
    r"(?i)https?://\S+|\b(?:internal|server|error|message|detail|url|status|code|an|unexpected|occurred|something|went|wrong)\b"
)


@dataclass(frozen=True, slots=True)
class Cause:
    culprit: str
    # The best evidence comes first.
    trials: list[Trial]

    @property
    def evidence(self) -> Execution:
        return evidence_of(self.trials[0])

    @property
    def anomaly(self) -> str:
        return anomalies_of(self.trials[0], self.evidence)[0]

    @property
    def operations(self) -> list[str]:
        return list(dict.fromkeys([self.culprit, *(name for each in self.trials for name in each.operations)]))

    @property
    def is_reproduced(self) -> bool:
        return is_reproduced(self.trials[0])

    @property
    def is_harmless(self) -> bool:
        return is_harmless(self.trials[0])

    @property
    def is_a_lead(self) -> bool:
        return self.is_harmless or not self.is_reproduced

    @property
    def may_still_settle(self) -> bool:
        """Whether it is a finding of wrong state that has not been read again some seconds later."""
        return self.anomaly == "wrong_state" and not (self.is_a_lead or self.trials[0].was_left_to_settle)

    @property
    def is_unsettled(self) -> bool:
        """Whether it would be a finding if it were seen again, and nobody has looked."""
        return not (self.is_harmless or self.is_reproduced or any(each.second_looks for each in self.trials))


def causes_of(trials: Iterable[Trial]) -> list[Cause]:
    """The gravest first."""
    violated = sorted((each for each in trials if each.violations), key=_rank)
    races = [each for each in violated if not each.anomaly]
    blamed = _culprits([each for each in races if not is_harmless(each)])
    blamed |= {each: each.tested[0] for each in violated if each not in blamed}
    groups: dict[tuple[str, Hashable], list[Trial]] = defaultdict(list)
    for each in violated:
        groups[blamed[each].operation, each.anomaly].append(each)
    merged: dict[Hashable, Cause] = {}
    for (operation, _), group in groups.items():
        likeness = _likeness(group[0], blamed[group[0]])
        merged.setdefault(likeness, Cause(operation, [])).trials.extend(group)
    return list(merged.values())


def anomalies_of(trial: Trial, execution: Execution) -> list[str]:
    """The gravest first."""
    serial = execution.result.serial
    return [trial.anomaly] if trial.anomaly else sorted(serial.anomalies if serial else ANOMALIES[:1], key=_gravity)


def evidence_of(trial: Trial) -> Execution:
    """Of the gravest anomaly that was seen twice, if any was."""
    ranked = sorted(trial.violations, key=lambda each: _gravity(anomalies_of(trial, each)[0]))
    return next((each for each in ranked if _is_seen_again(trial, each)), ranked[0])


def is_reproduced(trial: Trial) -> bool:
    return any(_is_seen_again(trial, each) for each in trial.violations)


def is_harmless(trial: Trial) -> bool:
    """Whether a careful team may well have meant it."""
    seen = set(anomalies_of(trial, evidence_of(trial))) - {"missing_success"}
    if all(each.method == "DELETE" or (each.method == "PUT" and not each.is_conditional) for each in trial.tested):
        seen -= {"extra_success"}
    return trial.may_be_meant or not seen


def rounds_needed(trial: Trial) -> int:
    if trial.anomaly:
        return 1
    hits = sum(each.result.rounds.violated for each in trial.violations)
    return min(max(rounds_to_reproduce(hits, hits + trial.rounds_held), _FEWEST_ROUNDS), _MOST_ROUNDS)


def _is_seen_again(trial: Trial, execution: Execution) -> bool:
    gravest = anomalies_of(trial, execution)[0]
    alike = _DAMAGE if gravest == "extra_success" else {gravest}
    return any(each is not execution and not alike.isdisjoint(anomalies_of(trial, each)) for each in trial.violations)


def _gravity(anomaly: str) -> int:
    return _GRAVEST_FIRST.index(anomaly)


def _rank(trial: Trial) -> tuple[bool, bool, int, bool, int]:
    gravity = _gravity(anomalies_of(trial, evidence_of(trial))[0])
    return is_harmless(trial), not is_reproduced(trial), gravity, len(trial.operations) > 1, len(trial.script.sends)


def _culprits(races: list[Trial]) -> dict[Trial, Recipe]:
    """An operation that breaks against itself is blamed for its pairs. Then, the one in the most of the rest."""
    blamed = {each: each.tested[0] for each in races if len(each.operations) == 1}
    alone = {recipe.operation for trial, recipe in blamed.items() if is_reproduced(trial) or not trial.second_looks}
    rest = []
    for trial in (each for each in races if each not in blamed):
        deletes = [each for each in trial.tested if each.method == "DELETE"]
        suspects = [each for each in trial.tested if each.operation in alone]
        if deletes and _FAILURES.issuperset(anomalies_of(trial, evidence_of(trial))):
            blamed[trial] = min(deletes, key=lambda each: len(each.things))
        elif suspects:
            blamed[trial] = min(suspects, key=lambda each: each not in deletes)
        elif spoiler := _spoiler(trial):
            blamed[trial] = spoiler
        else:
            rest.append(trial)
    counts = Counter(name for each in rest for name in each.operations)
    known = {each.operation for each in blamed.values()}
    for trial in rest:
        blamed[trial] = min(
            trial.tested,
            key=lambda each: (
                each.operation not in known,
                -counts[each.operation],
                each.method != "DELETE",
                each.operation,
            ),
        )
    return blamed


def _spoiler(trial: Trial) -> Recipe | None:
    """Where what one write did is gone, the other has written over it."""
    differences = evidence_of(trial).result.assertions[0].detail.differences or ()
    wrong = {STATUS if one.part == "status" else one.path for one in differences if one.step.startswith("after")}
    victims = [each for each in trial.tested if any(wrong & fields.keys() for fields in each.footprint.values())]
    return next(each for each in trial.tested if each not in victims) if len(victims) == 1 else None


def _likeness(trial: Trial, culprit: Recipe) -> Hashable:
    """The same for two routes to one handler, and for one error wherever it comes out."""
    evidence = evidence_of(trial)
    anomaly = anomalies_of(trial, evidence)[0]
    if anomaly == "server_error" and (words := _error_in(evidence)):
        return words, is_harmless(trial), is_reproduced(trial)
    return culprit.method, culprit.topic, anomaly, is_harmless(trial)


def _error_in(execution: Execution) -> tuple[str, ...]:
    """Its words, if they say more than that something failed."""
    answers = filter(None, (each["response"] for each in execution.result.steps))
    text = next(
        (as_text(each["body"]) for each in answers if each["status_code"] >= 500 and isinstance(each["body"], dict)), ""
    )
    words = tuple(re.findall(r"\b[A-Za-z_]+\b", _SAYING_NOTHING.sub("", text)))
    return words if len(words) >= _LEAST_WORDS_OF_AN_ERROR else ()
