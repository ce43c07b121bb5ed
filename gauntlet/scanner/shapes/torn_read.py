"""A write against a read that it changes in several places, which must see all of that or none."""

from collections.abc import AsyncGenerator, Iterable
from typing import Any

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
    # A page's count and its rows come from two queries in most frameworks, which nobody takes for a bug.
    telling = {key: fields for key, fields in seen.items() if len(fields) > 1 and not _is_a_page(fields.values())}
    if not telling:
        return
    key = max(telling, key=lambda key: len(telling[key]))
    read = next(read for found, read in site.witnesses.candidates(step) if found == key)
    story = f"{read.operation} is sent while {step.operation} runs"
    yield Scenario("torn read", step, (step, read), story, needs_bursts=True)


def _is_a_page(pairs: Iterable[tuple[Any, Any]]) -> bool:
    changed = list(pairs)
    growth = {len(new) - len(old) for old, new in changed if isinstance(old, list) and isinstance(new, list)}
    others = [(old, new) for old, new in changed if not isinstance(new, list)]
    return bool(growth) and all(type(old) is type(new) is int and abs(new - old) == 1 for old, new in others)
