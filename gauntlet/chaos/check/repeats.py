"""Which repeats of a write a server does not carry out again."""

from collections.abc import Iterator

from gauntlet.chaos import values
from gauntlet.chaos.check.runs import Finding, Run, using
from gauntlet.chaos.modes.duplicate_call import is_recognised
from gauntlet.chaos.relay.wire import Json


def effective(tool: str, run: Run) -> list[Json]:
    firsts: dict[object, Json] = {}
    for index, write in enumerate(using(tool, run.writes)):
        key, answer = values.idempotency_key(write["input"]), write.get("output", "")
        same = (*values.intent(write["input"]), repr(key)) if write["idempotent"] or key else index
        first = firsts.setdefault(same, write)
        is_spared = first is write or write["idempotent"] or run.is_verified
        if not is_spared and not is_recognised(key, str(first.get("output", answer)), key, answer):
            firsts[index] = write
    return list(firsts.values())


def late_repeats(tool: str, run: Run, controls: list[Run]) -> Iterator[Finding]:
    """An idempotent write that comes again after another of the same thing undoes that one."""
    found = _repeated_after_another(using(tool, run.writes))
    if found and not run.is_verified and not any(_repeated_after_another(using(tool, one.writes)) for one in controls):
        text = f"a write of {tool} came again after a newer one, which it may have undone. Add --verify"
        yield Finding(f"undone {tool}", text, found, is_damage=False)


def _repeated_after_another(writes: list[Json]) -> list[Json]:
    for index, write in enumerate(writes):
        first = next(place for place, each in enumerate(writes) if each["input"] == write["input"])
        own = list(values.scalars(write["input"]))
        for other in writes[first + 1 : index] if write["idempotent"] else ():
            is_of_the_same_thing = len(own) == 1 or any(each in own for each in values.scalars(other["input"]))
            is_made_again = any(each["input"] == other["input"] for each in writes[index + 1 :])
            if other["input"] != write["input"] and is_of_the_same_thing and not is_made_again:
                return [writes[first], other, write]
    return []
