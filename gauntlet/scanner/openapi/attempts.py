"""Sends drafts of one operation until the service serves one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gauntlet.plan.steps import Written
from gauntlet.scanner import given
from gauntlet.scanner.differences import changes
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.model import Miss
from gauntlet.scanner.openapi.bench import Bench, Outcome
from gauntlet.scanner.openapi.drafts import Draft
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.samples import sample_of
from gauntlet.scanner.openapi.scripts import Made, Script, Send
from gauntlet.scanner.words import IDS
from gauntlet.trace.model import Exchange

_MOST_TRIES, _MOST_DRAFTS = 10, 30
_INVALID = (400, 412, 422, 428)
# No other body would help.
FINAL = (401, 405, 429, 501)
_SECONDS_FOR_A_READ = 5


@dataclass(eq=False)
class Attempts:
    draft: Draft
    name: str
    # The draft that got furthest, for another try after a preparation.
    best: Draft | None = None
    _last: Exchange | None = None

    async def until_served(self, user: str, preparations: Sequence[Recipe] = ()) -> Recipe | Miss:
        """Raises Stop."""
        draft, sent, miss, furthest = self.draft, set[str](), None, 0
        for _ in range(_MOST_DRAFTS):
            request, mended = await draft.build(), False
            if not sent and request.get("body") == {} and draft.fill_out():
                request = await draft.build()
            if (text := json.dumps(request, default=str)) not in sent:
                sent.add(text)
                found = await self.once(draft, request, user, preparations)
                if isinstance(found, Recipe) or draft.lab.gate.refusal(draft.operation.name):
                    return found
                response = self._last.response if self._last else None
                if response is None and not found.left_alone:
                    return miss or found
                named = draft.named_in(response.body) if response else []
                progress = _progress(found, names_a_field=bool(named))
                if miss is None or progress > furthest:
                    furthest = progress
                    miss, self.best = found, replace(draft, included={*draft.included}, picked={**draft.picked})
                if len(sent) >= _MOST_TRIES or found.status in FINAL:
                    break
                if response:
                    mended = draft.note_a_miss(response.status, response.body) or draft.mend(response.status, named)
            if not (mended or draft.widen() or draft.vary()):
                break
        assert miss
        is_about_values = not miss.hint and (miss.status in _INVALID or (miss.status and draft.named))
        return (
            replace(miss, hint=given.hint(draft.operation.name, draft.named or ["FIELD"])) if is_about_values else miss
        )

    async def once(self, draft: Draft, request: Written, user: str, preparations: Sequence[Recipe]) -> Recipe | Miss:
        """Raises Stop."""
        lab, operation, self._last = draft.lab, draft.operation, None
        recipe = draft.recipe(self.name, user, request, preparations)
        has_an_id = bool(recipe.things)
        # Set now, so that what it makes is deleted even if the recipe comes to nothing.
        recipe.creates = bool(draft.address.chosen) or lab.routes.looks_like_a_create(operation, has_an_id)
        outcome, first, second = await _send_twice(recipe, lab.bench)
        self._last = outcome.exchanges.get(first)
        if first not in outcome.made:
            return lab.bench.miss(outcome, first)
        made, again = outcome.made[first], outcome.made.get(second)
        if operation.only_reads:
            lab.samples[recipe] = sample_of(operation, made, None)
            recipe.noise = frozenset(changes(outcome.response(first), outcome.response(second)))
            return recipe
        lab.bench.spoil_what_it_touched(recipe)
        # Given the same again, a create may refuse, or answer with what it made before.
        if recipe.creates and (again is None or _is_the_same(made, again)):
            outcome, first, _ = await _send_twice(recipe, lab.bench)
            lab.bench.spoil_what_it_touched(recipe)
            if (again := outcome.made.get(first)) is None:
                self._last = outcome.exchanges.get(first)
                return lab.bench.miss(outcome, first)
        sample = lab.samples[recipe] = sample_of(operation, made, again if recipe.creates else None)
        recipe.identifiers = sample.identifiers
        if not (draft.address.chosen or sample.own):
            lab.bench.forget(recipe)
        return recipe


async def _send_twice(recipe: Recipe, bench: Bench) -> tuple[Outcome, Send, Send]:
    """The second is for a create or a read, to see what differs."""
    request = recipe.request | {"timeout_s": _SECONDS_FOR_A_READ} if recipe.only_reads else None
    first, second = Send(recipe, request=request, keys={"require": ["2xx", "3xx"]}), Send(recipe, variant=1)
    lent = await bench.lend(recipe.needs, None if recipe.only_reads else recipe.subject)
    if isinstance(lent, Outcome):
        return lent, first, second
    script = Script(lent)
    script.prepare(recipe.needs)
    script.add(first)
    if recipe.only_reads or recipe.creates:
        script.add(second)
    return await bench.probe(script), first, second


def _is_the_same(made: Made, again: Made) -> bool:
    first, second = _ids_in(made), _ids_in(again)
    return bool(first) and first == second


def _ids_in(made: Made) -> dict[str, object]:
    answer = unwrapped(made.exchange.response and made.exchange.response.body)
    return {name: answer[name] for name in IDS if name in answer} if isinstance(answer, dict) else {}


def _progress(miss: Miss, names_a_field: bool) -> int:
    """A refusal of the state has got past the checks of the values, and the gate's explains a made-up id's 404."""
    if miss.left_alone or (miss.status == 422 and not names_a_field):
        return 3
    return {None: 0, 422: 1, 500: 1, 404: 2, 400: 3}.get(miss.status, 4)
