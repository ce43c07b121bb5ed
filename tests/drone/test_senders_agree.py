"""The session, a racer's line, the stress sender and HTTP/2 are four spellings of one request."""

import asyncio
import contextlib
import copy
import gzip
import socket
import ssl
import struct
import zlib
from dataclasses import dataclass, replace
from time import perf_counter_ns

import h2.events
import pytest
import trustme
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from gauntlet.drone import runtime
from gauntlet.drone.barrier import Seat, send_alone
from gauntlet.drone.failures import FAILURES, classify
from gauntlet.drone.http2 import Http2
from gauntlet.drone.senders import send_through_session
from gauntlet.drone.single_packet import SinglePacket
from gauntlet.drone.stress_sender import StressSender
from gauntlet.drone.target import find_target
from gauntlet.drone.user import User
from gauntlet.plan.config import Config
from gauntlet.plan.model import Request
from gauntlet.plan.request import Rendered, RequestTemplate
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.trace.response import Response
from tests.drone.http2_peer import Peer
from tests.support import servers

CAP = 100_000
OUTCOMES = {
    "reset": "connection_reset",
    "close": "connection_reset",
    "truncate": "connection_reset",
    "garbage": "protocol_error",
    "silence": "timeout",
    "stall": "timeout",
}


@dataclass(frozen=True)
class Reply:
    status: int = 200
    content: bytes = b"hello"
    framing: str = "length"
    encoding: str | None = None
    cookie: str | None = None
    interim: int | None = None
    closes: bool = False
    fault: str | None = None
    # The very bytes, in place of all the above.
    verbatim: bytes | None = None
    split_at: int = 0

    def has_body(self, method):
        return method != "HEAD" and self.status not in (204, 304)

    def outcome(self, method):
        return None if self.fault in ("truncate", "stall") and not self.has_body(method) else OUTCOMES.get(self.fault)

    @property
    def body(self):
        encode = {"gzip": lambda raw: gzip.compress(raw, mtime=0), "deflate": zlib.compress, None: bytes}
        return encode[self.encoding](self.content)

    def send_frames(self, connection, writer, stream_id, method):
        if self.fault in ("reset", "close"):
            return writer.transport.abort()
        if self.fault in ("garbage", "silence"):
            return writer.write(b"\0\0\1\6\0\0\0\0\0x" * (self.fault == "garbage"))
        if self.interim:
            connection.send_headers(stream_id, [(":status", str(self.interim))])
        optional = {":status": str(self.status), "content-encoding": self.encoding, "set-cookie": self.cookie}
        connection.send_headers(stream_id, [pair for pair in optional.items() if pair[1]])
        if self.has_body(method):
            for part in (self.body[:3], self.body[3:]):
                connection.send_data(stream_id, part)
        if self.fault == "truncate":
            writer.write(connection.data_to_send())
            return writer.close()
        return None if self.fault else connection.send_headers(stream_id, [("x-sum", "1")], end_stream=True)

    def raw(self, method):
        if self.verbatim:
            return self.verbatim
        body = self.body
        lines = [f"HTTP/1.1 {self.interim} Wait", ""] if self.interim else []
        lines.append(f"HTTP/1.1 {self.status} Said")
        if self.fault or self.framing == "length":
            lines.append(f"Content-Length: {len(body) + bool(self.fault)}")
        elif self.framing == "chunked":
            lines.append("Transfer-Encoding: chunked")
            body = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:3], body[3:]) if part) + b"0\r\n\r\n"
        optional = {"Content-Encoding": self.encoding, "Set-Cookie": self.cookie, "Connection": self.ends and "close"}
        lines += [f"{name}: {value}" for name, value in optional.items() if value]
        return "\r\n".join([*lines, "", ""]).encode() + (body if self.has_body(method) else b"")

    @property
    def ends(self):
        return self.closes or self.fault == "truncate" or (self.framing == "eof" and not self.fault)


@pytest.fixture(scope="module")
def contexts():
    authority, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    for each in (server, client):
        each.set_alpn_protocols(["h2"])
    return server, client


@contextlib.asynccontextmanager
async def session_sender():
    yield lambda user, outgoing, timeout_s: send_through_session(user, outgoing, timeout_s, CAP)


@contextlib.asynccontextmanager
async def stress_sender():
    async def watch():
        while True:
            await asyncio.sleep(0.01)
            sender.enforce_deadline(perf_counter_ns())

    sender, watchdog = StressSender(CAP), asyncio.ensure_future(watch())
    try:
        yield sender.send
    finally:
        sender.close()
        watchdog.cancel()


@contextlib.asynccontextmanager
async def race_sender():
    yield lambda user, outgoing, timeout_s: send_alone(Seat(user, outgoing, timeout_s, 0), CAP)


SENDERS = (session_sender, race_sender, stress_sender)


async def converse(sender, turns, server_tls=None, client_tls=None):
    """What the server read, what the sender read, and how many connections it took."""
    requests, results, connections, replies = [], [], [], []

    async def handler(reader, writer):
        connections.append(writer)
        while True:
            line, *fields = (await reader.readuntil(b"\r\n\r\n"))[:-4].split(b"\r\n")
            headers = sorted((name.lower(), value) for name, _, value in (each.partition(b": ") for each in fields))
            body = await reader.readexactly(int(dict(headers).get(b"content-length", 0)))
            own = url.partition("//")[2].encode()
            requests.append((line, [(name, value.replace(own, b"service")) for name, value in headers], body))
            reply = replies[-1]
            if reply.fault == "reset":
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                writer.transport.abort()
            if reply.fault in ("reset", "close"):
                return
            if reply.fault != "silence":
                raw = b"nonsense\r\n\r\n" if reply.fault == "garbage" else reply.raw(line.split()[0].decode())
                if reply.split_at:
                    writer.write(raw[: reply.split_at])
                    await asyncio.sleep(0.002)
                writer.write(raw[reply.split_at :])
            if reply.ends and reply.fault not in ("silence", "stall"):
                return

    async with servers.raw(handler, ssl=server_tls) as url:
        user = User(replace(await find_target(url, Config()), tls=client_tls), {"Authorization": "Bearer a"})
        async with user.session, sender() as send:
            for request, reply in turns:
                replies.append(reply)
                outgoing = user.prepare(request, request.path)
                try:
                    response, _ = await send(user, outgoing, 0.15 if reply.outcome(request.method) == "timeout" else 10)
                except FAILURES as error:
                    results.append(classify(error)[0])
                else:
                    user.take_cookies(response, outgoing.path)
                    results.append(copy.copy(response))
    for writer in connections:
        writer.transport.abort()
    await asyncio.sleep(0)
    return requests, results, len(connections)


requests = st.builds(
    Rendered,
    st.sampled_from(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]),
    st.sampled_from(["/", "/a/b", "/a/../b", "//a", "/%2e%2F?q=%20&q", "/a?", "/a??"]),
    st.lists(
        st.tuples(
            st.sampled_from(["X-A", "accept", "Cookie", "Authorization", "Content-Type", "User-Agent"]),
            st.sampled_from([None, "", "a=b", "é ☃"]),
        ),
        max_size=3,
    ),
    st.none() | st.sampled_from([b"", b"{}", b"\r\n\r\n", b"x" * 70_000]).map(lambda raw: (None, raw, "text/plain")),
)
replies = st.builds(
    Reply,
    st.sampled_from([200, 201, 204, 302, 304, 500]),
    st.binary(max_size=20) | st.sampled_from([CAP, CAP + 1, 5 * CAP]).map(bytes),
    st.sampled_from(["length", "chunked", "eof"]),
    st.sampled_from([None, "gzip", "deflate"]),
    st.sampled_from([None, "a=1", 'b="x y"; Path=/', "c=3; Path=/a", "a=; Max-Age=0"]),
    st.sampled_from([None, 100, 103]),
    st.sampled_from([False, False, False, True]),
    split_at=st.sampled_from([0, 0, 5, 30, -2]),
)
GET = Rendered("GET", "/", [], None)


def read_alike(turns, tls):
    usual, raced, fast = (runtime.run(converse(sender, turns, *tls)) for sender in SENDERS)
    assert fast[:2] == raced[:2] == usual[:2]
    return fast


def agree(turns, tls):
    fast = read_alike(turns, tls)
    assert len(fast[0]) == len(turns)
    for (request, reply), result in zip(turns, fast[1], strict=True):
        if outcome := reply.outcome(request.method):
            assert result == outcome
        else:
            content = reply.content if reply.has_body(request.method) else b""
            assert result == Response(
                reply.status, result.headers, content[:CAP], len(content[:CAP]), len(content) > CAP
            )
    return fast


@settings(max_examples=80, phases=[Phase.generate])
@given(st.lists(st.tuples(requests, replies), max_size=5), st.booleans())
@pytest.mark.trial
def test_any_conversation_is_the_same(contexts, turns, secure):
    agree(turns, contexts if secure else ())


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("fault", OUTCOMES)
def test_a_failure_is_the_same_and_spares_the_next_request(contexts, fault, secure):
    agree([(GET, Reply(cookie="a=1")), (GET, Reply(fault=fault)), (GET, Reply())], contexts if secure else ())


def test_one_connection_serves_every_kind_of_answer():
    kinds = [Reply(cookie="a=1"), Reply(204), Reply(interim=103), Reply(framing="chunked", encoding="gzip")]
    seen, _, connections = agree([(replace(GET, method=way), each) for each in kinds for way in ("GET", "HEAD")], ())
    assert connections == 1
    assert (b"cookie", b"a=1") in seen[-1][1]


async def converse_over_http2(turns, server_tls=None, client_tls=None):
    """The cookies that the server read, and what the sender read."""
    cookies, results, waiting = [], [], list(turns)

    def react(connection, writer, stream_id):
        request, reply = waiting.pop(0)
        cookies.append(dict(peer.headers).get(b"cookie"))
        reply.send_frames(connection, writer, stream_id, request.method)

    peer = Peer(react, h2.events.StreamEnded)
    async with servers.raw(peer.handle, ssl=server_tls) as url:
        target = replace(await find_target(url, Config()), tls_h2=client_tls)
        user = User(target, {})
        async with user.session:
            for request, reply in turns:
                seat = Seat(user, user.prepare(request, "/"), 0.15 if reply.fault in ("silence", "stall") else 10, 0)
                burst = SinglePacket(await Http2.connect(target, CAP), target, [seat])
                try:
                    (response, _), _ = await asyncio.gather(burst.send(seat), burst.release())
                except FAILURES as error:
                    results.append(classify(error)[0])
                else:
                    user.take_cookies(response, "/")
                    results.append(response)
                finally:
                    burst.close()
    return cookies, results


@pytest.mark.parametrize("secure", [False, pytest.param(True, marks=pytest.mark.trial)], ids=["http", "https"])
def test_http2_reads_the_same(contexts, secure):
    kinds = [Reply(cookie="a=1"), Reply(204), Reply(304), Reply(500), Reply(interim=103), Reply(cookie="a=; Max-Age=0")]
    kinds += [Reply(content=bytes(size), encoding=way) for size in (9, CAP + 1) for way in ("gzip", "deflate")]
    turns = [(replace(GET, method=way), each) for each in kinds for way in ("GET", "HEAD", "POST")]
    turns += [(GET, Reply(fault=fault)) for fault in OUTCOMES]
    tls = contexts if secure else ()
    seen, usual, _ = runtime.run(converse(session_sender, turns, *tls))
    cookies, results = runtime.run(converse_over_http2(turns, *tls))

    def essence(result):
        return result if isinstance(result, str) else (result.status, result.content, result.cut, result.unread)

    assert list(map(essence, results)) == list(map(essence, usual))
    assert cookies == [dict(headers).get(b"cookie") for _, headers, _ in seen]


OK, FIVE, CHUNKED = b"HTTP/1.1 200 OK\r\n", b"Content-Length: 5\r\n\r\nhello", b"Transfer-Encoding: chunked\r\n\r\n"
# Each with the body that is read, or what comes instead.
ANSWERS = {
    "plain": (OK + FIVE, b"hello"),
    "small letters": (OK + b"content-type: text/plain\r\netag: 1\r\nx-own: 2\r\n" + FIVE.lower(), b"hello"),
    "a repeated header": (OK + b"X-A: 1\r\nx-a: 2\r\n" + FIVE, b"hello"),
    "spaces and nothing": (OK + b"X-A: \t1 2 \t\r\nX-B:\r\nX-C:3:4\r\n" + FIVE, b"hello"),
    "bytes in a header": (OK + b"X-A: \xc3\xa9 \xff\r\n" + FIVE, b"hello"),
    "a long header": (OK + b"X-A: " + b"a" * 20_000 + b"\r\n" + FIVE, b"hello"),
    "a folded header": (OK + b"X-A: 1\r\n 2\r\n" + FIVE, b"hello"),
    "a cookie": (OK + b"sET-cOOKIE: a=1\r\n" + FIVE, b"hello"),
    "no reason": (b"HTTP/1.1 200\r\n" + FIVE, b"hello"),
    "a blank line first": (b"\r\n" + OK + FIVE, b"hello"),
    "bare line feeds": ((OK + FIVE).replace(b"\r", b""), b"hello"),
    "HTTP/1.0": (b"HTTP/1.0 200 OK\r\n" + FIVE, b"hello"),
    "two hints first": (b"HTTP/1.1 103 Hint\r\nLink: </a>\r\n\r\n" * 2 + OK + FIVE, b"hello"),
    "204": (b"HTTP/1.1 204 None\r\n\r\n", b""),
    "304 with a length": (b"HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", b""),
    "chunks": (OK + CHUNKED + b"2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n", b"hello"),
    "a trailer": (OK + CHUNKED + b"5\r\nhello\r\n0\r\nX-Sum: 1\r\n\r\n", b"hello"),
    "a space after a chunk's size": (OK + CHUNKED + b"5 \r\nhello\r\n0\r\n\r\n", b"hello"),
    "a bad chunk": (OK + CHUNKED + b"5\r\nhello\r\nzz\r\n", "protocol_error"),
    "two lengths": (OK + b"Content-Length: 4\r\n" + FIVE, "protocol_error"),
    "a length and chunks": (OK + b"Content-Length: 5\r\n" + CHUNKED + b"0\r\n\r\n", "protocol_error"),
    "a length that is no number": (OK + b"Content-Length: five\r\n\r\nhello", "protocol_error"),
    "a null in a header": (OK + b"X-A: \0\r\n" + FIVE, "protocol_error"),
    "too many headers": (OK + b"A:\r\n" * 1_100 + FIVE, "protocol_error"),
    "a status below 100": (b"HTTP/1.1 000 OK\r\n" + FIVE, b"hello"),
    "a status of two digits": (b"HTTP/1.1 20 OK\r\n" + FIVE, "protocol_error"),
}


@pytest.mark.parametrize(
    ("secure", "split_at"),
    [(False, 0), *(pytest.param(*each, marks=pytest.mark.trial) for each in [(False, 9), (False, -3), (True, 0)])],
)
@pytest.mark.parametrize("name", ANSWERS)
def test_an_odd_answer_is_read_alike_and_spares_the_next(contexts, name, secure, split_at):
    raw, expected = ANSWERS[name]
    turns = [(GET, Reply()), (GET, Reply(verbatim=raw, split_at=split_at)), (GET, Reply(content=b"next"))]
    _, (_, odd, following), _ = read_alike(turns, contexts if secure else ())
    assert (getattr(odd, "content", odd), following.content) == (expected, b"next")


@settings(max_examples=150)
@given(st.sampled_from(["small letters", "chunks", "a trailer", "204"]), st.integers(0, 90), st.binary(max_size=1))
@pytest.mark.trial
def test_an_answer_with_a_wrong_byte_is_read_alike(name, at, byte):
    raw = ANSWERS[name][0]
    read_alike([(GET, Reply()), (GET, Reply(verbatim=raw[:at] + byte + raw[at + 1 :], closes=True))], ())


hostile = st.lists(
    st.sampled_from(["\r", "\n", "\r\n\r\n", "\0", " ", "#", "\x85", "\u2028", "\ud800", "X-Evil: 1", "GET / HTTP/1.1"])
    | st.text(max_size=3),
    max_size=4,
).map("".join)


@settings(max_examples=80)
@given(hostile, st.sampled_from(["path", "query", "headers", "text", "form", "body"]))
@example("a\r\nX-Evil: 1", "headers")
@example("\ud800", "headers")
@example(" HTTP/1.1\r\nX-Evil: 1\r\n\r\nGET /", "path")
def test_a_value_cannot_add_a_header_or_a_request(value, place):
    written = {"path": "/a{v}", "text": "{v}"}.get(place, {"X-V": "a{v}a"})
    template = RequestTemplate(Request.model_validate({"method": "POST", "path": "/", place: written}))
    try:
        rendered = template.render(Scope(v=value))
    except Unrenderable:
        assert place == "headers"
        return
    seen, _, _ = agree([(template.render(Scope(v="a")), Reply()), (rendered, Reply()), (GET, Reply())], ())
    (_, plain, _), (line, headers, _), (last, _, _) = seen
    assert [name for name, _ in headers] == [name for name, _ in plain]
    assert not any(set(part) & set(b"\r\n\0") for part in (line, *dict(headers).values()))
    assert line.count(b" ") == 2
    assert last == b"GET / HTTP/1.1"
