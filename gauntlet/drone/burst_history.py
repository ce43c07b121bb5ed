"""What the bursts so far have shown of the service, for those that follow."""

from collections import Counter
from dataclasses import dataclass, field

from gauntlet.plan.program import Phase


@dataclass(slots=True)
class BurstHistory:
    # Why HTTP/2 is not worth trying again.
    no_http2: str | None = None
    # The service speaks HTTP/2, but turned a request away. A warning has said so.
    refused_http2: bool = False
    # Racers connected too late, as they do when they overflow a short listen queue.
    had_late_racers: bool = False
    # By phase and step: the seconds that each racer took when all last started together.
    durations: dict[tuple[Phase, int], list[float]] = field(default_factory=dict)
    # By phase and step: the bursts for which `sync: auto` had a choice.
    auto_bursts: Counter[tuple[Phase, int]] = field(default_factory=Counter)
