"""A plan's variables as the shell's.

A template is rendered by the plan's own code, with a long number, a marker, for each value that only the script will
know. All around the markers is then what Gauntlet sends, and each is replaced by an expansion that fits its place.
"""

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from gauntlet.plan import jsonvalue
from gauntlet.plan.templates import BUILT_IN, Scope, compile_text, compile_value, names_in
from gauntlet.reports.curl.shell import quote

_NUMBERS = ("$unique_number", "$round", "$copy", "$iteration")
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*")')


class Expansion(NamedTuple):
    text: str
    # None for a string whose JSON is to be made from the text.
    json: str | None = None
    needs_escaping: bool = True


class ScriptNames:
    """What all parts of one script share: its markers, identifiers and credentials."""

    def __init__(self, plan: Any) -> None:
        # Derived from the plan, which therefore does not contain it. A marker must fit a float, for JSONPath.
        self._prefix = f"9{int.from_bytes(hashlib.sha256(jsonvalue.dumps(plan)).digest()) % 10**10:010}"
        self.pattern = re.compile(rf"({self._prefix}\d{{4}})")
        self._markers: dict[Expansion, int] = {}
        self.expansions: dict[str, Expansion] = {}
        self._identifiers: dict[tuple[str, ...], str] = {}
        # The environment variables that a person must set, each with what it is.
        self.wanted: dict[str, str] = {}

    def marker(self, expansion: Expansion) -> int:
        marker = self._markers.setdefault(expansion, int(f"{self._prefix}{len(self._markers):04}"))
        self.expansions[str(marker)] = expansion
        return marker

    def identifier(self, *parts: str) -> str:
        if parts not in self._identifiers:
            name = re.sub(r"[^A-Za-z0-9]", "_", "_".join(filter(None, parts)))
            while name in self._identifiers.values():
                name += "_"
            self._identifiers[parts] = name
        return self._identifiers[parts]

    def from_environment(self, parts: tuple[str, ...], meaning: str, is_text: bool = True) -> int:
        name = self.identifier(*parts)
        self.wanted.setdefault(name, meaning)
        return self.marker(Expansion(f"${name}", None if is_text else f"${name}"))

    def word(self, text: str, escaper: str | None = None) -> str:
        """One word for bash. `escaper` is the helper that a value goes through."""
        pieces = enumerate(self.pattern.split(text))
        return "".join(self._as_text(each, escaper) if n % 2 else quote(each) for n, each in pieces if each) or "''"

    def json_word(self, text: str) -> str:
        """For JSON, or for a jq filter, whose strings are JSON's."""
        words, literal = [], ""
        for index, part in enumerate(_JSON_STRING.split(text)):
            for n, piece in enumerate(self.pattern.split(part)):
                if not n % 2:
                    literal += piece
                elif not index % 2 and (typed := self.expansions[piece].json):
                    words += [literal and quote(literal), f'"{typed}"']
                    literal = ""
                else:
                    edge = "" if index % 2 else '"'
                    words += [(literal + edge) and quote(literal + edge), self._as_text(piece, "in_json")]
                    literal = edge
        return "".join([*words, literal and quote(literal)])

    def _as_text(self, marker: str, escaper: str | None) -> str:
        text, _, needs_escaping = self.expansions[marker]
        return f'"$({escaper} "{text}")"' if escaper and needs_escaping else f'"{text}"'


class Hidden(NamedTuple):
    """A credential that was taken out."""

    meaning: str
    is_text: bool = True


@dataclass(slots=True)
class ShellVariables:
    """Those that one step can see."""

    names: ScriptNames
    constants: dict[str, Any]
    hidden: dict[str, Hidden]
    # The user whose login this is.
    owner: str = ""
    # The shell's name for each that the script sets.
    assigned: dict[str, str] = field(default_factory=dict)
    # The shell's names of those that are sure to have a value.
    checked: set[str] = field(default_factory=set)

    def fork(self, **constants: Any) -> "ShellVariables":
        own = self.constants | constants
        return replace(self, constants=own, assigned=dict(self.assigned), checked=set(self.checked))

    def target(self, name: str) -> str:
        """The shell's name for a variable that is about to be set."""
        identifier = self.assigned.setdefault(name, self.names.identifier(self.owner, name))
        self.checked.discard(identifier)
        return identifier

    def unchecked(self, written: Any) -> list[str]:
        used = (self.assigned[name] for name in names_in(written) if name in self.assigned)
        return [each for each in dict.fromkeys(used) if each not in self.checked]

    def scope(self, written: Any) -> Scope:
        return Scope({name: self._value(name) for name in names_in(written)})

    def text(self, template: str) -> str:
        return compile_text(template)(self.scope(template))

    def value(self, template: Any) -> Any:
        return compile_value(template)(self.scope(template))

    def json_word(self, template: Any) -> str:
        return self.names.json_word(jsonvalue.dumps(self.value(template)).decode())

    def _value(self, name: str) -> Any:
        if identifier := self.assigned.get(name):
            return self.names.marker(Expansion(f"$v_{identifier}", f"$json_{identifier}"))
        if name in self.constants:
            return self.constants[name]
        if name in BUILT_IN:
            return self.names.marker(_built_in(name))
        hidden = self.hidden.get(name, Hidden(f"the value of {{{name}}}"))
        return self.names.from_environment(("SECRET", name.removeprefix("secret_")), *hidden)


def _built_in(name: str) -> Expansion:
    if name == "$origin":
        return Expansion("${URL}")
    if name == "$uuid":
        return Expansion("$(new_uuid)", needs_escaping=False)
    text = f"${{{name[1:-2]}:0:{name[-1]}}}" if name[-1].isdigit() else name
    return Expansion(text, text if name in _NUMBERS else None, needs_escaping=False)
