"""The values that an answer gives, each with the selector that finds it again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gauntlet.plan.fields import TOKEN
from gauntlet.plan.selectors import compile_selector
from gauntlet.scanner.differences import is_a_plain_key
from gauntlet.scanner.recipes import END_OF_LOCATION, LOCATION
from gauntlet.scanner.traffic.calls import ID_LIKE, Call, Place
from gauntlet.scanner.words import IDS, KEYS, NAMES, last_stem, noun, without_key
from gauntlet.trace.credentials import is_secret_name

_UNGUESSABLE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{16,}|\S{32,}|\d{9,}")
_A_MOMENT = re.compile(r"\d{4}-\d\d-\d\d")
_AGAINST_FORGERY = re.compile(r"(?i)[cx]srf|authenticity|verification.?token|nonce|^_token$")
_TAG = re.compile(r"<(?:input|meta)\b[^>]{0,2000}>")
_ATTRIBUTE = re.compile(r"""\b(name|value|content)=(["'])(.*?)\2""")
_DEEPEST, _MOST_GIFTS, _LONGEST = 5, 200, 4096
_MOST_REMEMBERED = 24
_WRAPPERS = ("data", "result", "payload", "node", "item")


@dataclass(frozen=True, slots=True, eq=False)
class Gift:
    call: Call
    value: str
    name: str
    # Into its answer. None if the call only sent it.
    selector: str | None
    # The names around it in the answer, such as `order`.
    within: tuple[str, ...] = ()
    # The slot that sent it; or with a `finder`, the slot whose value stands for MARKER in the selector.
    place: Place | None = None
    # The later read that showed it.
    finder: Call | None = None

    @property
    def is_a_key(self) -> bool:
        return last_stem(self.name) in KEYS | NAMES

    @property
    def kinds(self) -> list[str]:
        """The nouns for what it names, the likeliest first."""
        about = without_key(self.name) if last_stem(self.name) in KEYS else ""
        return [about] if about else [*map(noun, self.within[-1:]), self.call.topic]


class Index:
    """By value, the latest gifts."""

    def __init__(self) -> None:
        self._gifts: dict[str, list[Gift]] = {}

    def add(self, gifts: list[Gift]) -> None:
        for each in reversed(gifts):
            self._gifts[each.value] = [each, *self.get(each.value)][:_MOST_REMEMBERED]

    def get(self, value: Any) -> list[Gift]:
        return self._gifts.get(str(value), [])


def is_unguessable(value: Any) -> bool:
    return bool(_UNGUESSABLE.fullmatch(text := str(value))) and not _A_MOMENT.match(text)


def is_against_forgery(name: str) -> bool:
    return _AGAINST_FORGERY.search(name) is not None


def gifts_of(call: Call) -> list[Gift]:
    if not call.is_served:
        return list(_in_cookies(call))
    body = call.response.body
    found = _in_a_page(call) if isinstance(body, str) else _in_json(call, body, "", ())
    gifts = [each for each, _ in zip(found, range(_MOST_GIFTS), strict=False)]
    if not (gifts or call.only_reads) and type(body) in (str, int) and ID_LIKE.fullmatch(str(body)):
        gifts.append(Gift(call, str(body), "id", "$"))
    return [*gifts, *_in_headers(call), *_in_cookies(call)]


def _in_json(call: Call, value: Any, path: str, within: tuple[str, ...]) -> Iterator[Gift]:
    """A list gives nothing, unless a write answers with one row."""
    if isinstance(value, list):
        if len(value) == 1 and not call.only_reads and len(within) < _DEEPEST:
            yield from _in_json(call, value[0], f"{path}0.", within)
        return
    fields = [(key, item) for key, item in value.items() if is_a_plain_key(key)] if isinstance(value, dict) else []
    for key, item in fields:
        if type(item) in (str, int) and 0 < len(text := str(item)) <= _LONGEST:
            is_telling = last_stem(key) in KEYS | NAMES or "email" in key or is_secret_name(key)
            if is_telling or is_unguessable(text):
                yield Gift(call, text, key, path + key, within)
    for key, item in fields:
        if isinstance(item, dict | list) and len(within) < _DEEPEST:
            is_wrapping = key in _WRAPPERS or (call.graphql is not None and path == "data.")
            yield from _in_json(call, item, f"{path}{key}.", within if is_wrapping else (*within, key))


def _in_headers(call: Call) -> Iterator[Gift]:
    for name, value in call.response.headers:
        if name.lower() == "location" and not call.only_reads:
            segments = value.partition("?")[0].rstrip("/").split("/")
            if call.response.status < 300 or ID_LIKE.fullmatch(segments[-1]):
                yield Gift(call, segments[-1], "id", END_OF_LOCATION, tuple(segments[-2:-1]))
            elif len(segments) > 2 and ID_LIKE.fullmatch(segments[-2]):
                selector = rf"{LOCATION} | regex:([^/?]+)/[^/?]+/?(?:\?.*)?$"
                yield Gift(call, segments[-2], "id", selector, (segments[-3],))
        elif (is_secret_name(name) or is_against_forgery(name)) and "cookie" not in name.lower():
            token = value.rpartition(" ")[2]
            yield Gift(call, token, name, rf"header:{name} | regex:\S+$" if token != value else f"header:{name}")


def _in_cookies(call: Call) -> Iterator[Gift]:
    for header in call.response.header_values("set-cookie"):
        name, _, value = (each.strip() for each in header.partition(";")[0].partition("="))
        if value.strip('"') and TOKEN.fullmatch(name):
            yield Gift(call, value, name, f"cookie:{name}")


def _in_a_page(call: Call) -> Iterator[Gift]:
    for tag in _TAG.findall(call.response.text) if call.answers_with_a_page else ():
        said = {key: (quote, text) for key, quote, text in _ATTRIBUTE.findall(tag)}
        key = "value" if "value" in said else "content"
        if "name" in said and key in said and (is_against_forgery(said["name"][1]) or is_unguessable(said[key][1])):
            (quote, name), (around, value) = said["name"], said[key]
            pattern = rf"<(?=[^>]*name={quote}{re.escape(name)}{quote})[^>]*{key}={around}([^{around}]*)"
            yield Gift(call, value, name, f"regex:{pattern}")


def found_beside_its_name(maker: Call, read: Call, place: Place, name: str) -> Gift | None:
    """The id of a new thing, where a read shows it beside the name that its maker sent."""
    body = read.response.body
    candidates = _beside_in_a_page(body, name) if isinstance(body, str) else _beside_in_rows(body, "$", name)
    for selector, kind in candidates:
        spelt = re.escape(name) if selector.startswith("regex:") else name
        try:
            value = compile_selector(selector.replace("MARKER", spelt)).or_missing(read.response)
        except ValueError:
            continue
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(value, str | int):
            return Gift(maker, str(value), "id", selector, (kind,) if kind else (), place, read)
    return None


def _beside_in_rows(value: Any, path: str, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key in filter(is_a_plain_key, value):
            yield from _beside_in_rows(value[key], f"{path}['{key}']", name)
    for row in (each for each in value if isinstance(each, dict)) if isinstance(value, list) else ():
        named = [key for key in row if row[key] == name and is_a_plain_key(key)]
        for key in sorted(IDS & row.keys()) if named else ():
            yield f"{path}[?@['{named[0]}']=='MARKER']['{key}']", ""


_LINK = re.compile(r"/([A-Za-z][\w-]*)/(\d+|[0-9a-f-]{32,36})\b")
_END_OF_A_ROW = re.compile(r"</(?:tr|li|article)>")
_NEAR = 400


def _beside_in_a_page(page: str, name: str) -> Iterator[tuple[str, str]]:
    """In a link just before the name, or else after it in the same row."""
    if (at := page.find(f">{name}<")) < 0 and (at := page.find(name)) < 0:
        return
    before = _END_OF_A_ROW.split(page[max(at - _NEAR, 0) : at])[-1]
    after = _END_OF_A_ROW.split(page[at : at + _NEAR])[0]
    for links, comes_first in ((_LINK.findall(before)[-1:], True), (_LINK.findall(after)[:1], False)):
        for kind, value in links:
            link = rf"/{kind}/(\d+)" if value.isdigit() else rf"/{kind}/([0-9a-f-]+)"
            gap = rf"(?:(?!/{kind}/|</tr>|</li>)[\s\S]){{0,{_NEAR}}}?"
            yield f"regex:{link}\\b{gap}MARKER" if comes_first else f"regex:MARKER{gap}{link}", kind
