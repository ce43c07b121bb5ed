"""Plain, plausible values for a field that names no resource. The likeliest comes first."""

import contextlib
import datetime
import math
import random
import re
import string
from collections.abc import Iterator, Sequence
from typing import Any

from gauntlet.plan import patterns
from gauntlet.scanner import markers
from gauntlet.scanner.lexicon import (
    COUNTS,
    HOSTS,
    IMAGES,
    KEYS,
    LATER,
    LINKS,
    NAMES,
    SWITCHED_ON,
    TEXTS,
    USUAL_VALUES,
)
from gauntlet.scanner.markers import FORMS, PNG, literal
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.words import is_supply, last_stem, stems
from gauntlet.trace.logins import is_a_password_name

# The times in which a request's dates may lie: far ahead, within days, in the past, and in a new month for each round.
FAR, SOON, PAST, UNIQUE = ERAS = range(4)
# A keyword of the scan's own, which says whether a date is the later of two.
IS_LATER = "x-is-later"
_BY_FORMAT = {"duration": "PT1H", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "uuid": "{$uuid}", "uuid4": "{$uuid}"}
_MOMENTS = ("date-time", "date", "time")
_PLAINEST = "aA1-_ .:/#+@" + string.printable
_PLENTY, _MOST_CHOICES, _MOST_DRAWS, _LONGEST = 100, 8, 2_000, 10_000


def plain_values(name: str, schema: Schema, *, era: int = FAR, differs: bool = False) -> list[Any]:
    """With `differs`, the first is another than a create is given, so that an update changes something."""
    if form := moment_in(name, schema):
        return _moments(name, schema, form, era, differs)
    found = _values(name, schema)
    return [*found[1:2], found[0], *found[2:]] if differs and "{$" not in str(found[0]) else found


def moment_in(name: str, schema: Schema) -> str | None:
    """Gives the format of a date or a time."""
    if (form := schema.text("format")) or schema.type not in ("string", "") or schema.choices:
        return form if form in _MOMENTS else None
    return None if schema.text("pattern") else {"at": "date-time", "date": "date", "time": "time"}.get(last_stem(name))


def _moments(name: str, schema: Schema, form: str, era: int, differs: bool) -> list[str]:
    is_later = not LATER.isdisjoint(stems(name)) if schema.get(IS_LATER) is None else schema.get(IS_LATER)
    today = datetime.datetime.now(datetime.UTC).date()
    # The fixed days are Mondays.
    first = {SOON: today + datetime.timedelta(2), PAST: datetime.date(1990, 1, 8)}.get(era, datetime.date(2037, 1, 5))
    days = [str(first + datetime.timedelta(7 * differs + later)) for later in (0, is_later)]
    days = [f"{{$unique_month}}{day[7:]}" for day in days] if era == UNIQUE else days
    clock = f"{10 + is_later + 2 * differs}:00"
    by_form = {
        "date-time": [f"{days[0]}T{clock}:00Z", f"{days[1]}T{clock}:00Z", f"{days[0]}T{clock}:00"],
        "date": [days[1]],
        "time": [f"{clock}:00", clock, f"{clock}:00Z"],
    }
    others = [] if schema.text("format") else [texts[0] for texts in by_form.values()]
    return list(dict.fromkeys([*by_form[form], *others]))


def _values(name: str, schema: Schema) -> list[Any]:
    if schema.choices:
        return list(literal(schema.choices[:_MOST_CHOICES]))
    if schema.type == "boolean":
        is_on = not SWITCHED_ON.isdisjoint(stems(name)) or schema.get("default") is True
        return [is_on, not is_on]
    if schema.type in ("integer", "number"):
        return _numbers(name, schema)
    found = [text for text in dict.fromkeys(_texts(name, schema)) if _fits(text, schema)]
    if not (any(map(markers.is_marker, found)) or schema.text("format")) or not found:
        found += _from_its_pattern(schema)
    return (found or [FORMS[0]]) + ([] if schema.type else [{}, 1])


def _numbers(name: str, schema: Schema) -> list[Any]:
    low, high = _bound(schema, "minimum", 1), _bound(schema, "maximum", -1)
    if last_stem(name) in KEYS and (high or math.inf) > 10**9:
        return ["{$unique_number}", 1]
    step = schema.number("multipleOf") or 1
    examples = [value for value in schema.examples if type(value) in (int, float) and abs(value) < 1e18]
    # A sum that grows by one would look like a count.
    first = [_PLENTY, _PLENTY - 1] if is_supply(name) else [3, 4] if LATER & {*stems(name)} else [2, 3]
    wanted = [*first, *examples, *([low + step] if low and low > 1 else []), 1, 10, _PLENTY, 0]
    above = (math.ceil(max(number, -math.inf if low is None else low) / step) * step for number in wanted)
    found = (min(number, math.inf if high is None else high) for number in above)
    return list(dict.fromkeys(int(number) if number == int(number) else number for number in found))


def _bound(schema: Schema, key: str, inwards: int) -> float | None:
    exclusive, bound = schema.get(f"exclusive{key.title()}"), schema.number(key)
    strict = bound if exclusive is True else schema.number(f"exclusive{key.title()}")
    inside = None if strict is None else strict + inwards * (1 if schema.type == "integer" else 0.5)
    return (max if inwards > 0 else min)((one for one in (bound, inside) if one is not None), default=None)


def _texts(name: str, schema: Schema) -> Iterator[str]:
    """A format outranks the field's name."""
    parts, last, form = set(stems(name)), last_stem(name), schema.text("format")
    in_base64 = PNG if parts & IMAGES else markers.TEXT_IN_BASE64
    said = (schema.text("contentEncoding") + schema.text("description")).lower()
    if form in _BY_FORMAT:
        yield _BY_FORMAT[form]
    elif form in ("decimal", "int64") or schema.number("minimum") or schema.number("exclusiveMinimum") is not None:
        yield from map(str, _numbers(name, schema))
    elif "email" in (form or parts):
        # Validators refuse the domain .invalid. This one is reserved too, and takes no mail.
        yield from (f"{marker}@example.com" for marker in (FORMS[0], FORMS[3]))
    elif form.startswith(("uri", "url", "iri")) or (last in LINKS and not form):
        yield f"https://example.invalid/{FORMS[0]}"
    elif "hostname" in form or (last in HOSTS and not form):
        yield f"{FORMS[0]}.invalid"
    elif form == "password" or is_a_password_name(name):
        yield from (markers.PASSWORD, FORMS[0], "{$unique_number_4}", "{$unique_number_6}")
    elif form in ("byte", "base64") or "base64" in said:
        yield in_base64
    else:
        # An example of a name or a key may be that of a real resource, and one of an address a real host.
        is_safe = last not in KEYS | NAMES | TEXTS
        examples = [text for text in schema.examples if isinstance(text, str) and "@" not in text and "//" not in text]
        yield from literal(examples) if is_safe else ()
        yield from [USUAL_VALUES[last]] if last in USUAL_VALUES else ()
        yield from map(str, _numbers(name, schema)[:2]) if last in COUNTS - {"value"} else ()
        fitting = [marker for marker in FORMS if _fits(marker, schema)]
        yield from fitting[:1] + fitting[3:5]
        if (shortest := int(min(schema.number("minLength") or 0, _LONGEST))) > len(markers.example_of(FORMS[0])):
            yield FORMS[0] + "x" * shortest
        yield from ["1", in_base64] if is_safe or last in TEXTS else ()
        yield from () if is_safe else literal(examples)


def _fits(template: str, schema: Schema) -> bool:
    text = markers.example_of(template.replace("{$uuid}", "{$round_uuid}"))
    if not (schema.number("minLength") or 0) <= len(text) <= (schema.number("maxLength") or math.inf):
        return False
    with contextlib.suppress(patterns.Undecidable):
        return patterns.search(schema.text("pattern"), text) is not None
    return True


class _Plainest(random.Random):
    """Draws the plainest character, and each repeat about `length` times, so that a text has runs to make unique."""

    def __init__(self, length: int) -> None:
        super().__init__(0)
        self._length, self._draws = length, 0

    def randint(self, a: int, b: int) -> int:
        self._draws += (count := max(a, min(b, self._length)))
        if self._draws > _MOST_DRAWS:
            raise ValueError("The pattern's texts are too long.")
        return count

    def choice(self, seq: Sequence[Any]) -> Any:  # type: ignore[override]
        return min(seq, key=lambda one: _PLAINEST.find(one) % len(_PLAINEST) if isinstance(one, str) else 0)


def _from_its_pattern(schema: Schema) -> list[str]:
    """Gives a text that is new in each round if the pattern and the length have room for one, and then a fixed one."""
    from rstr.xeger import Xeger

    texts, pattern = [], schema.text("pattern").replace("(?<", "(?P<").replace("(?P<=", "(?<=") or "A+"
    for length in (8, 6, 4, 3, 2, 1, int(min(schema.number("minLength") or 1, _LONGEST))):
        with contextlib.suppress(ValueError, LookupError, RecursionError, OverflowError, re.error):
            texts.append(literal(Xeger(_Plainest(length)).xeger(pattern)))
    unique = [text for plain in texts for text in (f"{plain}{FORMS[0]}", markers.within(plain))]
    unique = [text for text in unique if markers.is_marker(text) and _fits(text, schema)]
    return unique[:1] + [text for text in texts if _fits(text, schema)][:1]
