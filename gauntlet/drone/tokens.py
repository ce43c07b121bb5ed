"""What a JWT says of itself. Nothing is verified: it only tells when to log in again."""

import base64
import json
import math
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from gauntlet.trace.credentials import JWT

# Past this, the service's clock is not ours.
_MOST_SKEW_SECONDS = 5


class Claims(NamedTuple):
    seconds_left: float = math.inf
    subject: Any = None


def first_to_expire(texts: Iterable[str]) -> Claims | None:
    return min(
        (_claims(token) for text in texts for token in JWT.findall(text)), key=lambda each: each[0], default=None
    )


def _claims(token: str) -> Claims:
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        subject, now = claims.get("sub"), time.time()
        expiry, issued = float(claims.get("exp", math.inf)), float(claims.get("iat", now))
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return Claims()
    is_skewed = expiry <= now or issued > now + _MOST_SKEW_SECONDS
    left = expiry - (issued if is_skewed else now)
    return Claims(left if left > 0 else math.inf, subject)
