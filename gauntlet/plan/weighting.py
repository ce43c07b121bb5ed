"""Lets an expression count a stress block's exchanges without a list of them all.

The list holds one member for each status, with how many `times` it came, and size() becomes a sum.
"""

import re
from collections.abc import Iterator

_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_FILTER = re.compile(r"\s*\.\s*filter\s*\(")
_QUANTIFIER = re.compile(r"\s*\.\s*(all|exists)\s*\(")
_SIZE_AFTER, _SIZE_BEFORE, _CLOSE = (
    re.compile(r"\s*\.\s*size\s*\(\s*\)"),
    re.compile(r"\bsize\s*\(\s*$"),
    re.compile(r"\s*\)"),
)
_OWN_PART = re.compile(r"""\bsteps\s*(\.\s*\w+|\[[^\]]+\])\s*\.\s*(body|headers)\b""")


def weighted(text: str, step_id: str) -> str | None:
    """The expression for such a list, or None if it needs the exchanges themselves."""
    if re.search(r"\b(body|headers)\b", _OWN_PART.sub("", text)):
        return None
    name = re.escape(step_id)
    for use in reversed(list(re.finditer(rf"""\bsteps\s*(\.\s*{name}\b|\[\s*["']{name}["']\s*\])""", text))):
        start, end = use.span()
        while found := _FILTER.match(text, end):
            end = next(_closing(text, found.end()))
        total = f"sum({text[start:end]}.map(one_, one_.times) + [0])"
        if found := _SIZE_AFTER.match(text, end):
            text = text[:start] + total + text[found.end() :]
        elif (before := _SIZE_BEFORE.search(text[:start])) and (found := _CLOSE.match(text, end)):
            text = text[: before.start()] + total + text[found.end() :]
        elif not _QUANTIFIER.match(text, end):
            return None
    return text


def _closing(text: str, position: int) -> Iterator[int]:
    depth = 1
    for index, character in enumerate(_STRING.sub(lambda found: " " * len(found[0]), text)[position:], position + 1):
        depth += (character == "(") - (character == ")")
        if not depth:
            yield index
