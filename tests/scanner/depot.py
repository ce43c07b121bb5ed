"""A small service of crates. It wraps its answers, refuses with a 200, and has creates that are not what they seem."""

import asyncio
import itertools
import re
import uuid

from aiohttp import web

from tests.scanner.notes import TOKENS, operation


def _needs(**properties):
    return {"properties": properties, "required": list(properties)}


def _ids(*names):
    return [{"name": each, "in": "path", "required": True, "schema": {"type": "integer"}} for each in names]


_TEXT, _TAG = {"type": "string"}, "^[A-Z]{2,5}-[0-9]{4}$"
_DIGITS = _TEXT | {"pattern": "^[0-9]+$", "example": "1"}
DOCUMENT = {
    "openapi": "3.0.3",
    "paths": {
        "/crates": {"post": operation(schema=_needs(name=_TEXT, tag=_TEXT | {"pattern": _TAG}))},
        "/crates/{crateId}": {"parameters": _ids("crateId"), "get": operation(), "delete": operation()},
        "/crates/{crateId}/ship": {"parameters": _ids("crateId"), "post": operation()},
        "/crates/{crateId}/load": {"parameters": _ids("crateId"), "post": operation(schema=_needs(truckId=_DIGITS))},
        "/rates": {"get": operation(), "post": operation(201, _needs(zone={"enum": ["north", "south"]}))},
        "/quotas": {"get": operation(), "post": operation(201, _needs(zone={"enum": ["north", "south"]}))},
        "/tolls": {"get": operation(), "post": operation(201, _needs(zone={"enum": ["north"]}))},
    },
}


class Refusal(Exception):
    pass


class Depot:
    """Its `faults` may be: ships_twice and open_delete."""

    def __init__(self, *faults):
        self.faults, self.crates, self.trucks_named, self._ids = faults, {}, set(), itertools.count(10)
        self.tables = {"rates": {"north": 1, "south": 2}, "quotas": {"north": 1}, "tolls": {"north": 1}}
        self.set = []

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response(DOCUMENT)
        try:
            code, data = 1, await self._answer(request, await request.json() if request.can_read_body else {})
        except Refusal as refusal:
            code, data = refusal.args[0], None
        return web.json_response({"code": code, "msg": "", "data": data, "traceId": uuid.uuid4().hex})

    async def _answer(self, request, body):
        if (user := TOKENS.get(request.headers.get("Authorization"))) is None:
            raise Refusal(40100)
        match request.method, request.path.split("/")[1:]:
            case "POST", ["crates"]:
                if not re.match(_TAG, body["tag"]) or any(each["tag"] == body["tag"] for each in self.crates.values()):
                    raise Refusal(7)
                self.crates[number] = body | {"crateId": (number := next(self._ids)), "owner": user, "trips": 0}
                return {"crateId": number}
            case method, ["crates", number, *action]:
                return await self._on_a_crate(user, number, "".join(action) or method, body)
            case "GET", [table]:
                return [{"id": number, "zone": zone} for zone, number in self.tables[table].items()]
            case "POST", [table]:
                self.set.append((table, body["zone"]))
                return body | {"id": self.tables[table].setdefault(body["zone"], next(self._ids))}

    async def _on_a_crate(self, user, number, action, body):
        if not number.isdigit() or (crate := self.crates.get(int(number))) is None:
            raise Refusal(40400)
        if user != crate["owner"] and f"open_{action.lower()}" not in self.faults:
            raise Refusal(40300)
        if action == "load":
            self.trucks_named.add(body["truckId"])
            raise Refusal(40401)
        if action == "ship":
            if crate["trips"]:
                raise Refusal(8)
            if "ships_twice" in self.faults:
                await asyncio.sleep(0.003)
            crate["trips"] += 1
        return self.crates.pop(int(number)) if action == "DELETE" else crate
