"""`{name}` templates, compiled once into functions of a scope."""

import re
import secrets
import string
import uuid
from collections.abc import Callable
from typing import Any

from gauntlet.plan.fields import NAME
from gauntlet.plan.jsonvalue import as_text

# They change when {$unique} does.
UNIQUE_FORMS: tuple[str, ...] = ("$unique", "$round_uuid", "$unique_lower", "$unique_upper", "$unique_number")
SHORT_LENGTHS = range(3, 8)
UNIQUE_FORMS += tuple(f"{name}_{length}" for name in UNIQUE_FORMS[2:] for length in SHORT_LENGTHS)
UNIQUE_FORMS += ("$unique_month",)
BUILT_IN = (*UNIQUE_FORMS, "$uuid", "$round", "$copy", "$iteration", "$user", "$origin")
REFERENCE = re.compile(rf"(\\?)\{{(\$?{NAME})\}}")


def new_unique() -> str:
    """Starts with a letter, so that no service takes it for a number."""
    return "g" + secrets.token_hex(6)[1:]


class Unrenderable(Exception):
    """A request or a matcher cannot be built from the values at hand."""

    def __init__(self, message: str, lacked: str | None = None) -> None:
        super().__init__(message)
        # The variable that had no value, if that is the cause.
        self.lacked = lacked


class Scope(dict[str, Any]):
    """The variables that a template can see."""

    __slots__ = ()

    def __missing__(self, name: str) -> Any:
        if name == "$iteration":
            return 0
        if name == "$uuid":
            return str(uuid.uuid4())
        if name in UNIQUE_FORMS[1:]:
            return _in_another_form(self["$unique"], name)
        raise Unrenderable(f"{{{name}}} has no value, since its extraction found nothing", name)


def _in_another_form(unique: str, name: str) -> str | int:
    if name[-1].isdigit():
        return str(_in_another_form(unique, name[:-2]))[: int(name[-1])]
    digest = uuid.uuid5(uuid.NAMESPACE_OID, unique).bytes
    if name == "$round_uuid":
        return str(uuid.UUID(bytes=digest, version=4))
    if name == "$unique_number":
        return 10**8 + int.from_bytes(digest) % (9 * 10**8)
    if name == "$unique_month":
        year, month = divmod(int.from_bytes(digest) % (7_800 * 12), 12)
        return f"{2100 + year}-{1 + month:02}"
    letters = "".join(string.ascii_lowercase[each % 26] for each in digest[-8:])
    return letters.upper() if name == "$unique_upper" else letters


TextTemplate = Callable[[Scope], str]
ValueTemplate = Callable[[Scope], Any]


def names_in(value: Any) -> list[str]:
    """The variables that a JSON value refers to, in keys too."""
    if isinstance(value, str):
        return [name for escape, name in REFERENCE.findall(value) if not escape] if "{" in value else []
    if isinstance(value, dict):
        return names_in(list(value)) + names_in(list(value.values()))
    return [name for item in value for name in names_in(item)] if isinstance(value, list | tuple) else []


def whole_reference(value: Any) -> str | None:
    """The variable's name, if the value is exactly one template."""
    found = REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return found[2] if found and not found[1] else None


def split_text(text: str) -> tuple[list[str], list[str]]:
    """The plain pieces, and the names of the templates between them."""
    literals, names = [""], []
    pieces = REFERENCE.split(text)
    literals[0] = pieces[0]
    for escape, name, following in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        if escape:
            literals[-1] += f"{{{name}}}{following}"
        else:
            names.append(name)
            literals.append(following)
    return literals, names


def compile_text(text: str, convert: Callable[[Any], str] = as_text) -> TextTemplate:
    literals, names = split_text(text) if "{" in text else ([text], [])
    first = literals[0]
    if not names:
        return lambda scope: first
    if len(names) == 1:
        only, last = names[0], literals[1]
        return lambda scope: first + convert(scope[only]) + last
    rest = list(zip(names, literals[1:], strict=True))
    return lambda scope: first + "".join([convert(scope[name]) + literal for name, literal in rest])


def compile_value(value: Any) -> ValueTemplate:
    """A string that is exactly one template keeps the type of its value."""
    if name := whole_reference(value):
        return lambda scope: scope[name]
    if isinstance(value, str):
        return compile_text(value)
    if isinstance(value, dict):
        entries = [(compile_text(key), compile_value(item)) for key, item in value.items()]
        return lambda scope: {key(scope): item(scope) for key, item in entries}
    if isinstance(value, list):
        items = [compile_value(item) for item in value]
        return lambda scope: [item(scope) for item in items]
    return lambda scope: value
