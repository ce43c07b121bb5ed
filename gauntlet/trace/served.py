"""The one definition of being served: the service did what was asked, as far as its answer shows."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qs

from gauntlet.plan import jsonvalue
from gauntlet.plan.aborts import NO_ABORTS, Aborts
from gauntlet.plan.freshness import READS
from gauntlet.plan.patterns import Undecidable
from gauntlet.trace.model import Exchange
from gauntlet.trace.response import Response

# They say "send it elsewhere", where any other redirect can follow work that was done.
_SEND_ELSEWHERE = (307, 308)
# Parse error, invalid request, no such method, invalid parameters and internal error.
_JSON_RPC_FAILURES = (-32700, -32600, -32601, -32602, -32603)
_GRAPHQL = re.compile(r"(\s|#.*\n)*+(\{|(query|mutation|subscription|fragment)\b)")


def is_served(exchange: Exchange, aborts: Aborts = NO_ABORTS) -> bool:
    response = exchange.response
    return response is not None and says_served(response.status) and not refused_in_body(exchange, aborts)


def says_served(status: int) -> bool:
    return 200 <= status < 400 and status not in _SEND_ELSEWHERE


def refused_in_body(exchange: Exchange, aborts: Aborts = NO_ABORTS) -> bool:
    """Whether it is a refusal although its status says that it was served."""
    if (response := exchange.response) is None or not says_served(response.status):
        return False
    is_an_abort = aborts.fit(response, of_a_read=exchange.method in READS)
    if is_an_abort or (exchange.request_body is None and "=" not in exchange.path):
        return is_an_abort
    key = error_key(exchange.path, exchange.request_headers, exchange.request_body)
    return carries_error(response, key)


def failed_in_body(exchange: Exchange) -> bool:
    """Whether GraphQL or JSON-RPC says that the request was not run, which REST would say with a 400 or a 500."""
    if (response := exchange.response) is None:
        return False
    key = error_key(exchange.path, exchange.request_headers, exchange.request_body)
    if not carries_error(response, key):
        return False
    answers = response.body if isinstance(response.body, list) else [response.body]
    return all(isinstance(each, dict) and _was_not_run(each, key) for each in answers)


def _was_not_run(answer: dict[str, Any], key: str | None) -> bool:
    """A GraphQL error that a resolver raised has the `path` of its field."""
    if key == "error":
        return isinstance(answer["error"], dict) and answer["error"].get("code") in _JSON_RPC_FAILURES
    errors = answer["errors"] if isinstance(answer["errors"], list) else []
    return not (answer.get("data") or any(isinstance(each, dict) and each.get("path") for each in errors))


def error_key(path: str, headers: Iterable[tuple[str, str]], body: Any) -> str | None:
    """The key under which a 200 refuses this request: GraphQL's or JSON-RPC's. Any other request has none."""
    if isinstance(body, str):
        if any(name.lower() == "content-type" and "graphql" in value for name, value in headers):
            return "errors"
        try:
            body = jsonvalue.loads(body.encode(errors="surrogatepass"))
        except (ValueError, RecursionError):
            return None
    elif body is None and ("query=" in path or "extensions=" in path):
        body = {name: values[0] for name, values in parse_qs(path.partition("?")[2]).items()}
    first = body[0] if isinstance(body, list) and body else body
    if not isinstance(first, dict):
        return None
    if "jsonrpc" in first or first.keys() >= {"method", "params", "id"}:
        return "error"
    if isinstance(query := first.get("query"), str) and _GRAPHQL.match(query):
        return "errors"
    # A stored query is named by its hash, and an upload has the query inside `operations`.
    return (
        "errors" if "persistedQuery" in str(first.get("extensions")) or first.keys() >= {"operations", "map"} else None
    )


def carries_error(response: Response, key: str | None) -> bool:
    """A batch is refused if all of it is. A body that cannot be read may be a refusal, so it counts as one."""
    if key is None or not 200 <= response.status < 300:
        return False
    try:
        body = response.whole_body()
    except Undecidable:
        return True
    answers = body if isinstance(body, list) else [body]
    return bool(answers) and all(isinstance(each, dict) and each.get(key) for each in answers)
