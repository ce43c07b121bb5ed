"""Hides secrets as short as a PIN. One is found only where it stands alone, since any text may have its characters."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, quote_plus

_SHORTEST, _SHORTEST_IN_A_PATH = 3, 4
_AN_ID = re.compile(r"(?:^|[_ .-])(?:id|ID)$|Id$")


class ShortSecrets:
    def __init__(self, secrets: Iterable[str], replace: Callable[[str], str]) -> None:
        self._replace = replace
        # By each spelling, the secret itself.
        self._secrets = {
            spelling: secret
            for secret in secrets
            if len(secret) >= _SHORTEST and secret.isprintable()
            for spelling in (secret, quote(secret, ""), quote_plus(secret), json.dumps(secret)[1:-1])
        }
        longest_first = sorted(self._secrets, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_standing_alone, longest_first)))

    def may_be_in(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def in_headers(self, headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(name, value if name.lower() == "content-length" else self.hidden(value)) for name, value in headers]

    def hidden(self, value: Any, name: str = "") -> Any:
        """Replaces them in a JSON value. An id that only happens to have the same digits stays."""
        if not self._secrets:
            return value
        if isinstance(value, dict):
            return {key: self.hidden(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.hidden(item, name) for item in value]
        if type(value) in (str, int) and (text := str(value)) in self._secrets:
            is_an_id = len(text) < _SHORTEST_IN_A_PATH and _AN_ID.search(name)
            return value if is_an_id else self._replace(self._secrets[text])
        if not isinstance(value, str):
            return value
        return self._pattern.sub(lambda found: self._replace(self._secrets[found[0]]), value)


def _standing_alone(secret: str) -> str:
    """Makes its pattern. A word may also be part of a sentence or a route, so it must stand where a value does."""
    spelt = re.escape(secret)
    if secret.isalpha():
        return rf"""(?:(?<=["'=>])|(?<=: )){spelt}(?![^"'&<;,\\\r\n])"""
    return rf"(?<![\w.{'/' * (len(secret) < _SHORTEST_IN_A_PATH)}-]){spelt}(?![\w-]|\.\d)"
