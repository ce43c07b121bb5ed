"""A write against any other that works in its state, on its own resources, if their effects meet."""

from collections.abc import AsyncGenerator, Iterator

from gauntlet.scanner import copies
from gauntlet.scanner.site import Site, choices_of
from gauntlet.scanner.walkthrough import Scenario, Step

_MOST_RIVALS, _MOST_SENDERS = 12, 3


async def propose(site: Site) -> AsyncGenerator[Scenario, None]:
    step = site.step
    if step.answer.is_a_refusal or step.signs_in:
        return
    ranked = [(await _likelihood(site, other), other) for other in site.others if _may_be_a_rival(site, other)]
    for likelihood, other in sorted(ranked, key=lambda pair: -pair[0])[:_MOST_RIVALS]:
        if likelihood <= 0 or _name(other.step) in site.rivals or _name(step) in other.rivals:
            continue
        for rival in _versions(site, other.step):
            if await site.works(rival):
                site.rivals.add(_name(other.step))
                for sibling in (one for one in site.others if _name(one.step) == _name(step)):
                    sibling.rivals.add(_name(other.step))
                is_alike = step.operation == rival.operation
                both = (
                    f"Two {step.operation} with different values"
                    if is_alike
                    else f"{step.operation} and {rival.operation}"
                )
                yield Scenario("pair", step, (step, rival), f"{both} are sent at once")
                break


def _name(step: Step) -> str:
    return f"{step.operation} {choices_of(step)}"


def _may_be_a_rival(site: Site, other: Site) -> bool:
    step = other.step
    return _name(step) != _name(site.step) and not (
        step.answer.is_a_refusal or step.signs_in or (step.spends_its_account and not site.step.spends_its_account)
    )


async def _likelihood(site: Site, other: Site) -> float:
    """Is highest for two changes of one status, and for a delete beside a use of the same resource."""
    flow, ours, theirs = site.flow, await site.changes(), await other.changes()
    kinds = [[flow.kind_of(name) for name in flow.resources(one.step)] for one in (site, other)]
    for first, second in ((0, 1), (1, 0)):
        if (site, other)[first].step.method == "DELETE" and kinds[first][:1] and kinds[first][0] in kinds[second]:
            return 3
    common = ours.keys() & theirs.keys()
    is_one_subject = bool(kinds[0]) and kinds[0][:1] == kinds[1][:1]
    if any(not ours[place] and place[1] and not _is_a_list(site, place) for place in common) and (
        is_one_subject or not kinds[0]
    ):
        return 4
    # A status of a resource may forbid what the other does in it.
    for closing, (theirs_of, user) in ((site, (kinds[0], kinds[1])), (other, (kinds[1], kinds[0]))):
        sets_a_status = (
            not closing.step.creates and closing.step.method == "POST" and not all((await closing.changes()).values())
        )
        if sets_a_status and theirs_of[:1] and theirs_of[0] in user:
            return 2.5
    if site.is_broken or other.is_broken:
        return 0
    if any(ours[place] for place in common):
        return 2
    tables = {place[0] for place in ours} & {place[0] for place in theirs}
    if site.step.creates and other.step.creates:
        return 0.5 * bool(common and site.rows is not None)
    return 1.5 if tables and (is_one_subject or not kinds[0]) else 0.5 * bool(tables and site.rows is not None)


def _is_a_list(site: Site, place: tuple[str, str]) -> bool:
    return site.rows is None and site.step.creates


def _versions(site: Site, model: Step) -> Iterator[Step]:
    """Gives it as each user could send it who has its sender's role and a part in the site's resources."""
    flow, step = site.flow, site.step
    involved = dict.fromkeys([step.user, *(one.user for one in reversed(flow.slice([step], guesses=True)))])
    users = [user for user in involved if flow.users[user].role == flow.users[model.user].role]
    is_there = all(one.number < step.number for one in flow.users[model.user].steps)
    users = sorted(users, key=lambda user: user != model.user) or [model.user] * is_there
    for user in users[:_MOST_SENDERS]:
        for fresh in (True, False) if any(let.is_new for let in model.lets.values()) else (True,):
            if rival := copies.moved(flow, model, step, user, fresh=fresh):
                yield rival
