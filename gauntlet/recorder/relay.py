"""Carries one client's requests to the service, and the answers back."""

import asyncio
import contextlib
import ssl
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from time import perf_counter

import h11

from gauntlet.drone.target import Target
from gauntlet.recorder.entries import RecordedBody, RelayedExchange
from gauntlet.recorder.peer import Peer, connect, escaped
from gauntlet.recorder.rewriting import Misdirected, Rewriter
from gauntlet.recorder.tally import TrafficTally
from gauntlet.trust import explain_distrust

_LINGER_SECONDS = 5
# Gives the context in which one request is carried.
Around = Callable[[RelayedExchange], contextlib.AbstractAsyncContextManager[None]]


class _OwnAnswer(Exception):
    """The recorder answers in the service's place."""

    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = HTTPStatus(status), text


class Relay:
    def __init__(
        self,
        client: Peer,
        target: Target,
        rewriter: Rewriter,
        tally: TrafficTally,
        keep: Callable[[RelayedExchange], None],
        around: Around,
    ) -> None:
        self._client, self._target, self._rewriter, self._tally, self._keep = client, target, rewriter, tally, keep
        self._around = around
        self._service: Peer | None = None

    async def run(self) -> None:
        try:
            while exchange := await self._next_request():
                async with self._around(exchange):
                    await self._carry(exchange)
                if not self._client.is_between_messages:
                    break
        except _OwnAnswer as answer:
            await self._answer(answer)
        finally:
            self._client.close()
            if self._service:
                self._service.abort()

    async def _next_request(self) -> RelayedExchange | None:
        try:
            found = await self._client.next_request()
        except h11.RemoteProtocolError as error:
            raise self._refusal(error.error_status_hint, "The request is not valid HTTP/1.1.") from None
        if found is None:
            return None
        request, target = found
        only = f"It forwards only to {self._target.origin}: use it as the base URL, not as a proxy."
        if request.method == b"CONNECT":
            raise self._refusal(405, only)
        try:
            return RelayedExchange(request, *self._rewriter.locate(target, request.headers.raw_items()))
        except Misdirected:
            raise self._refusal(421, only) from None

    def _refusal(self, status: int, text: str) -> _OwnAnswer:
        self._tally.refused += 1
        return _OwnAnswer(status, text)

    def _bad_gateway(self, text: str) -> _OwnAnswer:
        self._tally.unanswered += 1
        return _OwnAnswer(502, f"The service at {self._target.origin} {text}.")

    async def _connection(self) -> Peer:
        if self._service and self._service.is_reusable:
            self._service.http.start_next_cycle()
            return self._service
        if self._service:
            self._service.abort()
        try:
            self._service = await connect(self._target)
        except ssl.SSLCertVerificationError as error:
            raise self._bad_gateway(f"cannot be reached: {explain_distrust(error)}") from None
        except OSError as error:
            raise self._bad_gateway(f"cannot be reached: {error.strerror or str(error) or 'it timed out'}") from None
        return self._service

    async def _carry(self, exchange: RelayedExchange) -> None:
        client, earlier, service = self._client, self._service, await self._connection()
        exchange.connected = perf_counter()
        request, headers = exchange.request, self._rewriter.for_service(exchange.headers)
        # A new message has each header checked again, which is slow.
        if (exchange.path, headers, b"1.1") != (request.target, request.headers.raw_items(), request.http_version):
            request = h11.Request(method=request.method, target=escaped(exchange.path), headers=headers)
        service.send_request(request, exchange.path)
        # Both ways at once: the service may say 100 Continue, or refuse, before the body has come.
        is_sent = self._upload_what_has_come(exchange, service)
        upload = None if is_sent else asyncio.ensure_future(self._upload(exchange, service))
        watch = client.when_it_ends(partial(self._pass_on_leaving, upload, service))
        try:
            if await self._download(exchange, service):
                watch.cancel()
                await self._tunnel(service)
            elif upload and not upload.done():
                if client.http.our_state is h11.MUST_CLOSE:
                    client.shut()
                await upload
        except h11.ProtocolError:
            # A broken answer stays broken, and a kept connection that drops is the client's to retry.
            if exchange.response:
                return
            if client.http.their_state is h11.ERROR:
                raise self._refusal(400, "The request's body is not valid HTTP/1.1.") from None
            failure = self._bad_gateway("gave no valid answer")
            if service is not earlier:
                raise failure from None
        finally:
            if upload:
                upload.cancel()
            watch.cancel()
            self._keep(exchange)

    def _upload_what_has_come(self, exchange: RelayedExchange, service: Peer) -> bool:
        """Tells whether the upload is over. Most come whole with their head, and so need no task."""
        try:
            if not _copy_what_has_come(self._client, service, exchange.upload):
                return False
        except h11.ProtocolError:
            service.shut()
        exchange.sent = perf_counter()
        return True

    async def _upload(self, exchange: RelayedExchange, service: Peer) -> None:
        await self._client.wait_for_more(service)
        while not self._upload_what_has_come(exchange, service):
            await self._client.wait_for_more(service)

    async def _pass_on_leaving(self, upload: asyncio.Future[None] | None, service: Peer) -> None:
        """A client that has closed looks like one that has only finished sending, so the service is left to judge."""
        if upload:
            await asyncio.wait([upload])
        if not self._client.has_unread:
            service.shut()
        await self._client.lost.wait()
        service.abort()

    async def _download(self, exchange: RelayedExchange, service: Peer) -> bool:
        """Whether the two have switched to another protocol."""
        client = self._client
        while isinstance(head := await service.next_event(client), h11.InformationalResponse):
            if exchange.request.http_version != b"1.0":
                # Made anew, since h11 sends only HTTP/1.1 and the service may have said 1.0.
                client.send(type(head)(status_code=head.status_code, reason=head.reason, headers=head.headers))
            if head.status_code == 101:
                return True
        if not isinstance(head, h11.Response):
            raise h11.RemoteProtocolError("no answer")
        exchange.response, exchange.answered = head, perf_counter()
        if exchange.on_answer:
            await exchange.on_answer()
        headers = self._rewriter.for_client(head.headers.raw_items(), exchange.headers)
        if (headers, b"1.1") != (head.headers.raw_items(), head.http_version):
            head = h11.Response(status_code=head.status_code, reason=head.reason, headers=headers)
        client.send(head)
        while not _copy_what_has_come(service, client, exchange.download):
            await service.wait_for_more(client)
        return False

    async def _tunnel(self, service: Peer) -> None:
        self._tally.tunnels += 1
        async with asyncio.TaskGroup() as both:
            both.create_task(_copy_bytes(self._client, service))
            both.create_task(_copy_bytes(service, self._client))
        service.close()  # not aborted, since the last bytes may be unsent
        self._service = None

    async def _answer(self, answer: _OwnAnswer) -> None:
        client, text = self._client, f"gauntlet record: {answer.text}\n".encode()
        headers = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(text)))]
        with contextlib.suppress(h11.LocalProtocolError):  # HEAD takes no body
            headers.append(("Connection", "close"))
            client.send(h11.Response(status_code=answer.status, reason=answer.status.phrase, headers=headers))
            client.send(h11.Data(text))
        client.shut()
        # To close on an upload would reset the connection before the client has read the answer.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while await client.read():
                    pass


def _copy_what_has_come(source: Peer, sink: Peer, body: RecordedBody) -> bool:
    """Tells whether the body is over."""
    while type(event := source.http.next_event()) is h11.Data:
        body.add(event.data)
        sink.send(event)
    if type(event) is h11.EndOfMessage:
        body.is_whole = True
        sink.send(event)
    sink.flush()
    return event is not h11.NEED_DATA


async def _copy_bytes(source: Peer, sink: Peer) -> None:
    sink.write(source.http.trailing_data[0])
    await sink.drain()
    while not sink.lost.is_set() and (data := await source.read()):
        sink.write(data)
        await sink.drain()
    if source.lost.is_set() or sink.lost.is_set():
        source.close()
        sink.close()
    else:
        sink.shut()
