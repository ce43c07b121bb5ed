"""A service in which users share kilns, and not pots."""

import asyncio

from aiohttp import web

from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.ownership.miniature import Miniature, require, route

TAKEN = web.RequestKey("taken", int)


class Kilns(Miniature):
    """Anybody may put a pot of their own into a kiln that has room."""

    overbooks = False

    async def __call__(self, request):
        if self.overbooks and request.method == "POST" and request.path.endswith("/places"):
            request[TAKEN] = len(self.all("places", kiln_id=int(request.path.split("/")[2])))
            await asyncio.sleep(0.005)
        return await super().__call__(request)

    @route("POST /kilns", 201, capacity=NUMBER)
    def build(self, user, capacity):
        return self.add("kilns", user, capacity=capacity)

    @route("GET /kilns/{id}")
    def kiln(self, _, key):
        return self.get("kilns", key) | {"taken": len(self.all("places", kiln_id=key))}

    @route("POST /pots", 201, title=TEXT)
    def throw(self, user, title):
        return self.add("pots", user, title=title)

    @route("GET /pots/{id}")
    def pot(self, _, key):
        return self.get("pots", key)

    @route("POST /kilns/{id}/places", 201, pot_id=NUMBER)
    def load(self, user, key, pot_id):
        require(self.request.get(TAKEN, self.kiln(user, key)["taken"]) < self.get("kilns", key)["capacity"], 409)
        return self.add("places", user, kiln_id=key, pot_id=self.checked("pots", pot_id, user)["id"])

    @route("GET /places")
    def places(self, user):
        return self.all("places", owner_id=user)

    @route("DELETE /places/{id}")
    def unload(self, user, key):
        del self.rows["places", self.checked("places", key, user)["id"]]
        return {}
