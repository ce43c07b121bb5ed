"""A correct service whose list of tasks is long. `PUT /rows/N` starts it anew with N rows of about 64 bytes.

It serves one plan at a time, so a PATCH or a DELETE is for the latest task.
"""

import asyncio
import itertools
from typing import Any

import orjson
from aiohttp import web

from gauntlet.drone import runtime
from loadtests.servers.slow import listen


async def main() -> None:
    rows: list[dict[str, Any]] = []
    ids = itertools.count(1)

    def add(title: str) -> dict[str, Any]:
        rows.append({"id": next(ids), "title": title, "owner": "alice", "state": "open"})
        return rows[-1]

    async def handle(request: web.BaseRequest) -> web.Response:
        sent, last = await request.json() if request.can_read_body else {}, request.path.rpartition("/")[2]
        answer: Any = rows
        if request.method == "PUT":
            rows.clear()
            answer = len([add(f"task {number}") for number in range(int(last))])
        elif request.method == "POST":
            answer = add(sent["title"])
        elif request.method == "DELETE":
            answer = rows.pop()
        elif request.method == "PATCH":
            await asyncio.sleep(0.002)
            answer = rows[-1]
            answer |= sent
        return web.Response(body=orjson.dumps(answer), content_type="application/json")

    await listen(handle)


if __name__ == "__main__":
    runtime.run(main())
