"""A run's outcome: how its racers were answered, and the fields of all that the plan saw, free of noise."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gauntlet.judge.serial import structure
from gauntlet.judge.serial.field_names import FieldName, field_name, status_of
from gauntlet.judge.serial.links import equal_fields, learn_links
from gauntlet.judge.serial.long_lists import column
from gauntlet.judge.serial.runs import Answer, RoundReading, Setting
from gauntlet.judge.serial.samples import EXACT, UNKNOWN, Path, Rule, Sample, Tokens, finish, joined, key
from gauntlet.judge.serial.schedules import Skipped
from gauntlet.plan import effort
from gauntlet.plan.matchers import is_present
from gauntlet.plan.program import Call
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.model import Exchange

# Each field's name, with its value as JSON.
Fields = dict[FieldName, bytes]
ALL_RACERS = "all racers"
_WORD = re.compile(r"\w+")
_UNANSWERED = ("no answer", "hung up")
_UNKNOWN = UNKNOWN.encode()


@dataclass(slots=True)
class Racing:
    """The racers' part of an outcome. Racers that are alike share a name, and their values are pooled."""

    answers: dict[str, Counter[tuple[Answer, ...]]] = field(default_factory=dict)
    # The statuses, for a person; and those of the served racers alone.
    statuses: Fields = field(default_factory=dict)
    served_statuses: Fields = field(default_factory=dict)
    # For each of the `statuses`, how many answers had each status.
    results: dict[str, Counter[str]] = field(default_factory=dict)
    # The bodies of racers that only read.
    reads: Fields = field(default_factory=dict)
    # What `observe` selects. With no step after the race, also which of the writers' generated values are equal.
    observed: Fields = field(default_factory=dict)
    # The writers' whole bodies. A service may read again after it writes, so they alone make no violation.
    writes: Fields = field(default_factory=dict)

    def count(self, answer: Answer, name: str = ALL_RACERS) -> int:
        return sum(answers.count(answer) * times for answers, times in self.answers.get(name, {}).items())


@dataclass(slots=True)
class State:
    """The steps after the race."""

    fields: Fields = field(default_factory=dict)
    # The order of each list's rows, which `fields` leaves out.
    orders: Fields = field(default_factory=dict)
    # The changes to the tables that `fields` leaves out. They alone make no violation.
    rows: Fields = field(default_factory=dict)
    # For each field that is a step's status, that status once.
    results: dict[str, Counter[str]] = field(default_factory=dict)


class OutcomeReader:
    """Reads outcomes by the rules that it learnt from controls."""

    def __init__(self, setting: Setting, controls: Iterable[RoundReading], look: int | None = None) -> None:
        """It learns from that look of each control, or else from the first that was answered. Raises Undecidable."""
        self.setting, controls = setting, list(controls)
        changed = sorted({name for run in controls for name in run.rows})
        observed = [] if setting.tables is None else setting.assertion.tables
        # A table counts if the plan says so, or reads nothing afterwards. Sessions and logs differ in harmless races.
        self.tables = list(dict.fromkeys([*observed, *([] if setting.later else changed)]))
        self._other_tables = {
            name: structure.learn([run.sample_of_a_table(name) for run in controls], (name,))
            for name in changed
            if name not in self.tables
        }
        samples: dict[Path, list[Sample]] = {}
        states: list[tuple[RoundReading, list[tuple[Path, Sample]]]] = []
        for run in controls:
            steps = list(self._later_samples(run, run.first_answered_look if look is None else look))
            states.append((run, steps))
            for path, sample in (
                *steps,
                *((path, sample) for _, _, path, sample in self._racer_samples(run, run.racers)),
            ):
                samples.setdefault(path, []).append(sample)
        self._rules: dict[Path, Rule] = {
            path: structure.learn(some, (" ".join(path),)) for path, some in samples.items()
        }
        generated = [(run.cohort, Tokens()) for run, _ in states]
        for (_, steps), (_, tokens) in zip(states, generated, strict=True):
            for path, sample in steps:
                self._rules[path].apply(sample, tokens)
        self._links = learn_links(generated)

    def explain(self) -> dict[str, str]:
        """The normaliser that took each field of what is compared."""
        later = {label_of(call) for call in self.setting.later}
        readers = {
            call.label
            for race in self.setting.races.values()
            for lane in race.lanes
            if lane.only_reads
            for call in lane.calls
        }
        return {
            ".".join(path): name
            for root, rule in self._rules.items()
            if root[0] in {*later, *readers, *self.tables} or len(root) > 1 or not later
            for path, name in rule.explain()
        }

    def state(self, run: RoundReading, look: int) -> State:
        """Raises Undecidable."""
        state, exchanges, tokens = State(), run.later(look), Tokens()
        for call in self.setting.later:
            exchange = exchanges.get(call.step_index)
            result = "not sent" if exchange is None else self._result(exchange)
            name = status_of(label_of(call))
            state.fields[name], state.results[name] = key(result), Counter([result])
        shown = [
            (self._later_field(path), self._rules.get(path, EXACT).apply(sample, tokens))
            for path, sample in self._later_samples(run, look)
        ]
        for name, value in (each for step, body in shown for each in _flatten(step, body)):
            if not isinstance(value, list):
                state.fields[name] = key(finished := finish(value, tokens))
                if isinstance(finished, str) and (words := len(_WORD.findall(finished))) > 1:
                    state.fields[name.length()] = key(f"{words} words")
                continue
            rows = column(value, "finished", lambda row: key(finish(row, tokens)))
            state.orders[name] = joined(rows)
            state.fields[name] = joined(rows if name in self.setting.assertion.ordered else sorted(rows))
            state.fields[name.length()] = key(len(rows))
        for one, other in equal_fields(self._links, tokens):
            state.fields[self._later_field(one).beside(".".join(other))] = key("equal")
        for table in sorted({*run.rows, *self._other_tables}.difference(self.tables)):
            tokens = Tokens()
            changes = self._other_tables.get(table, EXACT).apply(run.sample_of_a_table(table), tokens)
            state.rows[field_name(table, table, "rows")] = key(finish(changes, tokens))
        return state

    def racing(self, run: RoundReading, skipped: Skipped = frozenset(), only: list[Exchange] | None = None) -> Racing:
        """Raises Undecidable."""
        setting, outcome, tokens = self.setting, Racing(), Tokens()
        sent = {each.turn: each for each in only or run.racers if each.turn not in skipped}
        statuses: dict[FieldName, Counter[str]] = {}
        served: dict[str, list[str]] = {}
        names: dict[Any, str] = {}
        for racer in setting.racers:
            own = [sent[turn] for turn in racer.turns(skipped) if turn in sent]
            answers = tuple(map(setting.answer_to, own))
            names |= {each.turn: racer.name_in(number) for number, each in enumerate(own)}
            for name in (racer.name, ALL_RACERS) if own else ():
                outcome.answers.setdefault(name, Counter())[answers] += 1
                statuses.setdefault(status_of(name), Counter())[" then ".join(map(self._status, own))] += 1
                outcome.results.setdefault(status_of(name), Counter()).update(map(self._result, own))
            served.setdefault(racer.name, []).extend(each.result for each in own if setting.answer_to(each) == "served")
        outcome.statuses = {name: key(_tallied(counts)) for name, counts in statuses.items()}
        outcome.served_statuses = {
            field_name(name, name, "status"): key(sorted(results)) for name, results in served.items()
        }
        shown = [
            (
                part,
                _racers_field(names[each.turn], *path[1:]),
                self._rules.get(path, EXACT).apply(sample, tokens),
            )
            for part, each, path, sample in self._racer_samples(run, list(sent.values()))
        ]
        pooled: dict[tuple[str, FieldName], list[Any]] = {}
        for part, root, body in shown:
            for leaf, value in _flatten(root, body):
                pooled.setdefault((part, leaf), []).append(finish(value, tokens))
        for (part, leaf), values in pooled.items():
            getattr(outcome, part)[leaf] = key(values[0] if len(values) == 1 else sorted(values, key=key))
        if not setting.later:
            writing = {setting.call_of(each).label for each in sent.values() if not setting.only_reads(each)}
            outcome.observed |= _equal_values(tokens, writing)
        return outcome

    def _later_field(self, path: Path) -> FieldName:
        step = path[0]
        return field_name(".".join(path), step, "rows" if step in self.tables else "body", ".".join(path[1:]))

    def _status(self, exchange: Exchange) -> str:
        answer = self.setting.answer_to(exchange)
        return (
            f"{exchange.result} refused"
            if answer == "refused" and exchange.result[0] == "2"
            else self._result(exchange)
        )

    def _result(self, exchange: Exchange) -> str:
        answer = self.setting.answer_to(exchange)
        return answer if answer == "hung up" else exchange.ending if answer == "no answer" else exchange.result

    def _later_samples(self, run: RoundReading, look: int) -> Iterator[tuple[Path, Sample]]:
        exchanges = run.later(look)
        for call in self.setting.later:
            effort.check()
            if (exchange := exchanges.get(call.step_index)) and self.setting.answer_to(exchange) not in _UNANSWERED:
                yield (label_of(call),), run.sample(exchange, label_of(call))
        yield from (((name,), run.sample_of_a_table(name)) for name in self.tables)

    def _racer_samples(self, run: RoundReading, racers: list[Exchange]) -> Iterator[tuple[str, Exchange, Path, Sample]]:
        """Each with the part of `Racing` that it belongs to. Racers on one route share a rule."""
        setting = self.setting
        for exchange in racers:
            effort.check()
            answer, route = setting.answer_to(exchange), setting.call_of(exchange).label
            if exchange.response is None or answer in _UNANSWERED:
                continue
            only_reads, is_whole = setting.only_reads(exchange), not (exchange.response.cut or exchange.response.unread)
            if answer == "served" and (only_reads or is_whole):
                yield "reads" if only_reads else "writes", exchange, (route,), run.sample(exchange, route)
            for path, selector in setting.observed.items():
                if is_present(selector.or_missing(exchange.response)):
                    yield "observed", exchange, (route, path), run.sample(exchange, path, selector.or_missing)


def label_of(call: Call) -> str:
    return call.step or f"step {call.step_index}"


def differing(ours: Fields, theirs: Fields) -> list[FieldName]:
    """A field that either side could not work out does not differ."""
    names = (name for name in ours | theirs if ours.get(name) != theirs.get(name))
    return [name for name in names if not is_unknown(name, ours) and not is_unknown(name, theirs)]


def is_unknown(name: FieldName, fields: Fields) -> bool:
    return _UNKNOWN in fields.get(name.whole, b"")


def has_unknowns(fields: Fields) -> bool:
    return any(_UNKNOWN in value for value in fields.values())


def _racers_field(racer: str, selector: str = "") -> FieldName:
    return field_name(f"{racer} {selector or 'body'}", racer, path=selector)


def _flatten(name: FieldName, value: Any) -> Iterator[tuple[FieldName, Any]]:
    if isinstance(value, dict) and value:
        for own, item in value.items():
            yield from _flatten(name.inner(own), item)
    else:
        yield name, value


def _equal_values(tokens: Tokens, routes: set[str]) -> Fields:
    sizes: dict[Path, list[int]] = {}
    for (path, _), times in tokens.items():
        # A signed token has the time in it, so whether two are equal depends on the second in which each was made.
        if path[0] in routes and not is_secret_name(path[-1] if len(path) > 1 else ""):
            sizes.setdefault(path, []).append(times)
    fields: Fields = {}
    for (route, *keys), counts in sizes.items():
        where = ".".join(keys) or "its body"
        fields[field_name(f"{route}: {where}", route, path=where)] = key(f"{len(counts)} different among {sum(counts)}")
    return fields


def _tallied(counts: Counter[str]) -> str:
    return ", ".join(each if counts.total() == 1 else f"{times} x {each}" for each, times in sorted(counts.items()))
