"""A document's schemas, resolved only as far as they are looked at, so that circular ones cost nothing."""

import functools
import re
from collections.abc import Iterable
from typing import Any, cast

from gauntlet.scanner.sources.openapi.resolver import Raw, Resolver, listed, mapping

MOST_BRANCHES = 4
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


class Schema:
    """It has its $ref and allOf merged in, and the alternative with the number `branch` wherever there are several."""

    def __init__(self, raw: Any, resolver: Resolver, branch: int = 0) -> None:
        self._raw, self._resolver, self._branch = mapping(raw), resolver, branch

    def on_branch(self, branch: int) -> "Schema":
        return self if branch == self._branch else Schema(self._raw, self._resolver, branch)

    def overlaid(self, keywords: Raw) -> "Schema":
        """Gives a schema in which those keywords outrank its own."""
        return Schema(keywords | {"allOf": [self._raw]}, self._resolver, self._branch) if keywords else self

    @property
    def anything(self) -> "Schema":
        return Schema({}, self._resolver)

    def with_only(self, properties: dict[str, "Schema"]) -> "Schema":
        """Gives an object with those properties, none of which is required."""
        return Schema({"properties": {name: one._raw for name, one in properties.items()}}, self._resolver)

    @functools.cached_property
    def _parts(self) -> list[Raw]:
        parts: dict[int, Raw] = {}
        waiting, reference, has_chosen = [self._raw], "a schema", False
        while waiting:
            if id(part := waiting.pop()) in parts:
                continue
            parts[id(part)] = part
            self._resolver.check(len(parts), reference)
            alternatives = [mapping(one) for one in listed(part.get("oneOf") or part.get("anyOf"))]
            if not (alternatives or has_chosen or _names_a_subtype(part, parts.values())):
                alternatives = [{"$ref": target} for target in _subtypes(part).values() if "/" in target]
            # A list of them is mostly the bulk form of the same request.
            alternatives.sort(key=lambda one: one.get("type") == "array")
            if alternatives := [one for one in alternatives if one.get("type") != "null"]:
                waiting.append(alternatives[self._branch % len(alternatives)])
                has_chosen = True
            waiting += map(mapping, reversed(listed(part.get("allOf"))))
            if isinstance(part.get("$ref"), str):
                waiting.append(self._resolver.target(reference := part["$ref"]))
        return list(parts.values())

    def get(self, key: str) -> Any:
        for part in self._parts:
            if key in part:
                return part[key]
        return None

    def text(self, key: str) -> str:
        return found if isinstance(found := self.get(key), str) else ""

    def number(self, key: str) -> float | None:
        found = self.get(key)
        return found if type(found) in (int, float) and abs(found) < 1e18 else None

    @property
    def name(self) -> str:
        return _name_in(self.text("$ref"))

    @functools.cached_property
    def type(self) -> str:
        """Is empty where anything goes."""
        written = self.get("type")
        if named := [name for name in listed(written) or [written] if isinstance(name, str) and name != "null"]:
            return named[0]
        if self.properties or self.get("items") is not None:
            return "object" if self.properties else "array"
        return _TYPES.get(type(self.get("example")), "")

    @property
    def is_nullable(self) -> bool:
        alternatives = [mapping(one).get("type") for one in listed(self.get("anyOf") or self.get("oneOf"))]
        return (
            True in (self.get("nullable"), self.get("x-nullable")) or "null" in listed(self.get("type")) + alternatives
        )

    @functools.cached_property
    def properties(self) -> dict[str, "Schema"]:
        """Has each with its part of the object's example, and the discriminator with the one value that fits."""
        example = mapping(next(iter(self.examples), None))
        raws = {name: raw for part in self._parts for name, raw in mapping(part.get("properties")).items()}
        found = {name: self._inner(raws.get(name)) for name in raws or example}
        found |= {name: found[name].overlaid({"example": example[name]}) for name in found if name in example}
        tag = mapping(self.get("discriminator")).get("propertyName", self.get("discriminator"))
        if isinstance(tag, str) and len((own := found.get(tag) or Schema({}, self._resolver)).choices) != 1:
            values = {_name_in(target): value for part in self._parts for value, target in _subtypes(part).items()}
            names = [_name_in(part["$ref"]) for part in self._parts if isinstance(part.get("$ref"), str)]
            chosen = [values[name] for name in names if name in values] or own.choices or self._subtype(names)
            found[tag] = own.overlaid({"enum": chosen[:1]})
        return found

    def _inner(self, raw: Any) -> "Schema":
        """Many operations share a property, and so they share all that has been worked out about it."""
        if (key := (id(raw), self._branch)) not in self._resolver.schemas:
            self._resolver.schemas[key] = raw, Schema(raw, self._resolver, self._branch)
        return cast(Schema, self._resolver.schemas[key][1])

    def _subtype(self, names: list[str]) -> list[str]:
        """Without a mapping, a subtype goes by the name of its schema."""
        alternatives = listed(self.get("oneOf") or self.get("anyOf"))
        offered = [_name_in(str(mapping(one).get("$ref"))) for one in alternatives]
        return [name for name in names if name in offered] or names

    @functools.cached_property
    def required(self) -> frozenset[str]:
        names = [name for part in self._parts for name in listed(part.get("required"))]
        names.append(mapping(self.get("discriminator")).get("propertyName"))
        names += self.properties if self.get("properties") is None else ()
        return frozenset(name for name in names if isinstance(name, str))

    @functools.cached_property
    def items(self) -> "Schema":
        raw = self.get("items") or next(iter(listed(self.get("prefixItems"))), None)
        example = listed(next(iter(self.examples), None))[:1]
        return Schema(raw, self._resolver, self._branch).overlaid({"example": example[0]} if example else {})

    @property
    def leaf(self) -> "Schema":
        return self.items if self.type == "array" else self

    @functools.cached_property
    def choices(self) -> list[Any]:
        """Has its default first."""
        allowed = [value for value in listed(self.get("enum")) or [self.get("const")] if value not in (None, "")]
        return sorted(allowed, key=lambda value: value != self.get("default"))

    @property
    def examples(self) -> list[Any]:
        given = [self.get("example"), *listed(self.get("examples"))[:2], self.get("default")]
        return [value for value in given if value not in (None, "")]

    @property
    def is_file(self) -> bool:
        return self.type == "file" or self.get("format") == "binary" or bool(self.get("contentMediaType"))


def _subtypes(part: Raw) -> dict[str, str]:
    return {value: str(target) for value, target in mapping(mapping(part.get("discriminator")).get("mapping")).items()}


def _names_a_subtype(base: Raw, parts: Iterable[Raw]) -> bool:
    names = set(map(_name_in, _subtypes(base).values()))
    return bool(names) and any(_name_in(str(part.get("$ref"))) in names for part in parts)


def _name_in(reference: str) -> str:
    return re.sub(r"\.(json|ya?ml)#?$", "", reference.rpartition("/")[2])
