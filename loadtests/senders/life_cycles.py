"""The requests of a batch, from bare aiohttp with a session for each plan: URL PLANS. Prints the milliseconds."""

import asyncio
import sys
from time import perf_counter
from typing import Any

import aiohttp
import uvloop


async def life_cycle(url: str, number: int) -> None:
    async def send(method: str, path: str, body: Any = None) -> Any:
        async with session.request(method, url + path, json=body) as response:
            return await response.json()

    async with aiohttp.ClientSession(headers={"X-User": "alice"}, raise_for_status=True) as session:
        path = f"/tasks/{(await send('POST', '/tasks', {'title': f'task {number}'}))['id']}"
        await send("GET", path)
        await send("PATCH", path, {"state": "open"})
        if (await send("GET", path))["state"] != "open":
            raise RuntimeError("the task is not open")
        await send("DELETE", path)


async def batch_ms(url: str, plans: int) -> float:
    start = perf_counter()
    await asyncio.gather(*(life_cycle(url, number) for number in range(plans)))
    return (perf_counter() - start) * 1000


async def main(url: str, plans: int) -> None:
    await batch_ms(url, 1)
    print(await batch_ms(url, plans))


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], int(sys.argv[2])))
