"""Reads a HAR file, as browsers, Playwright, mitmproxy and `gauntlet record` write it."""

import base64
import email.parser
import email.policy
import json
import marshal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl, unquote_plus, urlsplit

from gauntlet.errors import InputError
from gauntlet.plan import documents, jsonvalue
from gauntlet.scanner.sources.traffic.calls import Pairs, RecordedCall, Upload
from gauntlet.scanner.sources.traffic.repeats import MOST_READ_WHOLE, Entry, Repeats
from gauntlet.trace.response import Response

T = TypeVar("T")
MAX_BYTES = 512 << 20
_DEEPEST = 40
HOW_TO_EXPORT = (
    'In Chrome choose "Export HAR (with sensitive data)", in Playwright leave record_har_content at "embed" and give a '
    ".har path, or use `gauntlet record`."
)
_CLOSING = "\n]}}"


class _Packed(NamedTuple):
    """An entry as it waits to be read. As dictionaries it would take seven times its size in the file."""

    started: str
    data: bytes


def read_har(path: Path) -> tuple[list[RecordedCall], list[str]]:
    """The calls that were answered, oldest first, and warnings. Raises InputError."""
    entries, warnings = _entries(path)
    # Each has its number in the file, for an error.
    ordered = sorted(enumerate(entries, 1), key=lambda each: each[1].started if isinstance(each[1], _Packed) else "")
    if len(ordered) > MOST_READ_WHOLE:
        repeats = Repeats()
        for number, entry in ordered:
            _read(repeats.take, entry, number, path)
        ordered = [ordered[index] for index in repeats.needed(lambda index: _unpacked(ordered[index][1]))]
    if left_out := len(entries) - len(ordered):
        warnings.append(
            f"Of {len(entries):,} recorded requests, {left_out:,} repeat earlier ones and were left out. Every route "
            f"was kept. Should a write not be reached, scan a recording of its tests alone, with at most "
            f"{MOST_READ_WHOLE:,} requests."
        )
    return [call for number, entry in ordered if (call := _read(_call, entry, number, path))], warnings


def _read(reader: Callable[[Entry], T], entry: Any, number: int, path: Path) -> T:
    try:
        return reader(_unpacked(entry))
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f"it has no `{error.args[0]}`" if isinstance(error, KeyError) else "a field has the wrong form"
        raise InputError(f"{path}: entry {number} is not HAR 1.2, since {cause}. Export it again.") from None


def _packed(fields: dict[str, Any]) -> Any:
    if "request" in fields and "log" not in fields:
        return _Packed(str(fields.get("startedDateTime", "")), marshal.dumps(fields))
    return fields


def _unpacked(entry: Any) -> Any:
    return marshal.loads(entry.data) if isinstance(entry, _Packed) else entry


def _entries(path: Path) -> tuple[list[Any], list[str]]:
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path} is an archive. {HOW_TO_EXPORT}")
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a recording. Record fewer tests.")
    text, warnings = documents.read_text(path, MAX_BYTES), []
    try:
        try:
            value = json.loads(text, object_hook=_packed)
        except json.JSONDecodeError:
            # The recorder writes a line for each entry, so being killed can tear only the last.
            if '"gauntlet"' not in text[: text.find("\n")] or not text.startswith('{"log"'):
                raise
            value = json.loads(text[: text.rfind("\n,")] + _CLOSING, object_hook=_packed)
            warnings.append(f"{path} ends in the middle of an entry, which was left out.")
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not a HAR file, since it is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: not a HAR file, since it is nested too deep or has a number too long.") from None
    log = value.get("log") if isinstance(value, dict) else None
    if not isinstance(log, dict) or not isinstance(log.get("entries"), list):
        raise InputError(f"{path}: not a HAR file, since it has no log.entries. An OpenAPI document goes in --openapi.")
    return log["entries"], warnings


def _call(entry: Entry) -> RecordedCall | None:
    request, answer = entry["request"], entry.get("response") or {}
    url, status = urlsplit(request["url"]), int(answer.get("status") or 0)
    if url.scheme not in ("http", "https") or status < 200:
        return None
    headers = {name.lower(): (name, value) for name, value in _pairs(request.get("headers")) if name[:1] != ":"}
    crumbs = [value for name, value in _pairs(request.get("headers")) if name.lower() == "cookie"]
    cookies = [each.strip().partition("=")[::2] for crumb in crumbs for each in crumb.split(";")]
    port = url.port or (443 if url.scheme == "https" else 80)
    call = RecordedCall(
        origin=(url.scheme, url.hostname or "", port),
        method=request["method"].upper(),
        path=url.path or "/",
        query=parse_qsl(url.query, keep_blank_values=True),
        headers=dict(headers.values()),
        cookies=dict(cookies or _pairs(request.get("cookies"))),
        response=_response(status, answer),
    )
    call.mark, call.mark_after = entry.get("_mark"), entry.get("_markAfter")
    content = answer.get("content") or {}
    call.lacks_its_answer = "text" not in content and (content.get("size") or 0) != 0 and status not in (204, 304)
    _take_the_body(call, request.get("postData") or {})
    declared = int(call.header("content-length") or 0) or (request.get("bodySize") or 0)
    call.lacks_its_body = call.kind is None and declared > 0
    return call


def _pairs(items: Any) -> Iterator[tuple[str, str]]:
    return ((str(each["name"]), str(each.get("value") or "")) for each in items or ())


def _bytes_or_text(holder: dict[str, Any]) -> bytes | str:
    text = holder.get("text") or ""
    return base64.b64decode(text) if holder.get("encoding") == "base64" else str(text)


def _response(status: int, answer: dict[str, Any]) -> Response:
    content = answer.get("content") or {}
    # Firefox joins repeated headers with line breaks.
    headers = [(name, line) for name, value in _pairs(answer.get("headers")) for line in value.split("\n")]
    named = {name.lower() for name, _ in headers}
    known: dict[str, list[Any]] = {
        "content-type": [content.get("mimeType")],
        "location": [answer.get("redirectURL")],
        "set-cookie": [f"{name}={value}" for name, value in _pairs(answer.get("cookies"))],
    }
    headers += [(name, str(each)) for name, values in known.items() if name not in named for each in values if each]
    body = _bytes_or_text(content)
    return Response(status, headers, body, len(body))


def _take_the_body(call: RecordedCall, data: dict[str, Any]) -> None:
    declared = call.header("content-type") or data.get("mimeType") or ""
    media_type, sent, fields = declared.partition(";")[0].strip().lower(), _bytes_or_text(data), data.get("params")
    raw = sent if isinstance(sent, bytes) else sent.encode(errors="surrogatepass")
    if not (raw or fields):
        return
    if media_type == "multipart/form-data":
        call.kind, call.body = "multipart", _parts(raw, declared) or [_part(each) for each in fields or ()]
    elif media_type == "application/x-www-form-urlencoded" and raw[:1] not in (b"{", b"["):
        listed = [(unquote_plus(name), unquote_plus(value)) for name, value in _pairs(fields)]
        call.kind, call.body = "form", parse_qsl(raw.decode(errors="replace"), keep_blank_values=True) or listed
    elif (value := _json_in(raw)) is not None:
        call.kind, call.body = "body", value
    elif raw:
        call.kind, call.body = ("text", sent) if isinstance(sent, str) else ("base64", data["text"])
    call.media_type = declared


def _json_in(raw: bytes) -> Any:
    try:
        value = jsonvalue.loads(raw)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) and not jsonvalue.deeper_than(value, _DEEPEST) else None


def _part(field: dict[str, Any]) -> tuple[str, str | Upload]:
    if field.get("fileName") is None:
        return str(field["name"]), str(field.get("value") or "")
    return str(field["name"]), Upload(str(field["fileName"]), str(field.get("contentType") or ""), b"")


def _parts(raw: bytes, media_type: str) -> Pairs:
    head = f"Content-Type: {media_type}\r\n\r\n".encode(errors="replace")
    found: Pairs = []
    for part in email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + raw).walk():
        name, content = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        if isinstance(name, str) and isinstance(content, bytes):
            filename = part.get_filename()
            is_a_field = filename is None
            value = (
                content.decode(errors="replace")
                if is_a_field
                else Upload(str(filename), part.get_content_type(), content)
            )
            found.append((name, value))
    return found
