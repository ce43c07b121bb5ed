"""After a 202: the steps that wait until the work is done."""

from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.openapi.bench import Bench, Outcome
from gauntlet.scanner.openapi.recipes import LOCATION, Recipe
from gauntlet.scanner.openapi.scripts import Script, Send
from gauntlet.scanner.words import last_stem, vocabulary
from gauntlet.trace.response import Response

_STATES = vocabulary("status state phase")
_UNFINISHED = "pending|queued|running|processing|progress|accepted|started|waiting|scheduled|submitted|working"
_PAUSE: Written = {"wait_ms": 300}


async def steps_after(recipe: Recipe, response: Response, bench: Bench) -> list[Written]:
    """A poll if one was seen to end, and otherwise a pause."""
    if response.header_values("location"):
        request = {"method": "GET", "path": recipe.answered(LOCATION)}
    elif recipe.read:
        request = recipe.read.request
    else:
        return [_PAUSE]
    look = await _try(recipe, request, {}, bench)
    if look is None:
        return [_PAUSE]
    states = [path for path, value in look.items() if last_stem(path) in _STATES and isinstance(value, str)]
    until: Written = {"status": {"in": [200, 201, 204, 303]}, "timeout_s": 5}
    if states:
        until = {"path": min(states, key=len), "expected": {"not": {"matches": f"(?i){_UNFINISHED}"}}, "timeout_s": 5}
    if await _try(recipe, request, {"until": until}, bench) is None:
        return [_PAUSE]
    own = [name for name in names_in(request) if name in recipe.extract]
    when = {"when": f"has(vars.{own[0]})"} if own else {}
    return [{"user": recipe.user, "request": request, **when, "until": until}]


async def _try(recipe: Recipe, request: Written, keys: Written, bench: Bench) -> dict[str, object] | None:
    lent = await bench.lend(recipe.surroundings)
    script = Script({} if isinstance(lent, Outcome) else lent)
    script.prepare([recipe])
    send = script.add(Send(Recipe(recipe.operation, "poll", recipe.user, request), keys=keys))
    outcome = await bench.probe(script)
    response = outcome.response(send)
    if response is None or send not in outcome.made or outcome.halt:
        return None
    names = [name.lower() for made in outcome.made.values() if made.recipe is recipe for name in made.markers]
    # A job's id may name another thing at the create's own address, which is not what to wait for.
    is_another = recipe.read and request is recipe.read.request and not any(n in response.text.lower() for n in names)
    return None if names and is_another else fields_of(response.body)
