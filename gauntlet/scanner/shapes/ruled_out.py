"""A write against a request that the walkthrough shows to be refused once that write is done.

A test of a limit or of a rule has both sides of it: the last booking and the one too many, or a cancellation and a
payment. If the refused request works before the write, then only one of the two may be served.
"""

from collections.abc import AsyncGenerator
from dataclasses import replace

from gauntlet.scanner import copies
from gauntlet.scanner.site import Site
from gauntlet.scanner.walkthrough import Scenario, Step


async def propose(site: Site) -> AsyncGenerator[Scenario, None]:
    step = site.step
    for refused, example in site.rules_out:
        if await site.state.reach(refused) or not await site.works(rival := _in_time(site, refused, example)):
            continue
        shape = "last place" if rival.operation == step.operation else "pair"
        both = f"Two {step.operation}" if shape == "last place" else f"{step.operation} and {rival.operation}"
        story = f"{both} are sent at once, where your tests have the second refused after the first"
        yield Scenario(shape, step, (step, rival), story, needs_the_history=True)


def _in_time(site: Site, refused: Step, example: Step) -> Step:
    """Gives the request as one that is to be served, with its own copy of all that came after the site's step."""
    flow, names, users = site.flow, copies.Names(), dict[str, str]()
    later = [one for one in flow.slice([refused], learnt=False) if one.number > site.step.number]
    for user in dict.fromkeys(one.user for one in later if one.signs_in):
        users[user] = copies.new_account(flow, flow.users[user])
        names |= copies.account_names(flow, user, users[user])
    for one in (one for one in later if not one.signs_in):
        copies.copy(flow, one, names, users.get(one.user), like=one)
    served = replace(refused, answer=example.answer, creates=example.creates, follow=example.follow, model=example)
    return copies.copy(flow, served, names, users.get(refused.user), like=site.step)
