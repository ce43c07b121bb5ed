"""Names what came instead of a response."""

import errno
import ssl

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError

from gauntlet.drone.wire import Answer
from gauntlet.trace.model import Ending
from gauntlet.trust import explain_distrust


class Dropped(Exception):
    """A lost connection."""


class StreamReset(Dropped):
    """An HTTP/2 server gave up a request, and said why."""


class Refused(StreamReset):
    """An HTTP/2 server said that it did not process a request."""


class Unfinished(Exception):
    """The head came, and the body never ended."""

    def __init__(self, answer: Answer, cause: BaseException, is_stream: bool) -> None:
        self.answer, self.cause = answer, cause
        # Time ran out on a body of no declared length, which may never have been meant to end.
        self.is_stream = is_stream


class HungUp(Exception):
    """The plan closed the connection, as it meant to. `answer` is what had come."""

    def __init__(self, answer: Answer | None) -> None:
        self.answer = answer


FAILURES = (Dropped, Unfinished, aiohttp.ClientError, HttpProcessingError, aiohttp.EofStream, OSError)
_CLOSED = "the connection was closed before a whole response came"


def classify(error: BaseException) -> tuple[Ending, str]:
    if isinstance(error, Unfinished):
        ending, note = classify(error.cause)
        return ending, "the head came, but the body did not end within timeout_s" if ending == "timeout" else note
    if isinstance(error, StreamReset):
        return "connection_reset", str(error)
    number = getattr(error, "errno", None)
    if isinstance(error, TimeoutError):
        return "timeout", "no whole response came within timeout_s"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "dns_failure", "the host's name does not resolve"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "tls_error", explain_distrust(getattr(error, "certificate_error", error))
    if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
        return "tls_error", f"TLS failed ({error.__cause__ or error}); check that the service speaks https"
    if number in (errno.EMFILE, errno.ENFILE):
        return "other_error", "Gauntlet ran out of file descriptors, which is not the service's fault; raise ulimit -n"
    if isinstance(error, aiohttp.ClientConnectorError) and not isinstance(error.os_error, ConnectionResetError):
        if number == errno.ECONNREFUSED or f"[Errno {errno.ECONNREFUSED}]" in str(error.os_error):
            return "connection_refused", "the connection was refused; check that the service is running at this URL"
        return "other_error", f"no connection could be made ({error.os_error})"
    if isinstance(error, aiohttp.ClientResponseError | HttpProcessingError):
        # These carry a status of 400 that the service never sent. Only the first line is free of its bytes.
        return "protocol_error", f"the answer is not valid HTTP ({error.message.strip().partition(':')[0][:80]})"
    if isinstance(error, aiohttp.ClientPayloadError) and "not completed" not in str(error):
        return "protocol_error", "the body's framing is not valid"
    if isinstance(error, aiohttp.InvalidURL):
        return "other_error", "the host is not a usable name or address"
    return "connection_reset", _CLOSED
