"""Hides the text in a database's rows that HTTP never showed. No name or form could tell all that is secret there."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from gauntlet.plan.jsonvalue import as_text
from gauntlet.trace import forms
from gauntlet.trace.model import Trace

_WORD = re.compile(r"[^\W_]+")
# A status or a kind, a number, or a moment.
_PLAIN = re.compile(rf"[A-Za-z_]{{0,32}}|[-+]?\d{{1,12}}(\.\d+)?|{forms.MOMENT.pattern}")
# What the oracle and the redactor put in the place of a value.
_OURS = re.compile(
    r"\{[$\w]+\}|\[redacted:\w+\]|<(masked|time|generated|changed|new|step|as before|absent|a long)[^<>]*>"
)


class PrivateText:
    def __init__(self, trace: Trace, fingerprint: Callable[[str], str]) -> None:
        self._trace, self._fingerprint = trace, fingerprint

    def hidden(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.hidden(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.hidden(item) for item in value]
        if not isinstance(value, str) or _PLAIN.fullmatch(value):
            return value
        return value if self._shown.issuperset(_WORD.findall(_OURS.sub(" ", value))) else self._fingerprint(value)

    @cached_property
    def _shown(self) -> set[str]:
        words: set[str] = set()
        for exchange in self._trace.exchanges():
            parts = exchange.user, exchange.path, exchange.request_body, exchange.response and exchange.response.text
            words.update(_WORD.findall(" ".join(map(as_text, parts))))
        return words
