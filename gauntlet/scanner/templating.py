"""Rewrites the templates of a step."""

import re
import string
from collections.abc import Mapping
from typing import Any

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.templates import REFERENCE, whole_reference

# The characters that follow a form of {$unique} are its tag, which keeps the names of one round apart.
_TAGGED = re.compile(r"(\{\$unique(\w*)\})([A-Za-z0-9]{0,4})")


def substituted(value: Any, templates: Mapping[str, Any]) -> Any:
    """Puts those templates in the place of the variables, in keys too."""
    if not templates:
        return value
    if isinstance(value, dict):
        return {as_text(substituted(key, templates)): substituted(item, templates) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [substituted(item, templates) for item in value]
    if not isinstance(value, str) or "{" not in value:
        return value
    if (name := whole_reference(value)) and name in templates:
        return templates[name]
    return REFERENCE.sub(
        lambda found: as_text(templates[found[2]]) if found[2] in templates and not found[1] else found[0], value
    )


def renamed(value: Any, names: Mapping[str, str]) -> Any:
    return substituted(value, {old: f"{{{new}}}" for old, new in names.items()})


def retagged(template: Any, number: int) -> Any:
    """Gives a made-up value the tag for that number, in the same length and the same kind of characters."""

    def tagged(found: re.Match[str]) -> str:
        is_a_number = "number" in found[2]
        alphabet = string.digits if is_a_number else string.ascii_lowercase
        places = range(len(found[3]) or (0 if found[2] else 3))
        tag = "".join(alphabet[number // len(alphabet) ** place % len(alphabet)] for place in reversed(places))
        return found[1] + (tag.upper() if "upper" in found[2] else tag)

    if not isinstance(template, str):
        return template
    return _TAGGED.sub(tagged, template).replace("{$round_uuid}", "{$uuid}")
