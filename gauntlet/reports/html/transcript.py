"""The exchanges that a page shows, as text."""

from dataclasses import dataclass
from typing import Any

from gauntlet.reports.html.excerpts import in_full, text_of
from gauntlet.trace.model import Exchange

_LONGEST_REPEATED = 500


@dataclass(frozen=True, slots=True)
class Transcript:
    exchange: Exchange
    request: str
    response: str


def transcripts_of(exchanges: list[Exchange]) -> list[Transcript]:
    """A long body that comes again is referred to, or many racers would fill pages with it."""
    first_seen: dict[str, str] = {}

    def message(place: str, first_line: str, headers: list[tuple[str, str]], body: Any) -> str:
        head = "\n".join([first_line, *(f"{name}: {in_full(value)}" for name, value in headers)])
        if body is None or body == "":
            return head
        text = text_of(body)
        first = first_seen.setdefault(text, place) if len(text) > _LONGEST_REPEATED else place
        return f"{head}\n\n{in_full(body) if first == place else f'[the same body as {first}]'}"

    transcripts = []
    for number, each in enumerate(exchanges, 1):
        request = message(f"request {number}", f"{each.method} {each.path}", each.request_headers, each.request_body)
        answer = f"{each.result} {each.note or ''}".rstrip()
        if each.response:
            answer = message(f"answer {number}", answer, each.response.headers, each.response.body)
        transcripts.append(Transcript(each, request, answer))
    return transcripts
