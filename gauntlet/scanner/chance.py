"""A service may leave something to chance, and so seldom that no control of an execution meets it."""

import re

from gauntlet.scanner.bench import Bench
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.trials import Trial

# Runs, as a multiple of the rounds that one violation took. Chance of that rate shows in 98 of 100 such tries.
_PATIENCE, _MOST_RUNS = 4, 200
_FIELD = re.compile(r"(after(?:_\d+)?)\.([\w.-]+)")


async def fields_left_to_chance(trial: Trial, bench: Bench) -> list[str]:
    """Those of its last violation, if they also come out so one request at a time. Raises Stop.

    Only a rare difference is in doubt, and only in fields that the writes were not seen to change.
    """
    actual = trial.violations[-1].result.assertions[0].detail.actual
    hits = sum(each.result.rounds.violated for each in trial.violations)
    if trial.anomaly or trial.shape == "fields" or hits > trial.rounds_held or not isinstance(actual, dict):
        return []
    seen = {(found[1], found[2]): value for name, value in actual.items() if (found := _FIELD.fullmatch(name))}
    written = {path for each in trial.tested for fields in each.footprint.values() for path in fields}
    if not seen or len(seen) < len(actual) or any(path in written for _, path in seen):
        return []
    for _ in range(min(_PATIENCE * (hits + trial.rounds_held) // hits, _MOST_RUNS)):
        outcome = await bench.probe(trial.script.one_at_a_time())
        reads = {send.keys.get("id"): each.response for send, each in outcome.exchanges.items()}
        fields = {step: fields_of(response.body) for step, response in reads.items() if response}
        if not outcome.halt and all(fields.get(step, {}).get(path) == value for (step, path), value in seen.items()):
            return list(dict.fromkeys(path for _, path in seen))
    return []
