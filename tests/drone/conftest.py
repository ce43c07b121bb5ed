import asyncio

import pytest
from aiohttp import web

from tests.support.plans import plan, step


@pytest.fixture(params=["session", "barrier"])
def sent(request):
    """Like `step`, once for each sender. In a race the request has a partner that starts after it."""

    def raced(*args, **fields):
        return {"race": [step(*args, **fields), step(path="/partner", user="partner", delay_ms=1)]}

    return step if request.param == "session" else raced


@pytest.fixture
def send(execute, sent):
    """Sends one request, and gives its exchange."""

    async def one(url, *args, **fields):
        return (await execute(url, plan(sent(*args, **fields), rounds=1))).steps[0]

    return one


class Recorder:
    """Keeps each request but a partner's. It answers 200, or what `replies` has for the path."""

    def __init__(self):
        self.url, self.requests, self.bodies, self.replies = None, [], [], {}

    @property
    def paths(self):
        return [request.raw_path for request in self.requests]

    async def handle(self, request):
        if request.path != "/partner":
            self.requests.append(request)
            self.bodies.append(await request.read())
        if request.path == "/hang":
            await asyncio.Event().wait()
        return web.Response(**self.replies.get(request.path, {}))


@pytest.fixture
def record(serve):
    async def start(**options):
        recorder = Recorder()
        recorder.url = await serve(recorder.handle, **options)
        return recorder

    return start


@pytest.fixture
async def service(record):
    return await record()


@pytest.fixture
def canned(serve_raw):
    """A server that answers each connection's first request with these bytes, and closes."""

    def start(reply):
        async def handler(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(reply)
            await writer.drain()

        return serve_raw(handler)

    return start
