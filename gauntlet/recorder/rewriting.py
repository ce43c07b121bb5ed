"""The few headers that must change because the recorder has another origin than the service."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from gauntlet.drone.target import Target, is_loopback

Headers = list[tuple[bytes, bytes]]

HOST = "127.0.0.1"
_OWN_NAMES = (HOST, "localhost")
_DECODABLE = (b"gzip", b"x-gzip", b"deflate", b"identity")
_REQUEST_LINKS = (b"origin", b"referer", b"destination")
_RESPONSE_LINKS = (b"location", b"content-location", b"link", b"refresh")
_ALL_LINKS = (*_REQUEST_LINKS, *_RESPONSE_LINKS, b"access-control-allow-origin")
_ABSOLUTE = re.compile(rb"https?://([^/?#]*)(.*)", re.IGNORECASE)
_NEEDS_SECURE = re.compile(rb"^\s*__(host|secure)-|;\s*(samesite\s*=\s*none|partitioned)", re.IGNORECASE)


class Misdirected(Exception):
    """The request is for something other than the service."""


def value_of(headers: Iterable[tuple[bytes, bytes]], wanted: bytes) -> bytes:
    for name, value in headers:
        if name.lower() == wanted:
            return value
    return b""


class Rewriter:
    def __init__(self, target: Target, port: int, own_host: bool) -> None:
        url = target.url
        name = url.host_subcomponent or ""
        self._name = name.lower().encode()
        self._secure = url.scheme == "https"
        self._is_local = bool(target.addresses) and all(map(is_loopback, target.addresses))
        self._recorder_hosts = [f"{each}:{port}".encode() for each in _OWN_NAMES]
        self._service_hosts = [f"{name}:{url.port}".encode(), *([name.encode()] if url.is_default_port() else [])]
        self._service = target.origin.encode()
        # Under the service's own name its host check passes, and with the recorder's port its links lead back here.
        shares_name = name in _OWN_NAMES and not self._secure
        self.origin = f"http://{name if shares_name else HOST}:{port}"
        self._shown = self.origin.encode() if shares_name and not own_host else self._service
        origins = [b"http://" + host for host in self._recorder_hosts]
        origins += [url.scheme.encode() + b"://" + host for host in self._service_hosts]
        origins += [each[each.index(b"//") :] for each in origins]
        # Only where a link begins: one in a query, such as a redirect_uri, may be signed or compared.
        self._links = re.compile(
            rb"(?:^|(?<=<)|(?<=[; ]url=))(?:%b)(?=[/?#>]|$)" % b"|".join(map(re.escape, origins)), re.IGNORECASE
        )

    def locate(self, target: bytes, headers: Headers) -> tuple[bytes, Headers]:
        """The path, and headers with the Host that is meant. Raises Misdirected."""
        host = value_of(headers, b"host")
        if absolute := _ABSOLUTE.fullmatch(target):
            host, target = absolute[1], absolute[2] if absolute[2].startswith(b"/") else b"/" + absolute[2]
        elif not target.startswith(b"/") and target != b"*":
            raise Misdirected
        # A local service may tell tenants apart by Host. Elsewhere, the same address may serve other people's sites.
        if host and not self._is_ours(host) and (absolute or not self._is_local):
            raise Misdirected
        if absolute or not host:
            others = [header for header in headers if header[0].lower() != b"host"]
            headers = [(b"Host", host or self._recorder_hosts[0]), *others]
        return target, headers

    def for_service(self, headers: Headers) -> Headers:
        # After an upgrade to HTTP/2, nothing more on the connection could be recorded.
        if value_of(headers, b"upgrade").lower() == b"h2c":
            dropped = b"upgrade", b"http2-settings", b"connection"
            headers = [header for header in headers if header[0].lower() not in dropped]
        return [
            (name, _narrowed(value) if name.lower() == b"accept-encoding" else value)
            for name, value in self._moved(headers, self._shown)
        ]

    def for_client(self, headers: Headers, asked: Headers) -> Headers:
        host, origin = value_of(asked, b"host").lower(), value_of(asked, b"origin")
        front = b"http://" + host if host in self._recorder_hosts else self.origin.encode()
        changed: Headers = []
        for name, value in headers:
            lowered = name.lower()
            if lowered in _RESPONSE_LINKS:
                changed.append((name, self._links.sub(front, value)))
            elif lowered == b"set-cookie":
                changed += [(name, cookie) for cookie in self._cookies(value)]
            elif lowered == b"access-control-allow-origin" and self._links.match(value) and self._links.match(origin):
                changed.append((name, origin))
            else:
                changed.append((name, value))
        return changed

    def for_record(self, headers: Headers) -> Headers:
        """As they would have been with no recorder."""
        return self._moved(headers, self._service, _ALL_LINKS)

    def _is_ours(self, host: bytes) -> bool:
        return host.lower() in self._recorder_hosts or host.lower() in self._service_hosts

    def _moved(self, headers: Headers, origin: bytes, links: tuple[bytes, ...] = _REQUEST_LINKS) -> Headers:
        moved = []
        for name, value in headers:
            if (lowered := name.lower()) in links:
                value = self._links.sub(origin, value)
            elif lowered == b"host" and self._is_ours(value):
                value = origin.partition(b"//")[2]
            moved.append((name, value))
        return moved

    def _cookies(self, cookie: bytes) -> Iterator[bytes]:
        pair, *attributes = cookie.split(b";")
        attributes = [each for each in attributes if not self._is_own_domain(each)]
        plain = [each for each in attributes if not (self._secure and each.strip().lower() == b"secure")]
        # A browser refuses these without Secure, and trusts loopback. Other clients let the second replace the first.
        if plain != attributes and _NEEDS_SECURE.search(cookie):
            yield b";".join([pair, *attributes]).strip()
        yield b";".join([pair, *plain]).strip()

    def _is_own_domain(self, attribute: bytes) -> bool:
        key, _, domain = attribute.lower().partition(b"=")
        return key.strip() == b"domain" and (b"." + self._name).endswith(b"." + domain.strip().lstrip(b"."))


@lru_cache(maxsize=64)
def _narrowed(accepted: bytes) -> bytes:
    offers = accepted.split(b",")
    kept = [offer for offer in offers if offer.partition(b";")[0].strip().lower() in _DECODABLE]
    return accepted if kept == offers or not accepted else b",".join(kept).strip() or b"identity"
