"""Text that bash takes as text, and the helper functions that a script needs."""

import functools
import re
import shlex
from collections.abc import Iterable
from importlib import resources

_CONDITION = re.compile(r" #if (\S+)$")
_DEFINITION = re.compile(r"^(\w+)\(\) ", re.MULTILINE)
_QUOTED_OR_COMMENT = re.compile(r"""'[^'\n]*'|^ *#.*""", re.MULTILINE)


def quote(text: str) -> str:
    """Whatever a terminal would act on is spelt in hex, so that the line is safe to paste."""
    if text.isprintable():
        return shlex.quote(text)
    return f"$'{in_hex(text.encode(errors='surrogatepass'))}'"


def in_hex(raw: bytes) -> str:
    return "".join(chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\x{byte:02x}" for byte in raw)


def comment(text: str) -> str:
    return "# " + "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def note(text: str) -> str:
    """For what the script cannot do as the plan does. It is printed too."""
    return f"note {quote(text)}"


def block(opening: str, lines: Iterable[str], closing: str) -> list[str]:
    return [opening, *(f"  {line}" for line in lines), closing]


def function(name: str, lines: Iterable[str]) -> list[str]:
    return block(f"{name}() {{", lines, "}")


def helpers_for(script: str, features: Iterable[str]) -> list[str]:
    """`features` switch on lines, as the script's own words do."""
    switches = {*_words(script), *features}
    called, chosen = _words(_QUOTED_OR_COMMENT.sub("", script)), dict[str, str]()
    while names := called.intersection(_helpers()).difference(chosen):
        for name in names:
            chosen[name] = "\n".join(
                _CONDITION.sub("", line)
                for line in _helpers()[name].splitlines()
                if not (condition := _CONDITION.search(line)) or condition[1] in switches
            )
            called |= _words(_QUOTED_OR_COMMENT.sub("", chosen[name]))
    return [chosen[name] for name in _helpers() if name in chosen]


def _words(text: str) -> set[str]:
    return set(re.findall(r"--[\w-]+|\w+", text))


@functools.cache
def _helpers() -> dict[str, str]:
    paragraphs = resources.files(__package__).joinpath("helpers.sh").read_text(encoding="utf-8").split("\n\n")
    return {found[1]: each for each in paragraphs if (found := _DEFINITION.search(each))}
