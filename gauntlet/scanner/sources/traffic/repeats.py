"""Leaves the repeats out of a long recording, since a scan races only the first few examples of each operation.

It works on the entries as they are in the file, which costs a tenth of reading them as calls. So it does not know
which value is an id: any text that a kept request shares with an earlier entry keeps that entry too.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

from gauntlet.plan import jsonvalue
from gauntlet.plan.freshness import READS
from gauntlet.scanner.graphql import query_in
from gauntlet.scanner.sources.traffic.calls import ID_LIKE

Entry = dict[str, Any]
# A recording with no more entries than this is read whole.
MOST_READ_WHOLE = 5_000
# The start of a longer one is too, since that is where a suite makes its shared users and data.
_START = 1_000
# Once a route has that many examples, only one with other fields or choices is added.
_MOST_EXAMPLES = _MOST_VARIANTS = 12
# The entries around an example are likely to be the rest of its test.
_BEFORE, _AFTER = 40, 10
# A text that more writes have is a word or a shared login, and only the first few of them can have made it.
_MOST_HOLDERS, _FIRST_HOLDERS = 32, 4
_SPACED = bytes(each if each > 127 or chr(each).isalnum() or chr(each) in "-_" else 32 for each in range(256))
_WORD = re.compile(r'"[A-Za-z_]+"|true|false|(?<![^&=])[A-Za-z_]+(?![^&=])')


class Repeats:
    """Takes every entry in the order of time, and then tells which are needed."""

    def __init__(self) -> None:
        self._count = 0
        self._examples: list[int] = []
        # For each route and status, the words of its examples, each with the writes that came before those.
        self._kinds: defaultdict[Hashable, dict[frozenset[str], set[Hashable]]] = defaultdict(dict)
        self._last_write: Hashable = None
        # For each text, the first entry that has it and the later writes that do.
        self._holders: dict[bytes, list[int]] = {}
        self._common: set[bytes] = set()

    def take(self, entry: Entry) -> None:
        number, request, answer = self._count, entry["request"], entry.get("response") or {}
        self._count += 1
        address, _, query = request["url"].partition("?")
        body, is_a_write = (request.get("postData") or {}).get("text") or "", request["method"] not in READS
        route = request["method"], tuple(map(_unless_an_id, address.split("/"))), _graphql_fields(body)
        # The examples of a route differ in their fields and choices, or in the write that came before them.
        if len(kinds := self._kinds[route, answer.get("status")]) < _MOST_VARIANTS:
            words = frozenset(_WORD.findall(f"{query}&{body}"))
            is_new = words not in kinds or (
                self._last_write not in kinds[words] and sum(map(len, kinds.values())) < _MOST_EXAMPLES
            )
            if is_new:
                self._examples.append(number)
                kinds.setdefault(words, set()).add(self._last_write)
        self._last_write = route if is_a_write else self._last_write
        for text in (_texts_in(request, "postData") | _texts_in(answer, "content")) - self._common:
            if (holders := self._holders.get(text)) is None:
                self._holders[text] = [number]
            elif is_a_write:
                holders.append(number)
                if len(holders) > _MOST_HOLDERS:
                    del holders[_FIRST_HOLDERS:]
                    self._common.add(text)

    def needed(self, entry_at: Callable[[int], Entry]) -> list[int]:
        kept = set(range(min(_START, self._count)))
        for number in self._examples:
            kept.update(range(max(number - _BEFORE, 0), min(number + _AFTER, self._count)))
        waiting = list(kept)
        while waiting:
            number = waiting.pop()
            texts = _texts_in(entry_at(number)["request"], "postData")
            givers = {holder for text in texts for holder in self._holders[text] if holder < number} - kept
            kept |= givers
            waiting += givers
        return sorted(kept)


@lru_cache(maxsize=4096)
def _unless_an_id(segment: str) -> str | None:
    return None if ID_LIKE.fullmatch(segment) else segment


def _graphql_fields(body: str) -> str | None:
    is_possible = '"query"' in body or "persistedQuery" in body
    query = is_possible and query_in(jsonvalue.plainly(body.encode(errors="surrogatepass")))
    return query.fields if query else None


def _texts_in(message: Entry, body_key: str) -> set[bytes]:
    raw, body = jsonvalue.dumps(message), message.get(body_key) or {}
    if body.get("encoding") == "base64":
        raw = jsonvalue.dumps(message | {body_key: None}) + base64.b64decode(body.get("text") or "")
    return set(raw.replace(b"\\n", b" ").translate(_SPACED).split())
