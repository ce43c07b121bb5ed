"""Sends one walkthrough's probes and races through the engine, and reads what came of them."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from gauntlet.database.rewinding import Rewinder
from gauntlet.drone.backoff import retry_after
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.runner import Engine
from gauntlet.errors import InputError
from gauntlet.plan.assertions import CLEAN_REFUSALS
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.experiments import LOOK_PAUSES
from gauntlet.plan.program import Program
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import Scope, Unrenderable, compile_value
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.differences import changes
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.layout import Layout, Screen, Script, Start
from gauntlet.scanner.listings import id_of
from gauntlet.scanner.markers import is_marker
from gauntlet.scanner.model import Miss
from gauntlet.scanner.sender import MOST_RESTS, Sender, Stop
from gauntlet.scanner.walkthrough import Scenario, Step
from gauntlet.trace.forms import spellings_of
from gauntlet.trace.model import Exchange, Round, Trace
from gauntlet.trace.response import Response
from gauntlet.trace.rows import Statement

Reset = Callable[[], Awaitable[None]]
_MOST_ROWS = 2_000
# An older row may have a shorter name by chance.
_SHORTEST_OWN_NAME = 8
_SHARES_OF_A_WRITE = (0.4, 0, 0.2, 0.6)


@dataclass(slots=True)
class ScriptRun:
    """What one round of a script got."""

    exchanges: dict[Step, Exchange] = field(default_factory=dict)
    # Those of its steps that were served, each as often as it was.
    served: list[tuple[Step, Exchange]] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    cookies: dict[str, dict[str, str]] = field(default_factory=dict)
    # Why it ended early, and why it was not sent at all.
    halt: str | None = None
    refusal: Miss | None = None
    # What the database saw, if it was watched.
    statements: list[Statement] | None = None

    def serves(self, *steps: Step) -> bool:
        return set(steps) <= {step for step, _ in self.served}

    def response(self, step: Step) -> Response | None:
        return self.exchanges[step].response if step in self.exchanges else None


@dataclass(frozen=True, slots=True)
class RaceScript:
    scenario: Scenario
    # The steps that show its outcome, and those that are also sent before it, since their state carries over.
    after: tuple[Step, ...] = ()
    carried: tuple[Step, ...] = ()
    # The fields that the oracle leaves out.
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Depth:
    """How thoroughly a race is run."""

    bursts: int
    seconds: float
    # A brief execution has few controls, and ends at its first violation.
    is_brief: bool = True
    # The last write before which a racer is held. None stands for all, and 0 for no forced order.
    last_write: int | None = None
    # A longer pause before the last look at a state that seems wrong.
    last_look_s: float | None = None


@dataclass(frozen=True, slots=True)
class RaceOutcome:
    execution: Execution
    script: Script
    # The lanes that were served in a raced round, and those that were also refused in some run.
    served: set[Step]
    contested: set[Step]
    # Whether a round's state was wrong at first, and came right in the long pause before its last look.
    settled_late: bool = False


class ScriptRunner:
    """All its work raises Stop."""

    def __init__(self, sender: Sender, flow: Dataflow, rewinder: Rewinder | None) -> None:
        self.sender, self.flow, self.rewinder = sender, flow, rewinder
        self.screen: Screen = lambda _, request: request
        # They are told of each round that was sent.
        self.listeners: list[Callable[[ScriptRun], None]] = []
        # The number of its writes that were not refused.
        self.writes = 0
        # The conditions by which a plan knows the service's refusals that have the status of a success.
        self._signs: list[Written] = []
        # For each operation, the seconds that it took when it was last served, and its answer when it first was.
        self.seconds: dict[str, float] = {}
        self.first_answers: dict[str, Response] = {}
        # Its own rows' paths, and their names in lower case. Not every name has room for the scan's prefix.
        self.made_up: set[str] = set()

    async def probe(self, script: Script, start: Start) -> ScriptRun:
        """Sends it once, and again after a rest if it is throttled before it writes."""
        sender, layout = self.sender, Layout(self.flow, script, start, self.screen)
        try:
            engine, program = self._compiled(layout, layout.plan("probe"), start)
        except InputError as error:
            return ScriptRun(halt=sender.redacted(" ".join(str(error).split())))
        for rest in range(MOST_RESTS + 1):
            if miss := await sender.get_ready({step.operation for step in script.every_step}):
                return ScriptRun(halt=miss.reason, refusal=miss)
            async with self._in_flight():
                with sender.session(engine, sender.seconds_left) as (limited, traces):
                    try:
                        await limited.probe(program, traces.append)
                    finally:
                        runs = [run for trace in traces for _, run in self._runs(trace, layout, start)]
            run = runs[-1]
            is_throttled = any(sent.result == "429" for sent in run.exchanges.values()) or sender.backoff.seconds_left
            if (
                not is_throttled
                or any(not step.only_reads for step, _ in run.served)
                or sender.seconds_left <= rest + 1
            ):
                break
            await asyncio.sleep(0 if sender.backoff.seconds_left else rest + 1)
        if traces[0].cut_short and sender.seconds_left <= 0:
            raise Stop
        return run

    async def watched(self, script: Script, start: Start) -> ScriptRun:
        """Probes, and notes what the database saw meanwhile."""
        assert self.rewinder
        assert self.sender.engine.guest
        mark, guest = await self.rewinder.mark(), self.sender.engine.guest
        run = await self.probe(script, start)
        if (statements := await guest.database.changes(mark, _MOST_ROWS)) is not None:
            run.statements = [statement for statement in statements if statement.sql not in guest.background]
        return run

    async def race(
        self, race: RaceScript, script: Script, start: Start, depth: Depth, reset: Reset | None = None
    ) -> RaceOutcome | Miss:
        """A race may be the first to meet a refusal that looks like a success. It then runs again, and knows it."""
        scenario, known = race.scenario, -1
        if scenario.lanes[-1].only_reads and (seconds := self.seconds.get(scenario.step.operation)):
            # A read that starts with the write is mostly answered before the write has changed anything.
            script = replace(script, stagger_ms=[round(1000 * seconds * share, 1) for share in _SHARES_OF_A_WRITE])
        leeway = {"ignore": list(race.ignored), "paged": scenario.page and [scenario.page.rows]}
        while known < len(self._signs):
            known, name = len(self._signs), f"{' and '.join(scenario.operations)} ({scenario.shape})"
            keys = {
                "rounds": depth.bursts,
                "assertions": [self._assertion(scenario) | {key: value for key, value in leeway.items() if value}],
            }
            raced = await self.execute(script, start, depth, name, f"{scenario.story}.", keys, reset)
            if isinstance(raced, Miss) or raced.execution.result.verdict == "held":
                break
        return raced

    async def execute(
        self,
        script: Script,
        start: Start,
        depth: Depth,
        name: str,
        goal: str,
        keys: Written,
        reset: Reset | None = None,
    ) -> RaceOutcome | Miss:
        sender, layout = self.sender, Layout(self.flow, script, start, self.screen, keys)
        try:
            engine, program = self._compiled(layout, layout.plan(name, goal), start)
        except InputError as error:
            return Miss(f"its plan was refused: {sender.redacted(' '.join(str(error).split()))}")
        if miss := await sender.get_ready({step.operation for step in script.every_step}):
            return miss
        if engine.guest:
            engine = replace(engine, guest=replace(engine.guest, reset=reset, last_write=depth.last_write))
        runs: list[tuple[Round, ScriptRun]] = []

        def watch(trace: Trace) -> None:
            trace.is_brief = depth.is_brief
            traces.append(trace)

        def take_in(trace: Trace) -> None:
            runs.extend(self._runs(trace, layout, start, {id(record) for record, _ in runs}))

        async with self._in_flight():
            with sender.session(engine, min(depth.seconds, sender.seconds_left)) as (limited, traces):
                execution = await limited.execute(replace(program, last_look_s=depth.last_look_s), None, watch, take_in)
        if execution.result.verdict == "inconclusive" and sender.seconds_left <= 0:
            raise Stop
        lanes = {step for stage in script.steps if isinstance(stage, tuple) for step in stage}
        served = {step for record, run in runs if not record.control for step, _ in run.served} & lanes
        sent = ((layout.places.get(one.place), one) for record, _ in runs for one in record.exchanges)
        contested = {
            step for step, one in sent if step in lanes and step and one.result != "429" and not step.answer.fits(one)
        }
        has_held = bool(depth.last_look_s) and execution.result.verdict == "held"
        settled_late = has_held and any(_changed_at_the_last_look(record) for record, _ in runs)
        return RaceOutcome(execution, script, served, contested, settled_late)

    def _in_flight(self) -> AbstractAsyncContextManager[None]:
        return self.rewinder.request() if self.rewinder else nullcontext()

    def _assertion(self, scenario: Scenario) -> Written:
        # A service may answer every copy alike, and then only the ids tell one resource from two.
        creates = all(lane.creates for lane in scenario.lanes) and len(scenario.operations) == 1
        observed = scenario.lanes[0].answer.identifiers if creates else ()
        is_a_form = all(300 <= (lane.answer.status or 0) < 400 for lane in scenario.lanes)
        aborts = [*self._signs, *([200] if is_a_form else [])]
        if aborts and any(lane.is_graphql for lane in scenario.lanes):
            aborts.append({"path": "errors", "expected": {"length": {"min": 1}}})
        assertion: Written = {"kind": "serializable"} | ({"observe": list(observed)} if observed else {})
        return assertion | ({"aborts": [*CLEAN_REFUSALS, *aborts]} if aborts else {})

    def _compiled(self, layout: Layout, plan: Written, start: Start) -> tuple[Engine, Program]:
        """Raises InputError."""
        engine, credentials = self.sender.engine, self.sender.engine.config.credentials
        for name in layout.secrets.keys() & self.flow.walkthrough.secrets.keys():
            credentials.extend(text for text in spellings_of(layout.secrets[name]) if text not in credentials)
        config = engine.config.model_copy(update={"vars": layout.secrets | engine.config.vars})
        users = {step.user for step in layout.places.values()}
        headers = {user: dict(given) for user, given in engine.headers.items()}
        for user in users:
            # A user who neither signs in nor has headers is sent as X-User.
            if self.flow.users[user].steps:
                headers.setdefault(user, {})
            if cookies := start.cookies.get(user):
                crumbs = "; ".join(f"{name}={value}" for name, value in cookies.items() if value)
                headers.setdefault(user, {"X-User": user})["Cookie"] = crumbs
        return replace(engine, config=config, headers=headers), compile_plan(plan, config)

    def _runs(
        self, trace: Trace, layout: Layout, start: Start, seen: Container[int] = ()
    ) -> list[tuple[Round, ScriptRun]]:
        """Reads the runs whose ids are not among those `seen`."""
        setup = self._run(trace.setup, layout, start.values)
        runs = [] if id(trace.setup) in seen else [(trace.setup, setup)]
        for record in (record for record in (*trace.controls, *trace.rounds) if id(record) not in seen):
            run = self._run(record, layout, start.after(setup.values, {}).values)
            run.halt = run.halt or setup.halt or trace.cut_short
            runs.append((record, run))
        for _, run in runs:
            for listener in self.listeners:
                listener(run)
        return runs

    def _run(self, record: Round, layout: Layout, known: Mapping[str, Any]) -> ScriptRun:
        run = ScriptRun(halt=record.halt.message if record.halt else None)
        run.values = {binding.name: binding.value for binding in record.bindings}
        for sent in (sent for sent in record.exchanges if not sent.look):
            if (step := layout.places.get(sent.place)) is None:
                continue
            run.exchanges[step] = sent
            self.writes += not (step.only_reads or sent.result.startswith("4"))
            run.values = {
                name: value for name, value in (sent.extracted or {}).items() if value is not None
            } | run.values
            if sent.response:
                self._take_in(step, sent, sent.response, run)
        run.values = {name: known[name] for name in layout.variables if name in known} | run.values
        scope = Scope(run.values)
        scope |= {"$unique": record.unique, "$origin": self.sender.engine.target.origin, **layout.secrets}
        for name, template in layout.inlined.items():
            try:
                run.values[name] = compile_value(template)(scope)
            except Unrenderable:
                continue
        sent_values = {name: self.flow.option(step, let) for step in run.exchanges for name, let in step.lets.items()}
        names = (str(run.values.get(name, "")) for name, option in sent_values.items() if is_marker(option))
        self.made_up.update(name.lower() for name in names if len(name) >= _SHORTEST_OWN_NAME)
        return run

    def _take_in(self, step: Step, sent: Exchange, response: Response, run: ScriptRun) -> None:
        run.cookies.setdefault(step.user, {}).update(response.cookies_set())
        if retry_after(response):
            self.sender.last_throttled = step.operation
        is_enveloped = not step.answer.is_a_refusal and self.sender.envelopes.opened(sent) is not sent
        if (
            step.answer.fits(sent)
            and not is_enveloped
            and (not step.is_graphql or step.answer.has_its_payload(response))
        ):
            run.served.append((step, sent))
            self.seconds[step.operation] = (sent.finished_ns - sent.sent_ns) / 1e9
            self.first_answers.setdefault(step.operation, response)
            if step.creates and isinstance(made := unwrapped(response.body), dict):
                self.made_up.add(f"{step.path.rstrip('/')}/{id_of(made)}")
        elif response.status < 300 and not (step.only_reads or step.answer.is_a_refusal):
            sign = self.sender.envelopes.refusal if is_enveloped else step.answer.sign_of_refusal(response)
            self._signs += [sign] if sign and sign not in self._signs else []

    def why_not(self, run: ScriptRun, step: Step) -> Miss:
        """Says why a step was not served."""
        if run.refusal:
            return run.refusal
        if step not in run.exchanges:
            failed = next((one for one in run.exchanges if not (run.serves(one) or one.is_optional)), None)
            if failed is None:
                return Miss(f"it could not be sent: {self.sender.redacted(run.halt or '')}")
            return Miss(f"a step before it failed: {failed.operation} got {self.sender.quoted(run.exchanges[failed])}")
        response = run.response(step)
        note = ", with no concurrency" if response and response.status >= 500 else ""
        return Miss(
            f"it got {self.sender.quoted(run.exchanges[step])}{note}", status=response.status if response else None
        )


def _changed_at_the_last_look(record: Round) -> bool:
    answers = {(sent.step_index, sent.look): sent.response for sent in record.exchanges if sent.look}
    last = len(LOOK_PAUSES)
    return any(changes(answers.get((step, last - 1)), now) for (step, look), now in answers.items() if look == last)
