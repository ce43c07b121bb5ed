"""The limit for Python: a bare uvloop Protocol on httptools, with a future for each request and a histogram.

Arguments: URL WORKERS REQUESTS.
"""

import asyncio
import sys
from collections import Counter
from time import perf_counter_ns
from urllib.parse import urlsplit

import httptools
import uvloop


class Line(asyncio.Protocol):
    answered: asyncio.Future[int]

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        self.answered.set_result(self._parser.get_status_code())


async def main(url: str, workers: int, requests: int) -> None:
    loop, where, numbers, latencies = asyncio.get_running_loop(), urlsplit(url), iter(range(requests)), Counter[int]()
    template = b"GET /tasks/%%d HTTP/1.1\r\nHost: %b\r\nX-User: alice\r\n\r\n" % where.netloc.encode()

    async def work() -> None:
        transport, line = await loop.create_connection(Line, where.hostname or "", where.port or 80)
        for number in numbers:
            line.answered, sent = loop.create_future(), perf_counter_ns()
            transport.write(template % number)
            if (status := await line.answered) != 200:
                raise RuntimeError(f"status {status}")
            latencies[(perf_counter_ns() - sent) // 1000] += 1
        transport.close()

    await asyncio.gather(*(work() for _ in range(workers)))


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
