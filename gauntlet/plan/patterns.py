"""Regular expressions from plans, with a bound on how long one may search."""

import functools
import math
from typing import TYPE_CHECKING

from gauntlet.plan import effort
from gauntlet.plan.jsonvalue import brief

if TYPE_CHECKING:
    import regex

_SEARCH_SECONDS = 1.0
_MOST_REPEATS = 1_000_000


class Undecidable(Exception):
    """The evidence cannot answer the question, so the answer is neither yes nor no."""

    # The name of the step, variable or field that was not there, if that is the cause.
    lacked: str | None = None


@functools.lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    import regex

    # The library writes each fixed repeat out in memory, and one in a group multiplies.
    repeats = [(bool(group), int(count)) for group, count in regex.findall(r"(\)?)\{(\d{1,9})", pattern)]
    inner = max((count for is_a_group, count in repeats if not is_a_group), default=1)
    if inner * math.prod(count or 1 for is_a_group, count in repeats if is_a_group) > _MOST_REPEATS:
        raise ValueError(f"{brief(pattern)} repeats something more than {_MOST_REPEATS:,} times, which is the limit.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{brief(pattern)} is not a regular expression: {error}.") from None


def search(pattern: str, text: str) -> "regex.Match[str] | None":
    while True:
        seconds = min(effort.check(), _SEARCH_SECONDS)
        try:
            return compile_pattern(pattern).search(text, timeout=seconds)
        except TimeoutError:
            # If it was the allowance that ran out, the next check says so.
            if seconds == _SEARCH_SECONDS:
                raise Undecidable(f"the pattern {brief(pattern)} took too long. Simplify it") from None
        except ValueError:
            raise Undecidable("with its templates filled in, the pattern is not a regular expression") from None
