"""Finds the values in a body that is neither JSON nor a form, such as XML, lines of settings or prose."""

import re
from collections.abc import Iterator

_NAME = r"[^\W\d][\w.-]{0,60}"
_VALUE = re.compile(
    "|".join(
        (
            r"(?P<key>-----BEGIN [\s\S]*?(?:-----END [A-Z0-9 ]+-----|\Z))",
            r"(?P<address>\b[a-z][a-z0-9+]{1,20}://[^\s\"'<>]+)",
            rf">(?P<element>[^<>]*?[^<>\s])\s*(?=</(?:\w+:)?(?P<element_name>{_NAME}))",
            rf"(?P<quoted_name>{_NAME})[\"']?\s*[=:]\s*(?P<quote>[\"'])(?P<quoted>(?:\\.|(?!(?P=quote)).)*)",
            rf"</?[\w:.-]+|(?P<bare_name>{_NAME})(?:\"?\s*=\s*|\"?: ?)(?P<bare>\d[\d -]{{11,}}\d|[^\s&;,\"<>{{}}\[]+)",
            r"(?P<word>\d[\d -]{11,}\d|[^\s&;,\"'<>{}()\[\]]+)",
        )
    )
)


def values_in(text: str) -> Iterator[tuple[str, int, int]]:
    """Gives each value's name, which is empty if it has none, and its start and end."""
    for found in _VALUE.finditer(text):
        groups = found.groupdict()
        for kind in ("key", "address", "element", "quoted", "bare", "word"):
            if groups[kind]:
                yield groups.get(f"{kind}_name") or "", *found.span(kind)
