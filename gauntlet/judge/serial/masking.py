"""Takes out of a response what differs between two runs for no fault of the service: times, ids, versions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice, product
from typing import Any, Literal

from gauntlet.plan.jsonvalue import canonical

# Keys from the step's name down. A list's members all stand under "*", since their order is not compared.
Path = tuple[str, ...]
MASKED, TIME = "<masked>", "<time>"
_LONG_VALUE = 8
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|UTC|GMT|[AP]M|[+-]\d\d(?::?\d\d)?))?"
_TIMES = re.compile(
    rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}|(?:\w{{3}}, )?\d\d? \w{{3}} \d{{4}} {_CLOCK}|\b\d{{8}}T\d{{6}}Z?"
    r"|\b\d\d:\d\d:\d\d(?:\.\d+)?|(?<![\w.])\d{10}(?:\d{3}){0,3}(?:\.\d+)?(?!\w)"
)
_DURATION_KEY = re.compile(
    r"took|elapsed|latency|uptime|^ttl$|expires_?in|(response|query|processing|exec\w*)_?time", re.I
)
_YEAR_SECONDS = 366 * 86_400
_ID_KEY = re.compile(r"\d+|(?:[a-z]+[_:-])?(?=[a-z-]*\d)[\da-f-]{16,}|[a-z]+[_:-]\d+", re.I)
_MOST_READINGS = 32
Owner = Literal["own", "other"] | None


class Times:
    """Knows a time by its form: two controls in one second would agree by chance."""

    def __init__(self, started_at: str, plan_text: str) -> None:
        start = datetime.fromisoformat(started_at)
        self._epoch, self._plan_text = start.timestamp(), plan_text
        self._days = {(start + timedelta(days=days)).date().isoformat() for days in (-1, 0, 1)}

    def mask(self, value: Any, key: str) -> Any:
        if isinstance(value, bool) or value is None:
            return value
        if _DURATION_KEY.search(key):
            return TIME
        if isinstance(value, str):
            return TIME if value in self._days and value not in self._plan_text else _TIMES.sub(self._mask_text, value)
        return TIME if self._is_now(value) and str(value) not in self._plan_text else value

    def _mask_text(self, found: re.Match[str]) -> str:
        text = found[0]
        # A time that the plan wrote is data, and may be the very field that a race loses.
        if text[:16] in self._plan_text or (text.replace(".", "").isdigit() and not self._is_now(float(text))):
            return text
        return TIME

    def _is_now(self, number: float) -> bool:
        return any(
            (self._epoch - _YEAR_SECONDS) * unit < number < (self._epoch + _YEAR_SECONDS) * unit
            for unit in (1, 1e3, 1e6, 1e9)
        )


class Names:
    """Writes a round's own values back as the names of their variables."""

    def __init__(self, values: Iterable[tuple[str, str | None, Any]], unique: str, uniques: set[str]) -> None:
        """Each value has its variable's name and the key that it came from. `uniques` has every round's."""
        self._unique, self._uniques = unique, uniques
        self._long: dict[str, str] = {}
        self._short: dict[tuple[str | None, str], str] = {}
        self._segments: dict[str, str] = {}
        for name, key, value in values:
            if isinstance(value, str | int) and not isinstance(value, bool) and (text := str(value)):
                if len(text) >= _LONG_VALUE:
                    self._long.setdefault(text, f"{{{name}}}")
                else:
                    # By key, not by variable: two tables may both be at id 3, in this round only.
                    self._short[key, text] = f"{{{key}}}"
                    self._segments[name] = text
        self._longest_first = sorted(self._long, key=len, reverse=True)

    def write_back(self, value: Any, key: str) -> Any:
        if not isinstance(value, str | int) or isinstance(value, bool):
            return value
        text = str(value)
        if name := self._long.get(text) or self._short.get((key, text)):
            return name
        if not isinstance(value, str):
            return value
        for long in self._longest_first:
            text = text.replace(long, self._long[long])
        segments = text.split("/")[::-1]
        for short in self._segments.values():
            if short in segments[:-1]:
                segments[segments.index(short)] = "{id}"  # the last only, so that /api/1/tasks/1 keeps its version
        return "/".join(reversed(segments))

    def readings(self, value: Any) -> tuple[str, ...]:
        """In /tasks/1/notes/1 either segment may be the id, and only the controls can tell which."""
        if not isinstance(value, str) or "/" not in value:
            return ()
        for long in self._longest_first:
            value = value.replace(long, self._long[long])
        choices = [(each, "{id}") if each in self._segments.values() else (each,) for each in value.split("/")]
        return tuple(map("/".join, islice(product(*choices), _MOST_READINGS)))

    def owner(self, value: Any) -> Owner:
        """Which round's {$unique} the value holds."""
        if not isinstance(value, str):
            return None
        if self._unique in value:
            return "own"
        width = len(self._unique)
        return "other" if any(value[n : n + width] in self._uniques for n in range(len(value) - width + 1)) else None


@dataclass(frozen=True, slots=True)
class Leaf:
    raw: Any
    named: Any
    owner: Owner = None
    readings: tuple[str, ...] = ()


def annotate(value: Any, key: str, names: Names, times: Times) -> Any:
    """The same tree, with each scalar as it came and as it reads with names; times are gone from both."""
    if isinstance(value, dict):
        if value and (all(map(_ID_KEY.fullmatch, value)) or any(map(names.owner, value))):
            # A map from id to row is a list of rows: its keys change from round to round.
            return [
                {"key": annotate(own, "", names, times), "value": annotate(item, key, names, times)}
                for own, item in value.items()
            ]
        return {str(names.write_back(own, "")): annotate(item, own, names, times) for own, item in value.items()}
    if isinstance(value, list):
        return [annotate(item, key, names, times) for item in value]
    raw, named = times.mask(value, key), times.mask(names.write_back(value, key), key)
    return Leaf(raw, named, names.owner(value), names.readings(value))


@dataclass(slots=True)
class Mask:
    """Learnt from runs of one order, which can differ only in noise."""

    ignored: list[Path]
    hidden: set[Path] = field(default_factory=set)
    # Compared by name. Other paths are compared raw, where an id of 1 cannot be mistaken for a count of 1.
    by_name: set[Path] = field(default_factory=set)
    # What the controls read as, to choose among the readings of an id that collides.
    known: dict[Path, set[str]] = field(default_factory=dict)
    # Objects whose keys change, with the keys that do not.
    steady_keys: dict[Path, set[str]] = field(default_factory=dict)
    times: set[Path] = field(default_factory=set)

    def learn(self, first: Any, second: Any) -> None:
        ours, theirs = _survey(first), _survey(second)
        for path in ours.keys() & theirs.keys():
            one, other = ours[path], theirs[path]
            if one.shapes != other.shapes or one.named != other.named:
                if one.shapes != other.shapes or one.raw != other.raw:
                    self.hidden.add(path)
            elif one.raw != other.raw:
                self.by_name.add(path)
                self.known.setdefault(path, set()).update(one.named)
            if len(one.keys) != len(other.keys):
                self.hidden.add(path)
            elif one.keys != other.keys:
                self.steady_keys.setdefault(path, set()).update(one.keys & other.keys)

    def apply(self, value: Any, path: Path = ()) -> Any:
        if path in self.hidden or self.ignores(path):
            return MASKED
        if isinstance(value, dict):
            steady = self.steady_keys.get(path)
            kept = {
                key: self.apply(item, (*path, key)) for key, item in value.items() if steady is None or key in steady
            }
            kept = {key: item for key, item in kept.items() if not self.ignores((*path, key))}
            return kept if steady is None else kept | {f"<{len(value.keys() - steady)} other keys>": MASKED}
        if isinstance(value, list):
            return sorted((self.apply(item, (*path, "*")) for item in value), key=canonical)
        shown = self._named(value, path) if path in self.by_name else value.raw
        if isinstance(shown, str) and TIME in shown:
            self.times.add(path)
        return shown

    def _named(self, leaf: Leaf, path: Path) -> Any:
        return next((each for each in (leaf.named, *leaf.readings) if repr(each) in self.known[path]), leaf.named)

    def ignores(self, path: Path) -> bool:
        """A rule names the end of a path, so `version` and `node.version` both work."""
        keys = tuple(key for key in path if key != "*")
        return any(keys[-len(rule) :] == rule for rule in self.ignored)

    def noise(self) -> list[Path]:
        """What was masked for differing, apart from what the plan asked for."""
        found = self.hidden | {(*path, "*") for path in self.steady_keys}
        outermost = (path for path in found if not any(path[:n] in self.hidden for n in range(len(path))))
        return sorted(path for path in outermost if not any(self.ignores(path[: n + 1]) for n in range(len(path))))


@dataclass(slots=True)
class _Seen:
    shapes: Counter[Any] = field(default_factory=Counter)
    keys: set[str] = field(default_factory=set)
    raw: Counter[str] = field(default_factory=Counter)
    named: Counter[str] = field(default_factory=Counter)


def _survey(tree: Any) -> dict[Path, _Seen]:
    seen: dict[Path, _Seen] = defaultdict(_Seen)
    pending: list[tuple[Path, Any]] = [((), tree)]
    while pending:
        path, value = pending.pop()
        here = seen[path]
        if isinstance(value, dict):
            here.shapes["object"] += 1
            here.keys.update(value)
            pending += [((*path, key), item) for key, item in value.items()]
        elif isinstance(value, list):
            here.shapes[len(value)] += 1
            pending += [((*path, "*"), item) for item in value]
        else:
            here.raw[repr(value.raw)] += 1
            here.named[repr(value.named)] += 1
    return dict(seen)
