"""What is kept of one exchange, and its form in HAR 1.2."""

import base64
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import perf_counter
from typing import Any
from urllib.parse import parse_qsl

import h11

from gauntlet.drone.decoding import Undecoded, decode, encodings_of
from gauntlet.recorder.peer import escaped
from gauntlet.recorder.rewriting import Headers, Rewriter, value_of

MOST_BODY_BYTES = 1 << 20


@dataclass(slots=True)
class RecordedBody:
    size: int = 0
    is_whole: bool = False
    # Emptied once it is too large.
    data: bytearray = field(default_factory=bytearray)

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.size > MOST_BODY_BYTES:
            self.data.clear()
        else:
            self.data += piece


@dataclass(slots=True)
class RelayedExchange:
    request: h11.Request
    path: bytes
    headers: Headers
    response: h11.Response | None = None
    upload: RecordedBody = field(default_factory=RecordedBody)
    download: RecordedBody = field(default_factory=RecordedBody)
    date: datetime = field(default_factory=lambda: datetime.now(UTC))
    began: float = field(default_factory=perf_counter)
    connected: float = 0
    sent: float = 0
    answered: float = 0
    # It is awaited once the answer has begun, before the client gets any of it.
    on_answer: Callable[[], Awaitable[None]] | None = None
    # Further fields of its entry.
    notes: dict[str, Any] = field(default_factory=dict)


def entry_of(exchange: RelayedExchange, response: h11.Response, origin: str, rewriter: Rewriter) -> dict[str, Any]:
    # A service may answer before the request has all come.
    sent = min(exchange.sent or exchange.answered, exchange.answered)
    timings = {
        "connect": _ms(exchange.connected - exchange.began),
        "send": _ms(sent - exchange.connected),
        "wait": _ms(exchange.answered - sent),
        "receive": _ms(perf_counter() - exchange.answered),
    }
    return {
        "startedDateTime": exchange.date.isoformat(timespec="milliseconds"),
        "time": round(sum(timings.values()), 3),
        "request": _request(exchange, origin, rewriter.for_record(exchange.headers)),
        "response": _response(response, exchange.download, rewriter.for_record(response.headers.raw_items())),
        "cache": {},
        "timings": timings,
        **exchange.notes,
    }


def _request(exchange: RelayedExchange, origin: str, headers: Headers) -> dict[str, Any]:
    path = "" if exchange.path == b"*" else escaped(exchange.path).decode()
    query = parse_qsl(path.partition("?")[2], keep_blank_values=True) if "?" in path else []
    cookies = [each for name, value in headers if name.lower() == b"cookie" for each in value.split(b";")]
    request = {
        "method": _text(exchange.request.method),
        "url": origin + path,
        **_message(exchange.request, headers, exchange.upload),
        "cookies": [_cookie(each) for each in cookies if each.strip()],
        "queryString": [{"name": name, "value": value} for name, value in query],
    }
    if exchange.upload.size or not exchange.upload.is_whole:
        content = _content(exchange.upload, headers)
        del content["size"]  # HAR has it as bodySize
        request["postData"] = content
    return request


def _response(response: h11.Response, body: RecordedBody, headers: Headers) -> dict[str, Any]:
    return {
        "status": response.status_code,
        "statusText": _text(response.reason),
        **_message(response, headers, body),
        "cookies": [_cookie(value.partition(b";")[0]) for name, value in headers if name.lower() == b"set-cookie"],
        "content": _content(body, headers),
        "redirectURL": _text(value_of(headers, b"location")),
    }


def _message(message: h11.Request | h11.Response, headers: Headers, body: RecordedBody) -> dict[str, Any]:
    return {
        "httpVersion": f"HTTP/{_text(message.http_version)}",
        "headers": [{"name": _text(name), "value": _text(value)} for name, value in headers],
        "headersSize": -1,
        "bodySize": body.size,
    }


def _content(body: RecordedBody, headers: Headers) -> dict[str, Any]:
    content: dict[str, Any] = {"size": body.size, "mimeType": _text(value_of(headers, b"content-type"))}
    if body.size > MOST_BODY_BYTES:
        return content | {"comment": f"The body is left out: it is over 1 MB, at {body.size} bytes."}
    data = bytes(body.data)
    if data and value_of(headers, b"content-encoding"):
        encodings = encodings_of((_text(name), _text(value)) for name, value in headers)
        try:
            data, cut = decode(data, encodings, MOST_BODY_BYTES, body.is_whole)
        except Undecoded as reason:
            return content | {"comment": f"The body is left out: {reason}."}
        if cut:
            return content | {"comment": f"The body is left out: its {body.size} bytes are over 1 MB once decoded."}
        content["size"] = len(data)
    if not body.is_whole:
        content["comment"] = "The body was cut short."
    try:
        return content | {"text": data.decode()}
    except UnicodeDecodeError:
        return content | {"text": base64.b64encode(data).decode(), "encoding": "base64"}


def _cookie(pair: bytes) -> dict[str, str]:
    name, _, value = pair.partition(b"=")
    return {"name": _text(name.strip()), "value": _text(value.strip())}


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _ms(seconds: float) -> float:
    return round(seconds * 1e6) / 1000
