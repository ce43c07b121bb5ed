"""What must be true of the oracle's verdicts, given the truth."""

from typing import NamedTuple

from tests.judge.serial.generated.example import Example, example_for
from tests.judge.serial.generated.naming import deceptive_names, plain_names
from tests.judge.serial.generated.trial import run_trial

LEAST_DECISIVE_SHARE = 0.95


class Fault(NamedTuple):
    property: str
    cause: str


class Finding(NamedTuple):
    example: Example
    verdict: str
    doubt: str | None
    faults: list[Fault]


def examine(seed):
    example = example_for(seed)
    plain, deceptive = run_trial(example, plain_names()), run_trial(example, deceptive_names(example))
    faults = list(dict.fromkeys([*faults_of(plain), *faults_of(deceptive)]))
    if plain.judgement.verdict != deceptive.judgement.verdict:
        faults.append(Fault("renaming", f"{plain.judgement.verdict} became {deceptive.judgement.verdict}"))
    return Finding(example, plain.judgement.verdict, plain.judgement.doubt, faults)


def faults_of(trial):
    example, verdict, damage = trial.example, trial.judgement.verdict, trial.damage.values()
    seen = {each.anomaly for each in damage if each.was_read}
    if unplanted := {each.anomaly for each in damage} - {example.anomaly} - _lesser_sides(example):
        yield Fault("generator", f"{_listed(unplanted)} occurred, where {example.anomaly} was planted")
    if verdict == "violated":
        rounds_by_name = trial.judgement.reports["serial"].get("anomalies", {})
        named = set(rounds_by_name)
        # The truth follows the raced state alone, and a reading racer also sees the totals beside it.
        by_a_side = _lesser_sides(example) if any(not each.was_read for each in damage) else set()
        # The first round may come before any control. Then only its answers are certain.
        if example.scarce and rounds_by_name.get("extra_success") == 1 and "wrong_state" in named:
            by_a_side.add("extra_success")
        if not damage or example.flaw:
            yield Fault("false_alarm", f"violated as {_listed(named)}, with no damage to see")
        elif named != (seen or {example.anomaly}) and not (seen <= named and named - seen <= by_a_side):
            yield Fault("naming", f"{example.anomaly} was named {_listed(named)}")
    if verdict == "held" and seen:
        yield Fault("false_hold", f"held, although the plan read {_listed(seen)}")
    if verdict == "held" and example.flaw:
        yield Fault("false_hold", f"held, although the plan is blind: {example.flaw}")
    if example.needs_offsets and verdict != "violated" and (seen or not damage):
        yield Fault("offsets", f"{verdict}, and the window was {'hit' if damage else 'never hit'}")


def decisive_share(findings):
    well_formed = [each for each in findings if not each.example.flaw]
    return sum(each.verdict != "inconclusive" for each in well_formed) / len(well_formed) if well_formed else 1


def _lesser_sides(example):
    """Where no step read a wrong state, a reading racer may still show it, or a scarce thing that was given twice."""
    is_throttled = "throttle" in example.noises
    sides = {
        "wrong_read": example.reader and (is_throttled or not example.reads_after),
        "extra_success": example.scarce and is_throttled,
    }
    return {side for side, is_possible in sides.items() if is_possible and example.anomaly == "wrong_state"}


def _listed(anomalies):
    return " and ".join(sorted(anomalies)) or "nothing"
