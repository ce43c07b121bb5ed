"""Selectors pick one value out of a response."""

import re
from collections.abc import Callable
from typing import Any, Final, Protocol

from gauntlet.plan import patterns
from gauntlet.plan.fields import TOKEN
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.templates import names_in

MISSING: Final = object()
_UNICODE_CLASS = re.compile(r"\\[pPN]\{")


class Untyped(str):
    """Text from a header or a plain body, where 5 and "5" cannot be told apart."""

    __slots__ = ()


class Nodes(list[Any]):
    """The matches of a JSONPath query that can have several."""

    __slots__ = ()


class Selectable(Protocol):
    status: int

    def whole_body(self) -> Any: ...
    def whole_text(self) -> str: ...
    def header_values(self, name: str) -> list[str]: ...


Selector = Callable[[Selectable], Any]


def compile_selector(text: str | None) -> Selector:
    """Raises ValueError. The selector gives MISSING where there is no such value."""
    if not text:
        return _whole_body
    # Taken literally it would select nothing, and then `exists: false` would hold.
    if names := names_in(_UNICODE_CLASS.sub("", text)):
        raise ValueError(
            f"{brief(text)} has the template {{{names[0]}}}, and a selector takes none. "
            "Select the list and use `contains` in `expected`, or write an expression."
        )
    kind, colon, rest = text.partition(":")
    if colon and kind in ("header", "cookie"):
        name = rest.strip()
        if not TOKEN.fullmatch(name):
            raise ValueError(f"{brief(text)} needs a name after the colon, as in header:ETag.")
        return _header(name) if kind == "header" else _cookie(name)
    if colon and kind == "regex":
        return _regex(rest)
    return _json_path(text) if text.startswith("$") else _dotted(text)


def extracted_value(selected: Any) -> Any:
    """What an extraction keeps. Null is no value: /tasks/null would make any refusal hold."""
    if isinstance(selected, Nodes):
        selected = selected[0] if len(selected) == 1 else list(selected) or None
    if isinstance(selected, Untyped):
        return str(selected)
    return MISSING if selected is None else selected


def _whole_body(response: Selectable) -> Any:
    body = response.whole_body()
    return Untyped(body) if isinstance(body, str) else body


def _header(name: str) -> Selector:
    return lambda response: Untyped(", ".join(values)) if (values := response.header_values(name)) else MISSING


def _cookie(name: str) -> Selector:
    def select(response: Selectable) -> Any:
        for header in reversed(response.header_values("set-cookie")):
            key, _, value = header.partition(";")[0].partition("=")
            if key.strip() == name:
                return Untyped(value.strip())
        return MISSING

    return select


def _regex(pattern: str) -> Selector:
    group = min(1, patterns.compile_pattern(pattern).groups)

    def select(response: Selectable) -> Any:
        found = patterns.search(pattern, response.whole_text())
        return Untyped(found[group]) if found and found[group] is not None else MISSING

    return select


def _json_path(text: str) -> Selector:
    import jsonpath_rfc9535 as jsonpath

    try:
        query = jsonpath.compile(text)
    except (jsonpath.JSONPathError, RecursionError) as error:
        raise ValueError(f"{brief(text)} is not JSONPath: {error}. An example is $.items[0].id.") from None
    singular = query.singular_query()

    def select(response: Selectable) -> Any:
        body = response.whole_body()
        if not isinstance(body, dict | list) and not query.empty():
            return MISSING
        try:
            values = query.find(body).values()
        except jsonpath.JSONPathError as error:
            raise patterns.Undecidable(f"{brief(text)} cannot be evaluated: {error}") from None
        return (values[0] if values else MISSING) if singular else Nodes(values)

    return select


def _dotted(text: str) -> Selector:
    keys = re.sub(r"\[(-?[0-9]+)\]", r".\1", text).removeprefix(".").split(".")
    if "" in keys or "*" in keys or "[" in "".join(keys):
        raise ValueError(f"{brief(text)} is not a dotted path. Write items.0.id, or JSONPath such as $.items[*].id.")
    parts = [(key, int(key) if re.fullmatch(r"-?[0-9]{1,9}", key) else None) for key in keys]

    def select(response: Selectable) -> Any:
        value = response.whole_body()
        for key, index in parts:
            if isinstance(value, dict) and key in value:
                value = value[key]
            elif isinstance(value, list) and index is not None and -len(value) <= index < len(value):
                value = value[index]
            else:
                return MISSING
        return value

    return select
