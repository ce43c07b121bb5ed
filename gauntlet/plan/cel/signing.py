"""The functions with which a plan signs what it sends."""

import base64
import hashlib
import hmac
from typing import Any

from gauntlet.plan import jsonvalue
from gauntlet.plan.patterns import Undecidable

SIGNABLE = frozenset({str, bytes, dict, list})


def hmac_sha256(key: Any, message: Any) -> str:
    return hmac.digest(_as_sent(key), _as_sent(message), "sha256").hex()


def sha256(message: Any) -> str:
    return hashlib.sha256(_as_sent(message)).hexdigest()


def to_base64(message: Any) -> str:
    return base64.b64encode(_as_sent(message)).decode()


def _as_sent(value: Any) -> bytes:
    """A map or a list gives the bytes that it has as a request's `body`."""
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    try:
        return value if isinstance(value, bytes) else jsonvalue.dumps(value)
    except TypeError:
        raise Undecidable("only text, bytes and JSON can be signed or encoded") from None
