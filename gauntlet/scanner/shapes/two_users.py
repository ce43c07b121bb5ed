"""A write against another user's own version of it, sharing whatever they can share: a seat, a voucher."""

from collections.abc import AsyncGenerator, Iterator

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.scanner import copies
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.site import Site
from gauntlet.scanner.walkthrough import Scenario, Step


async def propose(site: Site) -> AsyncGenerator[Scenario, None]:
    if rival := await rival_of(site, site.step):
        yield Scenario("two users", site.step, (site.step, rival), f"Two users send {site.step.operation} at once")


async def rival_of(site: Site, step: Step, only: list[Step] | None = None) -> Step | None:
    """It shares as much as it can, or `only` what those steps make."""
    if step.answer.is_a_refusal or step.signs_in or step.spends_its_account or step.user == ANONYMOUS:
        return None
    flow, ways = site.flow, [only] if only else list(_what_to_share(site.flow, step, site))
    for user in copies.other_users(flow, step) if ways else ():
        for shared in ways:
            rival = copies.remade(flow, step, user=user, shared=shared)
            if (await site.run(rival)).serves(rival):
                return rival
    return None


def _what_to_share(flow: Dataflow, step: Step, site: Site) -> Iterator[list[Step]]:
    """Gives the steps that make it, the most first. Its own user's other steps are then made anew by the rival."""
    makers = [giver for name in flow.surroundings(step) if (giver := flow.giver(name)) and not giver.signs_in]
    makers = list(dict.fromkeys(makers))
    direct = [giver for giver in makers if set(giver.gives) & set(flow.resources(step))]
    outer = [giver for giver in makers if giver not in direct[:1]]
    others = [giver for giver in makers if giver.user != step.user or (giver.only_reads and not flow.resources(giver))]
    ways = [way for way in (makers if direct else [], outer if len(makers) > 1 else [], others) if way]
    # An older resource, such as a seeded product, is shared by its literal id.
    updates = any(change.is_an_update for change in site.rows or ())
    ways += [[]] if not ways and (updates or step.names_an_older_resource or (step.creates and not step.lets)) else []
    yield from (list(way) for way in dict.fromkeys(map(tuple, ways)))
