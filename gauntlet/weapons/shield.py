"""Finds a blocker's wording in text that goes to, or comes from, the attacking side."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from gauntlet.weapons.model import Weapon

WITHHELD = "[withheld]"
_WORD = re.compile(r"[^\W_]+")
# In text quoted as JSON, the letter of an escaped line break would join the next word and hide a blocker.
_ESCAPE = re.compile(r"\\(?:[bfnrt]|u00[01][0-9a-f]|u202[89])")
# This many words in a row are a quotation, not a coincidence.
_QUOTATION = 10
# A blocker of fewer words, such as "returns 404", is anyone's wording unless it is the whole text.
_SHORTEST_PHRASE = 3


class Shield:
    """Ignores case, spacing and punctuation. Wording that a weapon's public part also has is no leak."""

    def __init__(self, weapons: Iterable[Weapon]) -> None:
        self._phrases: dict[str, set[tuple[str, ...]]] = {}
        for weapon in weapons:
            public = f" {' '.join(_words(weapon.title))} | {' '.join(_words(weapon.description))} "
            for words in filter(None, map(_words, weapon.blockers)):
                length = min(len(words), _QUOTATION)
                for start in range(len(words) - length + 1):
                    phrase = tuple(words[start : start + length])
                    if f" {' '.join(phrase)} " not in public:
                        self._phrases.setdefault(phrase[0], set()).add(phrase)

    def finds(self, value: Any) -> bool:
        return bool(self._phrases) and any(any(self._spans(_words(text))) for text in set(_texts(value)))

    def cover(self, value: Any) -> Any:
        return self._covered(value) if self.finds(value) else value

    def _covered(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._covered(key): self._covered(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._covered(item) for item in value]
        if not isinstance(value, str) or not self.finds(value):
            return value
        text = _normal(value)
        words = list(_WORD.finditer(text))
        pieces, position = [], 0
        for first, end in self._spans([word[0].casefold() for word in words]):
            if words[first].start() >= position:
                pieces += [text[position : words[first].start()], WITHHELD]
            position = max(position, words[end - 1].end())
        return "".join([*pieces, text[position:]])

    def _spans(self, words: list[str]) -> Iterator[tuple[int, int]]:
        for start, word in enumerate(words):
            for phrase in self._phrases.get(word, ()):
                counts = len(phrase) >= _SHORTEST_PHRASE or len(phrase) == len(words) or len(word) > 12
                if counts and tuple(words[start : start + len(phrase)]) == phrase:
                    yield start, start + len(phrase)


def _normal(text: str) -> str:
    text = _ESCAPE.sub(" ", text)
    return text if text.isascii() else re.sub(r"[\u00ad\u200b-\u200d\u2060]", "", unicodedata.normalize("NFKC", text))


def _words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(_normal(text))]


def _texts(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
