"""Which repeats of a write a server does not carry out again."""

from collections.abc import Iterator

from gauntlet.chaos import values
from gauntlet.chaos.check.runs import Finding, Run, using
from gauntlet.chaos.modes.duplicate_call import ids_in, is_recognised, says_already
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


def unproved_repeats(tool: str, run: Run, controls: list[Run]) -> Iterator[Finding]:
    """A server that ignores an idempotency key may answer as one that honours it."""
    counted, writes = effective(tool, run), using(tool, run.writes)
    if run.is_verified or len(writes) <= max(len(using(tool, each.writes)) for each in controls):
        return
    usual_answers = _answered_in(controls)
    for repeat in (each for each in writes if each not in counted and not each["idempotent"]):
        key = values.idempotency_key(repeat["input"])
        first = next(each for each in writes if values.idempotency_key(each["input"]) == key)
        if not _shows_that_it_knew(first, repeat, usual_answers):
            text = f"{tool} came again with its idempotency key, and no answer shows that it ran once. Add --verify"
            yield Finding(f"unproved {tool}", text, [first, repeat], is_damage=False)


def may_have_been_known(tool: str, run: Run, controls: list[Run]) -> bool:
    """Whether each write too many had an earlier one's answer, and shares with it what may be a key by any name."""
    writes = effective(tool, run)
    if (too_many := len(writes) - max(len(effective(tool, each)) for each in controls)) <= 0:
        return False
    usual, usual_answers = _spelt_in([each["input"] for one in controls for each in one.writes]), _answered_in(controls)

    def is_known(first: Json, repeat: Json) -> bool:
        key = values.idempotency_key(first["input"])
        shared = set(values.strings_in(first["input"])) & set(values.strings_in(repeat["input"]))
        shares_a_key = key == values.idempotency_key(repeat["input"]) and bool(key or _spelt_in(list(shared)) - usual)
        return shares_a_key and _shows_that_it_knew(first, repeat, usual_answers)

    return too_many <= sum(any(is_known(each, one) for each in writes[:index]) for index, one in enumerate(writes))


def _spelt_in(value: object) -> set[str]:
    return set(map(values.spelt, values.strings_in(value)))


def _answered_in(controls: list[Run]) -> set[str]:
    return values.marks_in([each.get("output") for one in controls for each in one.executions])


def _shows_that_it_knew(first: Json, repeat: Json, usual_answers: set[str]) -> bool:
    """It says so, or gives the id of the first write again. An account's id, say, would be the same in any case."""
    answer, second = str(first.get("output", "")), str(repeat.get("output", ""))
    ids, sent = ids_in(answer), values.marks_in(first["input"])
    own = {mark for name, mark in ids if mark not in sent and (name == "id" or mark not in usual_answers)}
    return says_already(answer, second) or (bool(own) and ids == ids_in(second))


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
