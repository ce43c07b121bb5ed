"""Finds out whether the accounts that a plan signs up once last for all its rounds, or run out of credit or quota."""

import time
from collections.abc import Hashable
from dataclasses import replace

from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.site import is_an_amount
from gauntlet.scanner.track import Track
from gauntlet.scanner.trials import Trial
from gauntlet.scanner.walkthrough import Step

# The runs that an execution may have beside its rounds: controls and forced orders.
_FURTHER_RUNS = 8
_MOST_SECONDS = 3


class WearTest:
    def __init__(self) -> None:
        self._known: dict[Hashable, bool] = {}

    async def lasts(self, trial: Trial, script: Script) -> bool:
        """Where it cannot tell, it says no, since new accounts always last. Raises Stop."""
        track, rounds = trial.track, trial.rounds_needed
        if not any(track.flow.is_own(one.user) for one in script.setup):
            return True
        writes = [one for one in Script(script.steps).every_step if not one.only_reads]
        # So many runs must not use up a given user's balance, or an older stock.
        if any(one.names_an_older_resource or not track.flow.is_own(one.user) for one in writes):
            return False
        key = track, rounds, tuple((one.operation, _amounts_in(one)) for one in writes)
        if key not in self._known:
            await track.replay.go_to_its_start(trial.scenario.step, alone=True)
            self._known[key] = await _serves_alike(track, script, rounds + _FURTHER_RUNS)
            await track.replay.look_back(writes)
        return self._known[key]


async def _serves_alike(track: Track, script: Script, times: int) -> bool:
    """Sends the lanes one at a time, so many times in each direction, since any of them may win every round."""
    deadline = time.monotonic() + _MOST_SECONDS
    at, lanes = next((at, stage) for at, stage in enumerate(script.steps) if isinstance(stage, tuple))
    setup = await track.runner.probe(Script(script.setup, required=script.setup), Start())
    start, first = Start().after(setup.values, setup.cookies), dict[tuple[Step, ...], set[Step]]()
    for order in (lanes, lanes[::-1]) * times:
        run = await track.runner.probe(replace(script, setup=(), steps=[*script.steps[:at], *order], keys={}), start)
        served = first.setdefault(order, {step for step, _ in run.served})
        if served.isdisjoint(lanes) or not run.serves(*served) or time.monotonic() > deadline:
            return False
    return True


def _amounts_in(step: Step) -> tuple[object, ...]:
    return tuple(value for _, value in values_in(step.request) if is_an_amount(value))
