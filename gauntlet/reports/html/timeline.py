"""Lays a round out in time. Positions are percentages of its length."""

from dataclasses import dataclass

from gauntlet.trace.model import Exchange


@dataclass(frozen=True, slots=True)
class Bar:
    exchange: Exchange
    left: float
    width: float
    overlaps: bool


@dataclass(frozen=True, slots=True)
class Timeline:
    milliseconds: float
    lanes: dict[str, list[Bar]]
    # The left edge and width of each stretch with more than one request in flight.
    bands: list[tuple[float, float]]
    most_in_flight: int


def timeline_of(exchanges: list[Exchange]) -> Timeline | None:
    if not exchanges:
        return None
    flights = [(each.sent_ns, max(each.sent_ns + 1, each.finished_ns)) for each in exchanges]
    start = min(sent for sent, _ in flights)
    span = max(ended for _, ended in flights) - start

    def place(first: int, last: int) -> tuple[float, float]:
        return round(100 * (first - start) / span, 2), round(100 * (last - first) / span, 2)

    stretches, in_flight, most, opened = [], 0, 0, 0
    for moment, change in sorted(event for sent, ended in flights for event in ((sent, 1), (ended, -1))):
        in_flight += change
        most = max(most, in_flight)
        if (in_flight, change) == (2, 1):
            opened = moment
        elif (in_flight, change) == (1, -1):
            stretches.append((opened, moment))
    lanes: dict[str, list[Bar]] = {}
    for exchange, (sent, ended) in zip(exchanges, flights, strict=True):
        overlaps = any(sent < last and first < ended for first, last in stretches)
        lanes.setdefault(exchange.user, []).append(Bar(exchange, *place(sent, ended), overlaps))
    return Timeline(span / 1e6, lanes, [place(*each) for each in stretches], most)
