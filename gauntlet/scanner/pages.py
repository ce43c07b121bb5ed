"""Tells a paginator's own fields from the data on its page.

Most frameworks count a list in one query and fetch its page in the next, so a write in between leaves a count that
does not fit the rows. Nobody takes that for a bug. A page is known by how a write changes it, and not by any name.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from gauntlet.plan.jsonvalue import canonical
from gauntlet.scanner.differences import Changes


@dataclass(frozen=True, slots=True)
class ListPage:
    # The path of its list, and the number of rows that the write adds to the whole list or takes from it.
    rows: str
    step: int
    # The other fields that the write changes, all of which follow from the count.
    paging: tuple[str, ...]


def page_in(changes: Changes) -> ListPage | None:
    """Finds a list that has a number beside it which moves by as many as its rows do.

    Beside a total or another field that no paginator has, that number may be a revision, which must fit the rows.
    """
    for path, (old, new) in changes.items():
        if not (isinstance(old, list) and isinstance(new, list)):
            continue
        moved = max(_only_in(old, new), _only_in(new, old))
        counts = {name: pair for name, pair in changes.items() if _distance(*pair) in (1, moved)}
        if not counts:
            continue
        has_further_pages = max(map(max, counts.values())) > max(len(old), len(new))
        others = {name: pair for name, pair in changes.items() if name != path}
        paging = [name for name in others if name in counts or (has_further_pages and _points_on(*others[name]))]
        step = max(abs(after - before) for before, after in counts.values())
        return ListPage(path, step, tuple(paging)) if len(paging) == len(others) else None
    return None


def _only_in(rows: list[Any], others: list[Any]) -> int:
    return (Counter(map(canonical, rows)) - Counter(map(canonical, others))).total()


def _distance(old: Any, new: Any) -> int | None:
    return abs(new - old) if type(old) is type(new) is int else None


def _points_on(old: Any, new: Any) -> bool:
    """Tells whether it may tell of another page: a flag, a cursor or a number that comes or goes, or links."""
    return old is None or new is None or type(new) is bool or "?" in canonical(new)
