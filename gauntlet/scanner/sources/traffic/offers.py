"""The values that an answer offers to later requests, each with the selector that finds it again."""

import itertools
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gauntlet.plan.fields import TOKEN
from gauntlet.plan.selectors import compile_selector
from gauntlet.scanner.differences import is_a_plain_key, json_path
from gauntlet.scanner.lexicon import IDS, KEYS, NAMES, ONESELF, WRAPPERS
from gauntlet.scanner.sources.traffic.calls import ID_LIKE, Place, RecordedCall
from gauntlet.scanner.words import is_against_forgery, last_stem, stems, without_key
from gauntlet.trace.forms import MOMENT
from gauntlet.trace.logins import is_a_password_name

_UNGUESSABLE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}|\S{20,}|\d{9,}|.+@.+")
URL = re.compile(r"(https?://[^/\s]+)?/\S*")
_TAG = re.compile(r"<(?:input|meta)\b[^>]{0,2000}>")
_ATTRIBUTE = re.compile(r"""\b(name|value|content)=(["'])(.*?)\2""")
_LINK = re.compile(r"/([A-Za-z][\w-]*)/(\d+|[0-9a-f-]{32,36})\b")
_END_OF_A_ROW = re.compile(r"</(?:tr|li|article)>")
_DEEPEST, _MOST_ROWS, _MOST_OFFERS, _NEAR = 8, 100, 400, 400
# In a selector, it stands for the name beside which the value is found.
BESIDE = "\0"


@dataclass(frozen=True, slots=True, eq=False)
class Offer:
    call: RecordedCall
    value: Any
    name: str
    # Into its answer. None if the call made the value up, and sent it at `place`.
    selector: str | None
    place: Place | None = None
    # The name around it in the answer, such as `order`, and the object that has it.
    within: str = ""
    row: Mapping[str, Any] | None = None
    is_listed: bool = False
    # The made-up name by which its row is found.
    beside: "Offer | None" = None

    @property
    def is_a_key(self) -> bool:
        return self.selector is None or last_stem(self.name) in KEYS | NAMES | {"email"}

    @property
    def is_part_of_a_url(self) -> bool:
        return " | regex:/" in (self.selector or "")

    @property
    def about(self) -> str:
        """Gives the noun in its own name, as `owner` is in owner_id."""
        return without_key(self.name) if last_stem(self.name) not in NAMES - KEYS else ""

    @property
    def nouns(self) -> set[str]:
        """Gives the words for what it names. A sign-up and /me are about a user, whatever their paths say."""
        has_a_password = any(is_a_password_name(slot.name) for slot in self.call.slots)
        is_a_user = not (self.about or self.within) and (has_a_password or self.call.last_name in ONESELF)
        return {*stems(self.about or self.within or self.call.topic), *(["user"] if is_a_user else [])}


def is_unguessable(value: Any) -> bool:
    return bool(_UNGUESSABLE.fullmatch(text := str(value))) and not MOMENT.match(text)


def offers_of(call: RecordedCall, wanted: Container[str], names: Mapping[str, Offer]) -> list[Offer]:
    """Gives only values that some request sends. `names` are those that earlier calls made up."""
    body = call.response.body
    found = _in_a_page(call, names) if isinstance(body, str) else _in_json(call, body, "", "", names, None, 0)
    if type(body) in (str, int) and not call.only_reads and ID_LIKE.fullmatch(str(body)):
        found = iter([Offer(call, body, "id", "$")])
    offers = itertools.chain(found if call.is_served else (), _in_headers(call))
    return list(itertools.islice((offer for offer in offers if str(offer.value) in wanted), _MOST_OFFERS))


def _in_json(
    call: RecordedCall, value: Any, path: str, within: str, names: Mapping[str, Offer], beside: Offer | None, depth: int
) -> Iterator[Offer]:
    if depth > _DEEPEST:
        return
    if isinstance(value, list):
        for index, item in enumerate(value[:_MOST_ROWS]):
            if not isinstance(item, dict | list):
                yield from _of_a_field(call, item, within, _joined(path, index), "", None, beside)
                continue
            field = None if beside or not call.only_reads else _named_field(item, names)
            row = f"{json_path(path)}[?@['{field}']=='{BESIDE}']" if field else _joined(path, index)
            named = names[item[field]] if field and isinstance(item, dict) else beside
            yield from _in_json(call, item, row, within, names, named, depth + 1)
        return
    for key, item in value.items() if isinstance(value, dict) else ():
        if is_a_plain_key(key) and not isinstance(item, dict | list):
            yield from _of_a_field(call, item, key, _joined(path, key), within, value, beside)
    for key, item in value.items() if isinstance(value, dict) else ():
        if is_a_plain_key(key) and isinstance(item, dict | list):
            is_wrapping = key in WRAPPERS or (call.graphql is not None and path == "data")
            yield from _in_json(
                call, item, _joined(path, key), within if is_wrapping else key, names, beside, depth + 1
            )


def _named_field(row: Any, names: Mapping[str, Offer]) -> str | None:
    fields = row.items() if isinstance(row, dict) else ()
    return next(
        (key for key, value in fields if isinstance(value, str) and value in names and key.isidentifier()), None
    )


def _joined(path: str, key: str | int) -> str:
    if path.startswith("$"):
        return f"{path}[{key!r}]"
    return f"{path}.{key}" if path else str(key)


def _of_a_field(
    call: RecordedCall,
    value: Any,
    name: str,
    path: str,
    within: str,
    row: Mapping[str, Any] | None,
    beside: Offer | None,
) -> Iterator[Offer]:
    if type(value) not in (str, int) or value == "":
        return
    is_listed = bool(re.search(r"(^|\.)\d+(\.|$)|\[\?", path))
    yield Offer(call, value, name, path, None, within, row, is_listed, beside)
    for kind, key, pattern in _ids_in_an_address(value) if isinstance(value, str) else ():
        yield Offer(call, key, "id", f"{path} | regex:{pattern}", None, kind, row, is_listed, beside)


def _ids_in_an_address(text: str) -> Iterator[tuple[str, str, str]]:
    """Gives each part of a URL's path that may be an id, with the word before it and the pattern that finds it."""
    if not URL.fullmatch(text):
        return
    parts = re.sub(r"^https?://[^/]+", "", text).partition("?")[0].strip("/").split("/")
    for index, (kind, key) in enumerate(itertools.pairwise(parts), 2):
        if not ID_LIKE.fullmatch(kind) and (ID_LIKE.fullmatch(key) or index == len(parts)):
            yield kind, key, f"/{re.escape(kind)}/([^/?]+)"


def _in_headers(call: RecordedCall) -> Iterator[Offer]:
    for name, value in call.response.headers:
        if not TOKEN.fullmatch(name):
            continue
        if name.lower() == "set-cookie":
            key, _, crumb = (part.strip() for part in value.partition(";")[0].partition("="))
            yield from [Offer(call, crumb, key, f"cookie:{key}")] if TOKEN.fullmatch(key) and crumb else []
        elif name.lower() in ("location", "content-location"):
            for kind, key, pattern in _ids_in_an_address(value):
                if call.response.status < 300 or ID_LIKE.fullmatch(key):
                    yield Offer(call, key, "id", f"header:{name} | regex:{pattern}", within=kind)
        elif name.lower() == "etag" or is_unguessable(value.rpartition(" ")[2]):
            token = value.rpartition(" ")[2]
            yield Offer(call, token, name, f"header:{name}" if token == value else rf"header:{name} | regex:\S+$")


def _in_a_page(call: RecordedCall, names: Mapping[str, Offer]) -> Iterator[Offer]:
    page = call.response.text if call.answers_with_a_page else ""
    for tag in _TAG.findall(page):
        said = {key: (quote, text) for key, quote, text in _ATTRIBUTE.findall(tag)}
        key = "value" if "value" in said else "content"
        if "name" in said and key in said:
            (quote, name), (around, value) = said["name"], said[key]
            if is_against_forgery(name) or is_unguessable(value) or last_stem(name) in IDS:
                pattern = rf"<(?=[^>]*name={quote}{re.escape(name)}{quote})[^>]*{key}={around}([^{around}]*)"
                yield Offer(call, value, name, f"regex:{pattern}")
    # A row may show its parent's name too, and its own is the later one.
    for name, made_up in reversed(list(names.items())) if page else ():
        for selector, kind in _beside_in_a_page(page, name):
            value = compile_selector(selector.replace(BESIDE, re.escape(name))).or_missing(call.response)
            if isinstance(value, str):
                yield Offer(call, str(value), "id", selector, within=kind, is_listed=True, beside=made_up)
                break


def _beside_in_a_page(page: str, name: str) -> Iterator[tuple[str, str]]:
    """Looks for an id in a link just before the name, or else after it in the same row."""
    if (at := page.find(f">{name}<")) < 0 and (at := page.find(name)) < 0:
        return
    before = _END_OF_A_ROW.split(page[max(at - _NEAR, 0) : at])[-1]
    after = _END_OF_A_ROW.split(page[at : at + _NEAR])[0]
    for links, comes_first in ((_LINK.findall(before)[-1:], True), (_LINK.findall(after)[:1], False)):
        for kind, value in links:
            link = rf"/{kind}/(\d+)" if value.isdigit() else rf"/{kind}/([0-9a-f-]+)"
            gap = rf"(?:(?!/{kind}/|</tr>|</li>)[\s\S]){{0,{_NEAR}}}?"
            yield f"regex:{link}\\b{gap}{BESIDE}" if comes_first else f"regex:{BESIDE}{gap}{link}", kind
