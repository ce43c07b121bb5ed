"""The service's OpenAPI document, made from its routes and from what `described` says of each handler."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from gauntlet.demo.protocol import ID, RequestModel

H = TypeVar("H", bound=Callable[..., Any])
Json = dict[str, Any]


class Refusal(BaseModel):
    error: str


@dataclass(frozen=True)
class _Description:
    summary: str
    takes: type[RequestModel] | None
    gives: Any
    status: int
    refuses: Sequence[int]
    query: Sequence[str]


_DESCRIPTIONS: dict[str, _Description] = {}


def described(
    summary: str,
    *,
    takes: type[RequestModel] | None = None,
    gives: Any = None,
    status: int = 200,
    refuses: Sequence[int] = (),
    query: Sequence[str] = (),
) -> Callable[[H], H]:
    """`refuses` need not list 401, the 400 of a bad body, or the 404 of an unknown id."""

    def note(handler: H) -> H:
        _DESCRIPTIONS[handler.__qualname__] = _Description(summary, takes, gives, status, refuses, query)
        return handler

    return note


class _Schemas(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> Json:
        # A default here may only stand for "not sent", and need not be a value that the service takes.
        return self.generate_inner(schema["schema"])


def document(routes: Sequence[web.RouteDef]) -> Json:
    descriptions = [_DESCRIPTIONS[route.handler.__qualname__] for route in routes]
    shapes = dict.fromkeys(shape for one in descriptions for shape in (one.takes, one.gives, Refusal) if shape)
    mode: JsonSchemaMode = "validation"
    found, shared = TypeAdapter.json_schemas(
        [(shape, mode, TypeAdapter(shape)) for shape in shapes],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Schemas,
    )
    contents = {shape: {"content": {"application/json": {"schema": found[shape, mode]}}} for shape in shapes}
    paths: dict[str, Json] = {}
    for route, description in zip(routes, descriptions, strict=True):
        path = route.path.replace(ID, "{id}")
        paths.setdefault(path, {})[route.method.lower()] = _operation(path, description, contents)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Gauntlet demo service", "version": "1"},
        "security": [{"user": []}],
        "paths": paths,
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"user": {"type": "apiKey", "in": "header", "name": "X-User"}},
        },
    }


def _operation(path: str, description: _Description, contents: dict[Any, Json]) -> Json:
    operation: Json = {"summary": description.summary}
    refusals = {401, *description.refuses}
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "integer" if name == "id" else "string"}}
        for name in re.findall(r"{(\w+)}", path)
    ]
    if parameters:
        refusals.add(404)
    parameters += [{"name": name, "in": "query", "schema": {"type": "string"}} for name in description.query]
    if parameters:
        operation["parameters"] = parameters
    if description.takes:
        operation["requestBody"] = {"required": True, **contents[description.takes]}
        refusals.add(400)
    answers = {description.status: description.gives} | dict.fromkeys(sorted(refusals), Refusal)
    operation["responses"] = {
        str(status): {"description": HTTPStatus(status).phrase, **contents.get(shape, {})}
        for status, shape in answers.items()
    }
    return operation
