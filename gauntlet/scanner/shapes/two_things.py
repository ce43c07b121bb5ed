"""A write against itself on a sibling, where both may draw on the resource around them."""

from collections.abc import AsyncGenerator

from gauntlet.scanner import copies
from gauntlet.scanner.site import Site
from gauntlet.scanner.walkthrough import Scenario, Step


async def propose(site: Site) -> AsyncGenerator[Scenario, None]:
    step = site.step
    if not (await _reaches_beyond_its_subject(site) and (rival := sibling_of(site, step))):
        return
    run = await site.run(rival, step)
    # What was made twice may be one thing, as two items of one product are in a cart.
    subjects = {str(run.values.get(site.flow.subject(one) or "")) for one in (step, rival)}
    if run.serves(rival) and len(subjects) == 2:
        story = f"{site.step.operation} is sent for two things at once"
        yield Scenario("two things", site.step, (site.step, rival), story)


def sibling_of(site: Site, step: Step) -> Step | None:
    subject = site.flow.subject(step)
    maker = site.flow.giver(subject) if subject else None
    if maker is None or maker.only_reads or maker.signs_in or step.answer.is_a_refusal:
        return None
    return copies.remade(site.flow, step, [maker])


async def _reaches_beyond_its_subject(site: Site) -> bool:
    """A change of status counts, since a rule over all siblings may depend on it."""
    step, flow = site.step, site.flow
    if step.creates and len(flow.resources(step)) < 2 and not any((await site.changes()).values()):
        return False
    if site.rows is not None:
        return len(site.rows) > 1 or step.method != "PATCH" or not step.lets
    seen, subject = await site.seen(), flow.subject(step)
    reads = (read for key, read in site.witnesses.candidates(step) if key in seen)
    return len(seen) > 1 or any(flow.subject(read) != subject for read in reads)
