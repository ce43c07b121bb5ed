"""Numbers as JSON has them, and as they are written for people: 1,234.50, 1.234,50 and 1'234.50."""

import re
from decimal import Decimal
from typing import Any

from gauntlet.judge.serial.samples import Sample

_GROUPED = r"\d{1,3}(?:[,'\u2019\xa0\u202f]\d{3}){1,9}"
_WITH_A_POINT = re.compile(rf"-?(\d{{1,30}}|{_GROUPED})(\.\d{{1,30}})?")
_WITH_A_COMMA = re.compile(
    r"-?(?:(?:\d{1,3}(?:[.\xa0\u202f]\d{3}){1,9}|\d{1,30}),\d{1,2}|\d{1,3}(?:\.\d{3}){2,9})(?![\w,]|\.\d)"
)
# Those that a split into words would tear apart.
WITH_SEPARATORS = rf"-?{_GROUPED}(?:\.\d+)?(?![\w,])|(?<![\w,]){_WITH_A_COMMA.pattern}"
_DIGITS_OF_A_STEP = 6


def is_one_number(value: Any) -> bool:
    """17,2 is an amount, but may also be two columns."""
    if isinstance(value, str):
        return _WITH_A_POINT.fullmatch(value) is not None
    return type(value) is int or (type(value) is float and value - value == 0)


def amount_of(value: Any) -> Decimal | None:
    if is_one_number(value):
        return Decimal(re.sub(r"[^\d.e+-]", "", str(value)))
    if isinstance(value, str) and _WITH_A_COMMA.fullmatch(value):
        return Decimal(re.sub(r"[^\d,-]", "", value).replace(",", "."))
    return None


def step_of(sample: Sample) -> Decimal | None:
    """How far it moved from the earlier read."""
    now, before = amount_of(sample.value), amount_of(sample.earlier)
    if now is None or before is None:
        return None
    # Rounded, since a float's steps differ in their last digits as it grows.
    return Decimal(f"{now - before:.{_DIGITS_OF_A_STEP}f}").normalize() + 0
