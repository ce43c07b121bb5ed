"""The pause that a service asks for with `Retry-After`."""

import email.utils
import time

from gauntlet.plan.experiments import TRY_AGAIN
from gauntlet.trace.response import Response


class Backoff:
    def __init__(self) -> None:
        self._until = 0.0

    @property
    def seconds_left(self) -> float:
        return max(self._until - time.monotonic(), 0)

    def note(self, response: Response) -> None:
        if seconds := retry_after(response):
            self._until = max(self._until, time.monotonic() + seconds)


def retry_after(response: Response) -> float:
    """Reads the seconds that a 429 or a 503 asks for, which it may give as a number or as a date."""
    text = "".join(response.header_values("retry-after")[:1]).strip() if response.status in TRY_AGAIN else ""
    if text.replace(".", "", 1).isdecimal():
        return float(text[:12])
    moment = email.utils.parsedate_tz(text)
    return max(email.utils.mktime_tz(moment) - time.time(), 0) if moment else 0
