"""Names what an HTTP server answered in place of a reply."""

import contextlib
import re
import time
from email.utils import parsedate_to_datetime

import aiohttp
from yarl import URL

from gauntlet.chaos.relay import wire
from gauntlet.chaos.relay.wire import Json, Reply, as_object

_LONGEST_RETRY_AFTER_SECONDS = 86_400
_NO_SUCH_SESSION = re.compile(
    rb"(?:no valid|invalid|unknown|expired) session|session (?:id )?(?:not found|(?:has )?(?:expired|been terminated))"
    rb"|server not initialized",
    re.IGNORECASE,
)


def refusal_in(response: aiohttp.ClientResponse, body: bytes) -> Reply:
    own = next((as_object(each["error"]) for each in wire.decode(body) if each.get("error")), {})
    if response.status == 429:
        return _rate_limit(response, own)
    challenge = response.headers.get("WWW-Authenticate", "").lower()
    had_a_token = "Authorization" in response.request_info.headers
    if response.status == 401 and (
        "resource_metadata" in challenge or (challenge.startswith("bearer") and not had_a_token)
    ):
        refused = "it refused the token, and " if had_a_token else ""
        mend = "Put a valid access token in its `headers`"
        cause = f"HTTP 401: {refused}it needs an OAuth sign-in, which the gateway cannot do. {mend}"
    elif own:
        return {"error": own}
    elif target := redirection(response):
        is_elsewhere = not target.absolute or target.origin() != response.url.origin()
        cause = f"HTTP {response.status} leads to another origin, which would get its headers. Make that its `url`"
        cause = cause if is_elsewhere else f"it keeps answering HTTP {response.status}, a redirect"
    else:
        cause = f"it answered HTTP {response.status} without a reply"
        if not 400 <= response.status < 500:
            return wire.unanswered(f"{cause}, so the call may have run")
    return wire.error(wire.INTERNAL_ERROR, cause)


def redirection(response: aiohttp.ClientResponse) -> URL | None:
    """After a 303 the request has run, so that one is not among them."""
    is_one = response.status in (301, 302, 307, 308) and "Location" in response.headers
    return response.url.join(URL(response.headers["Location"])) if is_one else None


def has_lost_the_session(response: aiohttp.ClientResponse, body: bytes, request_id: object = None) -> bool:
    """The specification says 404, and the TypeScript SDK 400. A reply to the request itself may mean that it ran."""
    replies = [each for each in wire.decode(body) if request_id is not None and each.get("id") == request_id]
    says_so = _NO_SUCH_SESSION.search(body[:2000]) is not None
    if replies:
        return response.status == 404 and says_so and "error" in replies[0]
    return response.status == 404 or (400 <= response.status < 500 and says_so)


def retry_after(response: aiohttp.ClientResponse) -> float | None:
    asked = response.headers.get("Retry-After", "").strip()
    with contextlib.suppress(ValueError, TypeError):
        seconds = float(asked) if asked[:1].isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
        return round(max(0, min(seconds, _LONGEST_RETRY_AFTER_SECONDS)), 1)
    return None


def _rate_limit(response: aiohttp.ClientResponse, own: Json) -> Reply:
    """The wait is in the message too, since that is all that a model gets to see."""
    text = " ".join(filter(None, ["HTTP 429 Too Many Requests.", str(own.get("message", ""))]))
    details: Json = as_object(own.get("data")) | {"status": 429}
    if (seconds := retry_after(response)) is not None:
        details["retry_after"] = seconds
        text += f" Retry after {details['retry_after']:g} seconds."
    return wire.error(own.get("code", wire.INTERNAL_ERROR), text, details)
