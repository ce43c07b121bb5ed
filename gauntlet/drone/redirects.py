"""Follows redirects, as far as they stay on the service."""

from collections.abc import Awaitable, Callable

from gauntlet.drone.budget import Budget
from gauntlet.drone.pending import Pending
from gauntlet.drone.target import Target
from gauntlet.drone.wire import Answer, Outgoing
from gauntlet.plan.request import Rendered
from gauntlet.trace.response import Response

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_MOST_REDIRECTS = 10


class Redirects:
    def __init__(self, target: Target, budget: Budget, warnings: dict[str, None]) -> None:
        self._target, self._budget, self._warnings = target, budget, warnings

    async def follow(
        self, pending: Pending, response: Response, send: Callable[[Outgoing], Awaitable[Answer]]
    ) -> Response:
        exchange, rendered = pending.exchange, pending.rendered
        hops = exchange.redirects = []
        while response.status in _REDIRECTS and (locations := response.header_values("location")):
            path = self._target.follow(pending.outgoing.path, locations[0])
            if path is None or len(hops) == _MOST_REDIRECTS:
                cause = "it leads to another origin" if path is None else f"{_MOST_REDIRECTS} came before it"
                exchange.note = f"the redirect was not followed: {cause}"
                self._warnings[f"In {pending.call.name}, {exchange.note}."] = None
                break
            hops.append((response.status, path))
            if _becomes_get(response.status, rendered.method):
                headers = [pair for pair in rendered.headers if pair[0].lower() != "content-type"]
                rendered = Rendered("GET", path, headers, None)
            self._budget.spend_request(pending.call.phase)
            pending.outgoing = pending.user.prepare(rendered, path, pending.outgoing.replica)
            response, _ = await send(pending.outgoing)
            pending.user.take_cookies(response, path)
        return response


def _becomes_get(status: int, method: str) -> bool:
    return (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST")
