"""Lays a round out in time. Positions are percentages of its length."""

from collections.abc import Collection
from dataclasses import dataclass

from gauntlet.reports.html.charts import time_labels
from gauntlet.reports.html.excerpts import excerpt, text_of
from gauntlet.reports.html.loads import RoundLoad
from gauntlet.trace.model import Exchange, Round

_LONGEST_BODY = 120
_LONGEST_REPEATED = 80
_Flight = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Bar:
    left: float
    width: float
    # Its place among the exchanges that the page shows, from 1.
    number: int
    exchange: Exchange
    # Racers often differ in nothing else.
    body: str
    # The number of an earlier bar with the same request, if that is long to write out again.
    repeats: int | None
    overlaps: bool


@dataclass(frozen=True, slots=True)
class LoadBar:
    left: float
    width: float
    load: RoundLoad


@dataclass(frozen=True, slots=True)
class Timeline:
    labels: list[str]
    # In the order in which they began.
    rows: list[Bar | LoadBar]
    # The left edge and width of each stretch with more than one request in flight.
    bands: list[tuple[float, float]]
    most_in_flight: int
    left_out: int


def timeline_of(record: Round, shown: list[Exchange], loads: Collection[RoundLoad]) -> Timeline | None:
    """A load is one row, since its few stored exchanges would misrepresent it. Overlap counts unshown requests too."""
    loaded = {("steps", each.load.step_index) for each in loads}
    flights = {
        id(each): (each.sent_ns, max(each.sent_ns + 1, each.finished_ns))
        for each in record.exchanges
        if each.phase != "cleanup" and (each.phase, each.step_index) not in loaded
    }
    moments = [moment for flight in (*flights.values(), *(each.flight for each in loads)) for moment in flight]
    if not moments:
        return None
    start, span = min(moments), max(moments) - min(moments)

    def place(first: int, last: int) -> tuple[float, float]:
        return round(100 * (first - start) / span, 2), round(100 * (last - first) / span, 2)

    stretches, most = _overlaps(flights.values())
    requests = [(each.label, "" if each.request_body is None else text_of(each.request_body)) for each in shown]
    numbers: dict[tuple[str, str], int] = {}
    bars = []
    for number, (each, (label, text)) in enumerate(zip(shown, requests, strict=True), 1):
        if id(each) in flights:
            sent, ended = flights[id(each)]
            overlaps = any(sent < last and first < ended for first, last in stretches)
            body = excerpt(text, (other for name, other in requests if name == label), _LONGEST_BODY)
            earliest = numbers.setdefault((label, text), number)
            repeats = earliest if earliest != number and len(label + body) > _LONGEST_REPEATED else None
            bars.append(Bar(*place(sent, ended), number, each, body, repeats, overlaps))
    rows: list[Bar | LoadBar] = [*bars, *(LoadBar(*place(*each.flight), each) for each in loads)]
    rows.sort(key=lambda row: row.left)
    return Timeline(time_labels(span), rows, [place(*each) for each in stretches], most, len(flights) - len(bars))


def _overlaps(flights: Collection[_Flight]) -> tuple[list[_Flight], int]:
    """The stretches with several requests in flight, and the most that were at once."""
    stretches, in_flight, most, opened = [], 0, 0, 0
    for moment, change in sorted(event for sent, ended in flights for event in ((sent, 1), (ended, -1))):
        in_flight += change
        most = max(most, in_flight)
        if (in_flight, change) == (2, 1):
            opened = moment
        elif (in_flight, change) == (1, -1):
            stretches.append((opened, moment))
    return stretches, most
