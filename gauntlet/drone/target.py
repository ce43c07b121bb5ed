"""The service under test: its URL, the scope guard and TLS."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from gauntlet.errors import InputError
from gauntlet.plan.config import FOLDER, Config, Tls
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.request import escape_path
from gauntlet.plan.templates import Unrenderable
from gauntlet.trust import client_context

Resolve = Callable[[str], Awaitable[list[str]]]
_RESOLVE_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Target:
    url: URL
    origin: str
    base_path: str
    # Resolved once and pinned, so that a name cannot pass the guard and then point elsewhere.
    addresses: tuple[str, ...]
    tls: ssl.SSLContext | None
    # The same trust, but offering HTTP/2, which aiohttp must never be given.
    tls_h2: ssl.SSLContext | None
    # The same service at other origins.
    others: tuple["Target", ...] = ()

    @property
    def replicas(self) -> tuple["Target", ...]:
        return self, *self.others

    def locate(self, link: str) -> str:
        """The path for a link that the service gave."""
        if link.startswith("/"):
            already_based = link == self.base_path or link.startswith((f"{self.base_path}/", f"{self.base_path}?"))
            return link if already_based else self.base_path + link
        if link.lower().startswith(("http://", "https://")) and (path := self.follow("/", link)):
            return path
        raise Unrenderable(f"the path {link} is not on {self.origin}, so it was not sent")

    def follow(self, path: str, location: str) -> str | None:
        """The path that a Location leads to, or None if it is on none of the replicas."""
        try:
            there = URL(self.origin + path, encoded=True).join(
                URL(escape_path(location.partition("#")[0]), encoded=True)
            )
            ours = [(each.url.scheme, each.url.raw_host, each.url.port) for each in self.replicas]
            theirs = there.scheme, (there.raw_host or "").lower(), there.port
        except ValueError:
            return None
        return there.raw_path_qs if theirs in ours and "@" not in there.raw_authority else None


async def system_resolve(host: str) -> list[str]:
    async with asyncio.timeout(_RESOLVE_SECONDS):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[4][0]) for address in found))


async def find_replicas(urls: Sequence[str], config: Config, resolve: Resolve = system_resolve) -> Target:
    """The first, with the others. Each is checked against the scope."""
    found = [await find_target(url, config, resolve) for url in urls]
    first, *others = {each.origin + each.base_path: each for each in found}.values()
    if odd := next((each for each in others if each.base_path != first.base_path), None):
        raise InputError(
            f"The replica {odd.origin}{odd.base_path} has another path than {first.origin}{first.base_path}. "
            "Replicas may differ only in scheme, host and port."
        )
    return replace(first, others=tuple(others))


async def find_target(text: str, config: Config, resolve: Resolve = system_resolve) -> Target:
    url = _parse(text)
    host = url.raw_host or ""
    addresses = await addresses_of(host, resolve)
    if not _is_allowed(url, config.allow_hosts) and not (addresses and all(map(is_loopback, addresses))):
        cause = "is not a loopback address" if addresses else "does not resolve to a loopback address"
        hint = " For a server that listens on every address, use 127.0.0.1." if host in ("0.0.0.0", "::") else ""
        raise InputError(
            f"{host} {cause}, and Gauntlet sends only to loopback unless told otherwise.{hint} "
            f"If the service is yours, add this line to {FOLDER}/config.yaml:\n"
            f"allow_hosts: [{brief(host, 300) if ':' in host else host}]"
        )
    offers = (["http/1.1"], ["h2", "http/1.1"])
    tls, tls_h2 = (_tls_context(config.tls, offer) if url.scheme == "https" else None for offer in offers)
    return Target(url.origin(), str(url.origin()), url.raw_path.rstrip("/"), tuple(addresses), tls, tls_h2)


def is_loopback(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def _parse(text: str) -> URL:
    written = text.strip()
    example = "Write it like http://127.0.0.1:8000 or http://localhost:8000/api."
    try:
        url = URL(written if "://" in written else f"http://{written}")
        usable = url.scheme in ("http", "https") and url.raw_host and url.port
    except ValueError:
        usable = False
    if "@" in written.split("://")[-1].partition("/")[0]:
        raise InputError("The url has credentials in it. Give them as an Authorization header for a user instead.")
    if written.lower().startswith(("ws://", "wss://")):
        raise InputError(f"Gauntlet does not speak WebSocket. {example}")
    if not usable or any(character.isspace() or character == "\\" for character in written):
        raise InputError(f"The url {brief(text)} is not an http or https URL. {example}")
    if url.raw_query_string or url.raw_fragment:
        raise InputError(f"The url has a query or a fragment, which belongs in a request. {example}")
    return url


async def addresses_of(host: str, resolve: Resolve) -> list[str]:
    try:
        return [str(ipaddress.ip_address(host))]
    except ValueError:
        pass
    if f".{host.rstrip('.')}".endswith(".localhost"):  # RFC 6761: always loopback, whatever a resolver says
        return ["127.0.0.1", "::1"]
    try:
        return await resolve(host)
    except (OSError, UnicodeError):
        return []


def _is_allowed(url: URL, allowed: list[str]) -> bool:
    spellings = {
        url.host,
        url.raw_host,
        url.host_subcomponent,
        f"{url.host_subcomponent}:{url.port}",
        str(url.origin()),
    }
    return any(entry.strip().lower().rstrip("/") in spellings for entry in allowed)


def _tls_context(tls: Tls, protocols: list[str]) -> ssl.SSLContext:
    key = "ca_file"
    try:
        context = client_context(tls.ca_file)
        key = "client_cert"
        if tls.client_cert:
            context.load_cert_chain(tls.client_cert, tls.client_key, password="")
    except OSError as error:
        raise InputError(f"tls.{key} in the config cannot be loaded from {getattr(tls, key)}: {error}.") from None
    if not tls.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(protocols)
    return context


class PinnedResolver(AbstractResolver):
    def __init__(self, target: Target) -> None:
        self._addresses = {each.url.raw_host: each.addresses for each in target.replicas}

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if not (addresses := self._addresses.get(host) or self._addresses.get(f"{host.rstrip('.')}.")):
            raise socket.gaierror(socket.EAI_NONAME, "the name does not resolve")
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in addresses
        ]

    async def close(self) -> None:
        pass
