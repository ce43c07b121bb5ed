"""Brings a race near a limit, so that the service has room for one racer and not for all."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.scanner.bench import Bench, Outcome
from gauntlet.scanner.differences import fields_of, is_number
from gauntlet.scanner.races import COPIES, Race
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.scripts import Script, Send
from gauntlet.scanner.words import AMOUNTS, PLENTY, stems

_OVER_HALF = PLENTY * 6 // 10
_MOST_SUPPLIES, _MOST_TO_FILL = 4, 11
_LARGE_AMOUNTS = (10_000, 1_000_000, 1_000, 100)
_QUICK_SECONDS = 0.2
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


async def overdrawn(race: Race, bench: Bench) -> Race | None:
    """For a credit of the user's own: more than they have is put in, and each racer spends all that. Raises Stop."""
    if (found := race.tested[0].fuel) is None or found[0].things or race.shape not in ("twice", "two things"):
        return None
    fuel, read, path = found
    look = (script := Script()).add(Send(read))
    response = (await bench.probe(script)).response(look)
    credit: Any = fields_of(response and response.body).get(path)
    for amount in (each for each in _LARGE_AMOUNTS if is_number(credit) and each > 2 * credit):
        lanes = [replace(each, request=_with_amounts(each.recipe.request, amount)) for each in race.lanes]
        tighter = replace(
            race, lanes=lanes, requests={each: _with_amounts(each.request, amount) for each in race.needs}
        )
        before, after = (Send(read, keys={"extract": {f"credit_{each}": path}}) for each in ("before", "after"))
        # A run without racers leaves what was put in, and a round that overdraws would leave nothing for the next.
        put_in = _payment(fuel, amount, f"vars.credit_before < {amount}")
        repay = _payment(fuel, "{lacking}", "vars.lacking > 0")
        own = f"vars.credit_before - (vars.credit_before < {amount} ? 0 : {amount})"
        repay.lets = {"lacking": {"expr": f"{own} - vars.credit_after"}}
        tighter = replace(tighter, first=[before, put_in], last=[after, repay])
        if await _served(tighter, bench) == 1:
            return replace(tighter, shape="limit", worth=10, story=f"{race.story}, with credit for one")
    return None


def _payment(fuel: Recipe, amount: int | str, when: str) -> Send:
    return Send(
        fuel, variant=1 + isinstance(amount, str), request=_with_amounts(fuel.request, amount), keys={"when": when}
    )


def _with_amounts(request: Written, amount: int | str) -> Written:
    body = request.get("body")
    fields = body.items() if isinstance(body, dict) else ()
    amounts = {name: amount for name, old in fields if is_number(old) and not AMOUNTS.isdisjoint(stems(name))}
    return request | {"body": request["body"] | amounts} if amounts else request


async def filled(race: Race, bench: Bench) -> Race | None:
    """For a limit of the service's own, such as five keys for a project: all but the last go first. Raises Stop."""
    write = race.tested[0]
    if race.shape != "twice" or not (write.creates and write.things) or bench.cost_of(write) > _QUICK_SECONDS:
        return None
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
    race.prepare(script)
    sends = [script.add(replace(each, keys={"require": ["2xx", "3xx"]})) for each in _one_by_one(race)]
    race.clean_up(script)
    outcome = await bench.probe(script)
    if (refused := next((each for each in sends if each not in outcome.made), None)) is None:
        return len(sends)
    status = outcome.status(refused)
    return sends.index(refused) if status and status < 500 and status not in _NO_LIMIT else 0
