"""Sends the learner's probes, and remembers what they made."""

import asyncio
import re
import statistics
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from gauntlet.drone.backoff import retry_after
from gauntlet.errors import InputError
from gauntlet.plan.compiler import compile_plan
from gauntlet.scanner.model import Miss
from gauntlet.scanner.openapi.recipes import Recipe, closure
from gauntlet.scanner.openapi.scripts import Made, Script, Send
from gauntlet.scanner.sender import MOST_RESTS, Sender, Stop
from gauntlet.trace.model import Exchange, Trace
from gauntlet.trace.response import Response
from gauntlet.trace.served import is_served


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


class Checks(Protocol):
    """What every script passes before it is sent. All its work raises Stop."""

    async def send(self, script: Script, run: Callable[[Script], Awaitable[Outcome]]) -> Outcome: ...


class Bench:
    checks: Checks

    def __init__(self, sender: Sender) -> None:
        self.sender, self.engine, self._now = sender, sender.engine, asyncio.get_running_loop().time
        self.for_at_most, self.quoted, self.redacted = sender.for_at_most, sender.quoted, sender.redacted
        # The things that probes may share, and all things that have not been deleted, oldest first.
        self.shelf: dict[Recipe, Made] = {}
        self.litter: dict[Made, None] = {}
        # What each write that is no create was sent for, since it may turn out to rename a thing.
        self.first_writes: dict[Recipe, list[Made]] = defaultdict(list)
        # Those among them that must stay until the end, and what was made that is no thing and has no way to go.
        self.kept: set[Made] = set()
        self.unnamed: dict[Made, None] = {}
        # For the path of each DELETE that was served, when it last was.
        self.deleted: dict[str, float] = {}
        # What each operation took when it was last served, and its answer when it first was.
        self.seconds: dict[str, float] = {}
        self.first_answers: dict[str, Response] = {}
        self._names: dict[str, int] = {}

    @property
    def seconds_left(self) -> float:
        return self.sender.seconds_left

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

    async def probe(self, script: Script) -> Outcome:
        """Sends the script once if the gate allows it. Raises Stop."""
        return await self.checks.send(script, self.run)

    async def run(self, script: Script) -> Outcome:
        """Sends what the gate has allowed, and again after a rest if it is throttled before it writes. Raises Stop."""
        try:
            program = compile_plan(script.plan("probe", rounds=1), self.engine.config)
        except InputError as error:
            return Outcome(halt=" ".join(str(error).split()))
        for rest in range(MOST_RESTS + 1):
            if miss := await self.sender.get_ready({send.recipe.operation for send in script.every_send()}):
                return Outcome(halt=miss.reason, refusal=miss)
            outcome = Outcome()
            with self.sender.session(self.engine, self.seconds_left) as (engine, traces):
                started = self._now()
                try:
                    await engine.probe(program, traces.append)
                finally:
                    for trace in traces:
                        self._take_stock(script, trace, outcome, started)
            has_written = any(not each.recipe.only_reads for each in outcome.made)
            is_throttled = outcome.last and (outcome.last.result == "429" or self.sender.backoff.seconds_left)
            if has_written or not is_throttled or self.seconds_left <= rest + 1:
                break
            await asyncio.sleep(0 if self.sender.backoff.seconds_left else rest + 1)
        if traces[0].cut_short and self.seconds_left <= 0:
            raise Stop
        return outcome

    async def lend(self, needs: Iterable[Recipe], untouched: Recipe | None = None) -> dict[Recipe, Made] | Outcome:
        """The things from the shelf, made where they are lacking; or the probe that failed to make them.

        The `untouched` one has had no write but these.
        """
        wanted = closure(needs)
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

    def _take_stock(self, script: Script, trace: Trace, outcome: Outcome, started: float) -> None:
        lasting, base = dict(script.given), self.engine.target.base_path
        for record in trace.all_rounds():
            known = lasting if record is trace.setup else dict(lasting)
            is_halted = False
            for index, sent in enumerate(record.exchanges):
                if (send := script.sends.get(sent.place)) is None:
                    continue
                exchange = self.sender.envelopes.opened(sent)
                if sent.response and retry_after(sent.response):
                    self.sender.last_throttled = send.recipe.operation
                if not is_halted:
                    outcome.exchanges[send] = outcome.last = exchange
                if not is_served(exchange):
                    # A `require` does not stop at a refusal in an envelope.
                    is_halted |= "require" in send.keys and exchange.result.startswith(("4", "5"))
                    continue
                needs = {each: known[each] for each in closure(send.recipe.needs) if each in known}
                made = Made(send, exchange, record.unique, needs, moment=started + exchange.finished_ns / 1e9)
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
                if send.recipe.creates or send.recipe.moves:
                    self.litter[made] = None
                elif not send.recipe.only_reads:
                    self._count_if_it_creates(made)
                    self.first_writes[send.recipe].append(made)
                if exchange.method == "DELETE":
                    path = exchange.path.removeprefix(base).partition("?")[0].rstrip("/")
                    self.deleted[path] = max(made.moment, self.deleted.get(path, 0))
            halt = record.halt.message if record.halt else "a step was refused" if is_halted else None
            outcome.halt = outcome.halt or halt
        outcome.halt = outcome.halt or trace.cut_short
