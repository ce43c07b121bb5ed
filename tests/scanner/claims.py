"""A service of claims whose bugs can be mended one at a time while it runs."""

import asyncio
import contextlib
import itertools

from aiohttp import web

from tests.scanner.minefield import TEXT, needs
from tests.scanner.notes import TOKENS, operation

PATHS = {
    "/claims": {"post": operation(201, needs(title=TEXT)), "get": operation()},
    "/claims/{id}": {"get": operation()},
    "/claims/{id}/copy": {"get": operation()},
    **{f"/claims/{{id}}/{action}": {"post": operation()} for action in ("approve", "reject")},
}


class Claims:
    """A claim may be decided once. `bugs` has the actions that take no lock, and the reads that check no owner."""

    def __init__(self, *bugs):
        self.bugs, self.tokens, self.crashes = set(bugs), dict(TOKENS), False
        # The actions that no longer take the request as it was.
        self.changed = set()
        self._rows, self._ids, self._lock = {}, itertools.count(100), asyncio.Lock()

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.1.0", "paths": PATHS})
        user = self.tokens.get(request.headers.get("Authorization"))
        status, answer = await self._answer(request, user, *request.path.split("/")[2:]) if user else (403, {})
        return web.json_response(answer, status=status)

    async def _answer(self, request, user, key=None, action=None):
        if action in self.changed:
            return 422, {}
        if key is None and request.method == "GET":
            return 200, [{"id": row["id"]} for row in self._rows.values() if row["owner"] == user][:1]
        if key is None:
            row = {"id": next(self._ids), "owner": user, "status": "open", "title": (await request.json())["title"]}
            return 201, self._rows.setdefault(str(row["id"]), row)
        if (row := self._rows.get(key)) is None or (row["owner"] != user and not (action == "copy" in self.bugs)):
            return 500 if self.crashes else 403, {}
        if request.method == "GET":
            return 200, row
        async with contextlib.nullcontext() if action in self.bugs else self._lock:
            if row["status"] != "open":
                return 409, {}
            await asyncio.sleep(0.003)
            row["status"] = action
        return 200, row
