"""A service whose answers follow from the requests alone. One port speaks HTTP/1.1 and cleartext HTTP/2."""

import asyncio
import contextlib
import functools
import json
from collections import Counter

import h2.config
import h2.connection
import h2.events
from aiohttp import web
from yarl import URL

from tests.support import servers

CATALOGUE = {
    "items": [{"id": 1, "price": "12.50"}, {"id": 2, "price": "3"}],
    "title": "Blue Sky",
    "tags": ["b", "a", "b"],
    "nothing": None,
    "big": 2**64 + 1,
}


class Service:
    def __init__(self):
        self.counts = Counter()

    async def handle(self, request):
        route, _, key = request.path[1:].partition("/")
        return await getattr(self, route)(request, key)

    async def echo(self, request, key):
        return web.json_response(
            {
                "method": request.method,
                "query": {name: request.query.getall(name) for name in request.query},
                "user": request.headers.get("X-User"),
                "tag": request.headers.get("X-Tag"),
                "flavour": request.cookies.get("flavour"),
                "body": await _body_of(request),
            }
        )

    async def catalogue(self, request, key):
        response = web.json_response(CATALOGUE, headers={"ETag": "v7", "X-Count": "2", "X-Next": "/echo?page=2"})
        response.set_cookie("flavour", "ginger")
        return response

    async def page(self, request, key):
        return web.Response(text="<p>order=42</p>", content_type="text/html")

    async def moved(self, request, key):
        return web.Response(status=302, headers={"Location": "/page"})

    async def events(self, request, key):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b'id: 1\ndata: {"word": "ping"}\n\n')
        await asyncio.sleep(60)

    async def status(self, request, key):
        return web.Response(status=int(key))

    async def counter(self, request, key):
        if request.method == "DELETE":
            del self.counts[key]
        self.counts[key] += request.method == "POST"
        return web.json_response({"count": self.counts[key]})

    async def seat(self, request, key):
        """Only the first to ask gets it. The others get the status in the query."""
        self.counts[key] += 1
        won = self.counts[key] == 1
        return web.json_response({"won": won}, status=200 if won else int(request.query["else"]))

    async def careless_counter(self, request, key):
        """It reads before the body is in, so racers at the barrier all read the same count."""
        before = self.counts[key]
        await request.read()
        for _ in range(20):  # many turns of the loop, for a racer whose connection is not accepted yet
            await asyncio.sleep(0.001)
        self.counts[key] = before + 1
        return web.json_response({"counted": True})


async def _body_of(request):
    if request.content_type == "application/json":
        return json.loads(await request.read())
    if form := await request.post():
        return {name: [_field(each) for each in form.getall(name)] for name in form}
    return await request.text()


def _field(value):
    if isinstance(value, str):
        return value
    with value.file as file:
        return {"filename": value.filename, "type": value.content_type, "content": file.read().decode()}


async def _answer_http2(data, reader, writer):
    connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
    connection.initiate_connection()
    while data:
        for event in connection.receive_data(data):
            if isinstance(event, h2.events.StreamEnded):
                connection.send_headers(event.stream_id, [(":status", "200"), ("content-type", "application/json")])
                connection.send_data(event.stream_id, b'{"protocol": "h2"}', end_stream=True)
        writer.write(connection.data_to_send())
        data = await reader.read(65536)


async def _pipe(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while (data := await reader.read(65536)) and not writer.is_closing():
            writer.write(data)


async def _by_protocol(http1, reader, writer):
    start = await reader.readexactly(3)
    if start == b"PRI":
        await _answer_http2(start, reader, writer)
        return
    inner_reader, inner_writer = await asyncio.open_connection(http1.host, http1.port)
    inner_writer.write(start)
    await asyncio.gather(_pipe(reader, inner_writer), _pipe(inner_reader, writer))


@contextlib.asynccontextmanager
async def running():
    async with servers.http(Service().handle) as http1, servers.raw(functools.partial(_by_protocol, URL(http1))) as url:
        yield url
