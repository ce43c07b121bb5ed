"""Tells the gate what a document says of an operation."""

from collections.abc import Iterator
from typing import Any

from gauntlet.scanner.lexicon import KEYS
from gauntlet.scanner.model import Route
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.routes import Routes, is_limited, may_be_an_id
from gauntlet.scanner.sources.openapi.schemas import MOST_BRANCHES, Schema
from gauntlet.scanner.words import last_stem

_MOST_FIELDS = 400


def route_of(operation: Operation, routes: Routes) -> Route:
    fields = [(name, schema, is_required) for name, schema, is_required in _fields(operation, routes) if name]
    in_the_path = [parameter.schema.type for parameter in operation.parameters if parameter.place == "path"]
    headers = (parameter for parameter in operation.parameters if parameter.place == "header")
    references = (
        name
        for name, schema in dict.fromkeys(field[:2] for field in fields)
        if last_stem(name) in KEYS or routes.points_away(name, schema, operation) or may_be_an_id(name, schema)
    )
    choices: dict[str, tuple[Any, ...]] = {}
    for name, schema, _ in fields:
        if is_limited(schema):
            plain = (choice for choice in schema.choices if not isinstance(choice, dict | list))
            choices[name] = tuple(dict.fromkeys([*choices.get(name, ()), *plain]))
    return Route(
        operation.name,
        operation.method,
        operation.base + routes.paths[operation],
        operation.summary,
        tuple(operation.tags),
        streams=any("event-stream" in media_type for media_type in operation.media_types),
        promises_a_create="201" in operation.statuses,
        describes_its_answer=bool(operation.answer.type),
        answers_with_nothing=operation.statuses == ["204"],
        fields=frozenset(name for name, schema, _ in fields if schema.type != "object"),
        required=frozenset(name for name, _, is_required in fields if is_required),
        choices=choices,
        references=frozenset(references),
        has_a_tenant=any(routes.is_a_tenant(header) for header in headers),
        takes_only_numbers=in_the_path == ["integer"],
    )


def _fields(operation: Operation, routes: Routes) -> Iterator[tuple[str, Schema, bool]]:
    """Gives those of its query and its body, at any depth, each with whether it is required where it stands."""
    fields = [(one.name, one.schema, one.required) for one in operation.parameters if one.place == "query"]
    if body := routes.body_of(operation):
        has_branches = any(body.get(key) for key in ("oneOf", "anyOf", "discriminator"))
        fields += [("", body.on_branch(branch), True) for branch in range(MOST_BRANCHES if has_branches else 1)]
    for name, schema, is_required in fields:
        leaf = schema.leaf
        yield name, leaf, is_required
        inner = list(leaf.properties.items())[: max(_MOST_FIELDS - len(fields), 0)]
        fields += [(key, value, key in leaf.required) for key, value in inner]
