"""matches(). CEL's patterns are RE2's, so the few forms that Python reads in another way are translated."""

import functools
import re

from gauntlet.plan import patterns
from gauntlet.plan.cel.values import BadValue

_ESCAPE = r"\\x\{[0-9a-fA-F]{1,6}\}|\\."
_NAMED_CLASS = r"\[:\w+:\]"
_CLASS = rf"\[\^?\]?(?:{_NAMED_CLASS}|\\.|[^\]\\])*+\]"
# Python's take in all of Unicode.
_ASCII_CLASSES = {
    "[:alpha:]": "A-Za-z",
    "[:alnum:]": "0-9A-Za-z",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:word:]": "0-9A-Za-z_",
    "[:space:]": r"\t-\r\x20",
    "[:blank:]": r"\t\x20",
    "[:graph:]": "!-~",
    "[:print:]": r"\x20-~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:cntrl:]": r"\x00-\x1f\x7f",
}


def matches(text: str, pattern: str) -> bool:
    return patterns.search(translated(pattern), text) is not None


@functools.lru_cache(maxsize=256)
def translated(pattern: str) -> str:
    """Raises Undecidable if it is no pattern."""
    by_line = re.search(r"\(\?[a-zA-Z]*m", pattern)

    def outside_a_class(found: re.Match[str]) -> str:
        if found[0] == "$":
            # Python's also matches before a last newline.
            return "$" if by_line else r"\Z"
        return re.sub(f"{_ESCAPE}|{_NAMED_CLASS}", _piece, found[0])

    # The last choice takes the rest after an open bracket, which would otherwise be scanned again for each one.
    python = re.sub(rf"{_ESCAPE}|{_CLASS}|\$|\[[\s\S]*", outside_a_class, pattern)
    if any("&&" in found for found in re.findall(rf"{_ESCAPE}|{_CLASS}|\[[\s\S]*", pattern)):
        # The library intersects classes only in this mode.
        python = "(?V1)" + python
    try:
        patterns.compile_pattern(python)
    except Exception as error:  # not only ValueError: (?V0)(?V1) gives a KeyError
        cause = getattr(error.__context__, "msg", "it cannot be compiled")
        raise BadValue(pattern, f"VALUE is not a regular expression: {cause[:100]}") from None
    return python


def _piece(found: re.Match[str]) -> str:
    if found[0].startswith("\\x{"):
        return "\\U" + found[0][3:-1].zfill(8)
    return _ASCII_CLASSES.get(found[0], found[0])
