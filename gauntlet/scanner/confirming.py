"""Turns violations into causes. A finding must show again, where it can in a plan that needs nothing else."""

import asyncio
from collections.abc import Hashable
from dataclasses import replace

from gauntlet.engine.conclusion import Execution
from gauntlet.scanner import copies
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.events import Decided, Found, Tell
from gauntlet.scanner.layout import Script
from gauntlet.scanner.model import Miss
from gauntlet.scanner.runner import Depth, RaceOutcome, RaceScript
from gauntlet.scanner.site import choices_of
from gauntlet.scanner.state.protocol import read_name
from gauntlet.scanner.triage import (
    ONLY_ROWS,
    RootCause,
    Sighting,
    Symptom,
    cause_for,
    culprit_of,
    differences_of,
    symptom_of,
)
from gauntlet.scanner.trials import SECONDS_FOR_A_RACE, Trial
from gauntlet.scanner.walkthrough import Scenario
from gauntlet.scanner.wear import WearTest

# A read model may lag behind. Wrong state is a finding only if it is still wrong after this long.
SECONDS_TO_SETTLE = 5.0
_FEWEST_BURSTS, _MOST_BURSTS = 5, 50
# Runs, as a multiple of the bursts that one violation took. Chance of that rate shows in 98 of 100 such tries.
_PATIENCE, _MOST_RUNS = 4, 200
_UNSETTLED = "no second execution came to a verdict"
_NOT_AGAIN = "further executions did not show it"


class Confirmer:
    """All its work raises Stop."""

    def __init__(self, tell: Tell) -> None:
        self._tell = tell
        self.causes: list[RootCause] = []
        self._wear = WearTest()
        # By execution, the scripts of the plans whose accounts are not yet known to last for all their rounds.
        self._scripts: dict[str, Script] = {}

    def is_broken(self, operation: str) -> bool:
        findings = (cause for cause in self.causes if not cause.is_a_lead and cause.trial)
        return any(cause.symptom.kind == "damage" and self._breaks_alone(cause, operation) for cause in findings)

    def _breaks_alone(self, cause: RootCause, operation: str) -> bool:
        assert cause.trial
        return operation in cause.operations and (
            cause.trial.scenario.operations == [operation] or bool(cause.transitions)
        )

    def explains(self, scenario: Scenario) -> bool:
        return any(map(self.is_broken, scenario.operations))

    def add(self, cause: RootCause) -> None:
        self.causes.append(cause)
        self._tell(Found(cause.symptom.severity, cause.symptom.anomaly, cause.culprit))

    async def follow_up(self, trial: Trial, first: Execution, found_at: Depth) -> None:
        symptom = symptom_of(trial, first)
        # A race that was judged by its rows alone may show more to a read.
        is_unread = trial.is_rewound and any(one.part == "rows" for one in differences_of(first))
        feared = Symptom("wrong_state") if is_unread else symptom
        if await self._joins_a_cause(trial, feared, Sighting(trial.scenario.story, first, trial, found_at, False)):
            return
        if feared.excuse:
            self.add(self._cause(trial, symptom, first))
            return
        cause = self._cause(trial, replace(feared, excuse=_UNSETTLED), first)
        cause.is_unsettled = True
        self.causes.append(cause)
        if not trial.is_rewound and (fields := await self._left_to_chance(trial, first)):
            self._tell(Decided(f"{', '.join(fields)} also comes out so with one request at a time, and is ignored"))
            trial.ignored += fields
            self.causes.remove(cause)
            return
        again = await self._show_again(trial, feared, first, found_at)
        self.causes.remove(cause)
        if again is None:
            cause.symptom, cause.is_unsettled = replace(symptom, excuse=symptom.excuse or _NOT_AGAIN), False
        elif isinstance(again, Miss):
            cause.symptom, cause.is_unsettled = (
                replace(symptom, excuse=symptom.excuse or _UNSETTLED),
                not symptom.excuse,
            )
        else:
            cause = again
        sighting = Sighting(cause.story, cause.evidence, trial, None, cause.stands_alone)
        if not await self._joins_a_cause(trial, cause.symptom, sighting):
            cause.transitions = await self._transitions(trial, cause.evidence)
            if not cause.is_a_lead:
                self.causes = [
                    old
                    for old in self.causes
                    if not (
                        old.is_a_lead
                        and old.trial
                        and old.culprit == cause.culprit
                        and old.symptom.kind == cause.symptom.kind
                    )
                ]
            self.add(cause)

    async def _joins_a_cause(self, trial: Trial, symptom: Symptom, sighting: Sighting) -> bool:
        if cause := cause_for(trial, symptom, await self._transitions(trial, sighting.evidence), self.causes):
            if cause.is_a_lead == bool(symptom.excuse):
                cause.add(trial.scenario.operations)
                cause.others += [] if _likeness(trial) in map(_likeness, cause.trials) else [sighting]
            self._tell(Decided(f"That has the same cause as the {cause.symptom.anomaly} in {cause.culprit}"))
        return cause is not None

    def _cause(self, trial: Trial, symptom: Symptom, evidence: Execution) -> RootCause:
        operations = list(dict.fromkeys([culprit_of(trial, symptom), *trial.scenario.operations]))
        return RootCause(symptom, operations, trial.scenario.story, evidence, trial, stands_alone=False)

    async def _show_again(
        self, trial: Trial, feared: Symptom, first: Execution, found_at: Depth
    ) -> RootCause | Miss | None:
        """Gives None if it held, and a Miss if it came to no verdict."""
        race, best = await trial.race(with_reads=True), None
        depth = _depth_to_show_again(trial, first, found_at)
        verdicts = []
        for stands_alone, how in ((True, depth), (False, replace(depth, bursts=min(3 * depth.bursts, _MOST_BURSTS)))):
            stands_alone |= not trial.is_rewound
            outcome = await (trial.track.replay.alone(race, how) if stands_alone else trial.site.state.race(race, how))
            if isinstance(outcome, Miss):
                self._tell(Decided(f"Its plan cannot run by itself, since {outcome.reason}"))
                continue
            verdicts.append(outcome.execution.result.verdict)
            self._tell(Decided(f"Once more{', by itself' * stands_alone}: {outcome.execution.result.summary}"))
            trial.count(outcome.execution)
            if verdicts[-1] != "violated":
                continue
            cause = self._cause(trial, symptom_of(trial, outcome.execution), outcome.execution)
            cause.stands_alone = stands_alone
            self._scripts[outcome.execution.result.execution_id] = outcome.script
            if cause.symptom.kind == feared.kind or cause.is_a_lead or trial.is_rewound:
                cause.may_still_settle = cause.symptom == Symptom("wrong_state") and not _is_in_the_rows(cause)
                if not cause.is_a_lead or cause.symptom.excuse == ONLY_ROWS:
                    return cause
                best = best or cause
            else:
                feared = cause.symptom
        return best or (None if set(verdicts) - {"inconclusive"} else Miss(_UNSETTLED))

    async def run_the_other_races_alone(self) -> None:
        """Gives each race of a finding a plan that needs nothing else and lasts, so that a fix can be checked by it."""
        for sighting in (one for cause in self.causes if not cause.is_a_lead for one in cause.others):
            if (trial := sighting.trial) is None or sighting.found_at is None:
                continue
            depth = _depth_to_show_again(trial, sighting.evidence, sighting.found_at)
            outcome = await trial.track.replay.alone(await trial.race(with_reads=True), depth)
            sighting.found_at = None
            if isinstance(outcome, Miss):
                continue
            trial.count(outcome.execution)
            verdict = outcome.execution.result.verdict
            sighting.is_excused = verdict == "violated" and symptom_of(trial, outcome.execution).excuse is not None
            # A race that got its state by replay has had the same steps before, so only chance made it hold now.
            if verdict == "violated" or (verdict == "held" and not trial.is_rewound):
                sighting.evidence, sighting.stands_alone = outcome.execution, True
                self._scripts[outcome.execution.result.execution_id] = outcome.script
        for cause in (cause for cause in self.causes if not cause.is_a_lead):
            await self._make_it_last(cause)
            for sighting in (one for one in cause.others if not one.is_excused):
                await self._make_it_last(sighting)

    async def _make_it_last(self, seen: RootCause | Sighting) -> None:
        if (trial := seen.trial) and (script := self._scripts.get(key := seen.evidence.result.execution_id)):
            if not await self._wear.lasts(trial, script):
                await self._renew_accounts(seen, trial)
            del self._scripts[key]

    async def _renew_accounts(self, seen: RootCause | Sighting, trial: Trial) -> None:
        """Gives it a plan that signs up in each round, if that shows the same."""
        old = seen.evidence
        is_forced = bool(old.result.forced and old.result.forced.violated)
        bursts = trial.rounds_needed if old.result.verdict == "violated" else _FEWEST_BURSTS
        depth = Depth(1, SECONDS_FOR_A_RACE) if is_forced else Depth(bursts, SECONDS_FOR_A_RACE, last_write=0)
        outcome = await trial.track.replay.alone(await trial.race(with_reads=True), depth, renewing=True)
        if isinstance(outcome, Miss):
            return
        new = outcome.execution
        self._tell(Decided(f"{seen.story}, with new accounts in each round: {new.result.summary}"))
        if new.result.verdict == old.result.verdict == "violated":
            seen.evidence = new if symptom_of(trial, new).rank <= symptom_of(trial, old).rank else old
        elif new.result.verdict in ("violated", old.result.verdict):
            seen.evidence = new

    async def _transitions(self, trial: Trial, execution: Execution) -> frozenset[Hashable]:
        """Two actions that are both served too often, and set one field of one resource, lack one lock."""
        step, flow = trial.scenario.step, trial.track.flow
        subject = flow.subject(step)
        is_too_often = any(
            one.part == "status" and not one.step.startswith("after") for one in differences_of(execution)
        )
        if step.creates or subject is None or not is_too_often or len(set(trial.scenario.lanes)) > 1:
            return frozenset()
        places = (
            place for place, is_an_amount in (await trial.site.changes()).items() if place[1] and not is_an_amount
        )
        return frozenset((flow.kind_of(subject), place) for place in places)

    async def _left_to_chance(self, trial: Trial, execution: Execution) -> list[str]:
        """Gives a violation's fields that no write was seen to change, if they come out so in sequence too."""
        differences = differences_of(execution)
        written = {path for seen in (await trial.effects()).values() for fields in seen.values() for path in fields}
        is_in_doubt = all(
            one.step.startswith("after") and one.part == "body" and one.path not in written for one in differences
        )
        if not (differences and is_in_doubt) or trial.scenario.shape == "two fields":
            return []
        race = await trial.race(with_reads=True)
        steps = [*trial.scenario.before, *dict.fromkeys(trial.scenario.lanes)]
        steps += [copies.twice(lane) for lane in trial.scenario.lanes[len(set(trial.scenario.lanes)) :]]
        for _ in range(min(_PATIENCE * max(trial.bursts // max(trial.hits, 1), 1), _MOST_RUNS)):
            run = await trial.site.run(*steps, *race.after)
            bodies = {
                read_name(index): answer.body for index, read in enumerate(race.after) if (answer := run.response(read))
            }
            if all(
                one.step in bodies and fields_of(bodies[one.step]).get(one.path) == one.actual for one in differences
            ):
                return list(dict.fromkeys(one.path for one in differences))
        return []

    async def let_settle(self) -> None:
        """Runs each wrong state once more with a long look, side by side where it can, and drops what comes right."""
        waiting = [cause for cause in self.causes if cause.may_still_settle]
        sociable = [cause for cause in waiting if await _has_its_own_state(cause)]
        for ending in await asyncio.gather(*map(self._let_settle, sociable), return_exceptions=True):
            if ending:
                raise ending
        for cause in (cause for cause in waiting if cause not in sociable):
            await self._let_settle(cause)

    async def _let_settle(self, cause: RootCause) -> None:
        assert cause.trial
        trial, race = cause.trial, await _race_to_settle(cause)
        depth = Depth(trial.rounds_needed, SECONDS_FOR_A_RACE, is_brief=False, last_look_s=SECONDS_TO_SETTLE)
        outcome = await (
            trial.track.replay.alone(race, depth) if cause.stands_alone else trial.site.state.race(race, depth)
        )
        cause.may_still_settle = False
        if isinstance(outcome, RaceOutcome) and outcome.settled_late:
            self._tell(Decided(f"The state after {cause.culprit} comes right within {SECONDS_TO_SETTLE:g} s"))
            self.causes.remove(cause)


def _likeness(trial: Trial) -> Hashable:
    return trial.scenario.shape, frozenset((lane.operation, choices_of(lane)) for lane in trial.scenario.lanes)


def _depth_to_show_again(trial: Trial, first: Execution, found_at: Depth) -> Depth:
    if first.result.forced and first.result.forced.violated:
        return Depth(1, SECONDS_FOR_A_RACE, trial.is_rewound, found_at.last_write)
    patience = 3 * trial.bursts // trial.hits if trial.hits else 0
    return Depth(min(max(patience, _FEWEST_BURSTS), _MOST_BURSTS), SECONDS_FOR_A_RACE, trial.is_rewound, 0)


def _is_in_the_rows(cause: RootCause) -> bool:
    """Rows that a forced order broke stay so, unless something writes to the database between requests."""
    assert cause.trial
    track, forced = cause.trial.track, cause.evidence.result.forced
    guest, walkthrough = track.runner.sender.engine.guest, track.flow.walkthrough
    is_quiet = guest is not None and not guest.background and len(walkthrough.seeded_at) <= 1
    has_rows = any(one.part == "rows" for one in differences_of(cause.evidence))
    return bool(
        is_quiet and has_rows and forced and not any(lane.answer.status == 202 for lane in cause.trial.scenario.lanes)
    )


async def _race_to_settle(cause: RootCause) -> RaceScript:
    """Leaves out the lists that other races change too, if a resource's own read showed the wrong state."""
    assert cause.trial
    flow, race = cause.trial.track.flow, await cause.trial.race(with_reads=True)
    wrong = {one.step for one in differences_of(cause.evidence)}
    own = {read_name(index): read for index, read in enumerate(race.after) if flow.resources(read)}
    return race if wrong.isdisjoint(own) else replace(race, after=tuple(own.values()))


async def _has_its_own_state(cause: RootCause) -> bool:
    assert cause.trial
    flow, race = cause.trial.track.flow, await _race_to_settle(cause)
    is_private = all(flow.resources(step) or flow.is_own(step.user) for step in (*race.scenario.lanes, *race.after))
    is_new = not any(step.names_an_older_resource for step in race.scenario.lanes)
    return is_private and is_new and cause.trial.track.runner.sender.engine.guest is None
