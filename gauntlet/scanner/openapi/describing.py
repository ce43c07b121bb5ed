"""Tells the gate what a document says of an operation."""

from collections.abc import Iterator
from typing import Any

from gauntlet.scanner.markers import UNLIKELY_IDS
from gauntlet.scanner.model import Route
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.references import points_away
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.openapi.schemas import Schema
from gauntlet.scanner.openapi.unmarked import may_be_an_id
from gauntlet.scanner.words import KEYS, last_stem

_MOST_FIELDS = 400


def route_of(operation: Operation, routes: Routes) -> Route:
    fields = [(name, schema, is_required) for name, schema, is_required in _fields(operation) if name]
    in_the_path = [parameter.schema.type for parameter in operation.parameters if parameter.place == "path"]
    references = (
        name
        for name, schema, _ in fields
        if last_stem(name) in KEYS or points_away(name, schema, operation, routes) or may_be_an_id(name, schema)
    )
    return Route(
        operation.name,
        operation.method,
        operation.base + routes.paths[operation],
        operation.summary,
        tuple(operation.tags),
        streams=operation.streams,
        promises_a_create="201" in operation.statuses,
        describes_its_answer=bool(operation.answer.type),
        answers_with_nothing=operation.statuses == ["204"],
        fields=frozenset(name for name, schema, _ in fields if schema.type != "object"),
        required=frozenset(name for name, _, is_required in fields if is_required),
        choices={name: choices for name, schema, _ in fields if (choices := _choices(schema)) is not None},
        references=frozenset(references),
        takes_only_numbers=in_the_path == ["integer"],
    )


def _fields(operation: Operation) -> Iterator[tuple[str, Schema, bool]]:
    """Gives those of its query and its body, at any depth, each with whether it is required where it stands."""
    fields = [(one.name, one.schema, one.required) for one in operation.parameters if one.place == "query"]
    fields += [("", operation.body.schema, True)] if operation.body else []
    for name, schema, is_required in fields:
        leaf = schema.items if schema.type == "array" else schema
        yield name, leaf, is_required
        inner = list(leaf.properties.items())[: max(_MOST_FIELDS - len(fields), 0)]
        fields += [(key, value, key in leaf.required) for key, value in inner]


def _choices(schema: Schema) -> tuple[Any, ...] | None:
    if schema.choices:
        return tuple(choice for choice in schema.choices if not isinstance(choice, dict | list))
    is_bounded = (schema.number("maximum") or UNLIKELY_IDS[0]) < UNLIKELY_IDS[0]
    return () if is_bounded else None
