"""What normalisers learn from, and what they turn a value into."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from gauntlet.judge.serial.long_lists import Rows, column
from gauntlet.plan import effort
from gauntlet.plan.jsonvalue import trimmed

# The keys from a step's name down. A list's members all stand under "*".
Path = tuple[str, ...]
MASKED = "<masked>"
# A field that is compared with an earlier read, in a run that has none.
UNKNOWN = "<no earlier read>"
# How a field begins that is compared by its step.
STEP = "<changed by "
# A field that no control changed, in a run that did.
MOVED = "<changed>"


@dataclass(frozen=True, slots=True, eq=False)
class Provenance:
    """What is known of the answer that a value is from."""

    run: int
    # Equal for controls that can differ only in noise.
    cohort: Hashable
    # The round's own values as text, by the name of their variable.
    own: dict[str, set[str]]
    # The {$unique} of other runs.
    foreign: tuple[str, ...]
    # When the run began and when this answer ended, in seconds since 1970.
    began: float
    ended: float
    # Whether the same URL was read earlier in this run, or in the one before.
    has_earlier: bool
    # The lists whose order the plan compares.
    ordered: Container[str] = ()


class Sample(NamedTuple):
    value: Any
    # What stood in its place in the earlier read, or MISSING.
    earlier: Any
    context: Provenance

    def of(self, value: Any, earlier: Any) -> "Sample":
        return Sample(value, earlier, self.context)


# The samples of one place: by cohort, and within that by run. Only cohorts of several runs say anything.
Cohorts = list[list[list[Sample]]]
# How often each generated value has come up in a run, by its field.
Tokens = Counter[tuple[Path, str]]


@dataclass(frozen=True, slots=True)
class Generated:
    """A value of which only one thing counts: how many others in its field are equal to it."""

    path: Path
    value: str
    shown: str


class Rule(ABC):
    """Turns the values at one place into a form in which the controls agree."""

    @abstractmethod
    def apply(self, sample: Sample, tokens: Tokens) -> Any: ...

    def explain(self) -> Iterator[tuple[Path, str]]:
        """Each field that is not compared as it is, with the name of the normaliser that took it."""
        return iter(())


class _Exact(Rule):
    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        return sample.value

    def __reduce__(self) -> str:
        return "EXACT"


EXACT = _Exact()


@dataclass(frozen=True)
class Masked(Rule):
    path: Path

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        return MASKED

    def explain(self) -> Iterator[tuple[Path, str]]:
        yield self.path, "masked"


def key(value: Any) -> bytes:
    """Equal for equal values, whatever the order of their keys."""
    if type(value) is Rows:
        return joined(value.keys)
    try:
        return trimmed(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))
    except TypeError:
        return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def keys_of(rows: list[Any]) -> list[bytes]:
    return rows.keys if type(rows) is Rows else list(map(key, rows))


def field_of(rows: list[Any], name: str) -> list[bytes]:
    """Its key in each row that is an object."""
    return list(
        filter(None, column(rows, ("field", name), lambda row: key(row.get(name)) if isinstance(row, dict) else b""))
    )


def joined(keys: Iterable[bytes]) -> bytes:
    """The key of a list, from those of its rows."""
    return b"[%b]" % b",".join(keys)


def finish(value: Any, tokens: Tokens) -> Any:
    """Plain JSON from what a rule gave, once the whole run's tokens are counted. Lists lose their order."""
    if isinstance(value, dict):
        return {name: finish(item, tokens) for name, item in value.items()}
    if isinstance(value, list):
        return sorted((finish(item, tokens) for item in value), key=key)
    if isinstance(value, Generated):
        times = tokens[value.path, value.value]
        return value.shown if times == 1 else f"{value.shown}, the same {times} times"
    if isinstance(value, float):
        return int(value) if value.is_integer() else value if value - value == 0 else f"<{value}>"
    return value


def cohorts_of(samples: Iterable[Sample]) -> Cohorts:
    """The largest comes first."""
    effort.check()
    found: dict[Hashable, dict[int, list[Sample]]] = {}
    for sample in samples:
        found.setdefault(sample.context.cohort, {}).setdefault(sample.context.run, []).append(sample)
    return sorted((list(runs.values()) for runs in found.values() if len(runs) > 1), key=len, reverse=True)


def agree(cohorts: Cohorts, view: Callable[[Any], Any] = lambda value: value) -> bool:
    """Whether the runs of each cohort have the same values, in any order."""
    return all(_all_equal(sorted(key(view(each.value)) for each in run) for run in runs) for runs in cohorts)


def agree_under(cohorts: Cohorts, rule: Rule) -> bool:
    def shown(run: list[Sample]) -> list[Any]:
        tokens = Tokens()
        return list(finish([rule.apply(sample, tokens) for sample in run], tokens))

    return all(_all_equal(values for values in map(shown, runs) if UNKNOWN not in values) for runs in cohorts)


def _all_equal(items: Iterable[Any]) -> bool:
    remaining = iter(items)
    first = next(remaining, None)
    return all(item == first for item in remaining)
