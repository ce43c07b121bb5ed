"""Reads the operations of an OpenAPI 2.0, 3.0 or 3.1 document. What is slightly invalid is passed over."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.plan.freshness import READS
from gauntlet.plan.jsonvalue import brief
from gauntlet.scanner.openapi.schemas import Raw, Resolver, Schema, listed, mapping

MAX_BYTES, MAX_DEPTH = 64 << 20, 200
_LONGEST_SUMMARY = 200
_METHODS = ("post", "put", "patch", "get", "delete")
_SUPPORTED = re.compile(r"2\.0|2|3\.[01](\.\d+\S*)?|3")
# By a part of the media type, the key of a plan's request. The plainest come first.
_BODY_KINDS = {
    "json": "body",
    "*/*": "body",
    "urlencoded": "form",
    "multipart/": "multipart",
    "text/": "text",
    "": "base64",
}


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    place: str
    required: bool
    schema: Schema


@dataclass(frozen=True, slots=True)
class Body:
    kind: str
    media_type: str
    schema: Schema


@dataclass(eq=False, slots=True)
class Operation:
    method: str
    path: str
    # What goes before the path.
    base: str
    id: str
    tags: list[str]
    summary: str
    parameters: list[Parameter]
    body: Body | None
    # Of a success.
    statuses: list[str]
    answer: Schema
    streams: bool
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


@dataclass(frozen=True, slots=True)
class Document:
    operations: list[Operation]
    warnings: list[str]


def read_document(text: str, name: str, url_path: str) -> Document:
    """`url_path` is what the base URL already has. Raises InputError."""
    found = documents.parse(text, name, MAX_BYTES, MAX_DEPTH, generated=True)
    root = mapping(found[0].value if found else None)
    if (version := root.get("openapi", root.get("swagger", root.get("swaggerVersion")))) is None:
        raise NotOpenApi(f"{name} is not an OpenAPI document: it has no `openapi` or `swagger` key at its top.")
    if not _SUPPORTED.fullmatch(str(version).strip()):
        raise InputError(f"{name} has the OpenAPI version {brief(version)}. Gauntlet reads 2.0, 3.0 and 3.1.")
    resolver = Resolver(root, name)
    operations = [
        _Reader(root, item, item[method], resolver).operation(method.upper(), path, url_path)
        for path, item in ((path, resolver.follow(item)) for path, item in mapping(root.get("paths")).items())
        for method in _METHODS
        if path.startswith("/") and isinstance(item.get(method), dict)
    ]
    outside = list(resolver.unresolved)
    warning = outside and (
        f"{name} has a $ref that leads nowhere or out of it, and none is fetched ({len(outside)} in all, such as "
        f"{brief(outside[0])}). Bundle the document into one file."
    )
    if not operations:
        why = (
            "It describes only webhooks, which the service sends and a scan cannot."
            if root.get("webhooks")
            else warning
        )
        raise InputError(f"{name} has no operations under `paths`, so there is nothing to scan. {why or ''}".strip())
    return Document(operations, [warning] if warning else [])


class NotOpenApi(InputError):
    pass


@dataclass(frozen=True, slots=True)
class _Reader:
    root: Raw
    item: Raw
    raw: Raw
    resolver: Resolver

    def operation(self, method: str, path: str, url_path: str) -> Operation:
        follow, schema = self.resolver.follow, self.resolver.schema
        written = map(follow, [*listed(self.item.get("parameters")), *listed(self.raw.get("parameters"))])
        parameters = {
            (str(each.get("in")), each["name"]): each for each in written if isinstance(each.get("name"), str)
        }
        responses = mapping(self.raw.get("responses"))
        successes = {status: follow(each) for status, each in responses.items() if status.startswith("2")}
        contents = [pair for each in successes.values() for pair in mapping(each.get("content")).items()]
        answers = [mapping(each).get("schema") for each in (*successes.values(), *(each for _, each in contents))]
        answer = schema(next(filter(None, answers), None))
        body = None if method == "GET" else self._body(parameters)
        for each in (answer, *([body.schema] if body else [])):
            each.get("type")  # so that a $ref which leads nowhere is known before any request
        links = (follow(link) for each in successes.values() for link in mapping(each.get("links")).values())
        return Operation(
            method,
            path,
            self._base(url_path),
            str(self.raw.get("operationId", "")),
            [each for each in listed(self.raw.get("tags")) if isinstance(each, str)],
            str(self.raw.get("summary", ""))[:_LONGEST_SUMMARY],
            [
                Parameter(name, place, each.get("required") is True, schema(each.get("schema", each)))
                for (place, name), each in parameters.items()
                if place in ("path", "query", "header")
            ],
            body,
            list(successes),
            answer,
            any("event-stream" in media_type for media_type, _ in contents),
            not successes and not responses.keys().isdisjoint(("302", "303")),
            [each["operationId"] for each in links if isinstance(each.get("operationId"), str)],
        )

    def _body(self, parameters: dict[tuple[str, str], Raw]) -> Body | None:
        content = mapping(self.resolver.follow(self.raw.get("requestBody")).get("content")) or self._old_content(
            parameters
        )
        for part, kind in _BODY_KINDS.items():
            # A JSON Patch is a list of instructions, which no schema describes usefully.
            if fitting := sorted((each for each in content if part in each), key=lambda each: "json-patch" in each):
                return Body(kind, fitting[0], self.resolver.schema(mapping(content[fitting[0]]).get("schema")))
        return None

    def _old_content(self, parameters: dict[tuple[str, str], Raw]) -> Raw:
        """Version 2.0 has the body among the parameters."""
        if fields := {name: each for (place, name), each in parameters.items() if place == "formData"}:
            has_file = any(each.get("type") == "file" for each in fields.values())
            schema = {"properties": fields, "required": [name for name, each in fields.items() if each.get("required")]}
            return {"multipart/form-data" if has_file else "application/x-www-form-urlencoded": {"schema": schema}}
        body = next((each for (place, _), each in parameters.items() if place == "body"), None)
        consumes = listed(self.raw.get("consumes", self.root.get("consumes"))) or ["application/json"]
        return dict.fromkeys(map(str, consumes), body) if body else {}

    def _base(self, url_path: str) -> str:
        """Only a server's path is used, and its host never."""
        servers = listed(self.raw.get("servers") or self.item.get("servers") or self.root.get("servers"))
        paths = [_server_path(mapping(each)) for each in servers] or [str(self.root.get("basePath") or "")]
        bases = [f"/{each.strip('/')}".rstrip("/") for each in paths]
        base = next((each for each in bases if url_path and f"{each}/".startswith(f"{url_path}/")), bases[0])
        # A URL with a path of its own is taken to have the whole base, unless it has only the start of it.
        return base.removeprefix(url_path) if f"{base}/".startswith(f"{url_path}/") else ""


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
