"""A document's schemas, resolved only as far as they are looked at, so that circular ones cost nothing."""

import functools
from typing import Any
from urllib.parse import unquote

from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief

MOST_PARTS = 1_000
Raw = dict[str, Any]


def mapping(value: Any) -> Raw:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class Resolver:
    """Follows a $ref within the document. One that leads out of it is never fetched."""

    def __init__(self, root: Raw, name: str) -> None:
        self._root, self._name = root, name
        self._schemas: dict[int, Schema] = {}
        self.unresolved: dict[str, None] = {}

    def target(self, reference: str) -> Raw:
        found: Any = self._root if reference.startswith("#/") else None
        for part in reference.split("/")[1:]:
            key = unquote(part).replace("~1", "/").replace("~0", "~")
            found = (
                dict(enumerate(found)).get(int(key))
                if isinstance(found, list) and key.isdecimal()
                else mapping(found).get(key)
            )
        if found is None:
            self.unresolved[reference] = None
        return mapping(found)

    def follow(self, value: Any) -> Raw:
        """For a path item, a parameter, a body or a response."""
        found, seen = mapping(value), set[str]()
        while isinstance(reference := found.get("$ref"), str) and reference not in seen:
            seen.add(reference)
            self.check(len(seen), reference)
            found = self.target(reference)
        return found

    def schema(self, raw: Any) -> "Schema":
        if id(raw) not in self._schemas:
            self._schemas[id(raw)] = Schema(raw, self)
        return self._schemas[id(raw)]

    def check(self, parts: int, reference: str) -> None:
        if parts > MOST_PARTS:
            raise InputError(
                f"{self._name}: {brief(reference)} is part of a $ref that expands to more than {MOST_PARTS:,} parts, "
                "which is the limit. Flatten it."
            )


class Schema:
    """With its $ref and allOf merged in, and the first of its alternatives that is not null."""

    def __init__(self, raw: Any, resolver: Resolver) -> None:
        self._raw, self._resolver = raw, resolver

    @functools.cached_property
    def _parts(self) -> list[Raw]:
        parts: dict[int, Raw] = {}
        waiting, reference = [mapping(self._raw)], "a schema"
        while waiting:
            if id(part := waiting.pop()) in parts:
                continue
            parts[id(part)] = part
            self._resolver.check(len(parts), reference)
            choices = (mapping(each) for each in listed(part.get("oneOf") or part.get("anyOf")))
            waiting += [each for each in choices if each.get("type") != "null"][:1]
            waiting += map(mapping, reversed(listed(part.get("allOf"))))
            if isinstance(part.get("$ref"), str):
                waiting.append(self._resolver.target(reference := part["$ref"]))
        return list(parts.values())

    def get(self, key: str) -> Any:
        return next((part[key] for part in self._parts if key in part), None)

    def text(self, key: str) -> str:
        return found if isinstance(found := self.get(key), str) else ""

    def number(self, key: str) -> float | None:
        found = self.get(key)
        return found if type(found) in (int, float) and abs(found) < 1e18 else None

    @property
    def name(self) -> str:
        return self.text("$ref").rpartition("/")[2]

    @functools.cached_property
    def type(self) -> str:
        """Empty where anything goes."""
        written = self.get("type")
        if named := [each for each in listed(written) or [written] if isinstance(each, str) and each != "null"]:
            return named[0]
        return "object" if self.properties else "array" if self.get("items") is not None else ""

    @functools.cached_property
    def properties(self) -> dict[str, "Schema"]:
        found = (pair for part in self._parts for pair in mapping(part.get("properties")).items())
        return {name: self._resolver.schema(raw) for name, raw in found}

    @functools.cached_property
    def required(self) -> frozenset[str]:
        return frozenset(name for part in self._parts for name in listed(part.get("required")) if isinstance(name, str))

    @property
    def items(self) -> "Schema":
        return self._resolver.schema(self.get("items") or next(iter(listed(self.get("prefixItems"))), None))

    @property
    def choices(self) -> list[Any]:
        """Its default first."""
        allowed = [each for each in listed(self.get("enum")) or [self.get("const")] if each is not None]
        return sorted(allowed, key=lambda each: each != self.get("default"))

    @property
    def examples(self) -> list[Any]:
        given = [self.get("example"), *listed(self.get("examples"))[:2], self.get("default")]
        return [each for each in given if each not in (None, "")]

    @property
    def is_file(self) -> bool:
        return self.type == "file" or self.get("format") == "binary" or bool(self.get("contentMediaType"))
