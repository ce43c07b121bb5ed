"""What a service answered."""

import re
from dataclasses import dataclass
from typing import Any

from gauntlet.plan import jsonvalue
from gauntlet.plan.patterns import Undecidable

_CHARSET = re.compile(r"""charset=["']?([\w-]+)""", re.IGNORECASE)
UNPARSED: Any = object()


@dataclass(slots=True)
class Response:
    status: int
    headers: list[tuple[str, str]]
    content: bytes | str
    size: int
    cut: bool = False
    # Why `content` cannot stand for the body, such as that it never ended or could not be decoded.
    unread: str | None = None
    # Where `content` is a list of events: the text that came, comments and half events too. It is not stored.
    stream: str | None = None
    _body: Any = UNPARSED
    _too_deep: bool = False
    _is_json: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the parsed body: `UNPARSED` would be another object in another process."""
        headers = [(str(name), value) for name, value in self.headers]
        return Response, (self.status, headers, self.content, self.size, self.cut, self.unread, self.stream)

    def header_values(self, name: str) -> list[str]:
        wanted = name.lower()
        return [value for key, value in self.headers if key.lower() == wanted]

    def cookies_set(self) -> list[tuple[str, str]]:
        pairs = (header.partition(";")[0].partition("=") for header in self.header_values("set-cookie"))
        return [(name.strip(), value.strip()) for name, _, value in pairs]

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        if self.content.isascii() and b"\0" not in self.content[:4]:
            return self.content.decode()
        declared = _CHARSET.search("".join(self.header_values("content-type")))
        try:
            return self.content.decode(declared[1] if declared else "utf-8", "replace").removeprefix("\ufeff")
        except (LookupError, ValueError):
            return self.content.decode("utf-8", "replace")

    @property
    def body(self) -> Any:
        """The JSON value if there is one, and otherwise the text."""
        if self._body is UNPARSED:
            self._body = self._parse()
        return self._body

    @property
    def is_json(self) -> bool:
        return not isinstance(self.body, str) or self._is_json

    @property
    def garbled(self) -> bool:
        """Whether `body` may hide what was sent: the bytes are not text in their character set, or a key repeats."""
        if self.is_json:
            return self.text.count('":') > jsonvalue.dumps(self.body).count(b'":')
        return "\ufffd" in self.body or "\0" in self.body

    def replace_text(self, text: str) -> None:
        self.content, self._body, self._is_json = text, UNPARSED, False

    def whole_text(self) -> str:
        self._require_whole()
        return self.text

    def whole_body(self) -> Any:
        body = self.body
        self._require_whole()
        if self._too_deep:
            raise Undecidable(f"the body is nested more than {jsonvalue.MAX_DEPTH} levels deep")
        return body

    def _require_whole(self) -> None:
        if self.unread:
            raise Undecidable(self.unread)
        if self.cut:
            raise Undecidable(f"the body was cut at {self.size:,} bytes (limits.max_body_bytes)")

    def _parse(self) -> Any:
        text = self.text
        # Many services send JSON under another media type.
        looks_like_json = text.lstrip()[:1] in ("{", "[") or "json" in "".join(self.header_values("content-type"))
        if self.cut or self.unread or not looks_like_json:
            return text
        try:
            value = jsonvalue.loads(text.encode(errors="surrogatepass"))
        except ValueError:
            return text
        except RecursionError:
            self._too_deep = True
            return text
        self._too_deep = len(text) > jsonvalue.MAX_DEPTH and jsonvalue.is_too_deep(value)
        self._is_json = not self._too_deep
        return text if self._too_deep else value
