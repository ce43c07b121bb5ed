"""What a scan hands on to those who write plans: the steps that it has seen work."""

import json
import re
from typing import Any

from gauntlet.scanner.bench import Bench
from gauntlet.scanner.recipes import Book, closure
from gauntlet.scanner.scripts import steps_by_itself

_FIELD_NAME = re.compile(r"[A-Za-z_@$][\w-]{0,39}")
_MOST_FIELDS = 40


def handout_of(book: Book, bench: Bench) -> dict[str, Any]:
    """Each operation's plainest recipe, after those that it needs. It is stored with the scan."""
    plainest = {each.operation: each for each in reversed(book.recipes) if each.has_worked_twice}
    recipes = closure(reversed(plainest.values()))
    used = set(re.findall(r"\w+", json.dumps([[each.request, each.follow, each.finder] for each in recipes])))
    return {
        "setup": [step for account in bench.accounts for step in account.steps],
        "recipes": [
            {
                "name": each.name,
                "operation": each.operation,
                "needs": [need.name for need in each.needs],
                "steps": steps_by_itself(each, used),
                "gives": _gives(bench, each.operation),
            }
            for each in recipes
        ],
    }


def _gives(bench: Bench, operation: str) -> str:
    """The status, and the names of the answer's fields."""
    if (response := bench.first_answers.get(operation)) is None:
        return ""
    body, is_a_list = response.body, isinstance(response.body, list)
    thing = next(iter(body), None) if is_a_list else body
    names = [name for name in thing if _FIELD_NAME.fullmatch(name)] if isinstance(thing, dict) else []
    fields = ", ".join(names[:_MOST_FIELDS]) + ", …" * (len(names) > _MOST_FIELDS)
    return bench.redacted(f"{response.status} {f'[{fields}]' if is_a_list else fields}".strip())
