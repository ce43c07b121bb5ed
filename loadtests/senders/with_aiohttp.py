"""A bare aiohttp loop on uvloop that reads each body and checks its status: URL WORKERS REQUESTS."""

import asyncio
import sys

import aiohttp
import uvloop


async def main(url: str, workers: int, requests: int) -> None:
    numbers = iter(range(requests))

    async def work() -> None:
        for number in numbers:
            async with session.get(f"{url}/tasks/{number}") as response:
                await response.read()
                if response.status != 200:
                    raise RuntimeError(f"status {response.status}")

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work() for _ in range(workers)))


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
