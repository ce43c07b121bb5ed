"""A race for the last place under a limit: a balance, a quota or a stock.

The write is repeated until it is refused, in large steps where it has an amount. If it cannot be repeated, or its
limit is far away, a number that it rests on is made small.
"""

import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from decimal import Decimal
from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies, literals
from gauntlet.scanner.lexicon import AMOUNTS, COUNTS, IDS, SUPPLIES
from gauntlet.scanner.shapes import two_things, two_users
from gauntlet.scanner.site import Site, is_an_amount
from gauntlet.scanner.walkthrough import Scenario, Step
from gauntlet.scanner.words import is_a_version, last_stem, stems

_MOST_REPEATS, _MOST_DOUBLINGS, _MOST_SUPPLIES, _MOST_LEFT_OVER = 26, 10, 3, 3
_LEFT_OVER_DOUBLINGS = 6


async def propose(site: Site) -> AsyncGenerator[Scenario, None]:
    step = site.step
    if step.answer.is_a_refusal or step.signs_in or step.spends_its_account or step.method == "DELETE":
        return
    story = f"Two {step.operation} are sent at once for the last place under a limit"
    if scenario := await _scarce(site, story) if _supplies(site) else None:
        yield scenario
    elif step.method == "POST" and (found := await _filled(site)):
        carries_over = site.rows is None and not site.flow.is_own(step.user) and site.flow.is_about_its_account(step)
        if carries_over and (refills := await _refills(site)):
            yield Scenario("last place", step, (step, copies.again(site.flow, step)), story, refills)
            return
        is_recorded = site.rows is not None and step.mark is not None
        yield Scenario("last place", step, found[1], story, found[0], needs_the_history=is_recorded)


async def _refills(site: Site) -> tuple[Step, ...]:
    """Uses up a given user's balance, which no round can renew, and gives the steps that earn one place again."""
    flow, step = site.flow, site.step
    if large := _halvings(site, _MOST_DOUBLINGS):
        await site.run(*(copies.again(flow, step, request=request) for request in large for _ in "ab"))
    for earlier in (one for one in flow.history(step) if one.operation != step.operation):
        refill, first, second = copies.again(flow, earlier), copies.again(flow, step), copies.again(flow, step)
        run = await site.run(refill, first, second)
        if run.serves(refill, first) and not run.serves(second):
            # The first refill pays off an overdraft, and what earlier runs have left is spent before the second.
            requests = _halvings(site, _LEFT_OVER_DOUBLINGS) or [step.request] * _MOST_LEFT_OVER
            spends = (copies.again(flow, step, request=request, is_optional=True) for request in requests)
            return refill, *spends, copies.again(flow, earlier)
    return ()


def _halvings(site: Site, count: int) -> list[Written]:
    """Gives requests whose amounts halve down to the step's own, so that a few of them use up a large balance."""
    if (amount := _amount_in(site)) is None:
        return []
    name, value = amount
    return [literals.with_field(site.step.request, name, _times(value, 2**power)) for power in reversed(range(count))]


def _amount_in(site: Site) -> tuple[str, Any] | None:
    step = site.step
    amounts = [(name, value) for name, value in literals.values_in(step.request) if _is_a_quantity(name, value)]
    if not amounts or not (site.flow.resources(step) or site.flow.is_about_its_account(step)):
        return None
    return min(amounts, key=lambda pair: COUNTS.isdisjoint(stems(pair[0])))


async def _filled(site: Site) -> tuple[tuple[Step, ...], tuple[Step, ...]] | None:
    """Gives the repeats that leave one place, and two racers for it."""
    step, request = site.step, await _largest(site)
    repeats = [copies.again(site.flow, step, request=request) for _ in range(_MOST_REPEATS)]
    run = await site.run(*repeats, stops=True)
    count = sum(1 for _ in itertools.takewhile(run.serves, repeats))
    refusal = run.response(repeats[count]) if count < len(repeats) else None
    # With one place and the same request, it is the duplicate's race.
    if refusal is None or refusal.status == 429 or count < (1 if request != step.request else 2):
        return None
    return tuple(repeats[: count - 1]), (repeats[count - 1], repeats[count])


async def _largest(site: Site) -> Written:
    """Gives the request with about the largest amount that is served. A user's own large balance is spared."""
    if (amount := _amount_in(site)) is None:
        return site.step.request
    step, (name, value) = site.step, amount
    low, high = 0, _MOST_DOUBLINGS + 1
    doublings = _MOST_DOUBLINGS
    while high - low > 1:
        is_served = await site.works(
            copies.again(site.flow, step, request=literals.with_field(step.request, name, _times(value, 2**doublings)))
        )
        low, high = (doublings, high) if is_served else (low, doublings)
        doublings = (low + high) // 2
    if low == 0 or (low == _MOST_DOUBLINGS and site.flow.is_about_its_account(step)):
        return step.request
    return literals.with_field(step.request, name, _times(value, 2**low))


async def _scarce(site: Site, story: str) -> Scenario | None:
    flow, step = site.flow, site.step
    for maker, name, value in _supplies(site):
        for least in _small(site, value):
            first = copies.remade(
                flow, step, [maker], requests={maker: literals.with_field(maker.request, name, least)}
            )
            if not await site.works(first):
                continue
            async for rival in _rivals(site, first, maker):
                run = await site.run(first, rival)
                if run.serves(first) and run.response(rival) and not run.serves(rival):
                    return Scenario("last place", step, (first, rival), story)
            break
    return None


async def _rivals(site: Site, first: Step, maker: Step) -> AsyncIterator[Step]:
    """Gives those that work alone. The same user's own may be refused for another reason than the limit."""
    scarce = [step for step in site.flow.slice([first]) if step.root is maker.root]
    # A rival who shares more than the scarce resource may be served only for want of a check of ownership.
    for shared in (scarce, None) if scarce else (None,):
        if rival := await two_users.rival_of(site, first, shared):
            yield rival
    if (rival := two_things.sibling_of(site, first)) and await site.works(rival):
        yield rival
    # A write that cannot be repeated at all says nothing of this limit when it is refused.
    if await site.works(site.step, copies.again(site.flow, site.step)):
        yield copies.again(site.flow, first)


def _supplies(site: Site) -> list[tuple[Step, str, Any]]:
    """Gives the numbers that the steps before it set when they made its resources, the likeliest limits first."""
    makers = dict.fromkeys(giver for name in site.flow.surroundings(site.step) if (giver := site.flow.giver(name)))
    found = [
        (maker, name, value)
        for maker in makers
        for name, value in (literals.values_in(maker.request) if maker.creates else ())
        if _is_a_quantity(name, value)
        and (not SUPPLIES.isdisjoint(stems(name)) or (type(value) is int and AMOUNTS.isdisjoint(stems(name))))
    ]
    return sorted(found, key=lambda one: SUPPLIES.isdisjoint(stems(one[1])))[:_MOST_SUPPLIES]


def _small(site: Site, supply: Any) -> Iterator[Any]:
    """Gives one, and then each amount that the step or a write before it takes."""
    steps = [site.step, *reversed(site.flow.slice([site.step], guesses=True))]
    taken = (
        value
        for step in steps
        if step is site.step or not step.creates
        for name, value in literals.values_in(step.request)
        if _is_a_quantity(name, value)
    )
    sizes = dict.fromkeys([Decimal(1), *(Decimal(str(value)) for value in taken)])
    yield from (_times(supply, size / Decimal(str(supply))) for size in itertools.islice(sizes, 3))


def _is_a_quantity(name: str, value: Any) -> bool:
    is_plain = is_an_amount(value) and not names_in(value) and 0 < Decimal(str(value)) < 10**8
    return is_plain and last_stem(name) not in IDS and not is_a_version(name)


def _times(value: Any, factor: Decimal | int) -> Any:
    product = (Decimal(str(value)) * factor).quantize(Decimal(str(value)))
    return type(value)(product)
