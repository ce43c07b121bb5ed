"""Ten race shapes. Under /buggy each has its race; under /fixed it has none."""

import asyncio
import contextlib
import itertools
import time
from collections import defaultdict

from aiohttp import web

from tests.support.plans import step

# For each shape, the action and the argument of each racer.
RACERS = {
    "lost_update": ["edit/title", "edit/notes"],
    "limit_overrun": ["withdraw/-"] * 2,
    "duplicate_create": ["register/-"] * 2,
    "single_use_token": ["redeem/-"] * 2,
    "idempotency_key": ["charge/key"] * 2,
    "conditional_write": ["put_if_first/a", "put_if_first/b"],
    "delete_against_update": ["delete/-", "save/title"],
    "revoke_against_use": ["revoke/-", "use/-"],
    "write_skew": ["leave/ann", "leave/bob"],
    "partial_construction": ["invite/-", "confirm/-"],
}


def plan_for(shape, build, rounds):
    base = f"/{build}/{{$unique}}"
    race = {"race": [step("POST", f"{base}/{racer}") for racer in RACERS[shape]]}
    steps = [race, step("GET", f"{base}/read/-", id="after")]
    return {"name": shape, "rounds": rounds, "steps": steps, "assertions": [{"kind": "serializable"}]}


class Shapes:
    def __init__(self):
        self.ids = itertools.count(1)
        self.rows = defaultdict(lambda: {"id": next(self.ids), "version": 0, "balance": 10, "on_call": ["ann", "bob"]})
        self.locks = defaultdict(asyncio.Lock)

    async def handle(self, request):
        build, name, action, argument = request.path.split("/")[1:]
        row, fixed = self.rows[name], build == "fixed"
        if action == "read":
            return web.json_response(row, status=404 if row.get("deleted") else 200)
        # The twin of the lost update has an optimistic lock instead.
        async with self.locks[name] if fixed and action != "edit" else contextlib.nullcontext():
            status = await getattr(Request(row, fixed, self.ids), action)(argument)
        if action == "save":
            await asyncio.sleep(0.001)  # so that the answer is read again after others have written
        return web.json_response(row, status=status)


class Request:
    def __init__(self, row, fixed, ids):
        self.row, self.fixed, self.ids = row, fixed, ids

    async def pause(self, trips=1):
        await asyncio.sleep(trips * (0.001 if self.fixed else 0.01))

    async def read(self):
        seen = dict(self.row)
        await self.pause()
        return seen

    def overwrite(self, values):
        self.row.clear()
        self.row.update(values)

    async def edit(self, field):
        seen = await self.read()
        if self.fixed and seen["version"] != self.row["version"]:
            return 409
        self.overwrite(seen | {field: "new", "version": seen["version"] + 1})
        return 200

    async def withdraw(self, _):
        if (await self.read())["balance"] < 10:
            return 402
        self.row["balance"] -= 10
        return 200

    async def register(self, _):
        if "accounts" in await self.read():
            return 409
        account = {"id": next(self.ids), "at": time.strftime("%Y-%m-%dT%H:%M:%SZ"), "epoch": int(time.time())}
        self.row.setdefault("accounts", []).append(account)
        return 201

    async def redeem(self, _):
        if "used" in await self.read():
            return 410
        self.row["used"] = True
        return 200

    async def charge(self, key):
        if key not in await self.read():
            self.row.update({key: next(self.ids), "balance": self.row["balance"] - 1})
        return 200

    async def put_if_first(self, value):
        if (await self.read())["version"]:
            return 412
        self.row.update(version=1, value=value)
        return 200

    async def delete(self, _):
        await self.pause(0.5)
        self.row["deleted"] = True
        return 200

    async def save(self, field):
        if "deleted" in (seen := await self.read()):
            return 404
        self.overwrite(seen | {field: "new"})
        return 200

    async def revoke(self, _):
        await self.pause(0.5)
        self.row["balance_when_revoked"] = self.row["balance"]
        return 200

    async def use(self, _):
        if "balance_when_revoked" in await self.read():
            return 403
        self.row["balance"] -= 1
        return 200

    async def leave(self, doctor):
        if len((await self.read())["on_call"]) < 2:
            return 422
        self.row["on_call"] = [each for each in self.row["on_call"] if each != doctor]
        return 200

    async def invite(self, _):
        self.row["invited"] = True
        await self.pause()
        self.row["code"] = "needed"
        return 201

    async def confirm(self, _):
        await self.pause(0.5)
        if "invited" not in self.row:
            return 404
        return 403 if "code" in self.row else 200
