"""int(), uint(), double(), bool(), bytes() and string().

Integers go to and from text through Decimal, since Python's own conversion stops at 4,300 digits.
"""

import math
import re
from decimal import Decimal
from typing import Any

from gauntlet.plan.cel import times
from gauntlet.plan.cel.limits import MAX_DIGITS, bounded, too_many_digits
from gauntlet.plan.cel.values import BadValue, Duration, Timestamp, Uint
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.patterns import Undecidable

_BOOLEANS = dict.fromkeys(("1", "t", "true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "false", "False", "FALSE"), False)
_DOUBLE = r"(?ai)[-+]?((\d++\.?\d*+|\.\d++)(e[-+]?\d++)?|inf|infinity|nan)"


def to_int(value: int | float | str | Timestamp) -> int:
    if isinstance(value, Timestamp):
        return times.epoch_seconds(value)
    if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]++", value):
        if len(value.lstrip("-+0")) > MAX_DIGITS:
            raise too_many_digits()
        return int(Decimal(value))
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return int(value)
    raise _refusal(value, "an int")


def to_uint(value: int | float | str) -> Uint:
    if (whole := to_int(value)) < 0:
        raise _refusal(value, "a uint")
    return Uint(whole)


def to_double(value: int | float | str) -> float:
    if isinstance(value, str) and not re.fullmatch(_DOUBLE, value):
        raise _refusal(value, "a double")
    try:
        return float(value)
    except OverflowError:
        raise _refusal(value, "a double") from None


def to_bool(value: bool | str) -> bool:
    if isinstance(value, bool):
        return value
    if value not in _BOOLEANS:
        raise _refusal(value, "true or false")
    return _BOOLEANS[value]


def to_bytes(value: bytes | str) -> bytes:
    try:
        return value if isinstance(value, bytes) else value.encode()
    except UnicodeEncodeError:
        raise _refusal(value, "UTF-8") from None


def to_string(value: Any) -> str:
    match value:
        case str() | bool() | None:
            return as_text(value)
        case int():
            return str(Decimal(bounded(value)))
        case bytes():
            return _decoded(value)
        case Timestamp():
            return times.timestamp_text(value)
        case Duration():
            return times.duration_text(value)
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    # 60.0 reads as 60 does, and nothing has an exponent.
    return f"{Decimal(repr(value)):f}".removesuffix(".0")


def _decoded(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise Undecidable("the expression makes a string of bytes that are not UTF-8") from None


def _refusal(value: Any, wanted: str) -> Undecidable:
    return BadValue(value, f"VALUE cannot be read as {wanted}")
