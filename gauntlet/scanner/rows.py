"""The rows that a list shows, and the ids that a create answers with."""

from typing import Any

from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.scripts import Made
from gauntlet.scanner.words import IDS
from gauntlet.trace.response import Response

Rows = list[dict[str, Any]]


def rows_in(response: Response | None) -> Rows:
    lists = (each for each in fields_of(response and response.body).values() if isinstance(each, list))
    return [row for each in lists for row in each if isinstance(row, dict)]


def older_ids(rows: Rows, made: Made) -> dict[str, Any]:
    """Those of its ids that one of the rows has."""
    return {name: value for name, value in ids_in(made).items() if any(row.get(name) == value for row in rows)}


def told(ids: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in ids.items())


def ids_in(made: Made) -> dict[str, Any]:
    answer = unwrapped(made.exchange.response and made.exchange.response.body)
    return {name: answer[name] for name in IDS if name in answer} if isinstance(answer, dict) else {}
