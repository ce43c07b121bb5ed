"""Searches a small bundled corpus, or the web through Tavily if TAVILY_API_KEY is set."""

import json
import os
import re
from pathlib import Path

from gauntlet.chaos.bundled.toolbox import Toolbox, ToolError

server = Toolbox("search")
CORPUS = Path(__file__).with_name("corpus")
_TAVILY = "https://api.tavily.com/search"


@server.tool(read_only=True)
def search(folder: Path, query: str, max_results: int = 3) -> str:
    """Searches for documents on a subject, and gives their text."""
    key = os.environ.get("TAVILY_API_KEY", "").strip()
    found = _on_the_web(query, max_results, key) if key else _in_the_corpus(query, folder)
    return "\n\n".join(found[: max(1, max_results)]) or "No documents."


def _in_the_corpus(query: str, folder: Path) -> list[str]:
    """Markdown files in the server's folder are searched too."""
    wanted = _words(query)
    texts = [
        file.read_text(encoding="utf-8", errors="replace")
        for place in (CORPUS, folder)
        for file in sorted(place.glob("*.md"))
    ]
    return sorted(
        (text.strip() for text in texts if wanted & _words(text)), key=lambda text: -len(wanted & _words(text))
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def _on_the_web(query: str, max_results: int, key: str) -> list[str]:
    import urllib.request

    request = urllib.request.Request(
        os.environ.get("TAVILY_URL") or _TAVILY,
        json.dumps({"query": query, "max_results": max_results}).encode(),
        {"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request, timeout=20) as response:
            return [
                f"# {each['title']}\n- {' '.join(each['content'].split())}" for each in json.load(response)["results"]
            ]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ToolError(f"Tavily did not answer as expected: {error}") from None
