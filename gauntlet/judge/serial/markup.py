"""An HTML page as objects and lists, so that a nonce or a growing list in one part leaves the others comparable."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from html.parser import HTMLParser
from typing import Any

from gauntlet.plan import effort

_ROWS = frozenset({"li", "tr", "option", "article"})
_LISTS = {"ul": "li", "ol": "li", "tbody": "tr", "select": "option"}
_EMPTY = frozenset({"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track"})
# A page may leave these open, and the next of the same name closes them.
_NEVER_IN_ITSELF = frozenset({"li", "tr", "td", "th", "option", "p", "dt", "dd"})
_DEEPEST = 40


@dataclass(slots=True)
class _Element:
    tag: str
    fields: dict[str, Any]
    text: list[str] = field(default_factory=list)
    children: Counter[str] = field(default_factory=Counter)


class _HtmlParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [_Element("", {})]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        effort.check()
        if (tag in _NEVER_IN_ITSELF and self.open[-1].tag == tag) or len(self.open) > _DEEPEST:
            self.close_one()
        rows: dict[str, Any] = {_LISTS[tag]: []} if tag in _LISTS else {}
        self.open.append(_Element(tag, {f"@{name}": value for name, value in attrs} | rows))
        if tag in _EMPTY:
            self.close_one()

    def handle_endtag(self, tag: str) -> None:
        if any(each.tag == tag for each in self.open):
            while self.close_one() != tag:
                pass

    def handle_data(self, data: str) -> None:
        self.open[-1].text.append(data)

    handle_comment = unknown_decl = handle_data

    def close_one(self) -> str:
        element = self.open.pop()
        tag, parent, value = element.tag, self.open[-1], _value(element)
        parent.children[tag] += 1
        if tag in _ROWS:
            parent.fields.setdefault(tag, []).append(value)
        else:
            parent.fields[tag if parent.children[tag] == 1 else f"{tag}[{parent.children[tag]}]"] = value
        return tag


@lru_cache(maxsize=128)
def tree_of(page: str) -> Any:
    """Attributes stand under `@name`, and elements under their tag: `p`, `p[2]`. Raises Undecidable."""
    parser = _HtmlParser()
    try:
        parser.feed(page)
        parser.close()
    except AssertionError:  # its word for a declaration that it cannot read
        return page
    while len(parser.open) > 1:
        parser.close_one()
    return _value(parser.open[0])


def _value(element: _Element) -> Any:
    text = " ".join(filter(None, map(str.strip, element.text)))
    return element.fields | ({"text": text} if text else {})
