"""A write against a read that it changes in several places, which must see all of that or none."""

from collections.abc import AsyncGenerator

from gauntlet.scanner.pages import page_in
from gauntlet.scanner.site import Site
from gauntlet.scanner.walkthrough import Scenario


async def propose(site: Site) -> AsyncGenerator[Scenario, None]:
    step = site.step
    if (
        step.answer.is_a_refusal
        or step.signs_in
        or step.spends_its_account
        or (site.rows is not None and len(site.rows) < 2)
    ):
        return
    seen = await site.seen()
    pages = {key: page_in(fields) for key, fields in seen.items()}
    places = {key: page.step if (page := pages[key]) else len(seen[key]) for key in seen}
    telling = [key for key in seen if places[key] > 1]
    if not telling:
        return
    key = max(telling, key=places.__getitem__)
    read = next(read for found, read in site.witnesses.candidates(step) if found == key)
    story = f"{read.operation} is sent while {step.operation} runs"
    yield Scenario("torn read", step, (step, read), story, needs_bursts=True, page=pages[key])
