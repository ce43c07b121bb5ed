"""Reads the operations of an OpenAPI document, from version 2.0 to 3.2. What is slightly invalid is passed over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gauntlet.errors import InputError
from gauntlet.plan.freshness import READS
from gauntlet.plan.jsonvalue import brief
from gauntlet.scanner.sources.openapi.resolver import Raw, Resolver, listed, mapping, parsed
from gauntlet.scanner.sources.openapi.schemas import Schema

_LONGEST_SUMMARY = 200
_METHODS = ("post", "put", "patch", "get", "delete")
_SUPPORTED = re.compile(r"2\.0|2|3\.[012](\.\d+\S*)?|3")
# By a part of the media type, the key of a plan's request. The plainest come first.
_BODY_KINDS = {
    "json": "body",
    "*/*": "body",
    "urlencoded": "form",
    "multipart/": "multipart",
    "text/": "text",
    "": "base64",
}
_OLD_STYLES = {"csv": "form", "ssv": "spaceDelimited", "pipes": "pipeDelimited"}
# Django REST framework has each route a second time with this ending.
_FORMAT_SUFFIX = re.compile(r"\.?\{format\}/?$")


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    place: str
    required: bool
    schema: Schema
    # Its `style` and `explode`.
    encoding: Raw = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class RequestBody:
    # The key of a plan's request, or "patch" for a JSON Patch.
    kind: str
    media_type: str
    schema: Schema
    # For each field of a form, its `style`, `explode` and `contentType`.
    encodings: Raw = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Operation:
    method: str
    path: str
    # What goes before the path.
    base: str
    id: str
    tags: list[str]
    summary: str
    description: str
    parameters: list[Parameter]
    body: RequestBody | None
    # The statuses, the schema and the media types of a success.
    statuses: list[str]
    answer: Schema
    media_types: list[str]
    # Whether its only answer to a success is a redirect, as a form's is.
    redirects: bool
    # The ids of the operations that its answer leads to.
    links: list[str]

    @property
    def name(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def only_reads(self) -> bool:
        return self.method in READS

    @property
    def accept(self) -> str:
        """Gives its Accept header. Some frameworks refuse by a redirect unless that asks for JSON first."""
        usable = (one for one in self.media_types if re.fullmatch(r"[\w.+-]+/[\w.+-]+[ -z]*", one, re.ASCII))
        return min(usable, key=lambda one: "json" not in one, default="application/json, */*;q=0.8")


@dataclass(frozen=True, slots=True)
class OpenApiDocument:
    operations: list[Operation]
    # The place and the name of each API key that its security schemes have.
    keys: list[tuple[str, str]]
    warnings: list[str]


class NotOpenApi(InputError):
    pass


def read_document(
    text: str, name: str, url_path: str, file: Path | None = None, project: Path | None = None
) -> OpenApiDocument:
    """`url_path` is what the base URL already has. Raises InputError."""
    root = mapping(parsed(text, name))
    if (version := root.get("openapi", root.get("swagger", root.get("swaggerVersion")))) is None:
        raise NotOpenApi(f"{name} is not an OpenAPI document: it has no `openapi` or `swagger` key at its top.")
    if not _SUPPORTED.fullmatch(str(version).strip()):
        raise InputError(f"{name} has the OpenAPI version {brief(version)}. Gauntlet reads 2.0, 3.0, 3.1 and 3.2.")
    resolver = Resolver(root, name, file, project)
    operations = list(_operations(root, resolver, url_path))
    outside = list(resolver.unresolved)
    warning = outside and (
        f"{name} has a $ref that leads nowhere, or out of the project, and none is fetched ({len(outside)} in all, "
        f"such as {brief(outside[0])}). Give --openapi a file in the project, with the files that it names."
    )
    if not operations:
        why = "It describes only webhooks, which the service sends and a scan cannot." * bool(root.get("webhooks"))
        raise InputError(f"{name} has no operations under `paths`, so there is nothing to scan. {why or warning or ''}")
    schemes = mapping(mapping(root.get("components")).get("securitySchemes") or root.get("securityDefinitions"))
    keys = [(str(one.get("in")), str(one["name"])) for one in map(resolver.follow, schemes.values()) if "name" in one]
    return OpenApiDocument(operations, keys, [warning] if warning else [])


def _operations(root: Raw, resolver: Resolver, url_path: str) -> Iterator[Operation]:
    items = {path: resolver.follow(item) for path, item in mapping(root.get("paths")).items() if path.startswith("/")}
    plain = {path.rstrip("/") for path in items}
    for path, item in items.items():
        if _FORMAT_SUFFIX.search(path) and _FORMAT_SUFFIX.sub("", path).rstrip("/") in plain:
            continue
        for method, raw in (
            {key: item.get(key) for key in _METHODS} | mapping(item.get("additionalOperations"))
        ).items():
            if isinstance(raw, dict):
                yield _Reader(root, item, resolver.follow(raw), resolver).operation(method.upper(), path, url_path)


@dataclass(frozen=True, slots=True)
class _Reader:
    root: Raw
    item: Raw
    raw: Raw
    resolver: Resolver

    def operation(self, method: str, path: str, url_path: str) -> Operation:
        follow = self.resolver.follow
        written = map(follow, [*listed(self.item.get("parameters")), *listed(self.raw.get("parameters"))])
        parameters = {(str(one.get("in")), one["name"]): one for one in written if isinstance(one.get("name"), str)}
        responses = mapping(self.raw.get("responses"))
        successes = {status: follow(response) for status, response in responses.items() if status.startswith("2")}
        contents = {kind: follow(one) for success in successes.values() for kind, one in _content(success).items()}
        answers = (holder.get("schema") for holder in (*successes.values(), *contents.values()))
        answer = Schema(next(filter(None, answers), None), self.resolver)
        body = None if method == "GET" else self._body(method, parameters)
        # A $ref that leads nowhere must be known before any request.
        for schema in (answer, *([body.schema] if body else [])):
            schema.get("type")
        links = (follow(link) for success in successes.values() for link in mapping(success.get("links")).values())
        return Operation(
            method,
            path,
            self._base(url_path),
            str(self.raw.get("operationId", "")),
            [tag for tag in listed(self.raw.get("tags")) if isinstance(tag, str)],
            str(self.raw.get("summary", ""))[:_LONGEST_SUMMARY],
            str(self.raw.get("description", ""))[:_LONGEST_SUMMARY],
            [self._parameter(*key, one) for key, one in parameters.items() if key[0] not in ("body", "formData")],
            body,
            list(successes),
            answer,
            list(contents) or list(map(str, listed(self.raw.get("produces", self.root.get("produces"))))),
            not successes and not responses.keys().isdisjoint(("302", "303")),
            [link["operationId"] for link in links if isinstance(link.get("operationId"), str)],
        )

    def _parameter(self, place: str, name: str, raw: Raw) -> Parameter:
        media = next(map(self.resolver.follow, _content(raw).values()), None)
        encoding: Raw = {key: raw[key] for key in ("style", "explode") if key in raw}
        if place == "querystring":
            place = "query"
        elif media is not None:
            encoding = {"style": "json"}
        elif "type" in raw and (style := _OLD_STYLES.get(str(raw.get("collectionFormat", "csv")))):
            encoding = {"style": style, "explode": False}
        return Parameter(name, place, raw.get("required") is True, self._schema(media or raw, raw), encoding)

    def _schema(self, holder: Raw, otherwise: Any = None) -> Schema:
        """Gives the schema of a parameter or of a media type, with the example that stands beside it."""
        named = [self.resolver.follow(example) for example in mapping(holder.get("examples")).values()]
        examples = [holder.get("example"), *(one.get("dataValue", one.get("value")) for one in named)]
        schema = Schema(holder.get("schema", otherwise), self.resolver)
        return next((schema.overlaid({"example": example}) for example in examples if example is not None), schema)

    def _body(self, method: str, parameters: dict[tuple[str, str], Raw]) -> RequestBody | None:
        content = _content(self.resolver.follow(self.raw.get("requestBody"))) or self._old_content(parameters)
        for part, kind in _BODY_KINDS.items():
            # ASP.NET offers the media type of a JSON Patch for every body.
            fitting = sorted((one for one in content if part in one), key=lambda one: "json-patch" in one)
            if not fitting:
                continue
            media = self.resolver.follow(content[fitting[0]])
            schema = self._schema(media)
            if method == "PATCH" and ("op" in schema.items.properties or "json-patch" in fitting[0]):
                return RequestBody("patch", "application/json-patch+json", schema)
            return RequestBody(kind, fitting[0], schema, mapping(media.get("encoding")))
        return None

    def _old_content(self, parameters: dict[tuple[str, str], Raw]) -> Raw:
        """Version 2.0 has the body among the parameters."""
        if fields := {name: raw for (place, name), raw in parameters.items() if place == "formData"}:
            has_a_file = any(raw.get("type") == "file" for raw in fields.values())
            schema = {"properties": fields, "required": [name for name, raw in fields.items() if raw.get("required")]}
            return {"multipart/form-data" if has_a_file else "application/x-www-form-urlencoded": {"schema": schema}}
        body = next((raw for (place, _), raw in parameters.items() if place == "body"), None)
        consumes = listed(self.raw.get("consumes", self.root.get("consumes"))) or ["application/json"]
        return dict.fromkeys(map(str, consumes), body) if body else {}

    def _base(self, url_path: str) -> str:
        """Only a server's path is used, and its host never."""
        servers = listed(self.raw.get("servers") or self.item.get("servers") or self.root.get("servers"))
        paths = [_server_path(mapping(server)) for server in servers] or [str(self.root.get("basePath") or "")]
        bases = [f"/{path.strip('/')}".rstrip("/") for path in paths]
        base = next((base for base in bases if url_path and f"{base}/".startswith(f"{url_path}/")), bases[0])
        # A URL with a path of its own is taken to have the whole base, unless it has only the start of it.
        return base.removeprefix(url_path) if f"{base}/".startswith(f"{url_path}/") else ""


def _content(holder: Raw) -> Raw:
    return mapping(holder.get("content"))


def _server_path(server: Raw) -> str:
    def default(found: re.Match[str]) -> str:
        return str(mapping(mapping(server.get("variables")).get(found[1])).get("default", ""))

    url = re.sub(r"\{([^{}]*)\}", default, str(server.get("url", "")))
    try:
        return str(
            urlsplit(url if "//" in url or url.startswith(("/", ".")) or "." not in url else f"//{url}").path
        ).lstrip(".")
    except ValueError:
        return ""
