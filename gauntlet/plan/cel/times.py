"""Timestamps and durations. Both are whole nanoseconds, which `datetime` would round."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from gauntlet.plan.cel.limits import pace
from gauntlet.plan.cel.values import BadValue, Duration, Timestamp, mismatch, quotient
from gauntlet.plan.patterns import Undecidable

_SECOND = 10**9
_UNITS = {"h": 3600 * _SECOND, "m": 60 * _SECOND, "s": _SECOND, "ms": 10**6, "us": 1000, "µs": 1000, "ns": 1}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS_1_TO_9999 = range(-62_135_596_800 * _SECOND, 253_402_300_800 * _SECOND)
_LONGEST = 10_000 * 8766 * _UNITS["h"]

_OFFSET = r"([-+]?)([01][0-9]|2[0-3]):([0-5][0-9])"
_TIMESTAMP = r"(?a)(\d{4})-(\d\d)-(\d\d)[Tt ](\d\d):(\d\d):([0-5]\d|60)(?:\.(\d+))?([Zz]|[-+]\d\d:\d\d)"
_AMOUNT = r"(?a)(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?(?:[eE]([-+]?\d\d?))?(h|ms|m|s|us|µs|ns)"


def to_timestamp(value: Timestamp | str | int) -> Timestamp:
    if isinstance(value, Timestamp):
        return value
    if isinstance(value, int):
        return shifted(Timestamp(0), value * _SECOND)
    if (found := re.fullmatch(_TIMESTAMP, value)) is None:
        raise _not_a_timestamp(value)
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    offset = 0 if found[8] in "Zz" else _offset_minutes(found[8])
    if offset is None:
        raise _not_a_timestamp(value)
    try:
        written = datetime(year, month, day, hour, minute, min(second, 59), tzinfo=UTC)
    except ValueError:
        raise _not_a_timestamp(value) from None
    # A leap second stays within its minute, after the rest of it.
    fraction = _SECOND - 1 if second == 60 else int((found[7] or "")[:9].ljust(9, "0"))
    seconds = (written - _EPOCH) // timedelta(seconds=1) - offset * 60
    return shifted(Timestamp(0, offset), seconds * _SECOND + fraction)


def _not_a_timestamp(text: str) -> Undecidable:
    return BadValue(text, "VALUE is not a timestamp, such as 2026-01-02T15:04:05Z")


def to_duration(value: Duration | str) -> Duration:
    if isinstance(value, Duration):
        return value
    position, total = int(value.startswith(("-", "+"))), 0
    if value[position:] == "0":
        return Duration(0)
    while found := re.compile(_AMOUNT).match(value, position):
        pace()
        whole, fraction, exponent, unit = found.groups("")
        scale = int(exponent or 0) - len(fraction)
        total += int(whole + fraction) * _UNITS[unit] * 10 ** max(scale, 0) // 10 ** max(-scale, 0)
        if (position := found.end()) == len(value):
            return lasting(-total if value[0] == "-" else total)
    raise BadValue(value, "VALUE is not a duration, such as 1h30m, 1.5s or 200ms")


def shifted(start: Timestamp, nanoseconds: int) -> Timestamp:
    if start.nanoseconds + nanoseconds not in _YEARS_1_TO_9999:
        raise _out_of_range()
    return Timestamp(start.nanoseconds + nanoseconds, start.offset_minutes)


def lasting(nanoseconds: int) -> Duration:
    if abs(nanoseconds) > _LONGEST:
        raise Undecidable("the expression has a duration of more than 10,000 years")
    return Duration(nanoseconds)


def _out_of_range() -> Undecidable:
    return Undecidable("the expression has a timestamp outside the years 1 to 9999")


def epoch_seconds(moment: Timestamp) -> int:
    return moment.nanoseconds // _SECOND


def time_zone(name: str) -> tzinfo:
    import zoneinfo

    if name == "UTC":
        return UTC
    if (minutes := _offset_minutes(name)) is not None:
        return timezone(timedelta(minutes=minutes))
    # The name may come from a response, and zoneinfo makes a path of it.
    if re.fullmatch(r"[A-Z][-+\w]{0,30}(/[A-Z][-+\w]{0,30}){0,2}", name, re.ASCII):
        try:
            return zoneinfo.ZoneInfo(name)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            pass
    raise BadValue(name, "VALUE is not a known time zone, such as Europe/Paris or +01:00")


def _offset_minutes(text: str) -> int | None:
    found = re.fullmatch(_OFFSET, text)
    return (int(found[2]) * 60 + int(found[3])) * (-1 if found[1] == "-" else 1) if found else None


def _on_the_clock(moment: Timestamp, zone: tzinfo) -> datetime:
    try:
        return (_EPOCH + timedelta(microseconds=moment.nanoseconds // 1000)).astimezone(zone)
    except OverflowError:
        raise _out_of_range() from None


def getter(of_clock: Callable[[datetime], int], unit: str | None) -> Callable[..., int]:
    """Reads one field of a timestamp, or with a `unit`, the whole length of a duration."""

    def get(value: Timestamp | Duration, zone: str | None = None) -> int:
        if isinstance(value, Timestamp):
            return of_clock(_on_the_clock(value, UTC if zone is None else time_zone(zone)))
        if unit is None or zone is not None:
            raise mismatch("a date or a time zone", value)
        return quotient(value.nanoseconds, _UNITS[unit])

    return get


def timestamp_text(moment: Timestamp) -> str:
    clock = _on_the_clock(moment, timezone(timedelta(minutes=moment.offset_minutes))).isoformat(timespec="seconds")
    fraction = f".{moment.nanoseconds % _SECOND:09}"
    while fraction.endswith("000"):
        fraction = fraction[:-3]
    return clock[:19] + fraction.rstrip(".") + (clock[19:] if moment.offset_minutes else "Z")


def duration_text(duration: Duration) -> str:
    seconds, rest = divmod(abs(duration.nanoseconds), _SECOND)
    return ("-" if duration.nanoseconds < 0 else "") + f"{seconds}.{rest:09}".rstrip("0").rstrip(".") + "s"
