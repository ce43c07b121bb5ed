"""How names, values and Markdown are put on the page."""

import json
from typing import Any

from markdown_it import MarkdownIt

from gauntlet.chaos.relay.wire import Json

# No raw HTML, no links and no images: the text may come from any tool.
_MARKDOWN = MarkdownIt("zero").enable(["list", "emphasis", "backticks", "heading", "fence", "newline", "escape"])
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def as_html(markdown: Any) -> str:
    return str(_MARKDOWN.render(markdown)) if isinstance(markdown, str) else ""


def as_json(value: Any) -> str:
    return _COMPACT.encode(value)


def as_exact_json(value: Any) -> str:
    return as_written(as_json(value))


def as_written(text: Any) -> str:
    """With an escape for each character that is invisible, or turns the text around it."""
    shown = text if isinstance(text, str) else ""
    return "".join(each if each.isprintable() or each in "\n\t" else json.dumps(each)[1:-1] for each in shown)


def words(name: Any) -> str:
    return str(name).replace("_", " ")


def lapse_of(question: Json) -> str:
    return f"Nobody decided on {question['tool']} in time, so it was not executed."
