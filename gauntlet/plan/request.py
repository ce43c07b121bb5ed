"""A plan's request, compiled once, and what it renders to."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from gauntlet.plan import jsonvalue
from gauntlet.plan.blobs import Blob, compile_blob
from gauntlet.plan.fields import UNSAFE_IN_HEADER
from gauntlet.plan.freshness import READS
from gauntlet.plan.model import FilePart, Request
from gauntlet.plan.templates import REFERENCE, Scope, Unrenderable, compile_text, compile_value, names_in

Pairs = list[tuple[str, str]]
# The body as the trace shows it, its bytes, and its media type.
Body = tuple[Any, bytes, str]
_BYTES = "application/octet-stream"
_GRAPHQL_QUERY = re.compile(r"\s*(?!.*\b(?:mutation|subscription)\b)(?:query\b.*|\{(?![$\w.-]+\}\s*$).*)", re.DOTALL)
_NOT_FOR_A_REQUEST_LINE = re.compile(r"[^!$-~]")


@dataclass(slots=True)
class Rendered:
    method: str
    path: str
    headers: list[tuple[str, str | None]]
    body: Body | None


class RequestTemplate:
    def __init__(self, request: Request) -> None:
        start = REFERENCE.match(request.path)
        # A path that starts with a template is a link that the service gave, such as a Location.
        self.is_link = bool(start and not start[1])
        if not self.is_link and not request.path.startswith("/"):
            got = jsonvalue.brief(request.path)
            raise ValueError(f"{got} must start with /. The scheme and host come from the base URL alone.")
        self.method, self.path, self.timeout_s = request.method, request.path, request.timeout_s
        self.follow_redirects = request.follow_redirects
        self.read_for_s = None if request.read_for_ms is None else request.read_for_ms / 1000
        self.hang_up_s = None if request.hang_up_ms is None else request.hang_up_ms / 1000
        # Whether it ends its connection by itself, and so needs one of its own.
        self.closes = self.read_for_s is not None or self.hang_up_s is not None
        self.is_binary = any(holder.base64 is not None for _, holder in binary_holders(request))
        query = request.body.get("query") if isinstance(request.body, dict) else None
        self.only_reads = request.method in READS or bool(isinstance(query, str) and _GRAPHQL_QUERY.fullmatch(query))
        self.header_names = frozenset(name.lower() for name in request.headers)
        self._path = compile_text(request.path)
        self._query = _compile_pairs(request.query) if request.query else None
        self._headers = compile_headers(request.headers) if request.headers else None
        body_varies = bool(names_in(_body_as_written(request)))
        self._body = _compile_body(request, body_varies)
        self.varies_only_in_its_path = not (body_varies or (request.headers and names_in(request.headers)))

    def render(self, scope: Scope) -> Rendered:
        path, headers = self.render_path(scope), self._headers(scope) if self._headers else []
        return Rendered(self.method, path, headers, self._body(scope) if self._body else None)

    def render_path(self, scope: Scope) -> str:
        """With its query."""
        if _NOT_FOR_A_REQUEST_LINE.search(path := self._path(scope)):
            path = escape_path(path)
        if self._query and (query := urlencode(self._query(scope), quote_via=quote, errors="surrogatepass")):
            path += ("&" if "?" in path else "?") + query
        return path


def binary_holders(request: Request) -> list[tuple[tuple[str, ...], Request | FilePart]]:
    """What can have `base64` or `file`, each with its place in the request."""
    parts = (request.multipart or {}).items()
    return [((), request), *((("multipart", name), part) for name, part in parts if isinstance(part, FilePart))]


def escape_path(path: str) -> str:
    """Escapes only what cannot stand in a request line, so that /a/../b and %2e go out as written."""
    return _NOT_FOR_A_REQUEST_LINE.sub(lambda found: quote(found[0], errors="surrogatepass"), path)


def compile_headers(headers: Mapping[str, str | None]) -> Callable[[Scope], list[tuple[str, str | None]]]:
    templates = [(name, None if value is None else compile_text(value)) for name, value in headers.items()]

    def checked(name: str, value: str) -> str:
        if UNSAFE_IN_HEADER.search(value):
            raise Unrenderable(f"the header {name} would have a line break or another control character")
        return value

    return lambda scope: [(name, checked(name, value(scope)) if value else None) for name, value in templates]


def _compile_pairs(fields: Mapping[str, str | list[str]]) -> Callable[[Scope], Pairs]:
    templates = [
        (compile_text(name), compile_text(value))
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return lambda scope: [(name(scope), value(scope)) for name, value in templates]


def _body_as_written(request: Request) -> Any:
    return request.model_dump(include={kind}, exclude_unset=True)[kind] if (kind := request.body_kind) else None


def _compile_body(request: Request, varies: bool) -> Callable[[Scope], Body] | None:
    if request.body_kind is None:
        return None
    render = _body_renderer(request)
    if varies:
        return render
    constant = render(Scope())
    return lambda scope: constant


def _body_renderer(request: Request) -> Callable[[Scope], Body]:
    if request.form is not None:
        pairs = _compile_pairs(request.form)
        return lambda scope: _form(pairs(scope))
    if request.text is not None:
        text = compile_text(request.text)
        return lambda scope: (shown := text(scope), _encode(shown), "text/plain; charset=utf-8")
    if request.base64 is not None:
        blob = compile_blob(request.base64)
        return lambda scope: (*blob(scope), _BYTES)
    if request.multipart is not None:
        written = {
            name: part.model_dump(exclude_none=True, exclude={"base64"}) if isinstance(part, FilePart) else part
            for name, part in request.multipart.items()
        }
        parts = compile_value(written)
        files = [isinstance(part, dict) for part in written.values()]
        blobs = [
            compile_blob(part.base64) if isinstance(part, FilePart) and part.base64 is not None else None
            for part in request.multipart.values()
        ]
        return lambda scope: _multipart(parts(scope), files, [blob(scope) if blob else None for blob in blobs])
    value = compile_value(request.body)
    return lambda scope: (shown := value(scope), jsonvalue.dumps(shown), "application/json")


def _form(pairs: Pairs) -> Body:
    grouped: dict[str, list[str]] = {}
    for name, value in pairs:
        grouped.setdefault(name, []).append(value)
    shown = {name: values[0] if len(values) == 1 else values for name, values in grouped.items()}
    return shown, urlencode(pairs, errors="surrogatepass").encode(), "application/x-www-form-urlencoded"


def _multipart(parts: dict[str, Any], files: list[bool], blobs: list[Blob | None]) -> Body:
    parts = {
        name: part | blob.shown if blob else part for (name, part), blob in zip(parts.items(), blobs, strict=False)
    }
    # Derived from the content, which therefore cannot contain it.
    boundary = hashlib.sha256(jsonvalue.dumps(parts)).hexdigest()[:32]
    lines: list[str | bytes] = []
    for (name, given), is_file, blob in zip(parts.items(), files, blobs, strict=False):
        part = given if is_file else {"content": given}
        disposition = f'Content-Disposition: form-data; name="{_parameter(name)}"'
        if "filename" in part:
            disposition += f'; filename="{_parameter(part["filename"])}"'
        lines += [f"--{boundary}", disposition]
        if media_type := part.get("content_type", _BYTES if blob or "filename" in part else None):
            lines.append(f"Content-Type: {UNSAFE_IN_HEADER.sub('', jsonvalue.as_text(media_type))}")
        lines += ["", blob.content if blob else jsonvalue.as_text(part["content"])]
    content = b"\r\n".join(_encode(each) if isinstance(each, str) else each for each in [*lines, f"--{boundary}--", ""])
    return parts, content, f"multipart/form-data; boundary={boundary}"


def _parameter(value: Any) -> str:
    return re.sub(r'["\r\n]', lambda found: quote(found[0]), jsonvalue.as_text(value))


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
