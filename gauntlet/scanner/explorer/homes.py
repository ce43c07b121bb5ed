"""Finds how what a write makes is read and deleted, and how to wait for work that it only starts."""

from collections.abc import AsyncIterator
from dataclasses import replace

from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.explorer.addresses import Addresses
from gauntlet.scanner.explorer.model import Address, Learner, RequestDraft
from gauntlet.scanner.explorer.pool import LOCATION
from gauntlet.scanner.lexicon import STATES, UNFINISHED
from gauntlet.scanner.reading import reading
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.routes import PathSlot
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem

_PAUSE: Written = {"wait_ms": 300}
_SECONDS_TO_WAIT = 5


class Homes:
    """All its work raises Stop."""

    def __init__(self, learner: Learner, addresses: Addresses) -> None:
        self._learner, self._flow, self._routes, self._addresses = (
            learner,
            learner.track.flow,
            learner.routes,
            addresses,
        )

    async def drafts(self, operation: Operation, step: Step) -> AsyncIterator[RequestDraft]:
        """Gives the read and the DELETE of what the step makes, unless those of its kind are known."""
        routes, flow = self._routes, self._flow
        own = self._addresses.of(operation, step) or Address()
        for slot in self._slots(operation, step):
            count = slot.shape.count("{}") - len(slot.names)
            outer = self._addresses.known.get(slot.outer.shape) if slot.outer else Address()
            outer = Address(own.values[:count]) if slot.outer in routes.slots[operation] else outer
            there = [one for method in ("GET", "DELETE") if (one := routes.at(slot.shape).get(method))]
            if not there or outer is None or routes.only_links(slot, operation):
                continue
            address = await anext(self._addresses.of_a_resource(slot, outer, step, there[0]), None)
            if address is None or not set(flow.slice([step])).issuperset(map(flow.giver, names_in(outer.values))):
                continue
            kind = flow.kind_of(names_in(address.values)[-1])
            for home in there:
                subjects = (flow.subject(one) for one in self._learner.learnt.get(home, ()))
                if not any(subject and flow.kind_of(subject) == kind for subject in subjects):
                    yield RequestDraft(home, step.user, address)
            return

    def _slots(self, operation: Operation, step: Step) -> list[PathSlot]:
        routes, subject = self._routes, self._flow.subject(step)
        own, maker = routes.slots[operation][-1:], self._flow.giver(subject) if subject else None
        if not (step.creates and routes.tail(operation)):
            return own if step.creates else []
        # A copy lives where its original does.
        is_a_copy = maker is not None and len(step.answer.fields) > 1 and step.answer.fields == maker.answer.fields
        return [*routes.homes(operation), *(own if is_a_copy else ())]

    async def wait(self, step: Step, read: Step | None) -> None:
        """Gives a step that answers 202 a poll if one is seen to end, and otherwise a pause."""
        send, step.follow = self._learner.track.replay.probes.send, (_PAUSE,)
        location = next((name for name, selector in step.extract.items() if selector == LOCATION), None)
        if not (path := f"{{{location}}}" if location else read and read.path):
            return
        poll = reading(self._flow, step, path)
        if not ((run := await send([poll])).serves(poll) and (response := run.response(poll))):
            return
        fields = fields_of(response.body).items()
        states = [path for path, value in fields if last_stem(path) in STATES and isinstance(value, str)]
        until: Written = {"status": {"in": [200, 201, 204, 303]}}
        if states:
            until = {"path": min(states, key=len), "expected": {"not": {"matches": f"(?i){UNFINISHED}"}}}
        poll = replace(poll, keys={"until": until | {"timeout_s": _SECONDS_TO_WAIT}})
        own = [name for name in names_in(path) if name in step.extract]
        if own and not (await send([poll])).halt:
            step.follow = ({"user": step.user, "request": poll.request, "when": f"has(vars.{own[0]})"} | poll.keys,)
