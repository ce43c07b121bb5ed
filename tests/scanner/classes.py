"""A service of classes with few seats, whose members pay for each seat from credits that run out."""

import asyncio
import contextlib
import itertools
import secrets

from aiohttp import web

from tests.scanner.traffic.entries import entry


class Classes:
    """`bugs` may have "overbooks", "cancels twice" and "cancels for anybody". No read shows the credits."""

    def __init__(self, *bugs, credits=10**6):
        self.bugs, self._first_credits = set(bugs), credits
        self._credits, self._classes, self._seats = {}, {}, {}
        self._ids, self._lock = itertools.count(100), asyncio.Lock()

    async def __call__(self, request):
        body = await request.json() if request.can_read_body else {}
        user = request.headers.get("Authorization", "").removeprefix("Bearer ")
        status, answer = await self._answer(user, body, *request.path.split("/")[1:])
        return web.json_response(answer, status=status)

    async def _answer(self, user, body, kind, key=None, action=None):
        if kind == "signup":
            self._credits[token := secrets.token_hex(16)] = self._first_credits
            return 201, {"token": token}
        if user not in self._credits:
            return 401, {}
        if kind == "classes" and body:
            return 201, self._add(self._classes, title=body["title"], taken=0)
        if kind == "classes" and (found := self._classes.get(key)):
            return await self._book(user, found) if action else (200, found)
        owner, seat = self._seats.get(key, (None, None))
        if seat and (owner == user or (action and "cancels for anybody" in self.bugs)):
            return await self._cancel(seat) if action else (200, seat)
        return 404, {}

    def _add(self, rows, **fields):
        return rows.setdefault(str(number := next(self._ids)), {"id": number, **fields})

    def _turn(self, bug):
        return contextlib.nullcontext() if bug in self.bugs else self._lock

    async def _book(self, user, found):
        async with self._turn("overbooks"):
            if found["taken"]:
                return 409, {}
            if not self._credits[user]:
                return 402, {}
            self._credits[user] -= 1
            await asyncio.sleep(0.003)
            found["taken"] += 1
        seat = self._add({}, status="booked", refunds=0)
        self._seats[str(seat["id"])] = user, seat
        return 201, seat

    async def _cancel(self, seat):
        async with self._turn("cancels twice"):
            if seat["status"] != "booked":
                return 409, {}
            await asyncio.sleep(0.003)
            seat |= {"status": "cancelled", "refunds": seat["refunds"] + 1}
        return 200, seat


def session():
    token, lesson = "5f0c1d7e9a3b4c68d2e1f0a9b8c7d6e5", {"id": 71, "title": "Pottery", "taken": 0}
    seat, cancelled = {"id": 82, "status": "booked", "refunds": 0}, {"id": 82, "status": "cancelled", "refunds": 1}
    return [
        entry("POST", "/signup", {"email": "ann@example.com", "password": "Zebra-pw-1"}, {"token": token}, 201, None),
        entry("POST", "/classes", {"title": "Pottery"}, lesson, 201, token),
        entry("POST", "/classes/71/seats", None, seat, 201, token),
        entry("GET", "/classes/71", None, lesson | {"taken": 1}, 200, token),
        entry("GET", "/seats/82", None, seat, 200, token),
        entry("POST", "/seats/82/cancel", None, cancelled, 200, token),
        entry("GET", "/seats/82", None, cancelled, 200, token),
    ]
