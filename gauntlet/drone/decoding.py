"""Undoes a body's Content-Encoding, for every sender."""

import re
import zlib
from collections.abc import Iterable

_KNOWN = frozenset({"gzip", "x-gzip", "deflate"})
_MOST_LAYERS = 5
# zlib copies whatever follows a member's end, so a body of many members is fed to it in pieces.
_PIECE_BYTES = 1 << 12
_GZIP = 16 + zlib.MAX_WBITS
_PLAIN_NAME = re.compile(r"[a-z0-9-]{1,20}")


class Undecoded(Exception):
    """Why a body could not be decoded."""


def encodings_of(headers: Iterable[tuple[str, str]]) -> list[str]:
    """In the order in which they were applied."""
    values = [value for name, value in headers if name.lower() == "content-encoding"]
    names = [name.strip().lower() for value in values for name in value.split(",")]
    return [name for name in names if name not in ("", "identity")]


def most_encoded_bytes(cap: int) -> int:
    """Compression can add bytes, and a body that fits the cap must not be cut for those."""
    return 2 * cap + (1 << 16)


def decode(data: bytes, encodings: list[str], cap: int, is_whole: bool) -> tuple[bytes, bool]:
    """The body, and whether it was cut. Data that is not whole is decoded as far as it goes. Raises Undecoded."""
    if unknown := [name for name in encodings if name not in _KNOWN]:
        # The reason is shown without redaction, so only a plain name is repeated.
        raise Undecoded(f"its Content-Encoding is {unknown[-1] if _PLAIN_NAME.fullmatch(unknown[-1]) else 'unknown'}")
    if len(encodings) > _MOST_LAYERS:
        raise Undecoded(f"it is compressed more than {_MOST_LAYERS} times over")
    cut = False
    for depth, name in reversed(list(enumerate(encodings))):
        room = most_encoded_bytes(cap) if depth else cap
        try:
            data, ended = _inflate(data, _window_bits(name, data), room)
        except zlib.error:
            raise Undecoded(f"its {name} data is not valid") from None
        cut |= len(data) > room
        if is_whole and not cut and not ended:
            raise Undecoded(f"its {name} data ends too soon")
    return data[:cap], cut


def _window_bits(name: str, data: bytes) -> int:
    if name != "deflate":
        return _GZIP
    # Some servers send deflate without zlib's header.
    has_header = len(data) > 1 and data[0] & 0xF == zlib.DEFLATED and int.from_bytes(data[:2]) % 31 == 0
    return zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS


def _inflate(data: bytes, window_bits: int, room: int) -> tuple[bytes, bool]:
    """At most one byte more than `room`, and whether the last member ended."""
    member, inflated = zlib.decompressobj(window_bits), bytearray()
    for start in range(0, len(data), _PIECE_BYTES):
        piece = data[start : start + _PIECE_BYTES]
        # Zeros after a member are padding.
        while piece := piece.lstrip(b"\0") if member.eof else piece:
            if member.eof:
                member = zlib.decompressobj(window_bits)
            inflated += member.decompress(piece, room + 1 - len(inflated))
            if len(inflated) > room:
                return bytes(inflated), False
            piece = member.unused_data
    return bytes(inflated), member.eof or not data
