"""Chooses how a burst is released."""

from typing import Protocol

from gauntlet.drone.barrier import Barrier, Seat, WholeRequests
from gauntlet.drone.client import Client
from gauntlet.drone.wire import Answer
from gauntlet.plan.program import Race

_APART = "one packet cannot reach several replicas"


class Release(Protocol):
    sync: str

    async def send(self, seat: Seat) -> Answer: ...
    async def release(self) -> None: ...
    def close(self) -> None: ...


async def choose_release(race: Race, seats: list[Seat], client: Client) -> Release:
    history = client.bursts
    if seats and not history.refused_http2 and _wants_single_packet(race, seats, client):
        found = _APART if client.target.others else history.no_http2 or await _single_packet(race, seats, client)
        if not isinstance(found, str):
            return found
        if race.sync == "single_packet":
            client.warnings[f"{race.label} used last_byte, not single_packet: {found}."] = None
    return (WholeRequests if race.sync == "none" else Barrier)(seats, client.cap, paced=history.had_late_racers)


def _wants_single_packet(race: Race, seats: list[Seat], client: Client) -> bool:
    needs_lines = any(seat.offset_ns or seat.read_for_s is not None or seat.hang_up_s is not None for seat in seats)
    if race.sync != "auto" or not client.target.tls or needs_lines:
        return race.sync == "single_packet"
    # One HTTP/2 connection reaches one worker, so every other burst has a connection for each racer.
    bursts, place = client.bursts.auto_bursts, race.key
    bursts[place] += 1
    return bursts[place] % 2 == 1


async def _single_packet(race: Race, seats: list[Seat], client: Client) -> Release | str:
    """The release, or why there is none."""
    from gauntlet.drone.http2 import Http2, NoHttp2
    from gauntlet.drone.single_packet import SinglePacket

    try:
        line = await Http2.connect(client.target, client.cap)
    except NoHttp2 as cause:
        client.bursts.no_http2 = str(cause)
        return str(cause)
    except OSError:
        return "no connection could be made"  # the barrier will meet the same failure, and name it
    try:
        release = SinglePacket(line, client.target, seats)
    except NoHttp2 as cause:
        line.close()
        return str(cause)
    if release.stages_bodies:
        warning = (
            f"{race.label} is too big for one packet, so only the last byte of each body was held back. "
            "A handler that does not read its body may have run early: use sync: last_byte for it."
        )
        client.warnings[warning] = None
    return release
