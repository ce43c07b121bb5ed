"""Brings a race near a limit, so that the service has room for one racer and not for all."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.scanner.bench import Bench, Outcome
from gauntlet.scanner.differences import is_number
from gauntlet.scanner.races import COPIES, Race
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.scripts import Script, Send
from gauntlet.scanner.words import PLENTY

_OVER_HALF = PLENTY * 6 // 10
_MOST_SUPPLIES, _MOST_TO_FILL = 4, 11
_QUICK_SECONDS = 0.1
_NO_LIMIT = (401, 404, 429)


async def scarce(race: Race, bench: Bench) -> Race | None:
    """With a stock of one, or with amounts of more than half of it. Raises Stop."""
    supplies = [each for each in race.needs if _with_numbers(each.request, _lowered(1)) != each.request]
    if not supplies or await _served(race, bench) < len(_one_by_one(race)):
        return None
    for tighter in _tighter(race, supplies[-_MOST_SUPPLIES:]):
        if 0 < await _served(tighter, bench) < len(_one_by_one(tighter)):
            return replace(tighter, shape="limit", worth=10, story=f"{race.story}, near a limit")
    return None


def may_fill_up(race: Race, bench: Bench) -> bool:
    """Whether it is a create inside a new thing, and quick enough to be tried many times."""
    write = race.tested[0]
    return write.creates and bool(write.things) and bench.seconds.get(write.operation, 0) < _QUICK_SECONDS


async def filled(race: Race, bench: Bench) -> Race | None:
    """For a limit of the service's own, such as five keys for a project: all but the last go first. Raises Stop."""
    write = race.tested[0]
    sends = [Send(write, variant=each) for each in range(_MOST_TO_FILL)]
    if not 1 < (room := await _served(replace(race, lanes=sends), bench)) < _MOST_TO_FILL:
        return None
    lanes = [Send(write, variant=each) for each in (0, room, room + 1)]
    story = f"{write.operation} is sent {len(lanes)} times at once, with room for one"
    return replace(race, shape="limit", worth=10, story=story, lanes=lanes, before=sends[1:room])


def _tighter(race: Race, supplies: list[Recipe]) -> Iterator[Race]:
    def lowered(recipes: list[Recipe], stock: int) -> Race:
        return replace(race, requests={each: _with_numbers(each.request, _lowered(stock)) for each in recipes})

    yield lowered(supplies, 1)
    lanes = [
        replace(each, request=_with_numbers(each.recipe.request, lambda old: _OVER_HALF if old == 1 else old))
        for each in race.lanes
    ]
    if any(each.request != each.recipe.request for each in lanes):
        yield replace(race, lanes=lanes)
    yield from (lowered([each], 1) for each in supplies if len(supplies) > 1)
    # The owner may count as the first member.
    yield lowered(supplies, 2)


def _lowered(stock: int) -> Callable[[float], float]:
    return lambda old: stock if old == PLENTY else old


def _with_numbers(request: Written, change: Callable[[float], float]) -> Written:
    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [changed(item) for item in value]
        if value in ("1", str(PLENTY)):
            return str(change(int(value)))
        return change(value) if is_number(value) else value

    return dict(changed(request))


def _one_by_one(race: Race) -> list[Send]:
    return [replace(each, keys={}) for each in race.lanes for _ in range(COPIES if "copies" in each.keys else 1)]


async def _served(race: Race, bench: Bench) -> int:
    """How many racers are, one at a time, before one is refused. Nought if anything else goes wrong."""
    lent = await bench.lend(each for each in race.lasting if each not in race.requests)
    script = Script({} if isinstance(lent, Outcome) else lent)
    script.prepare(race.needs, race.requests)
    sends = [script.add(replace(each, keys={"require": ["2xx", "3xx"]})) for each in _one_by_one(race)]
    outcome = await bench.probe(script)
    if (refused := next((each for each in sends if each not in outcome.made), None)) is None:
        return len(sends)
    status = outcome.status(refused)
    return sends.index(refused) if status and status < 500 and status not in _NO_LIMIT else 0
