"""Checks with a few reads that a walkthrough can be replayed at all."""

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.errors import InputError
from gauntlet.plan.config import FOLDER
from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.sources.traffic.har import HOW_TO_EXPORT
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step

_MOST_READS = 3


async def check_that_it_answers(track: Track) -> None:
    """Raises InputError, and Stop."""
    step = Step("HEAD /", ANONYMOUS, {"method": "HEAD", "path": "/"}, "HEAD", KnownAnswer(), next(track.flow.numbers))
    exchange = (await track.runner.probe(Script([step]), Start())).exchanges.get(step)
    if exchange and exchange.ending == "connection_refused":
        raise InputError(f"{track.runner.sender.engine.target.origin} does not answer. Start it, or mend --url.")


async def check_that_it_lets_in(track: Track) -> None:
    """Raises InputError if the user who sends the most is refused all that needs no other step. Raises Stop."""
    flow = track.flow
    owner = next((user for user in flow.walkthrough.users if user != ANONYMOUS), None)
    if owner is None or flow.is_own(owner) or flow.walkthrough.seeded_at:
        return
    steps = (
        step
        for step in flow.walkthrough.steps
        if step.user == owner and not (step.signs_in or step.answer.is_a_refusal)
    )
    plain = {step.operation: step for step in steps if not flow.resources(step) and not track.permits.refusal(step)}
    misses = []
    for step in sorted(plain.values(), key=lambda step: not step.only_reads)[:_MOST_READS]:
        if (miss := await track.replay.reach(step)) is None:
            return
        misses += [(step, miss)] if miss.status in (401, 403) else []
    if misses:
        step, miss = misses[0]
        if not (flow.users[owner].steps or track.runner.sender.engine.headers.get(owner)):
            raise InputError(
                f"{flow.walkthrough.name} has no credentials, and the service wants some: {step.operation}: "
                f"{miss.reason}. Give them with -H, or record them. {HOW_TO_EXPORT}"
            )
        raise InputError(
            f"The service refuses the credentials of {owner}, whose {step.operation} is in {flow.walkthrough.name}: "
            f"{miss.reason}. Record a sign-up or a login too, or give current credentials with -H, or under `users` "
            f"or `logins` in {FOLDER}/config.yaml."
        )
