"""Closes connections without TIME_WAIT, which holds a local port for a minute and so soon holds them all."""

import asyncio
import contextlib
import socket
import struct
import sys

_TCP_LINGER2: int | None = getattr(socket, "TCP_LINGER2", None)
_NO_LINGER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)


def skip_time_wait(transport: asyncio.BaseTransport, may_be_unread: bool = False) -> None:
    """Takes effect when the transport is closed. `may_be_unread` is for a body that the server may still want."""
    if transport.is_closing() or (line := transport.get_extra_info("socket")) is None:
        return
    with contextlib.suppress(OSError):
        if _TCP_LINGER2 is not None:
            # Linux delivers all data and the FIN before it resets, so the server reads an ordinary end.
            line.setsockopt(socket.IPPROTO_TCP, _TCP_LINGER2, -1)
        elif not may_be_unread:
            line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)


def close_now(transport: asyncio.Transport) -> None:
    """Sends TLS's closing alert, and does not wait for the server's, which could hold the descriptor for 30 s."""
    if not transport.is_closing():
        transport.close()
    transport.abort()
