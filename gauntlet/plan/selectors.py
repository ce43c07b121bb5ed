"""Selectors pick one value out of a response."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Final, Protocol

from gauntlet.plan import patterns
from gauntlet.plan.fields import TOKEN
from gauntlet.plan.jsonvalue import as_text, brief
from gauntlet.plan.templates import UNIQUE_FORMS, Scope, compile_text, names_in, new_unique

MISSING: Final = object()
_THEN_A_REGEX = re.compile(r" ?\| *regex:")
_UNICODE_CLASS = re.compile(r"\\[pPN]\{")


class Untyped(str):
    """Text from a header or a plain body, where 5 and "5" cannot be told apart."""

    __slots__ = ()


class Nodes(list[Any]):
    """The matches of a JSONPath query that can have several."""

    __slots__ = ()


class WholeList(list[Any]):
    """A body that is a list. Unlike a list at a path, it is searched throughout."""

    __slots__ = ()


class NotJson(patterns.Undecidable):
    """A path cannot be followed into a body that is not JSON."""


class Selectable(Protocol):
    status: int

    @property
    def is_json(self) -> bool: ...
    def whole_body(self) -> Any: ...
    def whole_text(self) -> str: ...
    def header_values(self, name: str) -> list[str]: ...


_Select = Callable[[Selectable], Any]


@dataclass(frozen=True, slots=True)
class Selector:
    """Gives MISSING where there is no such value, and raises Undecidable where the body cannot tell."""

    select: _Select
    reads_body: bool = True
    needs_json: bool = False
    # Whether what it selects depends on other values in the body, as with a filter or a pattern.
    inspects_values: bool = False
    text: str | None = None
    # Whether it has {$unique}, and so stands for another selector in each round.
    is_a_template: bool = False
    # Whether it takes no longer than to parse the body.
    is_quick: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return compile_extraction if self.is_a_template else compile_selector, (self.text,)

    def within(self, scope: Scope) -> "Selector":
        return compile_selector(compile_text(self.text or "")(scope)) if self.is_a_template else self

    def __call__(self, response: Selectable) -> Any:
        return self.select(response)

    def or_missing(self, response: Selectable) -> Any:
        """For those to whom a page that is not JSON simply has no such value."""
        try:
            return self.select(response)
        except NotJson:
            return MISSING


@functools.lru_cache(maxsize=256)
def compile_selector(text: str | None) -> Selector:
    """Raises ValueError."""
    return replace(_compile(text), text=text)


def compile_extraction(text: str) -> Selector:
    """It may have the forms of {$unique}, which need no escaping in any selector. Raises ValueError."""
    if not (names := names_in(text)) or not set(names) <= set(UNIQUE_FORMS):
        return compile_selector(text)
    return replace(_compile(compile_text(text)(Scope({"$unique": new_unique()}))), text=text, is_a_template=True)


def _compile(text: str | None) -> Selector:
    if not text:
        return Selector(_whole_body)
    # Taken literally it would select nothing, and then `exists: false` would hold.
    if names := names_in(_UNICODE_CLASS.sub("", text)):
        raise ValueError(
            f"{brief(text)} has the template {{{names[0]}}}, and a selector takes none. "
            "Select the list and use `contains` in `expected`, or write an expression."
        )
    kind, colon, rest = text.partition(":")
    if kind != "regex" and len(parts := _THEN_A_REGEX.split(text, maxsplit=1)) == 2:
        return _narrowed(_compile(parts[0].strip()), parts[1])
    if colon and kind in ("header", "cookie"):
        name = rest.strip()
        if not TOKEN.fullmatch(name):
            raise ValueError(f"{brief(text)} needs a name after the colon, as in header:ETag.")
        return Selector(_header(name) if kind == "header" else _cookie(name), reads_body=False, is_quick=True)
    if colon and kind == "regex":
        return Selector(_regex(rest), inspects_values=True)
    if text == "$":
        return Selector(_whole_body)
    if text.startswith("$"):
        return Selector(_json_path(text), needs_json=True, inspects_values="?" in text)
    return Selector(_dotted(text), needs_json=True, is_quick=True)


def extracted_value(selected: Any) -> Any:
    """What an extraction keeps. Null is no value: /tasks/null would make any refusal hold."""
    if isinstance(selected, Nodes):
        selected = selected[0] if len(selected) == 1 else list(selected) or None
    if isinstance(selected, Untyped):
        return str(selected)
    if isinstance(selected, WholeList):
        return list(selected)
    return MISSING if selected is None else selected


def _whole_body(response: Selectable) -> Any:
    body = response.whole_body()
    return Untyped(body) if isinstance(body, str) else WholeList(body) if isinstance(body, list) else body


def _json_of(response: Selectable, path: str) -> Any:
    """An empty body has nothing in it, whatever it would have been."""
    body = response.whole_body()
    if isinstance(body, str) and body.strip() and not response.is_json:
        raise NotJson(
            f"the body is not JSON, so it is not known whether it has {path}. For text, use a regex: selector"
        )
    return body


def _header(name: str) -> _Select:
    return lambda response: Untyped(", ".join(values)) if (values := response.header_values(name)) else MISSING


def _cookie(name: str) -> _Select:
    def select(response: Selectable) -> Any:
        for header in reversed(response.header_values("set-cookie")):
            key, _, value = header.partition(";")[0].partition("=")
            if key.strip() == name:
                return Untyped(value.strip())
        return MISSING

    return select


def _regex(pattern: str) -> _Select:
    find = _finder(pattern)
    return lambda response: find(response.whole_text())


def _narrowed(first: Selector, pattern: str) -> Selector:
    find = _finder(pattern)

    def in_one(value: Any) -> Any:
        return MISSING if value is MISSING or value is None else find(as_text(value))

    def select(response: Selectable) -> Any:
        value = first(response)
        if isinstance(value, Nodes):
            return Nodes(found for found in map(in_one, value) if found is not MISSING)
        return in_one(value)

    return replace(first, select=select, inspects_values=True, is_quick=False)


def _finder(pattern: str) -> Callable[[str], Any]:
    group = min(1, patterns.compile_pattern(pattern).groups)

    def find(text: str) -> Any:
        found = patterns.search(pattern, text)
        return Untyped(found[group]) if found and found[group] is not None else MISSING

    return find


def _json_path(text: str) -> _Select:
    from gauntlet.plan.json_path import JsonPath  # its library is slow to import

    query = JsonPath(text)

    def select(response: Selectable) -> Any:
        body = _json_of(response, text)
        if not isinstance(body, dict | list):
            return MISSING
        values = query.find(body)
        return (values[0] if values else MISSING) if query.is_singular else Nodes(values)

    return select


def _dotted(text: str) -> _Select:
    keys = re.sub(r"\[(-?[0-9]+)\]", r".\1", text).removeprefix(".").split(".")
    if "" in keys or "*" in keys or "[" in "".join(keys):
        raise ValueError(f"{brief(text)} is not a dotted path. Write items.0.id, or JSONPath such as $.items[*].id.")
    parts = [(key, int(key) if re.fullmatch(r"-?[0-9]{1,9}", key) else None) for key in keys]

    def select(response: Selectable) -> Any:
        value = _json_of(response, text)
        for key, index in parts:
            if isinstance(value, dict) and key in value:
                value = value[key]
            elif isinstance(value, list) and index is not None and -len(value) <= index < len(value):
                value = value[index]
            else:
                return MISSING
        return value

    return select
