"""The features of one service and its plan, drawn from a seed."""

from dataclasses import dataclass, fields
from random import Random

GRAVEST_FIRST = ("wrong_state", "extra_success", "wrong_read", "no_answer", "missing_success", "server_error")
FLAWS = ("read_refused", "reads_elsewhere", "racers_refused")
NOISES = (
    *("text_clock", "seconds_clock", "millis_clock", "float_clock", "cached_total", "took", "random_id", "serial_id"),
    *("opened_total", "writes_total", "views_total", "recent_list", "random_row", "row_clock", "row_id", "throttle"),
)
_ALWAYS_SERVED = ("counter", "balance", "set", "list", "sequence")
_SERVED_ONCE = ("balance", "names", "token")


@dataclass(frozen=True)
class Example:
    seed: int
    state: str
    # Whether the state lets only one racer succeed.
    scarce: bool
    looks_like: str
    freshness: str
    # "lock", "409", "graphql" or, with a planted anomaly, None.
    guard: str | None
    anomaly: str | None
    # What is wrong with the plan.
    flaw: str | None
    needs_offsets: bool
    hit_rate: float
    writers: int
    copies: bool
    reader: bool
    reads_before: bool
    reads_after: bool
    requires_read: bool
    background_ms: int
    waits: bool
    html: bool
    paged: bool
    noises: tuple[str, ...]
    work_ms: int
    rounds: int

    def describe(self):
        values = {each.name: getattr(self, each.name) for each in fields(self)} | {"noises": ",".join(self.noises)}
        return " ".join(
            name if value is True else f"{name}={value}" for name, value in values.items() if value or name == "seed"
        )

    def dice(self, purpose):
        """Each purpose has its own stream, so that one more draw here changes nothing there."""
        return Random(f"{self.seed}/{purpose}")


def example_for(seed):
    dice = Random(seed)

    def chance(share):
        return dice.random() < share

    flaw = dice.choice(FLAWS) if chance(0.08) else None
    anomaly = "wrong_state" if flaw else dice.choices((None, *GRAVEST_FIRST), (48, 26, 7, 7, 4, 4, 4))[0]
    scarce = anomaly == "extra_success" or (not flaw and anomaly != "missing_success" and chance(0.25))
    state = dice.choice(_SERVED_ONCE if scarce else _ALWAYS_SERVED)
    can_carry_over = not scarce or state == "names"
    freshness = dice.choice(("unique", "random_id", "serial_id", "reset", *["shared"] * 2 * can_carry_over))

    can_defer = not scarce and not flaw and state != "sequence" and anomaly in (None, "wrong_state")
    background_ms = dice.choice((5, 20, 60, 150, 400)) if can_defer and chance(0.3) else 0
    needs_offsets = anomaly not in (None, "wrong_read") and not flaw and not background_ms and chance(0.15)
    reader = anomaly == "wrong_read" or (not flaw and not needs_offsets and chance(0.15))
    writers = dice.choice((1, 2) if anomaly == "wrong_read" else (2,) if reader else (2, 2, 3))
    answers_tell = anomaly in (None, "extra_success") if scarce else state == "sequence" and not flaw

    noises = set(dice.sample(NOISES, dice.choice((0, 1, 2, 2, 3, 4, 6))))
    if needs_offsets:
        noises.discard("throttle")  # it could turn away the only racer that meets the window
    if flaw or anomaly not in (None, "wrong_state"):
        noises.discard("writes_total")  # it would be a second view of the state
    return Example(
        seed=seed,
        state=state,
        scarce=scarce,
        looks_like=dice.choice(_appearances(state)),
        freshness=freshness,
        guard=None if anomaly else dice.choice(("lock", "lock", "409", "graphql")),
        anomaly=anomaly,
        flaw=flaw,
        needs_offsets=needs_offsets,
        hit_rate=1 if needs_offsets else dice.choice((0.1, 0.3, 0.7, 1)),
        writers=writers,
        copies=writers > 1 and chance(0.5),
        reader=reader,
        reads_before=chance(0.5 if freshness == "shared" else 0.15),
        reads_after=not (answers_tell and chance(0.2)),
        requires_read=chance(0.4),
        background_ms=background_ms,
        waits=bool(background_ms) and (anomaly is not None or chance(0.5)),
        html=chance(0.2),
        paged=state in ("list", "sequence", "names") and freshness == "shared" and chance(0.6),
        noises=tuple(sorted(noises)),
        work_ms=dice.choice((10, 20, 40)),
        rounds=20 if needs_offsets else dice.choice((10, 12, 20)),
    )


def _appearances(state):
    return {
        "counter": ("integer", "integer", "epoch", "decimal", "date"),
        "balance": ("integer", "decimal"),
        "sequence": ("integer", "text"),
    }.get(state, ("plain",))
