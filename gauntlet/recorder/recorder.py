"""Listens on loopback, gives each connection a relay, and writes what they carried."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator
from pathlib import Path

import h11

from gauntlet.drone import runtime
from gauntlet.drone.target import Target
from gauntlet.errors import GauntletError, InputError
from gauntlet.recorder.entries import RelayedExchange, entry_of
from gauntlet.recorder.har_file import HarFile
from gauntlet.recorder.peer import Peer
from gauntlet.recorder.relay import Around, Relay
from gauntlet.recorder.rewriting import HOST, Rewriter
from gauntlet.recorder.tally import TrafficTally

_BACKLOG = 4096
_DESCRIPTORS = 1 << 16
_OWN_ADDRESSES = frozenset({HOST, "0.0.0.0", "::ffff:7f00:1", f"::ffff:{HOST}"})


class Recorder:
    def __init__(self, target: Target, rewriter: Rewriter, file: HarFile) -> None:
        self.url = rewriter.origin + target.base_path
        self.service_url = target.origin + target.base_path
        self.tally = TrafficTally()
        # Set from outside to stop, and from inside on a failure.
        self.stopping = asyncio.Event()
        self.failure: GauntletError | None = None
        self._target, self._rewriter, self._file = target, rewriter, file
        self.around: Around = lambda _: contextlib.nullcontext()
        self._relays: set[asyncio.Task[None]] = set()

    def accept(self, client: Peer) -> None:
        if self.stopping.is_set():
            client.close()
            return
        relay = asyncio.ensure_future(
            Relay(client, self._target, self._rewriter, self.tally, self._keep, self.around).run()
        )
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)

    async def finish(self) -> None:
        """Answers that are still coming are recorded as far as they came."""
        self.stopping.set()
        await asyncio.sleep(0)  # a relay that has not begun would not close its connection
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)

    def _keep(self, exchange: RelayedExchange) -> None:
        if exchange.response is None or self.failure:
            return
        try:
            self._file.add(entry_of(exchange, exchange.response, self._target.origin, self._rewriter))
        except GauntletError as error:
            self.failure = error
            self.stopping.set()
        else:
            self.tally.count(exchange.request.method, exchange.path)


@contextlib.asynccontextmanager
async def recording(
    target: Target, out: Path, port: int = 0, *, overwrite: bool = False, own_host: bool = False
) -> AsyncIterator[Recorder]:
    runtime.free_descriptors(_DESCRIPTORS)
    # The port comes first, so that the file is not touched if it is taken.
    with _listen(target, port) as listener, contextlib.closing(HarFile(out, overwrite)) as file:
        recorder = Recorder(target, Rewriter(target, listener.getsockname()[1], own_host), file)
        server = await asyncio.get_running_loop().create_server(
            lambda: Peer(h11.SERVER, recorder.accept), sock=listener, backlog=_BACKLOG
        )
        try:
            yield recorder
        finally:
            server.close()
            await recorder.finish()


def _listen(target: Target, port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port), backlog=_BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"Port {port} cannot be used: {cause}. Choose another with --port.") from None
    # With the service down, the recorder would forward to itself without end.
    if listener.getsockname()[1] == target.url.port and _OWN_ADDRESSES.intersection(target.addresses):
        listener.close()
        raise InputError(f"Port {target.url.port} is the service's own. Choose another with --port.")
    return listener
