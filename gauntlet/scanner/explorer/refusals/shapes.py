"""Walks the JSON of a refusal, and pairs each message with the field that the structure gives it."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from .complaint import MAX_COMPLAINTS, MAX_TEXT, PLACES, Complaint, PropertyNames
from .prose import in_prose

Path = tuple[str, ...]
MAX_NODES, MAX_DEPTH, MAX_KEYS = 3000, 24, 100
# The keys that hold a message are listed with the most specific first. A label stands in for a missing message.
MESSAGES = ("msg", "defaultmessage", "detail", "message", "errormessage", "error_description", "reason", "error")
LABELS = ("title", "status", "code", "type")
LOCATORS = ("loc", "instancepath", "datapath", "pointer", "parameter", "header", "field", "param", "propertypath")
# What stands under these keys is about the object that holds them.
OWN = re.compile(r"_?errors|(?:form|non_?field|field|validation)_?errors|_schema|__all__|base|invalid.?params", re.I)
# These keys wrap other errors, unless they are fields of the same name.
WRAPPERS = re.compile(r"error|details?|messages?|issues|violations|fields|data|validation|modelstate", re.I)
# A message that starts like this leaves it to its key to say which field it is about.
NO_SUBJECT = re.compile(r"(?:this (?:field|value|list)|ensure|(?:size )?must|may|can.?t|is|has|not a|required)\b", re.I)
COMPLAINING = re.compile(r"must|should|required|invalid|blank|missing|already|taken|\btoo |not\b|n't", re.I)
# Pydantic adds the member of a union that it tried to the location.
UNION_MEMBER = re.compile(r"int|str|bool|float|constrained-\w+|[\w-]+\[.*")


class Walk:
    """One pass over a refusal, which stops after a fixed number of nodes."""

    def __init__(self, names: PropertyNames) -> None:
        self.names = names
        self.visited = 0

    def read(self, node: Any, path: Path = (), depth: int = 0) -> Iterator[Complaint]:
        """Yield the complaints in any part of a refusal that is about the field at `path`."""
        self.visited += 1
        if depth > MAX_DEPTH or self.visited > MAX_NODES:
            return
        if isinstance(node, str) and (text := node[: 25 * MAX_TEXT].strip()):
            inner = _embedded(text)
            yield from self._message(text, path) if inner is None else self.read(inner, path, depth + 1)
        elif isinstance(node, list):
            for element in takewhile(lambda _: self.visited < MAX_NODES, node):
                yield from self.read(element, path, depth + 1)
        elif isinstance(node, dict):
            yield from self._entry(_object(node), path) or self._tree(_object(node), path, depth + 1)

    def _message(self, text: str, path: Path) -> Iterator[Complaint]:
        if path and not text.startswith(("Unrecognized key", "JSON deserialization")):
            yield Complaint(path, text[:MAX_TEXT])
        else:
            yield from (replace(found, field=path + found.field) for found in in_prose(text, self.names))

    def _entry(self, node: dict[str, Any], path: Path) -> list[Complaint]:
        """Read an object that holds one message and its location, as Pydantic, Ajv, Zod, Spring and JSON:API give."""
        entry = {key.lower(): value for key, value in node.items()} | _object(node.get("source"))
        # A `path` is also the URL in Spring's frame, and the operation in a GraphQL error.
        has_path = "locations" not in entry and not (isinstance(url := entry.get("path"), str) and url.startswith("/"))
        locators = LOCATORS + ("name",) * ("reason" in entry) + ("path",) * has_path
        key = next((key for key in locators if isinstance(entry.get(key), str | list)), None)
        if key is None or not (texts := _texts(entry)) or entry.get("errors"):
            return []
        written = entry[key][:MAX_DEPTH] if isinstance(entry[key], list) else self.names.path(entry[key])
        steps = [step[:MAX_TEXT] for step in written if isinstance(step, str)]
        place = {"parameter": "query", "header": "header", "pointer": "body"}.get(key)
        if steps and steps[0] in PLACES and (key == "loc" or (steps[1:] and steps[0] not in self.names.exact)):
            place = PLACES[steps.pop(0)]
        if key == "loc":
            steps[1:] = [step for step in steps[1:] if step in self.names.exact or not UNION_MEMBER.fullmatch(step)]
        params = _object(entry.get("params"))
        if isinstance(child := params.get("missingProperty", params.get("additionalProperty")), str):
            steps.append(child)
        rule = {"enum": params["allowedValues"]} if isinstance(params.get("allowedValues"), list) else {}
        return [replace(found, place=place, rule=rule) for found in self._message(texts[0], (*path, *steps))]

    def _tree(self, node: dict[str, Any], path: Path, depth: int) -> Iterator[Complaint]:
        """Read the nested errors of class-validator and of Zod's treeify, or else a map of fields."""
        if isinstance(node.get("property"), str) and node.keys() & {"constraints", "children"}:
            messages = list(_object(node.get("constraints")).values())
            yield from self.read([messages, node.get("children")], path + self.names.path(node["property"]), depth)
        elif isinstance(node.get("errors"), list) and node.keys() <= {"errors", "properties", "items"}:
            yield from self.read([node["errors"], node.get("items")], path, depth)
            for name, child in _object(node.get("properties")).items():
                yield from self.read(child, (*path, name), depth)
        elif complaints := list(islice(self._fields(node, path, depth), MAX_COMPLAINTS)):
            yield from complaints
        else:
            # The frame's own messages only sum up the errors, so one counts only when there are no others.
            readings = [list(islice(self.read(text, path, depth), MAX_COMPLAINTS)) for text in _texts(node)[:3]]
            yield from max(readings, key=lambda reading: any(found.field != path for found in reading), default=[])

    def _fields(self, node: dict[str, Any], path: Path, depth: int) -> Iterator[Complaint]:
        """Read a map from fields to messages, as DRF, marshmallow, Rails, Laravel and ASP.NET give, and its frame."""
        framed = any(key.lower() in MESSAGES and isinstance(value, str) for key, value in node.items())
        # When ASP.NET cannot parse the body, it also calls the handler's own argument missing.
        unparsed = any(key == "$" or key.startswith(("$.", "$[")) for key in node)
        for key, value in node.items():
            self.visited += 1
            if self.visited > MAX_NODES or (unparsed and not key.startswith("$")):
                continue
            known = key in self.names.exact
            if OWN.fullmatch(key) and not (known and key == "base"):
                yield from self.read(value, path, depth)
            elif key in PLACES and isinstance(value, dict) and not path and not known:
                yield from (replace(found, place=PLACES[key]) for found in self.read(value, path, depth))
            elif _is_field(key, node, framed, known or bool(path)):
                yield from self.read(value, path + self.names.path(key), depth)
            elif WRAPPERS.fullmatch(key) and not isinstance(value, str):
                yield from self.read(value, path, depth)


def _is_field(key: str, node: dict[str, Any], framed: bool, expected: bool) -> bool:
    """Tell whether a key names a field. In a `framed` object, which has a message of its own, few keys do."""
    value = node[key]
    first = value[0] if isinstance(value, list) and value else value
    text = first[:MAX_TEXT].lower() if isinstance(first, str) else ""
    if isinstance(value, str):
        is_named = text.replace(" ", "").startswith(key.lower().replace("_", "")) and " " in text
        complains = NO_SUBJECT.match(text) or (COMPLAINING.search(text) and (is_named or not (framed or key in LABELS)))
        return bool(complains) and (key.lower() not in MESSAGES or (expected and not is_named))
    if framed or not WRAPPERS.fullmatch(key):
        return not framed or bool(NO_SUBJECT.match(text) and not WRAPPERS.fullmatch(key))
    beside_fields = len(node) > 1 and all(isinstance(other, list | dict) for other in node.values())
    return expected or "_errors" in node or bool(text and (beside_fields or NO_SUBJECT.match(text)))


def _embedded(text: str) -> Any:
    """Parse a message that is itself JSON, as that of Zod 4 is, or return None."""
    try:
        return json.loads(text) if text[0] in "[{" else None
    except (ValueError, RecursionError):
        return None


def _object(value: Any) -> dict[str, Any]:
    return {str(key): value[key] for key in islice(value, MAX_KEYS)} if isinstance(value, dict) else {}


def _texts(node: dict[str, Any]) -> list[str]:
    members = {key.lower(): value for key, value in node.items() if isinstance(value, str) and value}
    return [members[key] for key in MESSAGES + LABELS[:3] if key in members]
