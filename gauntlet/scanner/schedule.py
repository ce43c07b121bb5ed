"""Spends a scan's time on its races: the likeliest of every write first, then the rest, and then all for longer."""

import contextlib
import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gauntlet.engine.result import SerialReport
from gauntlet.judge.serial.values import IN_PART
from gauntlet.scanner.confirming import Confirmer
from gauntlet.scanner.events import NotTested, Raced, Tell, Tested
from gauntlet.scanner.model import MORE_ROOM, Miss
from gauntlet.scanner.runner import Depth, RaceOutcome
from gauntlet.scanner.sender import Sender
from gauntlet.scanner.shapes import RULED_OUT, SHAPES, Shape
from gauntlet.scanner.site import Site, is_an_amount
from gauntlet.scanner.track import Track
from gauntlet.scanner.trials import SECONDS_FOR_A_RACE, Trial
from gauntlet.scanner.walkthrough import Step

# A write's next example comes this much later than the same shape of its last.
_TURNS_BETWEEN_EXAMPLES = 0.9
# A password is slow to hash, so sign-ups and logins come late.
_TURNS_FOR_A_PASSWORD = 2
_FEW_BURSTS, _MORE_BURSTS, _FIRST_WRITES = 4, 16, 3
# Two updates meet only between one read and one write, so few bursts would seldom repay their controls.
_BURSTS_FOR_FIELDS = 12
_UNSEEN = Miss("no read shows what it changes", "--database, or a read that shows its effect with no cache in between")
_AN_IDLE_LOGIN = Miss.leaving_alone("it is a login, and nothing shows that it changes anything")
_EMPTY = Miss("it was served only with no field in it", "a recording of it")


@dataclass(frozen=True, slots=True)
class _Task:
    track: Track
    site: Site
    shape: Shape


class Schedule:
    """All its work raises Stop."""

    def __init__(self, sender: Sender, confirmer: Confirmer, tell: Tell) -> None:
        self._sender, self._confirmer, self._tell = sender, confirmer, tell
        self._waiting: list[tuple[float, int, int, _Task]] = []
        self._order = itertools.count()
        self._examples: dict[str, int] = {}
        self._held: list[Trial] = []
        self.done = self.wanted = 0
        # The steps that a race has tested.
        self.tested: set[Step] = set()

    @property
    def is_finished(self) -> bool:
        return not self._waiting

    def add(self, track: Track, sites: Iterable[Site]) -> None:
        earlier = dict(self._examples)
        for site in sites:
            operation = site.step.operation
            self._examples[operation] = earlier.get(operation, 0) + 1
            delay = (site.rank + earlier.get(operation, 0)) * _TURNS_BETWEEN_EXAMPLES
            for shape in SHAPES:
                if not (site.rules_out if shape is RULED_OUT else site.is_an_example):
                    continue
                turn = shape.turn + delay * (shape is not RULED_OUT) + _TURNS_FOR_A_PASSWORD * site.step.signs_in
                entry = (turn, _dullness(site), next(self._order), _Task(track, site, shape))
                heapq.heappush(self._waiting, entry)
                self.wanted += 1

    async def run(self, until_turn: float = float("inf")) -> None:
        for track in {task.track for *_, task in self._waiting}:
            await track.tidy()
        while self._waiting and self._waiting[0][0] < until_turn:
            await self._carry_out(self._waiting[0][-1])
            heapq.heappop(self._waiting)
            self.done += 1

    async def deepen(self) -> None:
        """Gives each race that has held more bursts, and the forced orders that it has not had."""
        while self._held:
            trial = self._held.pop(0)
            if not self._confirmer.explains(trial.scenario) and (depth := _second_depth(trial)):
                await trial.track.tidy()
                await self._run(trial, depth)

    async def _carry_out(self, task: _Task) -> None:
        site, track = task.site, task.track
        for other in (site, *track.open_sites):
            other.is_broken = self._confirmer.is_broken(other.step.operation)
        if (site.is_broken and not task.shape.finds_more) or await track.open(site):
            return
        async with contextlib.aclosing(task.shape.propose(site)) as scenarios:
            async for scenario in scenarios:
                trial = Trial(track, site, scenario)
                if await self._run(trial, _first_depth(trial)):
                    self._held.append(trial)
        await track.tidy()

    async def _run(self, trial: Trial, depth: Depth) -> bool:
        """Tells whether it held."""
        race = await trial.race(with_reads=not trial.is_rewound)
        outcome = await trial.site.state.race(race, depth)
        if isinstance(outcome, Miss):
            self._doubt(
                trial,
                outcome if outcome.left_alone else Miss(f"its race could not run: {outcome.reason}", outcome.hint),
            )
            return False
        result = outcome.execution.result
        self._tell(Raced(trial.scenario, result))
        if result.verdict == "inconclusive" and (drifting := _drifting_columns(result.serial, trial)):
            trial.ignored += drifting
            return await self._run(trial, depth)
        if result.verdict == "inconclusive":
            self._doubt(trial, Miss(f"its race came to no verdict: {result.summary}"))
            return False
        await self._enter(trial, outcome)
        trial.count(outcome.execution)
        if result.verdict == "violated":
            await self._confirmer.follow_up(trial, outcome.execution, depth)
        return result.verdict == "held"

    def _doubt(self, trial: Trial, miss: Miss) -> None:
        step = trial.scenario.step
        is_a_login = step.signs_in and any(not one.only_reads for one in trial.track.flow.slice([step]))
        is_idle = is_a_login and (miss is _UNSEEN or step.rows == ())
        self._tell(NotTested(step.operation, _AN_IDLE_LOGIN if is_idle else miss))

    async def _enter(self, trial: Trial, outcome: RaceOutcome) -> None:
        """Tells whether the verdict has tested the write: it did something, and the race could see what."""
        step, lanes = trial.scenario.step, trial.scenario.lanes
        ours = {lane for lane in lanes if lane.operation == step.operation}
        is_alone, is_violated = len(ours) == len(set(lanes)), outcome.execution.result.verdict == "violated"
        if step.answer.is_a_refusal and not is_violated:
            return
        answers_tell = is_violated or ours & outcome.contested or (step.creates and step.answer.identifiers)
        if ours.isdisjoint(outcome.served):
            hint = None if trial.is_rewound or trial.track.flow.is_own(step.user) else MORE_ROOM
            self._doubt(trial, Miss("it was refused in every round of its race", hint))
        elif step.method == "PATCH" and _is_empty(step.request.get("body", False)):
            self._doubt(trial, _EMPTY)
        elif trial.is_rewound or await trial.site.seen() or (is_alone and answers_tell):
            self.tested.add(step)
            self._tell(Tested(step.operation))
        else:
            self._doubt(trial, _UNSEEN)


def _dullness(site: Site) -> int:
    """Is lowest for changes of money and of status."""
    step = site.step
    updates = [value for change in step.rows or () if change.is_an_update for value in (change.after or {}).values()]
    is_an_action = step.method == "POST" and not step.creates and not step.signs_in
    if is_an_action or any(map(is_an_amount, updates)):
        return 0
    return 3 if step.signs_in or step.spends_its_account else 2 if step.method == "DELETE" else 1


def _first_depth(trial: Trial) -> Depth:
    scenario = trial.scenario
    if trial.is_rewound:
        return Depth(_FEW_BURSTS * 2 if scenario.needs_bursts else 1, SECONDS_FOR_A_RACE, last_write=_FIRST_WRITES)
    is_narrow = scenario.shape == "two fields" or scenario.needs_bursts
    return Depth(_BURSTS_FOR_FIELDS if is_narrow else _FEW_BURSTS, SECONDS_FOR_A_RACE, last_write=_FIRST_WRITES)


def _second_depth(trial: Trial) -> Depth | None:
    depth = Depth(_MORE_BURSTS, SECONDS_FOR_A_RACE, last_write=0)
    if not trial.is_rewound:
        return depth if trial.site.rank == 0 or trial.scenario.needs_bursts else None
    # A service may read its row twice, and no hold reaches between the two.
    if trial.scenario.shape in ("two fields", "torn read"):
        return replace(depth, bursts=2 * _MORE_BURSTS)
    # SQLite shows no statements, so a hold there misses what lies within one transaction.
    guest = trial.track.runner.sender.engine.guest
    if guest and not guest.database.sees_statements:
        return replace(depth, bursts=_FEW_BURSTS * 2) if trial.site.rank == 0 else None
    return replace(depth, bursts=1, last_write=None) if trial.site.writes > _FIRST_WRITES else None


def _drifting_columns(serial: SerialReport | None, trial: Trial) -> list[str]:
    """A column that differs in part between controls, as a signed session does, may differ elsewhere a second later."""
    masked = (name for name in (serial.masked if serial else ()) if name.endswith(IN_PART))
    columns = (name.removesuffix(IN_PART).replace(".*.", ".") for name in masked)
    return [name for name in columns if name.startswith("table:") and name not in trial.ignored]


def _is_empty(value: object) -> bool:
    return isinstance(value, dict) and all(map(_is_empty, value.values()))
