"""Plain, plausible values for a field that points to no thing. The likeliest comes first."""

import base64
import contextlib
import math
import string
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gauntlet.plan import patterns
from gauntlet.scanner import markers
from gauntlet.scanner.markers import PNG, literal
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.schemas import Schema
from gauntlet.scanner.words import KEYS, NAMES, PLENTY, TEXTS, is_supply, last_stem, stems, vocabulary

_TEXT_IN_BASE64 = base64.b64encode(markers.PREFIX.encode()).decode()
_IMAGES = vocabulary("image avatar photo picture logo icon thumbnail")
_LINKS = vocabulary("url uri link website homepage href endpoint callback webhook")
_HOSTS = vocabulary("host hostname domain server")
_LATER = vocabulary("end to until out expire expiry expiration due deadline finish before")
_SECRETS = vocabulary("password passphrase secret")
# Set to true, they make a thing usable, or keep it from strangers.
SWITCHED_ON = vocabulary("private active enabled")
_BY_NAME = {"color": "#336699", "colour": "#336699", "currency": "USD", "country": "US", "phone": "+12025550100"}
_BY_NAME |= {"timezone": "UTC", "locale": "en", "language": "en", "cron": "0 0 1 1 *", "version": "1.0.0"}
_BY_FORMAT = {"time": "10:00:00", "duration": "PT1H", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "decimal": "1"}
_ALPHABET = "aA1-_ .:/#+@" + string.ascii_letters + string.digits + string.punctuation
_LONGEST = 200
_MONTH, _ANOTHER_MONTH = "2037-01", "2037-02"


class Choice(NamedTuple):
    """A value for a field, with the recipes that must run for it."""

    value: Any
    needs: Sequence[Recipe] = ()
    names_users: frozenset[str] = frozenset()


def scalars(name: str, schema: Schema, forms: list[str], differing: bool = False, acts: bool = False) -> list[Any]:
    """`forms` are the field's markers. For an update, the first is `differing` from what a create is given.

    So is a date for any write that `acts` on a thing.
    """
    found = _scalars(name, schema, forms)
    if (differing or acts) and str(found[0]).startswith(_MONTH):
        return [each.replace(_MONTH, _ANOTHER_MONTH) if isinstance(each, str) else each for each in found]
    is_new = not differing or any(isinstance(each, str) and "{$" in each for each in found[:1])
    return found if is_new else [*found[1:2], found[0], *found[2:]]


def _scalars(name: str, schema: Schema, forms: list[str]) -> list[Any]:
    if schema.choices:
        return list(literal(schema.choices[:4]))
    if schema.type == "boolean":
        is_on = not SWITCHED_ON.isdisjoint(stems(name)) or schema.get("default") is True
        return [is_on, not is_on]
    if schema.type in ("integer", "number"):
        return _numbers(name, schema)
    found = list(dict.fromkeys(each for each in _texts(name, schema, forms) if _fits(each, schema)))
    if not any(map(markers.is_marker, found)) and not schema.text("format"):
        found += _short_and_unique(schema)
    return (found + (_from_pattern(schema) if schema.text("pattern") or not found else []) or forms[:1]) + (
        [] if schema.type else [{}, 1]
    )


def _numbers(name: str, schema: Schema) -> list[Any]:
    if last_stem(name) in KEYS:
        return ["{$unique_number}"]
    low, high = _bound(schema, "minimum", 1), _bound(schema, "maximum", -1)
    step = schema.number("multipleOf") or 1
    examples = [each for each in schema.examples if type(each) in (int, float) and abs(each) < 1e18]
    wanted = [*([PLENTY, PLENTY - 1] if is_supply(name) else [1, 2]), *examples, 1, 10, PLENTY, 0]
    found = (
        min(math.ceil(max(each, -math.inf if low is None else low) / step) * step, math.inf if high is None else high)
        for each in wanted
    )
    return list(dict.fromkeys(int(each) if each == int(each) else each for each in found))


def _bound(schema: Schema, key: str, inwards: int) -> float | None:
    exclusive = f"exclusive{key.title()}"
    bound = schema.number(exclusive)
    if bound is None and schema.get(exclusive) is not True:
        return schema.number(key)
    bound = schema.number(key) if bound is None else bound
    return None if bound is None else bound + inwards * (1 if schema.type == "integer" else 0.5)


def _texts(name: str, schema: Schema, forms: list[str]) -> Iterator[str]:
    parts, last, form = set(stems(name)), last_stem(name), schema.text("format")
    in_base64 = PNG if parts & _IMAGES else _TEXT_IN_BASE64
    if form == "email" or "email" in parts:
        yield f"{forms[0]}@example.invalid"
    elif form.startswith(("uri", "url", "iri")) or last in _LINKS:
        yield f"https://example.invalid/{forms[0]}"
    elif "hostname" in form or last in _HOSTS:
        yield f"{forms[0]}.invalid"
    elif form.startswith("uuid"):
        yield "{$uuid}"
    elif form.startswith("date") or last in ("date", "at"):
        day = f"{_MONTH}-03" if parts & _LATER else f"{_MONTH}-02"
        # A service may take each day only once.
        for each in (day, f"2{{$unique_number_3}}{day[4:]}"):
            yield from [each, f"{each}T10:00:00Z"][:: 1 if form == "date" else -1]
    elif form == "password" or parts & _SECRETS:
        yield markers.PASSWORD
    elif (
        form in ("byte", "base64") or "base64" in (schema.text("contentEncoding") + schema.text("description")).lower()
    ):
        yield in_base64
    else:
        # An example of a name or a key may be that of a real thing, and one of an address a real host.
        is_safe = last not in KEYS | NAMES | TEXTS
        examples = [each for each in schema.examples if isinstance(each, str) and is_safe]
        yield from (literal(each) for each in examples if "@" not in each and "//" not in each)
        yield from filter(None, [_BY_FORMAT.get(form), _BY_NAME.get(last)])
        fitting = [each for each in forms if _fits(each, schema)]
        yield from (fitting[:1] + fitting[3:5] or fitting[-1:])
        if (shortest := int(min(schema.number("minLength") or 0, 10_000))) > len(markers.example_of(forms[0])):
            yield forms[0] + "x" * shortest
        yield from ["1", in_base64] if is_safe or last in TEXTS else []


def _fits(template: str, schema: Schema) -> bool:
    text = markers.example_of(template.replace("{$uuid}", "{$round_uuid}"))
    if not (schema.number("minLength") or 0) <= len(text) <= (schema.number("maxLength") or math.inf):
        return False
    with contextlib.suppress(patterns.Undecidable):
        return patterns.search(schema.text("pattern"), text) is not None
    return True


def _short_and_unique(schema: Schema) -> list[str]:
    """For a field that has no room for a marker, or a pattern that none fits."""
    if not schema.text("pattern") and schema.number("maxLength") is None:
        return []
    for length in range(8, 2, -1):
        texts = _from_pattern(schema, length) if schema.text("pattern") else ["A" * length]
        if found := [each for each in map(markers.within, texts) if markers.is_marker(each) and _fits(each, schema)]:
            return found
    return []


def _from_pattern(schema: Schema, at_least: int = 1) -> list[str]:
    """Grows a text by each time the first character with which it could still match."""
    text, shortest = "", min(max(schema.number("minLength") or 1, at_least), _LONGEST)
    with contextlib.suppress(ValueError, TimeoutError):
        pattern = patterns.compile_pattern(schema.text("pattern") or ".*")
        while len(text) < _LONGEST:
            longer = [(text + each, pattern.fullmatch(text + each, partial=True, timeout=0.01)) for each in _ALPHABET]
            possible = [(each, not found.partial) for each, found in longer if found]
            if whole := [each for each, is_whole in possible if is_whole and len(each) >= shortest]:
                return [literal(whole[0])]
            if not possible:
                break
            # Another character than the last leaves a loop such as \d+ behind, if there is a way out.
            may_leave = text[-1:].isalnum() and len(text) > at_least // 2
            text = next((each for each, _ in possible if may_leave and not each[-1].isalnum()), possible[0][0])
    return []
