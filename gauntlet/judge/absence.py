"""Tells a value that is rightly absent from an answer from a path that is wrong, and finds the path that was meant."""

import difflib
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from gauntlet.judge.evidence import Case
from gauntlet.judge.observation import Observation
from gauntlet.plan.matchers import is_present
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Place
from gauntlet.plan.selectors import MISSING, Nodes, compile_selector
from gauntlet.trace.response import Response

_MOST_ANSWERS, _MOST_FIELDS = 20, 2_000
# How alike two names must be for one to count as a slip for the other.
_ALIKE = 0.8
_FILTER = re.compile(r"\[\?.*\]")
_NAME = re.compile(r"[^.\[\]$*'\"]+")
_BY_NAME = ("header:", "cookie:")


def sample(case: Case, place: Place, is_wanted: Callable[[Observation], bool]) -> list[Observation]:
    """The first few such answers, which is enough to learn their shape."""
    answers = (each for evidence in case.rounds for each in evidence.observations(place))
    return list(islice(filter(is_wanted, answers), _MOST_ANSWERS))


def is_a_slip(path: str, answers: list[Observation]) -> bool:
    """Whether the answers have a path that differs only by its spelling, or by the fields around it."""
    return any(_near(path, each.response) and not _has_no_such_row(*_deepest(path, each.response)) for each in answers)


def is_rightly_absent(path: str, answer: Observation, case: Case, needs_a_number: bool) -> bool:
    """For a path that the answer lacks. Only a list without such a row excuses the lack of a number."""
    holder, rest = _deepest(path, answer.response)
    if _has_no_such_row(holder, rest):
        return True
    if needs_a_number or _near(path, answer.response):
        return False
    is_optional = path.startswith(_BY_NAME) or ".." in rest
    others = (each.response for record in (case.trace.setup, *case.trace.rounds[:1]) for each in record.exchanges)
    return (
        is_optional
        or all(each in (None, "", {}) for each in holder)
        or any(is_present(_select(path, each)) for each in islice(filter(None, others), _MOST_FIELDS))
    )


def suggestion(path: str, answers: list[Observation]) -> str:
    """A sentence that points to the nearest real path."""
    if near := next(filter(None, (_near(path, each.response) for each in answers)), None):
        return f"Did you mean {near}?"
    known = [".".join(keys) for each in answers[:1] for keys in _paths(path, each.response)]
    close = difflib.get_close_matches(path, known, n=1)
    return f"Did you mean {close[0]}?" if close else "Check the path."


def _select(path: str, response: Response) -> Any:
    try:
        return compile_selector(path)(response)
    except (ValueError, Undecidable):
        return MISSING


def _deepest(path: str, response: Response) -> tuple[list[Any], str]:
    """The values at the longest beginning of the path that the answer has, and the rest of the path."""
    cuts = [] if "regex:" in path else [found.start() for found in re.finditer(r"(?<!\.)[.\[]", path)]
    for cut in reversed(cuts):
        if is_present(value := _select(path[:cut], response)):
            return list(value) if isinstance(value, Nodes) else [value], path[cut:]
    return [response.body], path


def _has_no_such_row(holder: list[Any], rest: str) -> bool:
    if condition := _FILTER.match(rest):
        rows = [row for each in holder if isinstance(each, list) for row in each if isinstance(row, dict)]
        fields = {key for row in rows for key in row}
        unknown = set(re.findall(r"@\.(\w+)", condition[0])) - fields
        return not any(_are_alike(name, field) for name in unknown for field in fields)
    is_a_row = re.match(r"[.\[]?(-?[0-9]+|\*)(?!\w)", rest)
    return all(isinstance(each, list) and (is_a_row or (not each and rest.startswith(".."))) for each in holder)


def _near(path: str, response: Response) -> str | None:
    written = [name for name in _NAME.findall(_FILTER.sub("", path.rpartition(":")[2])) if not _is_an_index(name)]
    if "regex:" in path or "[?" in path or not written:
        return None
    kind = path[: path.index(":") + 1] if path.startswith(_BY_NAME) else ""
    for keys in _paths(path, response):
        names = [key for key in keys if not _is_an_index(key)][-len(written) :]
        if len(names) == len(written) and all(map(_are_alike, written, names)):
            return kind + ".".join(keys)
    return None


def _paths(path: str, response: Response) -> Iterator[tuple[str, ...]]:
    """Those of the same sort that the answer has, outermost first. A list's first row stands for the others."""
    if path.startswith(_BY_NAME):
        pairs = response.headers if path.startswith("header:") else response.cookies_set()
        yield from ((str(name),) for name, _ in pairs)
        return
    found: list[tuple[tuple[str, ...], Any]] = [((), response.body)]
    for keys, value in islice(found, _MOST_FIELDS):
        items = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
        for key, item in islice(items, _MOST_FIELDS):
            found.append(((*keys, str(key)), item))
            yield found[-1][0]


def _is_an_index(name: str) -> bool:
    return name.lstrip("-").isdigit()


def _are_alike(one: str, other: str) -> bool:
    """Of names with several words, such as headers, only the words that differ count."""
    ours, theirs = (re.split(r"[-_]", name.lower()) for name in (one, other))
    one, other = ("".join(word for word in words if word not in ours or word not in theirs) for words in (ours, theirs))
    return difflib.SequenceMatcher(None, one, other).ratio() >= _ALIKE
