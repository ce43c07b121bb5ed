"""A refused request against itself, where a refusal changes state, as a wrong PIN does a count of tries."""

from collections.abc import AsyncGenerator

from gauntlet.scanner import copies
from gauntlet.scanner.site import Site
from gauntlet.scanner.walkthrough import Scenario

_RACERS, _TRIES_AFTERWARDS = 3, 3


async def propose(site: Site) -> AsyncGenerator[Scenario, None]:
    step = site.step
    if not step.answer.is_a_refusal:
        return
    # Where no read shows the count, later refusals may: they say how many tries are left, or lock the resource.
    later = tuple(copies.twice(step) for _ in range(_TRIES_AFTERWARDS))
    if await site.seen():
        later = ()
    elif site.rows is None:
        run = await site.run(step, *later, *(copies.twice(step) for _ in range(_RACERS)))
        if (
            len(
                {
                    (sent.response.status, sent.response.text)
                    for one, sent in run.exchanges.items()
                    if sent.response and one.root is step
                }
            )
            < 2
        ):
            return
    story = f"The same refused {step.operation} is sent {_RACERS} times at once"
    yield Scenario("refused", step, (step,) * _RACERS, story, after=later)
