"""Tells whether changed rows are a request's doing, and so whether the database is that service's."""

import re
from collections.abc import Container, Iterable
from typing import Any

from gauntlet.plan.jsonvalue import as_text
from gauntlet.trace.response import Response
from gauntlet.trace.rows import RowChange

# A shorter text, such as a status, may be in the row and in the exchange by chance.
_SHORTEST_TELLING_TEXT = 8


def is_the_work_of(path: str, body: Any, response: Response, rows: Iterable[RowChange], busy: Container[str]) -> bool:
    """Some row must have its key, or a long text, in the exchange. Others are known to write to the `busy` tables."""
    text = " ".join([path, as_text(body), response.text, *response.header_values("location")])
    words = set(re.findall(r"[\w-]+", text))
    for row in rows:
        texts = (value for value in (row.after or {}).values() if isinstance(value, str))
        if any(len(value) >= _SHORTEST_TELLING_TEXT and value in text for value in texts):
            return True
        if row.key and words.issuperset(map(as_text, row.key.values())) and row.table not in busy:
            return True
    return False
