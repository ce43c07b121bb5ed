"""A service of counters, and a plan that races on one."""

import asyncio

from aiohttp import web

from tests.support.plans import plan, step

CREATE = step("POST", "/new", body={"name": "n{$unique}"}, extract={"row": "id"})
READ = step("GET", "/{row}", id="after")


class Counters:
    """`lock` is "atomic", "none" or a status for the loser of an optimistic lock. `view` shapes the read."""

    def __init__(self, view=lambda row, rows: row, lock="atomic"):
        self.view, self.lock, self.rows, self.requests = view, lock, [], 0

    async def handle(self, request):
        self.requests += 1
        if request.path == "/new":
            self.rows.append({"id": len(self.rows) + 1, "n": 0} | await request.json())
            return web.json_response(self.rows[-1])
        row = self.rows[int(request.path[1:]) - 1]
        if request.method == "GET":
            view = self.view(row, self.rows)
            return view if isinstance(view, web.Response) else web.json_response(view)
        seen = row["n"]
        await asyncio.sleep(0.004)
        if isinstance(self.lock, int) and seen != row["n"]:
            return web.json_response({}, status=self.lock)
        row["n"] = (seen if self.lock == "none" else row["n"]) + int(request.query["by"])
        return web.json_response({"n": row["n"]})


def add(by=1, **fields):
    return step("POST", "/{row}", query={"by": str(by)}, **fields)


def racing(*lanes, before=(), after=(READ,), rounds=8, **rules):
    race = {"race": list(lanes) or [add(copies=2)]}
    return plan(CREATE, *before, race, *after, rounds=rounds, assertions=[{"kind": "serializable", **rules}])
