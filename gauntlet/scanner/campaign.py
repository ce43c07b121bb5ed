"""Spends a scan's time on its trials: a few rounds of each, the likeliest first, and then more."""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import Awaitable, Iterable

from gauntlet.errors import InputError
from gauntlet.scanner.bench import Bench, Executed, Stop
from gauntlet.scanner.chance import fields_left_to_chance
from gauntlet.scanner.cleaning import Cleaner
from gauntlet.scanner.coverage import Ledger
from gauntlet.scanner.model import Miss
from gauntlet.scanner.triage import Cause, anomalies_of, causes_of, is_reproduced, rounds_needed
from gauntlet.scanner.trials import MOST_DOUBTS, Trial

_SIDE_BY_SIDE, _IN_A_BATCH = 3, 9
# After this many plans have met an overloaded service, no more run side by side.
_MOST_TIMES_CROWDED = 3
_OVERLOADED = ("429", "502", "503", "504", "timeout")
_NO_ROOM = ("400", "402", "403", "409", "422")
_CONTROLS = 9
_NOVELTY = 3
# Two updates meet only between one read and one write, so a few rounds would seldom repay their controls.
_LEAST_ROUNDS = {"fields": 20}
# The most rounds of each execution that tries to reproduce a violation.
_SECOND_LOOKS, _EASY_SECOND_LOOK = (20, 40, 60), 5
_MOST_TRIALS_OF_A_CAUSE = 2
# What a round costs beyond its requests.
_SECONDS_FOR_A_ROUND = 0.02
# A read model may lag behind. Wrong state is a finding only if it is still wrong after this long.
_SECONDS_TO_SETTLE = 5
# At most this share of the budget is kept for that.
_IN_RESERVE = 0.25
_UNSEEN = Miss("no read shows what it changes", "a read that shows its effect, with no cache in between")


class Campaign:
    """All its work raises Stop."""

    def __init__(self, bench: Bench, cleaner: Cleaner, ledger: Ledger) -> None:
        self._bench, self._cleaner, self._ledger = bench, cleaner, ledger
        self._most_in_reserve = _IN_RESERVE * bench.seconds_left
        self.trials: list[Trial] = []
        # Where a stranger's try looked like a trespass, and its plan came to no verdict.
        self.undecided: list[Trial] = []
        self.done = self.wanted = self.findings = self._times_crowded = 0
        self._stories: set[tuple[str, int]] = set()
        self._given_up: set[Trial] = set()

    async def try_out(self, trials: list[Trial], rounds: int) -> None:
        known = set(self.trials)
        self.trials += [each for each in trials if each not in known]
        waiting = list(trials)
        self.done, self.wanted = 0, len(waiting)
        while waiting:
            found = [each for each in causes_of(self.trials) if not each.is_a_lead]
            if self._bench.seconds_left <= min(_seconds_to_settle(found), self._most_in_reserve):
                raise Stop
            self.findings, culprits = len(found), {each.culprit for each in found if not each.trials[0].anomaly}
            batch = self._take_a_batch(waiting, culprits)
            waiting += await self._run_batch(batch, rounds)
            self.done = self.wanted - len(waiting)
            await self.reproduce()
            await self._cleaner.sweep()

    async def reproduce(self) -> None:
        """One trial for each cause, and with nothing beside it."""
        while trial := self._next_to_reproduce():
            looks = trial.second_looks
            if not looks and (fields := await fields_left_to_chance(trial, self._bench)):
                trial.ignore(fields)
                continue
            is_easy = not looks and trial.violations[0].result.rounds.violated > trial.rounds_held
            await self._run(trial, min(rounds_needed(trial), _EASY_SECOND_LOOK if is_easy else _SECOND_LOOKS[looks]))
            if trial.second_looks == looks:
                self._given_up.add(trial)

    async def let_settle(self) -> None:
        """Runs each wrong state once more with a long look, side by side where it can, and drops what comes right."""
        while waiting := [cause.trials[0] for cause in causes_of(self.trials) if cause.may_still_settle]:
            sociable = [trial for trial in waiting if not trial.runs_alone]
            await _together(self._let_settle(trial) for trial in sociable or waiting[:1])
            await self.reproduce()

    async def _let_settle(self, trial: Trial) -> None:
        rounds = rounds_needed(trial)
        with contextlib.suppress(InputError):
            seconds = self._seconds_for(trial, rounds) + _SECONDS_TO_SETTLE
            if (await self._execute(trial, rounds, seconds, _SECONDS_TO_SETTLE)).settled_late:
                trial.violations = [seen for seen in trial.violations if "wrong_state" not in anomalies_of(trial, seen)]
        if self._bench.seconds_left <= 0:
            raise Stop
        trial.was_left_to_settle = True

    async def check_strangers(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            if (story := (trial.story, len(trial.script.sends))) in self._stories:
                continue
            self._stories.add(story)
            if any(is_reproduced(each) and _is_alike(each, trial) for each in self.trials):
                continue
            if trial.control:
                await self._settle(trial.control)
                if not trial.control.rounds_held:
                    self.undecided += [] if trial.control.violations else [trial]
                    continue
            self.trials.append(trial)
            await self._settle(trial)
            self.undecided += [] if trial.has_a_verdict else [trial]
            await self.reproduce()

    async def _settle(self, trial: Trial) -> None:
        while not trial.has_a_verdict and trial.doubts < MOST_DOUBTS:
            await self._run(trial, 1)

    def _next_to_reproduce(self) -> Trial | None:
        for cause in causes_of(self.trials):
            if not cause.is_reproduced and not cause.is_harmless:
                for each in itertools.islice(cause.trials, _MOST_TRIALS_OF_A_CAUSE):
                    if each.second_looks < len(_SECOND_LOOKS) and each not in self._given_up:
                        return each
        return None

    def _take_a_batch(self, waiting: list[Trial], culprits: set[str]) -> list[Trial]:
        """A write that has not been raced comes before one more plan for another."""
        raced = {name for each in self.trials if not each.is_untried and not each.anomaly for name in each.operations}
        promise, batch = {each: self._promise(each, culprits) for each in waiting}, list[Trial]()
        while waiting and len(batch) < _IN_A_BATCH:
            best = max(waiting, key=lambda each: promise[each] * (1 if raced.issuperset(each.operations) else _NOVELTY))
            waiting.remove(best)
            batch.append(best)
            raced.update(best.operations)
        return batch

    def _promise(self, trial: Trial, culprits: set[str]) -> float:
        """What a known culprit breaks would join its finding, so that can wait."""
        is_known = trial.shape != "fields" and not culprits.isdisjoint(trial.operations)
        return float(trial.worth / self._seconds(trial) ** 0.6 / (10 if is_known else 1))

    def _seconds_for(self, trial: Trial, rounds: int) -> float:
        return 15 + 2 * _SIDE_BY_SIDE * (rounds + _CONTROLS) * self._seconds(trial)

    def _seconds(self, trial: Trial) -> float:
        """For one round."""
        sends = (each for place, each in trial.script.sends.items() if place.phase != "setup")
        took = self._bench.seconds
        signing_in = self._bench.seconds_to_sign_in if trial.script.wants_new_accounts else 0
        return (
            _SECONDS_FOR_A_ROUND
            + signing_in
            + sum(took.get(each.recipe.operation, 0) * each.keys.get("copies", 1) for each in sends)
        )

    async def _run_batch(self, batch: list[Trial], rounds: int) -> list[Trial]:
        """It ends at a violation, which is worth nothing until it is reproduced. Gives the trials that are left."""
        alone = deque(each for each in batch if each.runs_alone)
        sociable = deque(each for each in batch if not each.runs_alone)

        def goes_on() -> bool:
            return not any(each.violations for each in batch)

        async def work() -> None:
            while sociable and goes_on():
                trial = sociable.popleft()
                if self._times_crowded >= _MOST_TIMES_CROWDED or not await self._run(trial, rounds, has_company=True):
                    trial.runs_alone = True
                    alone.append(trial)

        await _together(work() for _ in range(_SIDE_BY_SIDE))
        while alone and goes_on():
            await self._run(alone.popleft(), rounds)
        return [*sociable, *alone]

    async def _run(self, trial: Trial, rounds: int, *, has_company: bool = False) -> bool:
        """False if the other plans may have been too much for the service, so that it does not count."""
        rounds = rounds if trial.violations else max(rounds, _LEAST_ROUNDS.get(trial.shape, 1))
        try:
            executed = await self._execute(trial, rounds, self._seconds_for(trial, rounds))
        except InputError as error:
            self._doubt(trial, self._bench.redacted(" ".join(str(error).split())))
            trial.doubts = MOST_DOUBTS
            return True
        execution = executed.execution
        result, statuses = execution.result, {status for _, _, status in execution.conclusion.answers}
        if has_company and result.verdict != "held" and not statuses.isdisjoint(_OVERLOADED):
            self._times_crowded += 1
            return False
        if result.verdict == "inconclusive":
            if self._bench.seconds_left <= 0:
                raise Stop
            if result.cut_short and self._bench.backoff.seconds_left and not trial.doubts:
                trial.doubts += 1
                return await self._run(trial, rounds, has_company=has_company)
            if trial.unshared and not trial.rounds_held and not statuses.isdisjoint(_NO_ROOM):
                fresh = trial.unshared()
                trial.script, trial.plan, trial.unshared = fresh.script, fresh.plan, None
                return await self._run(trial, rounds, has_company=has_company)
            self._doubt(trial, result.summary)
            return True
        trial.second_looks += bool(trial.violations)
        trial.rounds_held += result.rounds.held
        if result.verdict == "violated":
            trial.violations.append(execution)
        if not trial.anomaly:
            self._enter(trial, executed)
        return True

    def _doubt(self, trial: Trial, why: str) -> None:
        trial.doubts += 1
        for operation in () if trial.anomaly else trial.operations:
            self._ledger.fail_to_test(operation, Miss(f"its race came to no verdict: {why}"))

    def _enter(self, trial: Trial, executed: Executed) -> None:
        """Tells the ledger which writes a verdict has tested."""
        is_its_own = len(trial.operations) == 1
        is_violated = executed.execution.result.verdict == "violated"
        for write in trial.tested:
            if write not in executed.served:
                self._ledger.fail_to_test(write.operation, Miss("it was refused in every round of its race"))
            elif write in trial.visible or (is_its_own and (is_violated or write in executed.contested)):
                self._ledger.test(write.operation)
            elif write.is_an_empty_update:
                self._ledger.fail_to_test(
                    write.operation, Miss("it was served only with no field in it", "a recording of it")
                )
            else:
                self._ledger.fail_to_test(write.operation, _UNSEEN)

    async def _execute(self, trial: Trial, rounds: int, seconds: float, last_look_s: float | None = None) -> Executed:
        """A race may be the first to meet a refusal in an envelope. It then runs again, and knows it for one."""
        while True:
            plan, aborts = trial.plan | {"rounds": rounds}, self._bench.envelopes.aborts
            if not trial.anomaly:
                plan["assertions"] = [each | aborts for each in trial.plan["assertions"]]
            executed = await self._bench.execute(trial.script, plan, seconds, last_look_s)
            if trial.anomaly or aborts == self._bench.envelopes.aborts:
                return executed


def _seconds_to_settle(causes: list[Cause]) -> float:
    alone = [cause.trials[0].runs_alone for cause in causes if cause.may_still_settle]
    return _SECONDS_TO_SETTLE * (sum(alone) + (not all(alone)))


async def _together(works: Iterable[Awaitable[None]]) -> None:
    """Lets each come to its end before it raises what any has raised."""
    for ending in await asyncio.gather(*works, return_exceptions=True):
        if ending:
            raise ending


def _is_alike(one: Trial, other: Trial) -> bool:
    return (one.operations, one.anomaly) == (other.operations, other.anomaly) and one.may_be_meant <= other.may_be_meant
