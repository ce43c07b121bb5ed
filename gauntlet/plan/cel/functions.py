"""The functions that an expression may call. Each is one entry of FUNCTIONS."""

import functools
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from gauntlet.plan.cel import conversions, matching, ordering, signing, times
from gauntlet.plan.cel.equality import distinct
from gauntlet.plan.cel.limits import MAX_HELD, MEMBER_WEIGHT, paced, too_much_held
from gauntlet.plan.cel.operators import ARITHMETIC
from gauntlet.plan.cel.values import (
    INTEGERS,
    MAPS,
    NUMBERS,
    PARTS,
    Counted,
    Duration,
    StepValue,
    Timestamp,
    keys_of,
    mismatch,
    require_known,
    type_of,
)

# The types that a parameter takes, or None for all.
Kinds = Collection[type] | None


class Function(NamedTuple):
    run: Callable[..., Any]
    # A method's receiver is the first.
    parameters: tuple[Kinds, ...]
    as_global: bool = True
    as_method: bool = True
    # How many of the last parameters may be left out.
    optional: int = 0
    repeats_last: bool = False
    # By position, what vets an argument at load if it is a constant. It raises Undecidable.
    vetting: Mapping[int, Callable[[Any], object]] = {}
    # Whether its time is in proportion to its arguments, so that it may run at load.
    quick: bool = True
    # Whether CEL itself has it.
    standard: bool = False
    # Whether it is given the time of the evaluation.
    reads_the_clock: bool = False

    def accepts(self, position: int, value: Any) -> bool:
        kinds = self.parameters[min(position, len(self.parameters) - 1)]
        return kinds is None or type(value) in kinds


def _size(value: Any) -> int:
    if isinstance(value, Counted):
        return value.size
    return len(PARTS if isinstance(value, StepValue) else value)


def _split(text: Any, separator: Any, limit: int | None = None) -> list[Any]:
    if type(text) is not type(separator):
        raise mismatch("split()", text, separator)
    pieces = text.count(separator) + 1 if separator else len(text)
    if limit is not None and limit >= 0:
        pieces = min(pieces, limit)
    if pieces * MEMBER_WEIGHT > MAX_HELD:
        raise too_much_held()
    if not pieces:
        return []
    return list(text.split(separator, pieces - 1)) if separator else [*text[: pieces - 1], text[pieces - 1 :]]


def _in_ascii(change: Callable[[bytes], bytes]) -> Callable[[str], str]:
    # Bytes know the case of no other letters.
    return lambda text: change(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def _sum(members: list[Any]) -> Any:
    total = Duration(0) if members and type(members[0]) is Duration else 0
    for member in paced(members):
        if type(member) not in NUMBERS and type(member) is not Duration:
            raise mismatch("sum()", member)
        total = ARITHMETIC["+"](total, member)
    return total


def _aggregate(run: Callable[[list[Any]], Any]) -> Function:
    """Takes one list, or the members themselves."""

    def aggregate(*given: Any) -> Any:
        require_known(*given)
        return run(given[0] if len(given) == 1 and type(given[0]) is list else list(given))

    return Function(aggregate, (None,), repeats_last=True)


def _rearranging(run: Callable[[list[Any]], list[Any]]) -> Function:
    """Takes a list, the keys of a map, or the characters of a text."""

    def rearrange(value: Any) -> list[Any]:
        if _size(value) * MEMBER_WEIGHT > MAX_HELD:
            raise too_much_held()
        return run(value if type(value) is list else list(paced(keys_of(value) if type(value) in MAPS else value)))

    return Function(rearrange, (_SIZED,))


def _conversion(run: Callable[[Any], Any], kinds: Kinds) -> Function:
    return Function(run, (kinds,), as_method=False, standard=True)


def _text_test(run: Callable[[str, str], bool]) -> Function:
    return Function(run, ({str}, {str}), as_global=False, standard=True)


def _getter(of_clock: Callable[[datetime], int], unit: str | None = None) -> Function:
    parameters = ({Timestamp, Duration} if unit else {Timestamp}, {str})
    return Function(
        times.getter(of_clock, unit),
        parameters,
        as_global=False,
        optional=1,
        vetting={1: times.time_zone},
        standard=True,
    )


_SIZED = MAPS | {str, bytes, list}

FUNCTIONS: dict[str, Function] = {
    "size": Function(_size, (_SIZED | {Counted},), standard=True),
    "contains": _text_test(str.__contains__),
    "startsWith": _text_test(str.startswith),
    "endsWith": _text_test(str.endswith),
    "matches": Function(matching.matches, ({str}, {str}), vetting={1: matching.translated}, quick=False, standard=True),
    "type": _conversion(type_of, None),
    "dyn": _conversion(lambda value: value, None),
    "int": _conversion(conversions.to_int, NUMBERS | {str, Timestamp}),
    "uint": _conversion(conversions.to_uint, NUMBERS | {str}),
    "double": _conversion(conversions.to_double, NUMBERS | {str}),
    "bool": _conversion(conversions.to_bool, {bool, str}),
    "bytes": _conversion(conversions.to_bytes, {bytes, str}),
    "string": _conversion(conversions.to_string, NUMBERS | {str, bytes, bool, type(None), Timestamp, Duration}),
    "timestamp": _conversion(times.to_timestamp, INTEGERS | {str, Timestamp}),
    "duration": _conversion(times.to_duration, {str, Duration}),
    "getFullYear": _getter(lambda clock: clock.year),
    "getMonth": _getter(lambda clock: clock.month - 1),
    "getDate": _getter(lambda clock: clock.day),
    "getDayOfMonth": _getter(lambda clock: clock.day - 1),
    "getDayOfWeek": _getter(lambda clock: clock.isoweekday() % 7),
    "getDayOfYear": _getter(lambda clock: clock.timetuple().tm_yday - 1),
    "getHours": _getter(lambda clock: clock.hour, "h"),
    "getMinutes": _getter(lambda clock: clock.minute, "m"),
    "getSeconds": _getter(lambda clock: clock.second, "s"),
    "getMilliseconds": _getter(lambda clock: clock.microsecond // 1000, "ms"),
    "sum": _aggregate(_sum),
    "min": _aggregate(functools.partial(ordering.extreme, min)),
    "max": _aggregate(functools.partial(ordering.extreme, max)),
    "distinct": _rearranging(distinct),
    "sort": _rearranging(ordering.sort),
    "split": Function(_split, ({str, bytes}, {str, bytes}, INTEGERS | {type(None)}), optional=1),
    "lowerAscii": Function(_in_ascii(bytes.lower), ({str},)),
    "upperAscii": Function(_in_ascii(bytes.upper), ({str},)),
    "trim": Function(lambda text: text.strip(), ({str, bytes},)),
    "hmac_sha256": Function(signing.hmac_sha256, ({str, bytes}, signing.SIGNABLE), as_method=False),
    "sha256": Function(signing.sha256, (signing.SIGNABLE,), as_method=False),
    "base64": Function(signing.to_base64, (signing.SIGNABLE,), as_method=False),
    "now": Function(int, (), as_method=False, reads_the_clock=True),
}


def look_up(name: str, arguments: int, as_method: bool) -> Function:
    """Raises ValueError. The receiver of a method counts among the arguments."""
    if name == "has":
        raise ValueError("has is not a method. Write has(steps.ID.body.NAME).")
    if name not in FUNCTIONS:
        extras = ", ".join(extra for extra, function in FUNCTIONS.items() if not function.standard)
        raise ValueError(f"there is no function {name[:80]}. Beyond CEL's own: {extras}.")
    function = FUNCTIONS[name]
    most = len(function.parameters)
    forms = " or ".join(_form(name, count, function) for count in range(most - function.optional, most + 1))
    if not (function.as_method if as_method else function.as_global):
        raise ValueError(f"{name} is {'not' if as_method else 'only'} a method. Write {forms}.")
    if arguments < most - function.optional or (arguments > most and not function.repeats_last):
        raise ValueError(f"{name} has the wrong number of arguments. Write {forms}.")
    return function


def _form(name: str, arguments: int, function: Function) -> str:
    names = "abcdef"[:arguments]
    return f"{name}({', '.join(names)})" if function.as_global else f"a.{name}({', '.join(names[1:])})"
