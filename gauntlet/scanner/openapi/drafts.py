"""A request in the making. Each refusal leads to the next try, by the fields that it names if it names any."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.selectors import MISSING
from gauntlet.plan.steps import Written
from gauntlet.scanner import markers
from gauntlet.scanner.markers import PNG, UNLIKELY_IDS, literal, upload
from gauntlet.scanner.openapi import unmarked, values
from gauntlet.scanner.openapi.addresses import Address
from gauntlet.scanner.openapi.document import Body, Operation
from gauntlet.scanner.openapi.lab import Lab
from gauntlet.scanner.openapi.preconditions import Preconditions
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.references import References, points_away
from gauntlet.scanner.openapi.schemas import Schema
from gauntlet.scanner.openapi.values import Choice
from gauntlet.scanner.refusals import says_not_found
from gauntlet.scanner.words import KEYS, is_a_version, is_supply, is_wording, last_stem, noun, stems, without_key

Place = tuple[str, ...]
_DEEPEST, _MOST_FIELDS, _MOST_ITEMS = 6, 400, 20
_SENT_ANYWAY = ("authorization", "content-type", "accept", "content-length", "cookie", "host", "x-user")
_LOOSELY_PEOPLE = ("recipient", "receiver", "author", "payee", "reviewer")
# Which optional fields go in, when a refusal names none.
_WIDTHS = ("telling", "required", "plain", "linked")


@dataclass(slots=True)
class Field:
    schema: Schema
    is_required: bool
    is_reference: bool
    # How many values there are to try. None while it is left out.
    choices: int | None = None


@dataclass
class Draft:
    operation: Operation
    address: Address
    lab: Lab
    references: References
    preconditions: Preconditions
    # For its markers.
    number: int
    width: str = _WIDTHS[0]
    # Whether a bare key, such as `code`, is taken to point to a thing.
    keys_point: bool = False
    included: set[Place] = field(default_factory=set)
    picked: dict[Place, int] = field(default_factory=dict)
    # The service's words when it first missed a thing that the request named.
    not_found: str | None = None
    # Of the last request that it built.
    fields: dict[Place, Field] = field(default_factory=dict)
    used: list[Choice] = field(default_factory=list)
    named: list[str] = field(default_factory=list)
    _widths_tried: tuple[str, ...] = ()

    async def build(self) -> Written:
        operation, self.fields, self.used = self.operation, {}, []
        request: Written = {
            "method": operation.method,
            "path": operation.base + self.address.fill(self.lab.routes.paths[operation]),
        }
        for place, key in (("query", "query"), ("header", "headers")):
            found = {}
            for each in (each for each in operation.parameters if each.place == place):
                if (value := await self._parameter(place, each.name, each.schema, each.required)) is not MISSING:
                    found[each.name] = (
                        [as_text(item) for item in value]
                        if isinstance(value, list) and place == "query"
                        else as_text(value)
                    )
            request |= {key: found} if found else {}
        if ("header", "If-Match") in self.included and (etag := await self.preconditions.etag(self.address)):
            request["headers"] = request.get("headers", {}) | {"If-Match": self._use(etag)}
        return request | (await self._body(operation.body, request) if operation.body else {})

    def mend(self, status: int, named: list[Place]) -> bool:
        """By what the refusal names."""
        if status in (412, 428) and ("header", "If-Match") not in self.included:
            self.included.add(("header", "If-Match"))
            return True
        self.named = [place[-1] for place in named][:4] or self.named
        changed = False
        for place in named:
            if (choices := self.fields[place].choices) is None:
                changed |= place not in self.included
                self.included.add(place)
            elif self.picked.get(place, 0) + 1 < choices:
                self.picked[place], changed = self.picked.get(place, 0) + 1, True
        return changed

    def note_a_miss(self, status: int, refusal: Any) -> bool:
        """From then on, a number that may be an id is taken for one. Tells whether that is news for the next try."""
        if self.not_found is not None or not says_not_found(status, text := _complaint(refusal)):
            return False
        self.not_found = text
        sent = (place for place, each in self.fields.items() if each.choices and not each.is_reference)
        return any(unmarked.may_be_an_id(place[-1], _leaf(self.fields[place].schema)) for place in sent)

    def named_in(self, refusal: Any) -> list[Place]:
        text = _complaint(refusal)
        named = [place for place in self.fields if _is_named(place[-1], text)]
        return [place for place in named if not any(other[: len(place)] == place != other for other in named)]

    def fill_out(self) -> bool:
        """An empty body may well be served, and do nothing. Where it is about the path's last word, that goes in."""
        own = self.lab.routes.noun_of(self.operation)
        fitting = {place for place in self.fields if place[0] == "body" and without_key(place[1]) in (own, "")}
        self.included |= fitting
        self.width = self.width if fitting or self.operation.method == "POST" else "plain"
        return bool(self.fields)

    def widen(self) -> bool:
        """Without a clue."""
        self._widths_tried = (*self._widths_tried, self.width)
        if untried := [each for each in _WIDTHS if each not in self._widths_tried]:
            self.width = untried[0]
        elif not self.keys_point and not self.operation.only_reads:
            self.width, self.keys_point, self.picked = _WIDTHS[0], True, {}
        else:
            return False
        return True

    def vary(self) -> bool:
        """The last resort: the next value of every field that has one."""
        more = [place for place, each in self.fields.items() if self.picked.get(place, 0) + 1 < (each.choices or 0)]
        self.picked |= {place: self.picked.get(place, 0) + 1 for place in more}
        return bool(more)

    async def _parameter(self, place: str, name: str, schema: Schema, is_required: bool) -> Any:
        if place == "header" and self.lab.gate.given.value(self.operation.name, name) is MISSING:
            if noun(name) == "if_match" and not self.operation.only_reads:
                self.included.add(("header", "If-Match"))
            if "idempotency" in stems(name):
                return "{$round_uuid}"
            supplied = (each.lower() for headers in self.lab.bench.engine.headers.values() for each in headers)
            if name.lower() in (*_SENT_ANYWAY, "if-match", *supplied):
                return MISSING
        return await self._field((place, name), schema, is_required)

    async def _body(self, body: Body, request: Written) -> Written:
        marker = markers.forms(self.number, 0)[0]
        if body.kind in ("text", "base64") or body.schema.is_file:
            media_type = "application/octet-stream" if "*" in body.media_type else body.media_type
            content = {"text": marker} if body.kind == "text" else {"base64": PNG}
            return content | {"headers": request.get("headers", {}) | {"Content-Type": media_type}}
        value = await self._value(("body",), body.schema) if body.schema.type else {}
        if body.kind != "body":
            pairs = value.items() if isinstance(value, dict) else ()
            keeps = body.kind == "multipart"
            found = {
                name: each
                if keeps and isinstance(each, dict) and "filename" in each
                else as_text(each[0] if each and isinstance(each, list) else each)
                for name, each in pairs
            }
            return {body.kind: found} if found else {}
        if value == {} and self.operation.method == "PATCH" and not body.schema.properties:
            value = {f"{markers.PREFIX}_a": marker}
        is_special = "+json" in body.media_type and "*" not in body.media_type
        return {"body": value} | (
            {"headers": request.get("headers", {}) | {"Content-Type": body.media_type}} if is_special else {}
        )

    async def _field(self, place: Place, schema: Schema, is_required: bool) -> Any:
        if len(self.fields) >= _MOST_FIELDS:
            return MISSING
        name, leaf = place[-1], _leaf(schema)
        is_bare_key = self.keys_point and last_stem(name) in KEYS and not without_key(name) and leaf.type != "object"
        is_reference = is_bare_key or points_away(name, leaf, self.operation, self.lab.routes)
        is_reference |= self.not_found is not None and unmarked.may_be_an_id(name, leaf)
        self.fields[place] = found = Field(schema, is_required, is_reference)
        if (given := self.lab.gate.given.value(self.operation.name, name)) is not MISSING:
            found.choices = 1
            return given
        if schema.get("readOnly") is True and place not in self.included:
            return MISSING
        if not (is_required or place in self.included or self._is_wanted(place, found)):
            return MISSING
        found.choices = 1
        return await self._value(place, schema)

    def _is_wanted(self, place: Place, found: Field) -> bool:
        name, schema = place[-1], found.schema
        if self.operation.only_reads or place[0] == "header":
            return False
        if place[0] == "body" and (schema.is_file or (is_a_version(name) and self._changes_a_thing)):
            return True
        if self.width == "required" or len(place) > 2 or place[0] == "query" or self.is_its_address(name):
            return False
        if found.is_reference:
            return self.width == "linked" or (self.keys_point and not without_key(name))
        if self.width != "telling":
            return schema.type not in ("object", "")
        if schema.type == "boolean":
            return (
                not self._changes_a_thing
                and not values.SWITCHED_ON.isdisjoint(stems(name))
                and schema.get("default") is not True
            )
        if schema.type in ("integer", "number"):
            return is_supply(name) and not self._changes_a_thing
        return (
            schema.type == "string" and not schema.choices and is_wording(name, self.lab.routes.noun_of(self.operation))
        )

    def is_its_address(self, name: str) -> bool:
        """Whether an update of that field would move the thing."""
        if not self._changes_a_thing:
            return False
        keys = self.lab.samples[self.address.things[-1]].address
        return any(
            last_stem(key.name) == last_stem(name)
            or (last_stem(name) in KEYS and last_stem(key.name) in KEYS and not key.selector)
            for key in keys
        )

    @property
    def _changes_a_thing(self) -> bool:
        return self.operation.method != "POST" and bool(self.address.things) and not self.address.chosen

    async def _value(self, place: Place, schema: Schema, depth: int = 0) -> Any:
        if len(place) + depth > _DEEPEST:
            return {"object": {}, "array": []}.get(schema.type)
        if schema.type == "object":
            found = {}
            for name, each in schema.properties.items():
                if (value := await self._field((*place, name), each, name in schema.required)) is not MISSING:
                    found[literal(name)] = value
            return found
        if schema.type == "array":
            count = int(min(schema.number("minItems") or 1, _MOST_ITEMS))
            return [await self._value(place, schema.items, depth + 1)] * count
        choices = await self._choices(place, schema)
        if place in self.fields:
            self.fields[place].choices = len(choices)
        return self._use(choices[min(self.picked.get(place, 0), len(choices) - 1)])

    async def _choices(self, place: Place, schema: Schema) -> list[Choice]:
        name, operation = place[-1], self.operation
        forms = markers.forms(self.number, list(self.fields).index(place) if place in self.fields else 0)
        if schema.is_file and operation.body and operation.body.kind == "multipart":
            return [Choice(upload(forms[0], plain)) for plain in (False, True)]
        in_the_path = dict(zip(map(noun, self.lab.routes.parameters(operation)), self.address.values, strict=True))
        found: list[Choice] = []
        if self._changes_a_thing and is_a_version(name):
            found += await self.preconditions.current(name, self.address)
        if noun(name) in in_the_path and (self._changes_a_thing or last_stem(name) not in KEYS):
            found.append(Choice(in_the_path[noun(name)]))
        is_reference = place in self.fields and self.fields[place].is_reference
        if is_reference or ("email" in stems(name) and self.address.things):
            taken = [each for choice in self.used for each in choice.needs]
            found += await self.references.choices(name, schema, operation, self.address, taken, self.not_found or "")
        acts = bool(self.address.things) and not (
            operation.only_reads or self.lab.routes.looks_like_a_create(operation)
        )
        plain = values.scalars(f"{name}_id" if is_reference else name, schema, forms, self._changes_a_thing, acts)
        if is_reference:
            # So that no example, and no small number, is sent as the id of somebody's thing.
            plain = [each for each in plain if "{$" in str(each) and not markers.is_weak(each)] or forms[:1]
            plain += literal(schema.examples) if self.lab.gate.disposable else []
        elif unmarked.may_be_an_id(name, schema) and not operation.only_reads:
            plain = [*UNLIKELY_IDS[: 1 + self._changes_a_thing][::-1], *plain]
        elif self.not_found is not None:
            plain = [each for each in plain if each != "1"] or plain
        own = [Choice(each) for each in plain]
        # A real user comes second where any text may do, since one who is named is no stranger to the thing.
        may_be_text = noun(name) in _LOOSELY_PEOPLE and schema.type == "string" and not self.address.things
        if may_be_text and not schema.text("format"):
            return [Choice(forms[0]), *found]
        return own + found if "email" in stems(name) and not is_reference else found + own

    def _use(self, choice: Choice) -> Any:
        self.used.append(choice)
        return choice.value

    def recipe(self, name: str, user: str, request: Written, preparations: Sequence[Recipe]) -> Recipe:
        routes, address = self.lab.routes, self.address
        needs = [*address.needs, *(each for choice in self.used for each in choice.needs), *preparations]
        names_users = address.names_users.union(*(choice.names_users for choice in self.used))
        tail = [noun(each) for each in routes.tail(self.operation)] if address.things else []
        topic = "/".join([address.things[-1].topic, *tail]) if address.things else routes.shape(self.operation)
        return Recipe(
            self.operation.name,
            name,
            user,
            request,
            list(dict.fromkeys(needs)),
            list(address.things),
            topic,
            names_users,
            preparations,
        )


def _leaf(schema: Schema) -> Schema:
    return schema.items if schema.type == "array" else schema


def _complaint(body: Any) -> str:
    """Without the echo of the request, which names every field."""

    def without_echo(value: Any) -> Any:
        if isinstance(value, dict):
            kept = {key: value[key] for key in value if key not in ("input", "request_body", "body", "url", "type")}
            return [[key] * (key not in _FRAME) + [without_echo(item)] for key, item in kept.items()]
        return [without_echo(item) for item in value] if isinstance(value, list) else value

    return json.dumps(without_echo(body), default=str)[:20_000]


_FRAME = ("message", "msg", "detail", "error", "errors", "loc", "code", "status", "title", "path", "timestamp")


def _is_named(name: str, complaint: str) -> bool:
    spelt = r"[ _-]?".join(map(re.escape, re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name) or [name]))
    # Some frameworks start every place with "body".
    complaint = complaint.replace('["body", ', "[")
    return re.search(rf"(?<![A-Za-z0-9_]){spelt}(?![A-Za-z0-9_])", complaint, re.IGNORECASE) is not None
