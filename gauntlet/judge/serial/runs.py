"""A round or a control as the oracle reads it: what came before the race, the racers, and what came after."""

import re
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from gauntlet.judge.serial.long_lists import shelved
from gauntlet.judge.serial.markup import tree_of
from gauntlet.judge.serial.samples import Provenance, Sample, key
from gauntlet.judge.serial.schedules import racers_in
from gauntlet.judge.serial.tables import bodies_of
from gauntlet.judge.serial.values import LONG_VALUE
from gauntlet.plan.assertions import Serializable
from gauntlet.plan.experiments import TRY_AGAIN, last_reads
from gauntlet.plan.program import Call, Program, calls_of
from gauntlet.plan.selectors import MISSING, compile_selector
from gauntlet.plan.templates import UNIQUE_FORMS, Scope, names_in
from gauntlet.trace.model import Exchange, Round, Trace
from gauntlet.trace.response import Response
from gauntlet.trace.rows import Row, Table
from gauntlet.trace.served import is_served, refused_in_body

Answer = Literal["served", "refused", "server error", "no answer", "hung up"]
_MOST_FOREIGN = 12
_FOLLOWED = re.compile(r"\{(\$unique_(?:lower|upper|number)_[3-7])\}([A-Za-z0-9]+)")


class Setting:
    """What is the same for all runs of one plan."""

    def __init__(
        self,
        program: Program,
        assertion: Serializable,
        started_at: str,
        tables: dict[str, Table] | None = None,
        is_brief: bool = False,
    ) -> None:
        """`tables` are those that the runs changed. With None, no rows are compared."""
        self._arguments, self.tables = (program, assertion, started_at, tables, is_brief), tables
        self.is_brief = is_brief
        self.program, self.assertion, self.aborts = program, assertion, program.aborts
        self.epoch = datetime.fromisoformat(started_at).timestamp()
        self.racers, self.ignored = racers_in(program), assertion.ignored
        self.observed = {path: compile_selector(path) for path in assertion.observed}
        self.races = {race.step_index: race for race in program.races}
        self.later = [each for each in program.steps[min(self.races) :] if isinstance(each, Call)]
        self._hanging_up = {call.place for call, _ in calls_of(program.steps) if call.request.hang_up_s is not None}
        used = {"$unique", "$round_uuid", *names_in(program.written)}
        # For each name, a form of {$unique} and the text that follows it. A short form and its text come first, since
        # together they may happen to spell the whole form.
        followed = sorted(set(_FOLLOWED.findall(key(program.written).decode())), key=lambda pair: (-len(pair[1]), pair))
        self.unique_forms = {f"{name}+{text}": (name, text) for name, text in followed}
        self.unique_forms |= {name: (name, "") for name in UNIQUE_FORMS if name in used}
        self.last_reads = {call.step_index for call in last_reads(program)}
        self._bodies: dict[int, tuple[Response, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Setting, self._arguments

    def body_of(self, response: Response) -> Any:
        """Raises Undecidable."""
        if id(response) not in self._bodies:
            self._bodies[id(response)] = response, shelved(response) or _body(response)
        return self._bodies[id(response)][1]

    def call_of(self, racer: Exchange) -> Call:
        return self.races[racer.step_index].lanes[racer.lane].calls[racer.lane_step]

    def only_reads(self, racer: Exchange) -> bool:
        return self.races[racer.step_index].lanes[racer.lane].only_reads

    def answer_to(self, exchange: Exchange) -> Answer:
        if self._hanging_up and exchange.place in self._hanging_up and exchange.ending in ("ok", "hung_up"):
            return "hung up"  # whether an answer came first is chance
        if exchange.response is None or (exchange.ending != "ok" and exchange.response.header_values("content-length")):
            return "no answer"
        if is_served(exchange, self.aborts):
            return "served"
        return "refused" if exchange.response.status < 500 or self.aborts.fit(exchange.response) else "server error"

    def is_abort(self, exchange: Exchange) -> bool:
        """Whether it may count as never sent."""
        if exchange.response is None:
            return False
        return self.aborts.fit(exchange.response) or (self.assertion.aborts is None and refused_in_body(exchange))

    def without_ignored(self, value: Any, keys: tuple[str, ...]) -> Any:
        """A rule names the end of a path, so `version` and `node.version` both work."""
        if not self.ignored:
            return value
        if isinstance(value, list):
            return [self.without_ignored(item, keys) for item in value]
        if not isinstance(value, dict):
            return None if self._ignores(keys) else value
        kept = (name for name in value if not self._ignores((*keys, name)))
        return {name: self.without_ignored(value[name], (*keys, name)) for name in kept}

    def _ignores(self, keys: tuple[str, ...]) -> bool:
        return any(keys[-len(rule) :] == rule for rule in self.ignored)


class RoundReading:
    def __init__(self, setting: Setting, record: Round, index: int = 0, previous: "RoundReading | None" = None) -> None:
        """`index` is its place in time among the execution's runs."""
        self.setting, self.record, self.index, self.previous = setting, record, index, previous
        self.cohort: Hashable = None
        # The runs just before. While the first controls run, those are also the oldest.
        self._foreign: tuple[str, ...] = (
            (previous.record.unique, *previous._foreign)[:_MOST_FOREIGN] if previous else ()
        )
        self.before: list[Exchange] = []
        self.racers: list[Exchange] = []
        # For each look, from 0: the exchanges of the steps after the first race, by step.
        self.looks: list[dict[int, Exchange]] = [{}]
        first_race = min(setting.races)
        for each in sorted(record.exchanges, key=lambda each: each.order):
            race = setting.races.get(each.step_index)
            if each.phase != "steps":
                continue
            if race and each.lane_step >= race.lanes[each.lane].barrier_at:
                self.racers.append(each)
            elif each.step_index <= first_race:
                self.before.append(each)
            elif race is None:
                self.looks += [{} for _ in range(len(self.looks), each.look + 1)]
                self.looks[each.look][each.step_index] = each

    @cached_property
    def set_up(self) -> tuple[Any, ...]:
        """How the steps before the race were answered. Whether a reset found something to delete does not matter."""
        answers = ((each, self.setting.answer_to(each)) for each in self.before)
        return tuple(
            "served" if each.method == "DELETE" and each.result == "404" else answer for each, answer in answers
        )

    @cached_property
    def answered_looks(self) -> list[int]:
        """Those in which no read was put off."""
        return [look for look in range(len(self.looks)) if not self.is_put_off(look)]

    @property
    def first_answered_look(self) -> int:
        return min(self.answered_looks, default=0)

    @property
    def last_look(self) -> int:
        return max(self.answered_looks, default=0)

    @property
    def was_stopped_in_a_race(self) -> bool:
        return self.record.halt is not None and self.record.halt.step_index in self.setting.races

    def later(self, look: int) -> dict[int, Exchange]:
        """The steps after the race, with the last reads as that look has them."""
        if not look:
            return self.looks[0]
        sent_once = {step: each for step, each in self.looks[0].items() if step not in self.setting.last_reads}
        return sent_once | self.looks[look]

    def from_the_race_on(self, look: int) -> list[Exchange]:
        return [*self.racers, *self.later(look).values()]

    def is_put_off(self, look: int) -> bool:
        return any(each.response and each.response.status in TRY_AGAIN for each in self.later(look).values())

    def lacks_fields_of(self, other: "RoundReading") -> bool:
        """In the answer to a request that both sent after the race."""
        theirs = {_request_of(each): each.response for each in other.later(other.last_look).values()}
        return any(
            each.response and (response := theirs.get(_request_of(each))) and _lacks(each.response.body, response.body)
            for each in self.later(self.last_look).values()
        )

    def sample(self, exchange: Exchange, name: str, select: Callable[[Response], Any] | None = None) -> Sample:
        """An answer's body, or what `select` takes from it. Raises Undecidable."""
        assert exchange.response
        setting, earlier = self.setting, self._earlier(exchange)
        keys = tuple(name.split(".")) if select else (name,)

        def value_in(response: Response) -> Any:
            return setting.without_ignored(select(response) if select else setting.body_of(response), keys)

        is_later = exchange.step_index not in setting.races
        context = Provenance(
            self.index,
            self.cohort,
            self._own_values(with_the_racers=is_later and earlier is None),
            self._foreign,
            setting.epoch + self._began_ns / 1e9,
            setting.epoch + exchange.finished_ns / 1e9,
            has_earlier=earlier is not None,
            ordered=setting.assertion.ordered,
        )
        return Sample(value_in(exchange.response), value_in(earlier) if earlier else MISSING, context)

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        """What it changed in each table."""
        setting, statements = self.setting, self.record.statements
        if setting.tables is None or not statements:
            return {}
        return bodies_of(statements, setting.tables, setting.assertion.ignore or (), setting.epoch)

    def sample_of_a_table(self, name: str) -> Sample:
        began, own = self.setting.epoch + self._began_ns / 1e9, self._own_values(with_the_racers=True)
        context = Provenance(
            self.index, self.cohort, own, self._foreign, began, began + self.seconds, has_earlier=False
        )
        return Sample(self.rows.get(name, []), MISSING, context)

    @property
    def seconds(self) -> float:
        return (max((each.finished_ns for each in self.record.exchanges), default=0) - self._began_ns) / 1e9

    @cached_property
    def _began_ns(self) -> int:
        return min((each.sent_ns for each in self.record.exchanges), default=0)

    def _own_values(self, with_the_racers: bool) -> dict[str, set[str]]:
        """A count that a racer reported is no name: a later read that repeats it would hide a lost update."""
        built_in = Scope({"$unique": self.record.unique})
        own = {name: {f"{built_in[form]}{text}"} for name, (form, text) in self.setting.unique_forms.items()}
        exchanges, first_race = self.before + (self.racers if with_the_racers else []), min(self.setting.races)
        given = [(each.step_index, *pair) for each in exchanges for pair in (each.extracted or {}).items()]
        bindings = (each for each in self.record.bindings if each.step_index <= first_race and each.phase != "cleanup")
        given += [
            (each.step_index, each.name, each.value)
            for each in bindings
            if each.step_index < first_race or with_the_racers
        ]
        for step_index, name, value in given:
            is_id = isinstance(value, str) and len(value) >= LONG_VALUE
            if is_id or (step_index < first_race and type(value) in (int, str)):
                own.setdefault(name, set()).add(str(value))
        return own

    def _earlier(self, exchange: Exchange) -> Response | None:
        """The last answer to the very same request before this one's step, in this run or else in the one before.

        A racer's answer depends on the order, so it is never the earlier one.
        """
        if exchange.step_index in self.setting.races and not self.setting.only_reads(exchange):
            return None
        own = [each for each in (*self.before, *self.looks[0].values()) if each.step_index < exchange.step_index]
        last = self.previous.later(self.previous.last_look).values() if self.previous else ()
        wanted = _request_of(exchange)
        found = next((each for each in reversed([*last, *own]) if _request_of(each) == wanted), None)
        response = found.response if found and (is_served(found) or found.result == "404") else None
        return None if response is None or response.cut or response.unread else response


def runs_of(setting: Setting, trace: Trace) -> list[RoundReading]:
    """In the order in which they ran."""
    records = [record for record in (*trace.rounds, *trace.controls) if record.exchanges]
    runs: list[RoundReading] = []
    for record in sorted(records, key=lambda record: min(each.sent_ns for each in record.exchanges)):
        runs.append(RoundReading(setting, record, len(runs), runs[-1] if runs else None))
    # A blank control sends nothing at all if the first step after the race needs a racer's variable.
    return runs + [RoundReading(setting, record) for record in trace.controls if not record.exchanges]


def _request_of(exchange: Exchange) -> tuple[Any, ...]:
    return exchange.path, exchange.method, exchange.user, key(exchange.request_body)


def _lacks(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, dict):
        return not isinstance(ours, dict) or any(
            name not in ours or _lacks(ours[name], theirs[name]) for name in theirs
        )
    return bool(theirs) and not ours and (ours is None or isinstance(theirs, list))


def _body(response: Response) -> Any:
    """Bytes that are not text are compared as they came, where the trace still has them."""
    body = response.whole_body()
    if response.is_json:
        return body
    if response.garbled and isinstance(response.content, bytes):
        body = response.content.decode("latin-1").encode("unicode_escape").decode()
    is_page = any(each.lower().startswith("text/html") for each in response.header_values("content-type"))
    return tree_of(body) if is_page and isinstance(body, str) and "<" in body else body
