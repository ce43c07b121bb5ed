"""The cookies of one host, kept and sent as RFC 6265 says.

aiohttp's own jar sends only one cookie of each name, and keeps a cookie that expires exactly at the epoch.
"""

import math
import re
import time
from typing import NamedTuple

from aiohttp import CookieJar as _AiohttpJar
from aiohttp.helpers import is_ip_address

# These are the limits of browsers.
_MOST_COOKIES, _LONGEST_COOKIE = 180, 4096
_UNSENDABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_WHOLE_NUMBER = re.compile(r"-?[0-9]+")
_BLANKS = " \t"


class _Cookie(NamedTuple):
    name: str
    value: str
    path: str
    expires_at: float
    # The Set-Cookie header, and the path of the request that it answered.
    source: tuple[str, str]

    def goes_to(self, path: str) -> bool:
        return path == self.path or path.startswith(self.path if self.path[-1] == "/" else f"{self.path}/")


class CookieJar:
    """A `Secure` cookie is sent over http too, since it goes only to the host that set it."""

    def __init__(self, host: str) -> None:
        self._host = host.lower()
        # The oldest comes first. One that has expired stays, so that `sources` passes its deletion on.
        self._cookies: dict[tuple[str, str, str], _Cookie] = {}

    def __bool__(self) -> bool:
        return bool(self._cookies)

    def sources(self) -> list[tuple[str, str]]:
        """Gives the arguments of `keep` that fill another jar with the same cookies."""
        return [cookie.source for cookie in self._cookies.values()]

    def keep(self, set_cookie: str, request_path: str) -> None:
        pair, *attributes = set_cookie.split(";")
        name, value = _split(pair)
        if not name or "=" not in pair or len(name) + len(value) > _LONGEST_COOKIE or _UNSENDABLE.search(pair):
            return
        now, domain, path = time.time(), self._host, ""
        by_age = by_date = None
        for attribute, setting in map(_split, attributes):
            match attribute.lower():
                case "domain" if setting:
                    domain = setting.lower().removeprefix(".")
                case "path":
                    path = setting
                case "max-age" if _WHOLE_NUMBER.fullmatch(setting):
                    by_age = now + float(setting)
                case "expires" if (date := _AiohttpJar._parse_date(setting[:100])) is not None:
                    by_date = date
        if domain != self._host and (is_ip_address(self._host) or not self._host.endswith(f".{domain}")):
            return
        if not path.startswith("/"):
            path = request_path.partition("?")[0].rpartition("/")[0] or "/"
        expires_at = next((each for each in (by_age, by_date) if each is not None), math.inf)
        key = name, domain, path
        if key in self._cookies and self._cookies[key].expires_at <= now:
            del self._cookies[key]
        self._cookies[key] = _Cookie(name, value, path, expires_at, (set_cookie, request_path))
        if len(self._cookies) > _MOST_COOKIES:
            expired = (each for each, cookie in self._cookies.items() if cookie.expires_at <= now)
            del self._cookies[next(expired, next(iter(self._cookies)))]

    def header(self, request_path: str, configured: str = "") -> str:
        """Gives the Cookie header. A kept cookie takes the place of a `configured` one of the same name."""
        path, now = request_path.partition("?")[0], time.time()
        sent = [cookie for cookie in self._cookies.values() if cookie.expires_at > now and cookie.goes_to(path)]
        sent.sort(key=lambda cookie: -len(cookie.path))
        pairs = [f"{cookie.name}={cookie.value}" for cookie in sent]
        if configured:
            taken = {"", *(cookie.name for cookie in sent)}
            pairs[:0] = [pair.strip() for pair in configured.split(";") if _split(pair)[0] not in taken]
        return "; ".join(pairs)


def _split(pair: str) -> tuple[str, str]:
    name, _, value = pair.partition("=")
    return name.strip(_BLANKS), value.strip(_BLANKS)
