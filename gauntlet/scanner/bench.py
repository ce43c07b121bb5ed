"""Sends a scan's probes and plans through the engine, within its time, and remembers what they made."""

import asyncio
import contextlib
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

from gauntlet.drone.backoff import Backoff, retry_after
from gauntlet.drone.budget import Budget
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.runner import Engine
from gauntlet.errors import InputError
from gauntlet.plan.experiments import LOOK_PAUSES
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.steps import Written
from gauntlet.scanner.accounts import Account
from gauntlet.scanner.differences import changes
from gauntlet.scanner.envelopes import Envelopes
from gauntlet.scanner.jobs import Job, Jobs
from gauntlet.scanner.model import Miss
from gauntlet.scanner.recipes import Recipe, closure
from gauntlet.scanner.refusals import as_meant, gist_of
from gauntlet.scanner.scripts import Made, Script, Send
from gauntlet.trace.model import Exchange, Round, Trace
from gauntlet.trace.response import Response
from gauntlet.trace.served import is_served

# A request that is in flight when the time is up gets this long, so that what it makes is known.
_GRACE_SECONDS = 3
_LONGEST_QUOTE = 240
_MOST_SILENCES, _MOST_BAD_SESSIONS = 4, 3
_MOST_RESTS = 3
LONGEST_REST_SECONDS, _SECONDS_BETWEEN_CHECKS = 90, 0.1
_LIFT = "a higher rate limit for the test users"
OUT_OF_TIME = "the time was up"


class Stop(Exception):
    """This part of the scan has had its time, or the whole scan must end."""


@dataclass(slots=True)
class Outcome:
    """What a probe's requests got."""

    exchanges: dict[Send, Exchange] = field(default_factory=dict)
    made: dict[Send, Made] = field(default_factory=dict)
    # Why it ended early, and the last request that it sent.
    halt: str | None = None
    last: Exchange | None = None
    # Why the gate did not let it run, and for each refused send what the gate kept out of it.
    refusal: Miss | None = None
    doubts: dict[Send, Miss | None] = field(default_factory=dict)

    def response(self, send: Send) -> Response | None:
        return self.exchanges[send].response if send in self.exchanges else None

    def status(self, send: Send) -> int | None:
        response = self.response(send)
        return response.status if response else None


@dataclass(frozen=True, slots=True)
class Executed:
    execution: Execution
    # The recipes that were served as racers in a raced round.
    served: set[Recipe]
    # Those that were refused as racers too, so that their answers tell what the others have done.
    contested: set[Recipe]
    # Whether a round's state was wrong at first, and came right in the long pause before its last look.
    settled_late: bool


class Checks(Protocol):
    """What every script passes before it is sent. All its work raises Stop."""

    async def clear(self, script: Script) -> Miss | None: ...
    async def send(self, script: Script, run: Callable[[Script], Awaitable[Outcome]]) -> Outcome: ...
    async def look_back(self, script: Script) -> None: ...


class Bench:
    checks: Checks

    def __init__(self, engine: Engine) -> None:
        self.engine, self.envelopes = engine, Envelopes()
        self._now = asyncio.get_running_loop().time
        self._until = engine.budget.deadline
        self._spending: list[Budget] = []
        # Why the whole scan must end.
        self.ended: str | None = None
        self._silences = 0
        # The things that probes may share, and all things that have not been deleted, oldest first.
        self.shelf: dict[Recipe, Made] = {}
        self.litter: dict[Made, None] = {}
        # Until a write is measured, it is not known whether it leaves something to delete.
        self.first_writes: dict[Recipe, list[Made]] = defaultdict(list)
        # Those among them that must stay until the end, and what was made that is no thing and has no way to go.
        self.kept: set[Made] = set()
        self.unnamed: dict[Made, None] = {}
        # For the path of each DELETE that was served, when it last was.
        self.deleted: dict[str, float] = {}
        # What each operation took when it was last served, and its answer when it first was.
        self.seconds: dict[str, float] = {}
        self.first_answers: dict[str, Response] = {}
        # For each user, a request that is served as long as the service is up and their session is good.
        self.canaries: dict[str, Recipe] = {}
        # It is asked after a few sessions in a row that were all refused, and may end the scan.
        self.check_health: Callable[[], Awaitable[None]] | None = None
        self._bad_sessions = 0
        self.backoff = Backoff()
        # The operation that was last told to wait, and one that alone was told to wait for longer than a scan can.
        self._last_throttled = ""
        self._rationed: tuple[str, Backoff] | None = None
        self._names: dict[str, int] = {}
        self.accounts: list[Account] = []
        self._jobs = Jobs(engine, [])
        # The accounts that the scan has made, by the operation.
        self.signed_up: Counter[str] = Counter()
        self.seconds_to_sign_in = 0.0

    def take_accounts(self, accounts: list[Account]) -> None:
        self.accounts, self._jobs = accounts, Jobs(self.engine, accounts)
        self.engine = self._jobs.engine
        self.signed_up.update(each.made_by for each in accounts if each.made_by)

    @property
    def seconds_left(self) -> float:
        return 0 if self.ended else self._until - self._now()

    @contextlib.contextmanager
    def for_at_most(self, seconds: float) -> Iterator[None]:
        """What is unfinished by then is left."""
        outer, self._until = self._until, min(self._until, self._now() + seconds)
        try:
            with contextlib.suppress(Stop):
                yield
        finally:
            self._until = outer

    def end(self, reason: str) -> None:
        self.ended = self.ended or reason
        for each in self._spending:
            each.stop(self.ended)

    def reopen(self, seconds: float) -> None:
        """Gives it that much time from now, also beyond the budget."""
        self.ended, self._silences, self._until = None, 0, self._now() + seconds
        self.engine.budget.deadline = max(self.engine.budget.deadline, self._until)

    def new_name(self, wanted: str) -> tuple[str, int]:
        """For a recipe's variables, with a number for its markers."""
        base = re.sub(r"[^A-Za-z0-9]+", "_", wanted)[:24].strip("_")
        base = base if base[:1].isalpha() else "thing"
        name = next(
            each for each in (base, *(f"{base}{n}" for n in range(2, len(self._names) + 3))) if each not in self._names
        )
        return name, self._names.setdefault(name, len(self._names))

    def cost_of(self, recipe: Recipe) -> float:
        """The seconds that it takes on fresh state."""
        return sum(
            self.seconds.get(each.operation, 0) for each in set(closure([recipe])).difference(recipe.surroundings)
        )

    @property
    def usual_seconds(self) -> float:
        """For one request."""
        return statistics.median(self.seconds.values() or [0])

    def quoted(self, exchange: Exchange | None) -> str:
        """An answer from a probe, safe to show."""
        if exchange is None or exchange.response is None:
            return f"no answer ({self.redacted(exchange.note or exchange.ending)})" if exchange else "no answer"
        redactor = self.engine.redactor()
        redactor.learn(exchange.request_body)
        text = as_text(redactor.answered(exchange.response.body))
        text = " ".join((gist_of(text) if text.lstrip().startswith("<") else text).split())
        note = f" ({self.redacted(exchange.note)})" if exchange.note else ""
        return f"{exchange.result}{note} {text[:_LONGEST_QUOTE]}{'...' if len(text) > _LONGEST_QUOTE else ''}".strip()

    def miss(self, outcome: Outcome, send: Send) -> Miss:
        """For a send that was not served."""
        if outcome.refusal:
            return outcome.refusal
        if send not in outcome.exchanges:
            last = outcome.last
            got = f"{last.method} got {self.quoted(last)}" if last else self.redacted(outcome.halt or "")
            return Miss(f"a step before it failed: {got}" if last else f"it could not be sent: {got}")
        status = outcome.status(send)
        note = ", with no concurrency" if status and status >= 500 else ""
        reason = f"it got {self.quoted(outcome.exchanges[send])}{note}"
        if doubt := outcome.doubts.get(send):
            return Miss(f"{reason}. {doubt.reason}", doubt.hint, status)
        return Miss(reason, status=status)

    def redacted(self, text: str) -> str:
        return str(self.engine.redactor().answered(text))

    async def probe(self, script: Script) -> Outcome:
        """Sends the script once if the gate allows it. Raises Stop."""
        return await self.checks.send(script, self.run)

    async def run(self, script: Script) -> Outcome:
        """Sends what the gate has allowed, and again after a rest if it is throttled before it writes. Raises Stop."""
        try:
            job = self._jobs.of(script, script.plan("probe", rounds=1), is_a_probe=True)
        except InputError as error:
            return Outcome(halt=" ".join(str(error).split()))
        for rest in range(_MOST_RESTS + 1):
            if miss := await self._get_ready(script):
                return Outcome(halt=miss.reason, refusal=miss)
            outcome = Outcome()
            with self._session(job, self.seconds_left, outcome) as (engine, traces):
                await engine.probe(job.program, traces.append)
            has_written = any(not each.recipe.only_reads for each in outcome.made)
            is_throttled = outcome.last and (outcome.last.result == "429" or self.backoff.seconds_left)
            if has_written or not is_throttled or self.seconds_left <= rest + 1:
                break
            await asyncio.sleep(0 if self.backoff.seconds_left else rest + 1)
        if traces[0].cut_short and self.seconds_left <= 0:
            raise Stop
        return outcome

    async def execute(self, script: Script, plan: Written, seconds: float, last_look_s: float | None) -> Executed:
        """Runs and judges a plan. Raises InputError, and Stop."""
        if miss := await self.checks.clear(script) or await self._get_ready(script):
            raise InputError(miss.reason)
        job = self._jobs.of(script, plan, is_a_probe=False)
        program = replace(job.program, last_look_s=last_look_s)
        with self._session(job, min(seconds, self.seconds_left), Outcome()) as (engine, traces):
            execution = await engine.execute(program, watch=traces.append)
        with contextlib.suppress(Stop):
            await self.checks.look_back(script)
        rounds, races = traces[0].rounds, {race.step_index for race in program.races}
        racers = (sent for sent in traces[0].exchanges() if sent.phase == "steps" and sent.step_index in races)
        answers = [(send.recipe, self._as_meant(sent, send)) for sent in racers if (send := job.send_at(sent))]
        served = {recipe for recipe, answer in answers if is_served(answer) and not answer.control}
        contested = {recipe for recipe, answer in answers if answer.result.startswith("4") and answer.result != "429"}
        has_held = bool(last_look_s) and execution.result.verdict == "held"
        return Executed(execution, served, contested, has_held and any(map(_changed_at_the_last_look, rounds)))

    async def _get_ready(self, script: Script) -> Miss | None:
        """Waits for as long as the service has asked, or says why the script must not be sent yet. Raises Stop."""
        while (seconds := self.backoff.seconds_left) > 0:
            if self.seconds_left <= 0:
                raise Stop
            if seconds <= min(self.engine.budget.deadline - self._now(), LONGEST_REST_SECONDS):
                await asyncio.sleep(min(seconds, _SECONDS_BETWEEN_CHECKS))
            elif self._rationed is None and seconds > LONGEST_REST_SECONDS:
                # So long a pause may be for one costly operation. If another gets it too, it is for all.
                self._rationed, self.backoff = (self._last_throttled, self.backoff), Backoff()
            else:
                self.end(f"{self._last_throttled} was told to wait for {seconds:.0f} s (Retry-After)")
                raise Stop
        operation, pause = self._rationed or ("", self.backoff)
        if pause.seconds_left and any(send.recipe.operation == operation for send in script.every_send()):
            return Miss(f"{operation} was told to wait for {pause.seconds_left:.0f} s (Retry-After)", _LIFT, 429)
        if self._bad_sessions >= _MOST_BAD_SESSIONS and self.check_health:
            self._bad_sessions = 0
            await self.check_health()
        return None

    def _as_meant(self, sent: Exchange, send: Send) -> Exchange:
        return as_meant(self.envelopes.opened(sent), send.recipe)

    async def lend(self, needs: Iterable[Recipe], untouched: Recipe | None = None) -> dict[Recipe, Made] | Outcome:
        """The things from the shelf, made where they are lacking; or the probe that failed to make them.

        The `untouched` one has had no write but these.
        """
        wanted = closure(needs)
        if any(each.spends_its_account for each in wanted):
            return Outcome(halt="it cannot be made on an account that other probes use")
        if untouched in self.shelf and not self.shelf[untouched].used_by.issubset(wanted):
            self.spoil([untouched])
        # A read gives what is true now, such as an ETag, so it is kept only for a thing that came after it.
        wanted = closure(each for each in wanted if not each.only_reads)
        # What was on the shelf may have been used up, or a short name taken, so a failure gets one more try.
        for is_last in (False, True):
            if all(each in self.shelf for each in wanted):
                break
            script = Script({each: self.shelf[each] for each in wanted if each in self.shelf})
            script.prepare(wanted)
            outcome = await self.probe(script)
            self.shelf |= {send.recipe: made for send, made in outcome.made.items()}
            if outcome.halt:
                self.spoil(wanted)
                if is_last:
                    return outcome
        return {each: self.shelf[each] for each in wanted}

    def spoil(self, recipes: Iterable[Recipe]) -> None:
        """Takes them from the shelf, with all that was made from them."""
        gone = set(recipes)
        self.shelf = {recipe: made for recipe, made in self.shelf.items() if gone.isdisjoint(made.lineage)}

    def forget(self, recipe: Recipe) -> None:
        """What it answered with names no new thing, so nothing can be deleted by it."""
        recipe.may_create, recipe.creates = recipe.creates, False
        for made in [made for made in self.litter if made.recipe is recipe]:
            del self.litter[made]
            self._count_if_it_creates(made)

    def _count_if_it_creates(self, made: Made) -> None:
        if not made.recipe.is_cleared and (made.exchange.result == "201" or (made.recipe.may_create and made.markers)):
            self.unnamed[made] = None

    def spoil_what_it_touched(self, recipe: Recipe) -> None:
        self.spoil(set(closure(recipe.needs)).difference(recipe.surroundings))

    @contextlib.contextmanager
    def _session(self, job: Job, seconds: float, outcome: Outcome) -> Iterator[tuple[Engine, list[Trace]]]:
        """Each has a budget of its own, since its trace is not kept. Requests count against the whole scan's."""
        whole = self.engine.budget
        if whole.requests_left <= 0:
            self.end(whole.explain("requests"))
        if seconds <= 0 or self.ended:
            raise Stop
        budget, traces = Budget(whole.limits), list[Trace]()
        budget.deadline, budget.requests_left = self._now() + seconds + _GRACE_SECONDS, whole.requests_left
        budget.backoff, started = self.backoff, self._now()
        granted, timer = budget.requests_left, asyncio.get_running_loop().call_later(seconds, budget.stop, OUT_OF_TIME)
        self._spending.append(budget)
        try:
            yield replace(job.engine, budget=budget), traces
        finally:
            timer.cancel()
            self._spending.remove(budget)
            whole.requests_left -= granted - budget.requests_left
            for trace in traces:
                self._take_stock(job, trace, outcome, started)
                self._notice_silence(trace)

    def _take_stock(self, job: Job, trace: Trace, outcome: Outcome, started: float) -> None:
        lasting, base = dict(job.script.given), self.engine.target.base_path
        times = len([each for each in trace.all_rounds() if each is not trace.setup]) if job.shifts.get("steps") else 1
        for account in job.new_accounts:
            self.signed_up[str(account.made_by)] += times
        for record in trace.all_rounds():
            known = lasting if record is trace.setup else dict(lasting)
            is_halted = False
            for index, sent in enumerate(record.exchanges):
                if (send := job.send_at(sent)) is None:
                    continue
                exchange = self._as_meant(sent, send)
                if sent.response and retry_after(sent.response):
                    self._last_throttled = send.recipe.operation
                if not is_halted:
                    outcome.exchanges[send] = outcome.last = exchange
                if not is_served(exchange):
                    # A `require` does not stop at a refusal in an envelope.
                    is_halted |= "require" in send.keys and exchange.result.startswith(("4", "5"))
                    continue
                needs = {each: known[each] for each in closure(send.recipe.needs) if each in known}
                made = Made(send, exchange, record.unique, needs, moment=started + exchange.finished_ns / 1e9)
                made.is_out_of_reach = any(each.user == send.sender for each in job.new_accounts)
                for later in reversed(record.exchanges[index + 1 :]) if send.recipe.finder else ():
                    made.found |= later.extracted or {}
                outcome.made |= {} if is_halted else {send: made}
                known.setdefault(send.recipe, made)
                if exchange.response:
                    self.first_answers.setdefault(send.recipe.operation, exchange.response)
                self.seconds[send.recipe.operation] = (exchange.finished_ns - exchange.sent_ns) / 1e9
                if not send.recipe.only_reads:
                    for each in send.recipe.things:
                        if each in needs:
                            needs[each].used_by.add(send.recipe)
                            needs[each].is_deleted |= bool(send.recipe.acts_as) and send.recipe.removes(each)
                if send.recipe.creates or send.recipe.moves:
                    self.litter[made] = None
                elif not send.recipe.only_reads:
                    self._count_if_it_creates(made)
                    self.first_writes[send.recipe] += [] if send.recipe.is_measured else [made]
                if exchange.method == "DELETE":
                    path = exchange.path.removeprefix(base).partition("?")[0].rstrip("/")
                    self.deleted[path] = max(made.moment, self.deleted.get(path, 0))
            halt = record.halt.message if record.halt else "a step was refused" if is_halted else None
            outcome.halt = outcome.halt or halt
        outcome.halt = outcome.halt or trace.cut_short

    def _notice_silence(self, trace: Trace) -> None:
        self._bad_sessions = (
            self._bad_sessions + 1 if all(map(_is_bad, map(self.envelopes.opened, trace.exchanges()))) else 0
        )
        if any(each.response and each.response.status not in (502, 504) for each in trace.exchanges()):
            self._silences = 0
            return
        if last := next(iter(trace.exchanges()), None):
            self._silences += 1
            if self._silences >= _MOST_SILENCES:
                self.end(f"the service stopped answering: {self.quoted(last)}")


def _changed_at_the_last_look(record: Round) -> bool:
    answers = {(sent.step_index, sent.look): sent.response for sent in record.exchanges if sent.look}
    last = len(LOOK_PAUSES)
    return any(changes(answers.get((step, last - 1)), now) for (step, look), now in answers.items() if look == last)


def _is_bad(exchange: Exchange) -> bool:
    status = exchange.response.status if exchange.response else 0
    return status in (0, 401, 403, 429) or 300 <= status < 400 or status >= 500
