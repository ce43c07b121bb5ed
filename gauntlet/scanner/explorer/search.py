"""Sends drafts of one operation until the service serves one."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial

from gauntlet.scanner import copies, given
from gauntlet.scanner.events import Decided, Tell
from gauntlet.scanner.explorer.drafts import Drafts
from gauntlet.scanner.explorer.encoding import Encoder
from gauntlet.scanner.explorer.fixtures import Fixtures
from gauntlet.scanner.explorer.model import Learner, RequestDraft, Sketch
from gauntlet.scanner.explorer.moves import NO_CHANGE, Moves, RefusedDraft
from gauntlet.scanner.explorer.refusals import complaints_in
from gauntlet.scanner.explorer.values import UNIQUE, moment_in
from gauntlet.scanner.gists import gist_of
from gauntlet.scanner.markers import UNLIKELY_IDS
from gauntlet.scanner.model import Miss
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.safety import WHAT_ALLOWS_IT
from gauntlet.scanner.walkthrough import Step

_MOST_DRAFTS = 400
# So many fruitless tries after one refusal weigh as much as one step of progress.
_TRIES_FOR_A_STEP = 4


@dataclass(frozen=True, slots=True)
class Served:
    sketch: Sketch
    step: Step
    # Why it is not good enough: it changed nothing, or was refused when it was sent again on fresh state.
    again: RefusedDraft | None = None


@dataclass(slots=True)
class _Lead:
    """A refusal that no earlier one had said, with the drafts that may answer it."""

    drafts: AsyncIterator[RequestDraft]
    priority: float


class Search:
    """All its work raises Stop."""

    def __init__(
        self, learner: Learner, drafts: Drafts, encoder: Encoder, moves: Moves, fixtures: Fixtures, tell: Tell
    ) -> None:
        self._learner, self._track, self._tell = learner, learner.track, tell
        self._drafts, self._encoder, self._moves, self._fixtures = drafts, encoder, moves, fixtures
        # What came of each request, so that a later search goes through the same ones without sending them.
        self._tried: dict[str, Served | RefusedDraft] = {}
        # For each operation, its refusal that got furthest.
        self.furthest: dict[str, RefusedDraft] = {}

    async def run(self, draft: RequestDraft, most_tries: int, *, is_a_variant: bool = False) -> Served | None:
        leads, seen, once, first_user = list[_Lead](), set[object](), None, draft.user
        for _ in range(_MOST_DRAFTS):
            sketch = await self._drafts.sketch(draft)
            is_new = (key := _key_of(sketch)) not in self._tried
            outcome = self._tried.get(key) or await self._try(sketch)
            refusal = outcome.again if isinstance(outcome, Served) else outcome
            # A refusal for a while, or for want of an earlier step, may not come again.
            if refusal is None or refusal.miss.left_alone or refusal.miss.status not in (None, 429):
                self._tried[key] = outcome
            if isinstance(outcome, Served):
                once = once or outcome
            if refusal is None:
                assert isinstance(outcome, Served)
                return outcome
            if is_new and leads:
                most_tries -= 1
                leads[-1].priority -= 1 / _TRIES_FOR_A_STEP
            # That another user is refused says little.
            is_anothers = draft.user != first_user and refusal.miss.status in (401, 403, 404)
            is_telling = (refusal.miss.status or refusal.miss.left_alone) and not is_anothers
            if refusal.signature not in seen and (is_telling or not seen):
                seen.add(refusal.signature)
                priority = 5 if refusal.is_about_its_form else refusal.progress
                leads.append(_Lead(self._moves.after(refusal, is_a_variant), priority))
                self._note(refusal)
            if most_tries <= 0 or self._track.permits.gate.stopped(draft.operation.name):
                break
            if (following := await _next_draft(leads)) is None:
                break
            draft = following
        return once

    def forget_refusals(self) -> None:
        """Lets what was refused be sent again, as on a new account."""
        self._tried = {key: outcome for key, outcome in self._tried.items() if isinstance(outcome, Served)}

    async def send(self, step: Step) -> ScriptRun:
        """Takes a step through the gate. Once it is served, it has its answer and its variables."""
        track, pool = self._track, self._learner.pool
        proofs, send = track.replay.proofs, partial(self._fixtures.send, [step])
        pool.awaited.update([] if step.answer.is_a_refusal else [step])
        try:
            if miss := track.permits.refusal(step) or (proofs and await proofs.refusal(step)):
                return ScriptRun(halt=miss.reason, refusal=miss)
            run = await (proofs.send(step, send) if proofs else send())
        finally:
            pool.awaited.discard(step)
        pool.note_the_rows(step, run)
        return ScriptRun(halt=miss.reason, refusal=miss) if (miss := track.permits.refusal(step)) else run

    async def _try(self, sketch: Sketch) -> Served | RefusedDraft:
        step, flow = self._encoder.step(sketch), self._track.flow
        if not (run := await self.send(step)).serves(step):
            return self._refusal(sketch, step, run)
        if run.statements is not None and not any(statement.rows for statement in run.statements):
            step.rows = ()
            # What it makes may lie outside the database, but an action that answers with its resource makes nothing.
            step.creates &= step.answer.status != 200 or not flow.containers(step)
            if not (step.creates or step.signs_in or step.spends_its_account):
                return Served(sketch, step, RefusedDraft(sketch, step, NO_CHANGE))
        # It may have lived on what was there already, such as a filled cart, or have taken the only free day.
        is_sure = step.only_reads or step.signs_in or self._track.runner.rewinder or flow.containers(step)
        if not is_sure and not (run := await self._fixtures.send([step])).serves(step):
            return Served(sketch, step, self._refusal(sketch, step, run))
        return Served(sketch, step)

    def _refusal(self, sketch: Sketch, step: Step, run: ScriptRun) -> RefusedDraft:
        runner, proofs = self._track.runner, self._track.replay.proofs
        miss, exchange = runner.why_not(run, step), run.exchanges.get(step)
        response = runner.sender.envelopes.opened(exchange).response if exchange else None
        if exchange is None or response is None:
            return RefusedDraft(sketch, step, miss)
        miss = Miss(f"{miss.reason}. It had sent {runner.sender.quoted_request(exchange)}", status=response.status)
        self._tell(Decided(f"{step.operation} by {step.user}: {miss.reason}"))
        body = gist_of(response.body) if isinstance(response.body, str) else response.body
        complaints = complaints_in(body, {name for place in sketch.fields for name in place[1:]})
        lacking = [place[-1] for place, field in sketch.fields.items() if field.is_made_up]
        if lacking and response.status != 403 and not self._track.permits.may_refer:
            why = f"{miss.reason}. The scan could make no {lacking[0]} of its own, and may not name an older one"
            return RefusedDraft(
                sketch,
                step,
                Miss(why, f"{given.hint(step.operation, lacking)}, or {WHAT_ALLOWS_IT}", miss.status),
                tuple(complaints),
            )
        if names := list(dict.fromkeys(complaint.field[-1] for complaint in complaints if complaint.field))[:4]:
            miss = replace(miss, hint=runner.sender.redacted(given.hint(step.operation, names)))
        return RefusedDraft(sketch, step, proofs.with_its_doubt(step, miss) if proofs else miss, tuple(complaints))

    def _note(self, refusal: RefusedDraft) -> None:
        known = self.furthest.get(name := refusal.step.operation)
        is_mended = known is not None and known.is_about_its_form and refusal.progress == known.progress
        if known is None or refusal.progress > known.progress or is_mended:
            self.furthest[name] = refusal

    async def simplified(self, served: Served) -> Served:
        """Leaves out needless preparations, makes a number small if it is no id, and frees a day that it takes."""
        draft, parts = served.sketch.draft, str(served.sketch.parts)
        if self._track.permits.may_refer and any(str(number) in parts for number in UNLIKELY_IDS):
            smaller = await self.run(replace(draft, numbers_are_ids=False), 0)
            served = smaller if smaller and not smaller.again else served
        for step in served.sketch.draft.before if len(served.sketch.draft.before) > 1 else ():
            draft = served.sketch.draft
            shorter = await self.run(replace(draft, before=tuple(one for one in draft.before if one is not step)), 0)
            served = shorter if shorter and not shorter.again else served
        if await self._takes_its_day(served):
            free = await self.run(replace(served.sketch.draft, era=UNIQUE), 0)
            served = free if free and not free.again else served
        return served

    async def _takes_its_day(self, served: Served) -> bool:
        """Rewinding frees a booked day after each try, but a finding's plan needs a free one in each round."""
        step, sketch, flow = served.step, served.sketch, self._track.flow
        has_a_day = any(one.is_sent and moment_in(place[-1], one.schema.leaf) for place, one in sketch.fields.items())
        if not (self._track.runner.rewinder and step.creates and has_a_day) or flow.containers(step):
            return False
        second = copies.again(flow, step)
        return not (await self._fixtures.send([step, second])).serves(second)


async def _next_draft(leads: list[_Lead]) -> RequestDraft | None:
    """Leaves the lead that it has followed at the end of the list."""
    while leads:
        leads.sort(key=lambda lead: lead.priority)
        if draft := await anext(leads[-1].drafts, None):
            return draft
        leads.pop()
    return None


def _key_of(sketch: Sketch) -> str:
    draft = sketch.draft
    numbers = [step.number for step in draft.before]
    return json.dumps([draft.operation.name, draft.user, draft.address.values, numbers, sketch.parts], default=str)
