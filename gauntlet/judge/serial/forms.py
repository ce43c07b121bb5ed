"""For a list whose rows cannot be compared: it is still noticed if a row is like none that a control had."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gauntlet.judge.serial.samples import MOVED, Path, Rule, Sample, Tokens, key


@dataclass(frozen=True)
class Guarded(Rule):
    rule: Rule
    # The places in a row at which the later controls brought no value that the earlier ones lacked.
    closed: frozenset[Path]
    known: frozenset[tuple[Path, object]]

    @classmethod
    def learn(cls, samples: list[Sample], rule: Rule) -> Rule:
        values = [{(path, key(leaf)) for path, leaf in _leaves(each.value, ())} for each in samples]
        every, early = (set[tuple[Path, bytes]]().union(*some) for some in (values, values[: len(values) // 2]))
        closed = frozenset(path for path, _ in every) - {path for path, _ in every - early}
        return cls(rule, closed, frozenset(form for each in samples for form in _forms(each.value, closed)))

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        is_known = self.known.issuperset(_forms(sample.value, self.closed))
        return self.rule.apply(sample, tokens) if is_known else MOVED

    def explain(self) -> Iterator[tuple[Path, str]]:
        return self.rule.explain()


def _forms(rows: Any, closed: frozenset[Path]) -> Iterator[tuple[Path, object]]:
    for path, leaf in _leaves(rows, ()):
        yield path, key(leaf) if path in closed else leaf is None


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    else:
        yield path, value
