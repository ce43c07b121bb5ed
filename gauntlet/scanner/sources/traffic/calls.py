"""A recorded request with its answer, and the slots in which it sends values."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

from gauntlet.plan.fields import TOKEN
from gauntlet.plan.freshness import READS
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.steps import Written
from gauntlet.scanner.graphql import GraphqlQuery, query_in
from gauntlet.scanner.lexicon import DELETING, UPDATING, VERBS
from gauntlet.scanner.markers import literal
from gauntlet.scanner.words import noun, stems, words
from gauntlet.trace.response import Response
from gauntlet.trace.rows import RowChange
from gauntlet.trace.served import carries_error, says_served

Pairs = list[tuple[str, Any]]
Place = tuple[str | int, ...]
# They belong to the connection, the browser or one moment.
_NOT_REPLAYED = re.compile(
    r"(?i)host|cookie|content-(length|type|encoding)|connection|keep-alive|transfer-encoding|te|expect|upgrade.*|via|"
    r"accept-(encoding|language|charset)|user-agent|sec-.*|priority|pragma|cache-control|dnt|range|"
    r"if-(modified-since|range)|proxy-.*|forwarded|x-(forwarded|b3|amzn|real)-.*|trace(parent|state)|sentry-trace|baggage"
)
ID_LIKE = re.compile(r"\d+|[0-9a-fA-F-]{32,36}|(?=.*\d.*\d)(?=.*[A-Za-z])[\w=~-]{8,}|(?=.*\d).{20,}|.+@.+")
_WITH_AN_ENDING = re.compile(r"(\d+|[0-9a-fA-F-]{32,36})([.:][A-Za-z]+)")


class Upload(NamedTuple):
    filename: str
    media_type: str
    content: bytes


class Slot(NamedTuple):
    place: Place
    # Of a field or a header. A segment of a path has none.
    name: str
    value: Any

    @property
    def is_in_the_path(self) -> bool:
        return self.place[0] == "path"


@dataclass(eq=False)
class RecordedCall:
    origin: tuple[str, str, int]
    method: str
    path: str
    query: Pairs
    headers: dict[str, str]
    cookies: dict[str, str]
    response: Response
    # The key of a plan's request that takes its body.
    kind: str | None = None
    body: Any = None
    media_type: str = ""
    lacks_its_body: bool = False
    lacks_its_answer: bool = False

    # Where the database watched the recording: the marks around it, and the rows that changed between those.
    mark: int | None = None
    mark_after: int | None = None
    rows: list[RowChange] | None = None
    number: int = 0

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers.items() if key.lower() == name), None)

    @cached_property
    def graphql(self) -> GraphqlQuery | None:
        return query_in(self.body) if self.kind == "body" else None

    @property
    def only_reads(self) -> bool:
        return self.graphql.kind == "query" if self.graphql else self.method in READS

    @cached_property
    def is_served(self) -> bool:
        """A read that leads elsewhere shows nothing."""
        if not says_served(status := self.response.status) or (self.only_reads and status not in (*range(300), 304)):
            return False
        return not (self.graphql and not self.lacks_its_answer and _is_a_graphql_refusal(self.response))

    @property
    def answers_with_a_page(self) -> bool:
        return "html" in "".join(self.response.header_values("content-type"))

    @property
    def is_a_form(self) -> bool:
        """Tells whether it is a write that leads on to a page."""
        return not self.only_reads and self.response.status in (302, 303)

    @cached_property
    def segments(self) -> list[str]:
        return self.path.split("/")[1:]

    @cached_property
    def last_name(self) -> str:
        """Its GraphQL field, or the last segment of its path that is no id."""
        named = (each for each in reversed(self.segments) if each and not ID_LIKE.fullmatch(each))
        return self.graphql.fields if self.graphql else next(named, "")

    @cached_property
    def topic(self) -> str:
        """The noun for what it is about."""
        names = [self.last_name, *(each for each in reversed(self.segments) if not ID_LIKE.fullmatch(each))]
        nouns = ("_".join(word for word in stems(each) if word not in VERBS) for each in names)
        return next(filter(None, nouns), "thing")

    @property
    def acts_as(self) -> str | None:
        """The method that says what it does, if that is not its own."""
        if self.method != "POST" or self.only_reads:
            return "GET" if self.graphql else None
        said = {*words(self.last_name)[:1], noun(self.last_name).replace("_", "")}
        told = next((str(each.value).upper() for each in self.slots if each.name == "_method"), None)
        update = "PUT" if self.is_a_form else "PATCH"
        return told or ("DELETE" if said & DELETING else update if said & UPDATING else None)

    @cached_property
    def slots(self) -> list[Slot]:
        found: list[Slot] = []
        self._written(found.append)
        return found

    def filled_with(self, templates: dict[Place, Any]) -> Written:
        return self._written(lambda slot: templates.get(slot.place, ""))

    def _written(self, fill: Callable[[Slot], Any]) -> Written:
        """As a plan's request, with what `fill` gives for each slot."""
        request: Written = {"method": self.method, "path": "/".join(["", *self._path(fill)])}
        if self.query:
            request["query"] = _grouped("query", self.query, fill)
        headers = {
            name: as_text(fill(Slot(("header", name), name, value)))
            for name, value in self.headers.items()
            if TOKEN.fullmatch(name) and not _NOT_REPLAYED.fullmatch(name) and self._matters(name.lower(), value)
        }
        is_usual = self.kind in ("form", "multipart") or self.media_type.partition(";")[0] == "application/json"
        headers |= {"Content-Type": literal(self.media_type)} if self.kind and self.media_type and not is_usual else {}
        request |= {"headers": headers} if headers else {}
        return request | ({self.kind: self._body(fill)} if self.kind else {})

    def _matters(self, header: str, value: str) -> bool:
        if header == "accept":
            return not value.startswith(("*/*", "text/html"))
        return header != "if-none-match" or not self.only_reads

    def _path(self, fill: Callable[[Slot], Any]) -> list[str]:
        filled = []
        for index, segment in enumerate(self.segments):
            value, ending = found.groups() if (found := _WITH_AN_ENDING.fullmatch(segment)) else (segment, "")
            text = segment and as_text(fill(Slot(("path", index), "", unquote(value))))
            filled.append(literal(segment) if text == literal(unquote(value)) else text + ending)
        return filled

    def _body(self, fill: Callable[[Slot], Any]) -> Any:
        if self.kind in ("form", "multipart"):
            fields = _grouped(self.kind, self.body, fill)
            # A plan's multipart has each name once.
            return {k: v[0] if isinstance(v, list) and self.kind == "multipart" else v for k, v in fields.items()}
        if self.kind != "body":
            return fill(Slot((str(self.kind),), "content", self.body)) if self.kind == "text" else self.body
        if not (query := self.graphql):
            return _filled(self.body, ("body",), "", fill)
        body = literal(self.body) | ({"query": _filled_query(query, fill)} if query.text else {})
        beside = {key: item for key, item in self.body.items() if not _is_graphql_itself(key, item)}
        body |= _filled(beside, ("beside",), "", fill)
        if isinstance(given := self.body.get("variables"), dict):
            names = {name: str(query.arguments.get(name, name)) for name in given}
            body["variables"] = {key: _filled(given[key], ("body", key), names[key], fill) for key in given}
        return body


def _is_a_graphql_refusal(response: Response) -> bool:
    """A mutation may also tell of its refusal in its payload, as a member of a union or in a list."""
    data = response.body.get("data") if isinstance(response.body, dict) else None
    payloads = [payload for payload in data.values() if isinstance(payload, dict)] if isinstance(data, dict) else []
    said = (word for payload in payloads for key in payload if payload[key] for word in stems(key))
    kinds = (word for payload in payloads for word in stems(str(payload.get("__typename", ""))))
    return carries_error(response, "errors") or "error" in (*said, *kinds)


def _is_graphql_itself(key: str, value: Any) -> bool:
    if isinstance(value, dict):
        return key == "variables" or "persistedQuery" in value
    return key in ("query", "operationName") or value in ("", "{}")


def _grouped(part: str, pairs: Pairs, fill: Callable[[Slot], Any]) -> dict[str, Any]:
    found: dict[str, list[Any]] = {}
    for name, value in pairs:
        values = found.setdefault(literal(name), [])
        filled = fill(Slot((part, name, len(values)), _plain_name(name), value))
        values.append(filled if isinstance(filled, dict) else as_text(filled))
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


def _plain_name(name: str) -> str:
    """title for post[title]."""
    return next(filter(None, reversed(re.split(r"[][]", name))), name)


def _filled(value: Any, place: Place, name: str, fill: Callable[[Slot], Any]) -> Any:
    if isinstance(value, dict):
        # In {"product": {"id": 1}}, the id is a product's.
        names = {key: f"{name}_id" if key == "id" and name not in ("", "input", "data") else key for key in value}
        return {literal(key): _filled(item, (*place, key), names[key], fill) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, (*place, index), name, fill) for index, item in enumerate(value)]
    return None if value is None else fill(Slot(place, name, value))


def _filled_query(query: GraphqlQuery, fill: Callable[[Slot], Any]) -> str:
    pieces, position = [], 0
    for index, each in enumerate(query.literals):
        value = fill(Slot(("argument", index), each.argument, each.value))
        spelt = json.dumps(value).replace("\\\\{", "\\{") if isinstance(each.value, str) else as_text(value)
        pieces += [literal(query.text[position : each.start]), spelt]
        position = each.end
    return "".join([*pieces, literal(query.text[position:])])
