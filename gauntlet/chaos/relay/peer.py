"""Requests to the other end of a connection, matched to their replies."""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any

from gauntlet.chaos.relay import wire
from gauntlet.chaos.relay.wire import Json, Reply

_NEVER_CANCELLED = ("initialize", "server/discover")


class RpcPeer:
    def __init__(self, send: Callable[[Json], None]) -> None:
        self._send = send
        self._ids = itertools.count(1)
        self._waiting: dict[Any, asyncio.Future[Reply]] = {}

    async def request(self, method: str, params: Json) -> Reply:
        request_id = next(self._ids)
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting[request_id] = reply
        try:
            self._send({"id": request_id, "method": method, "params": params})
            return await reply
        except asyncio.CancelledError:
            if method not in _NEVER_CANCELLED:
                self._send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
            raise
        finally:
            del self._waiting[request_id]

    def settle(self, message: Json) -> None:
        request_id = message.get("id")
        reply = self._waiting.get(request_id) if isinstance(request_id, int) else None
        if reply and not reply.done():
            reply.set_result(wire.reply_in(message))

    def fail_all(self, cause: str) -> None:
        for request_id in list(self._waiting):
            self.settle({"id": request_id} | wire.unanswered(cause))
