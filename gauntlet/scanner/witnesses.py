"""Finds the reads that show what a write has done."""

from collections.abc import Hashable, Iterator
from functools import cached_property

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.scanner import copies
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.differences import Changes, changes
from gauntlet.scanner.model import shape_of
from gauntlet.scanner.permits import Permits
from gauntlet.scanner.reading import reading
from gauntlet.scanner.state.protocol import StateSource
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems

# A read's operation, whether it is of the write's nearest resource of that kind, and whether the writer sends it.
Key = tuple[str, bool, bool]
_MOST_TO_TRY, _MOST_OF_A_KIND, _MOST_AFTER_A_RACE = 14, 2, 4


class Witnesses:
    def __init__(self, flow: Dataflow, permits: Permits) -> None:
        self._flow, self._permits = flow, permits
        # For each write, what it was seen to change in each read.
        self._seen: dict[Step, dict[Key, Changes]] = {}

    @cached_property
    def reads(self) -> list[Step]:
        """Gives the plainest example of each read."""
        found: dict[str, Step] = {}
        steps = (step for step in self._flow.walkthrough.steps if step.only_reads and not step.answer.is_a_refusal)
        for step in sorted(steps, key=lambda step: (step.names_an_older_resource, len(step.request.get("query", ())))):
            if step.operation not in found and not (step.signs_in or self._permits.refusal(step)):
                found[step.operation] = step
        return list(found.values())

    def look_again(self) -> None:
        """Takes in the reads that the walkthrough has gained."""
        vars(self).pop("reads", None)
        self._seen = {step: seen for step, seen in self._seen.items() if seen}

    async def of(self, step: Step, state: StateSource) -> dict[Key, Changes]:
        """Sends the write between reads, the first time that it is asked. Raises Stop."""
        if step not in self._seen:
            before = dict(list(self.candidates(step))[:_MOST_TO_TRY])
            after = {key: copies.twice(read) for key, read in before.items()}
            run = await state.probe(step, [*before.values(), step, *after.values()])
            found = {
                key: changes(run.response(before[key]), run.response(after[key]))
                for key in before
                if run.serves(before[key]) or run.serves(after[key])
            }
            changed = [key for key in found if found[key] and run.serves(step)]
            # What differs with no write in between is noise.
            still = (
                await state.probe(step, [read for key in changed for read in (before[key], after[key])])
                if changed
                else run
            )
            noise = {key: changes(still.response(before[key]), still.response(after[key])) for key in changed}
            real = {key: {path: pair for path, pair in found[key].items() if path not in noise[key]} for key in changed}
            self._seen[step] = {key: fields for key, fields in real.items() if fields}
        return self._seen[step]

    def known(self, step: Step) -> dict[Key, Changes] | None:
        return self._seen.get(step)

    def homes(self, step: Step) -> dict[str, Step]:
        """Gives the read of each resource that it names, the innermost first."""
        flow, found = self._flow, dict[str, Step]()
        for _, read in self.candidates(step):
            if (subject := flow.subject(read)) and flow.is_a_home(read):
                found.setdefault(subject, read)
        return {variable: found[variable] for variable in flow.surroundings(step) if variable in found}

    def after(self, lanes: dict[Step, dict[Key, Changes]]) -> tuple[Step, ...]:
        """Gives the reads that show what those lanes do. The reads of their own resources come first."""
        found: dict[Hashable, Step] = {}
        for lane, seen in lanes.items():
            for key, read in self.candidates(lane):
                if key in seen:
                    found.setdefault((read.user, repr(self._flow.request_of(read))), read)
        on_resources = [read for read in found.values() if self._flow.resources(read)]
        others = [read for read in found.values() if read not in on_resources]
        # A list of all that an account has made grows from round to round, and sooner or later turns a page.
        most = 0 if on_resources and all(lane.creates for lane in lanes) else 1 if len(on_resources) > 1 else 2
        return (*on_resources[:_MOST_AFTER_A_RACE], *others[:most])

    def candidates(self, step: Step) -> Iterator[tuple[Key, Step]]:
        """Gives each read that can be sent about the step's surroundings or by its users, the nearest first."""
        flow, ours = self._flow, set(stems(step.operation.partition(" ")[2]))
        around = flow.surroundings(step)
        by_kind: dict[Hashable, list[str]] = {}
        for variable in around:
            by_kind.setdefault(flow.kind_of(variable), []).append(variable)

        def distance(read: Step) -> tuple[bool, int, int]:
            subject, theirs = flow.subject(read), set(stems(read.operation.partition(" ")[2]))
            kinds = list(by_kind)
            place = kinds.index(kind) if subject and (kind := flow.kind_of(subject)) in by_kind else len(kinds)
            return not (theirs & ours - {"id", "api", "v"}) and place > 0, place, len(theirs - ours)

        possible = [read for read in self.reads if all(flow.kind_of(name) in by_kind for name in flow.resources(read))]
        for read in sorted(possible, key=distance):
            subject, names = flow.subject(read), {name: by_kind[flow.kind_of(name)][0] for name in flow.resources(read)}
            in_headers = set(names_in(flow.users[read.user].headers))
            for index, about in enumerate(by_kind[flow.kind_of(subject)][:_MOST_OF_A_KIND] if subject else [""]):
                placed = names | ({subject: about} if subject else {})
                for user in self._readers(read, step, about):
                    if copy := copies.placed(flow, read, user, dict(placed), in_headers.__contains__, is_bare=True):
                        yield (read.operation, not index, user == step.user), copy
        yield from (((read.operation, True, True), read) for read in self.derived(step))

    def _readers(self, read: Step, step: Step, variable: str | None) -> list[str]:
        """Gives the resource's maker if they have the recorded reader's role, or else the writer or that reader."""
        flow = self._flow
        giver = flow.giver(variable) if variable else None
        makers = [one.user for name in flow.resources(step) if (one := flow.giver(name)) and not giver]
        known = [giver.user] if giver and not giver.signs_in else [step.user, *makers]
        if read.user == ANONYMOUS:
            return [ANONYMOUS]
        known += [one.user for one in flow.slice([step])] if giver else []
        alike = [
            user
            for user in dict.fromkeys(known)
            if user != ANONYMOUS and flow.users[user].role == flow.users[read.user].role
        ]
        if giver and alike:
            return alike[:1]
        is_there = all(one.number < step.root.number for one in flow.users[read.user].steps)
        return alike[:2] or [read.user if is_there else step.user]

    def derived(self, step: Step) -> Iterator[Step]:
        """A recording may lack the read of a resource that it writes to."""
        if step.is_graphql or self._flow.walkthrough.is_explored:
            return
        known, path = {shape_of(read.path) for read in self.reads}, str(self._flow.request_of(step)["path"])
        slash = "/" * path.endswith("/")
        paths = [path[: found.end()] + slash for found in reversed(list(REFERENCE.finditer(path)))][:1]
        is_declared = f"GET {step.operation.partition(' ')[2]}" in self._permits.gate.routes
        paths += [path] if step.method in ("PUT", "PATCH") or step.creates or is_declared else []
        for read in (reading(self._flow, step, path) for path in dict.fromkeys(paths) if shape_of(path) not in known):
            if not (self._permits.gate.policy.forbids(read.operation) or "$" in "".join(names_in(read.path))):
                yield read
