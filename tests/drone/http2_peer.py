"""An HTTP/2 server whose every frame the test decides."""

import asyncio

import h2.config
import h2.connection

OK = [(":status", "200")]


def goaway(last_stream_id, error=0):
    """As bytes, since h2 sends nothing more after its own."""
    return b"\0\0\x08\x07\0\0\0\0\0" + last_stream_id.to_bytes(4) + error.to_bytes(4)


def answer(connection, writer, stream_id):
    connection.send_headers(stream_id, OK, end_stream=True)


class Peer:
    """Calls `react(connection, writer, stream_id)` on each event of the kind `on`. HTTP/1.1 gets a 200."""

    def __init__(self, react, on):
        self.react, self.on, self.reads = react, on, []
        self.left = asyncio.Event()
        self.http1_requests, self.headers = 0, []

    async def handle(self, reader, writer):
        try:
            head = await reader.readuntil(b"\r\n\r\n")
            if head.startswith(b"PRI "):
                await self._converse(head, reader, writer)
            else:
                self.http1_requests += 1
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
                await reader.read()
        finally:
            self.left.set()

    async def _converse(self, preface, reader, writer):
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        connection.receive_data(preface)
        writer.write(connection.data_to_send())
        while data := await reader.read(1 << 20):
            received = connection.receive_data(data)
            self.headers = next((each.headers for each in received if hasattr(each, "headers")), self.headers)
            events = [event for event in received if isinstance(event, self.on)]
            if events:
                self.reads.append((len(events), len(data)))
            for event in events:
                self.react(connection, writer, getattr(event, "stream_id", 0))
            if writer.is_closing():
                return
            writer.write(connection.data_to_send())
