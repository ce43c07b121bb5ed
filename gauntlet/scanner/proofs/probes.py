"""Sends the reads that a proof needs, and remembers what the service held before the scan wrote."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import cached_property

from gauntlet.plan.templates import REFERENCE
from gauntlet.scanner import markers
from gauntlet.scanner.model import PARAMETER, Route, is_a_read
from gauntlet.scanner.proofs.older import OlderRows
from gauntlet.scanner.reading import reading
from gauntlet.scanner.runner import ScriptRun, ScriptRunner
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.walkthrough import Step
from gauntlet.trace.response import Response

# Sends steps after all that they rest on, without asking for proofs about them.
Send = Callable[[Sequence[Step]], Awaitable[ScriptRun]]
_MOST_LISTS_INSIDE = 16


class Probes:
    """All its work raises Stop."""

    def __init__(self, runner: ScriptRunner, gate: Gate, send: Send) -> None:
        self.runner, self.flow, self.gate, self.send = runner, runner.flow, gate, send
        self._older: dict[Hashable, OlderRows] = {}
        # The ids and names of all older rows, in lower case.
        self.older_keys: set[str] = set()

    @cached_property
    def reads(self) -> list[Route]:
        """Gives the document's reads that may be sent."""
        return [route for name, route in self.gate.routes.items() if is_a_read(name) and not self.gate.refusal(name)]

    def below(self, path: str) -> list[str]:
        """Gives what follows the path in each such read that starts there and takes no further id, shortest first."""
        ours, found = path.rstrip("/").split("/"), set()
        for theirs in (route.path.split("/") for route in self.reads):
            rest = "/".join(["", *theirs[len(ours) :]])
            pairs = zip(ours, theirs, strict=False)
            if len(theirs) >= len(ours) and all(a == b or PARAMETER.fullmatch(b) for a, b in pairs) and "{" not in rest:
                found.add(rest)
        return sorted(found, key=lambda rest: (len(rest), rest))

    def readable(self, path: str) -> str | None:
        """Gives the path as it may be read. With a document, only its own reads are sent."""
        if not self.flow.walkthrough.is_explored:
            return None if self.gate.policy.forbids(f"GET {path.rstrip('/')}") else path
        return next((path.rstrip("/") + rest for rest in self.below(path) if rest in ("", "/")), None)

    async def served(self, step: Step, path: str | None) -> Response | None:
        answer = await self.answer(step, path) if path else None
        return answer if answer and answer.status < 300 else None

    async def answer(self, step: Step, path: str, method: str = "GET") -> Response | None:
        read = reading(self.flow, step, path, method, with_its_tenant=False)
        exchange = (await self.send([read])).exchanges.get(read)
        return self.runner.sender.envelopes.opened(exchange).response if exchange else None

    async def older_rows(self, step: Step) -> OlderRows:
        """Gives those that the step's user sees."""
        flow = self.flow
        if (role := (flow.users[step.user].role,) if flow.is_own(step.user) else step.user) not in self._older:
            older = OlderRows(
                lambda path: self.answer(step, markers.literal(path)),
                [step.user, *flow.walkthrough.users],
                self.runner.sender.engine.redactor().answered,
                self.runner.made_up,
            )
            await older.read(list(filter(None, map(self.readable, dict.fromkeys(self._lists())))))
            await older.read(self._lists_inside(older))
            self._older[role] = older
            self.older_keys |= older.keys
        return self._older[role]

    def _lists_inside(self, older: OlderRows) -> list[str]:
        """Gives the lists below a few older rows, since some kinds are listed nowhere else."""
        if self.flow.walkthrough.is_explored:
            names = [route.path for route in self.reads if not route.required]
        else:
            names = [one.operation.partition(" ")[2] for one in self.flow.walkthrough.steps if one.only_reads]
        shapes = (PARAMETER.sub("{}", name).partition("/{}/") for name in dict.fromkeys(names))
        inside = ((outer, rest) for outer, _, rest in shapes if rest and "{" not in rest)
        found = (f"{place}/{rest}" for outer, rest in inside for place in older.outermost(outer))
        return list(filter(None, map(self.readable, found)))[:_MOST_LISTS_INSIDE]

    def _lists(self) -> list[str]:
        if self.flow.walkthrough.is_explored:
            return [route.path for route in self.reads if not (route.has_parameters or route.required)]
        steps = (one for one in self.flow.walkthrough.steps if not (one.is_graphql or one.signs_in))
        plain = (one for one in steps if not (REFERENCE.search(one.path) or one.names_an_older_resource))
        return [one.path for one in plain if one.only_reads or one.creates]
