"""Deletes what replay has made where a step of the walkthrough knows how, and counts the rest."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gauntlet.plan.selectors import MISSING, compile_selector
from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies
from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.lexicon import KEYS, NAMES
from gauntlet.scanner.permits import Permits
from gauntlet.scanner.runner import ScriptRun, ScriptRunner
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems, without_key
from gauntlet.trace.model import Exchange

Identity = tuple[Hashable, ...]


@dataclass(slots=True)
class _Made:
    step: Step
    values: dict[str, Any]
    cookies: dict[str, dict[str, str]]
    # The resources that it lies in.
    around: list[Identity]
    was_tried: bool = False

    def is_named_by(self, values: Mapping[str, Any]) -> bool:
        names = [name for name in self.step.gives if name in values]
        return bool(names) and all(values[name] == self.values.get(name) for name in names)


class Litter:
    def __init__(self, runner: ScriptRunner, permits: Permits) -> None:
        self._runner, self._flow, self._permits = runner, runner.flow, permits
        self._made: dict[Identity, _Made] = {}
        self._identities: dict[Identity, Identity] = {}
        # The resources that are known only by each name.
        self._namesakes: dict[str, list[Identity]] = defaultdict(list)
        self._homes: dict[tuple[Step, str], list[Step]] = {}
        # By operation, what is taken to have gone with the resource around it.
        self._gone_with_a_holder: dict[str, dict[Identity, _Made]] = defaultdict(dict)
        # For each operation, whether the gate lets its DELETE be sent. None if the gate needs no proof.
        self.proved: dict[str, bool] | None = None if permits.may_refer else {}
        self._unnamed = itertools.count()
        # The cookies of the accounts that were last lent.
        self.cookies: dict[str, dict[str, str]] = {}
        runner.listeners.append(self._note)

    @property
    def left(self) -> Counter[str]:
        return Counter(made.step.operation for made in self._made.values())

    @property
    def has_work(self) -> bool:
        return any(not made.was_tried and self._remover(made.step) for made in self._made.values())

    def cleanup(self, steps: Sequence[Step]) -> list[Step]:
        """Gives the steps that delete what those make, the newest first."""
        return [one for step in reversed(list(dict.fromkeys(steps))) for one in self._remover(step)]

    def unproved(self, steps: Iterable[Step] | None = None) -> dict[str, Step]:
        """Gives, by operation, the DELETE that has yet to be proved for each of those, or for all that was made."""
        steps = [made.step for made in self._made.values()] if steps is None else steps
        waiting = (step for step in steps if self.proved is not None and step.operation not in self.proved)
        return {step.operation: found[-1] for step in waiting if (found := self._at_home(step, "DELETE"))}

    def look_again(self) -> None:
        """Takes in the reads and the DELETEs that the walkthrough has gained."""
        vars(self).pop("_models", None)
        self._homes = {key: steps for key, steps in self._homes.items() if steps}

    async def sweep(self, spared: Sequence[Mapping[str, Any]], *, once_more: bool = False) -> None:
        """Leaves what those values name. Raises Stop."""
        for identity, made in reversed(list(self._made.items())):
            if any(map(made.is_named_by, spared)):
                continue
            if identity in self._made and (once_more or not made.was_tried) and (steps := self._remover(made.step)):
                run = await self._runner.probe(Script(steps), Start(made.values, made.cookies))
                made.was_tried = True
                response = run.response(steps[-1])
                is_unlisted = (
                    response is None and len(steps) > 1 and run.serves(steps[0]) and self._name_beside(steps[-1])
                )
                if is_unlisted or (response and response.status in (404, 410) and once_more):
                    self._forget(identity)

    async def find_orphans(self) -> None:
        """Reads one resource of each kind that should have gone with its holder. If it is there, they all are."""
        while self._gone_with_a_holder:
            resources = self._gone_with_a_holder.popitem()[1]
            last = next(reversed(resources.values()))
            if (steps := self._at_home(last.step, "GET")) and not any(map(self._permits.refusal, steps)):
                run = await self._runner.probe(Script(steps), Start(last.values, last.cookies))
                self._made |= resources if run.serves(steps[-1]) else {}

    @cached_property
    def _models(self) -> dict[tuple[str, Hashable], Step]:
        """Gives an example of the read and of the DELETE of each kind of resource."""
        flow, found = self._flow, dict[tuple[str, Hashable], Step]()
        for step in flow.walkthrough.steps:
            if step.method in ("GET", "DELETE") and not step.answer.is_a_refusal and (subject := flow.subject(step)):
                is_its_own = step.method == "DELETE" or str(flow.request_of(step)["path"]).rstrip("/").endswith("}")
                found.setdefault((step.method if is_its_own else "", flow.kind_of(subject)), step)
        return found

    def _remover(self, step: Step) -> list[Step]:
        steps = self._at_home(step, "DELETE") if self.proved is None or self.proved.get(step.operation) else []
        return [] if any(map(self._permits.refusal, steps)) else steps

    def _at_home(self, step: Step, method: str) -> list[Step]:
        """Gives that request about what the step makes, after the reads that it needs, such as for an ETag."""
        if (step, method) not in self._homes:
            kinds = ((method, self._flow.kind_of(name)) for name in _own_keys(step))
            model = next(filter(None, map(self._models.get, kinds)), None)
            self._homes[step, method] = self._moved(model, step) if model else self._found_by_name(step, method)
        return self._homes[step, method]

    def _found_by_name(self, step: Step, method: str) -> list[Step]:
        """A form answers with no id, so the request comes after the list that shows one beside the new name."""
        flow = self._flow
        for model in (
            model for (its_method, _), model in self._models.items() if its_method == method and step.creates
        ):
            maker = flow.giver(name) if (name := self._name_beside(model)) else None
            if maker and maker.operation == step.operation and len(maker.lets) == len(step.lets):
                names = copies.account_names(flow, model.user, step.user) | dict(
                    zip(maker.lets, step.lets, strict=True)
                )
                reads = [one for one in flow.slice([model], learnt=False) if one.number > maker.number]
                if all(one.only_reads for one in reads):
                    return [copies.copy(flow, one, names, step.user, needs=()) for one in (*reads, model)]
        return []

    def _name_beside(self, step: Step) -> str | None:
        giver = self._flow.giver(subject) if (subject := self._flow.subject(step)) else None
        return next(iter(names_in(giver.extract.get(subject, ""))), None) if giver and subject else None

    def _moved(self, model: Step, step: Step) -> list[Step]:
        flow = self._flow
        ours = {flow.kind_of(name): name for name in (*reversed(flow.surroundings(step)), *_own_keys(step))}
        names, reads = copies.account_names(flow, model.user, step.user), []
        for name in flow.uses(model):
            giver = flow.giver(name)
            if flow.kind_of(name) in ours:
                names[name] = ours[flow.kind_of(name)]
            elif giver and giver.only_reads and not giver.signs_in:
                reads.append(giver)
            elif giver and not giver.signs_in:
                return []
        for read in reads:
            names |= {name: ours[kind] for name in flow.resources(read) if (kind := flow.kind_of(name)) in ours}
        return [copies.copy(flow, one, names, step.user, needs=()) for one in (*dict.fromkeys(reads), model)]

    def _note(self, run: ScriptRun) -> None:
        flow = self._flow
        for step, sent in run.served:
            if step.only_reads or step.answer.is_a_refusal:
                continue
            values = run.values | (step.values_from(sent.response) if sent.response else {})
            around = [self._identity(name, values) for name in flow.resources(step)]
            if step.method == "DELETE" and (name := self._name_beside(step)):
                around = self._namesakes[str(values.get(name))][-1:]
                del self._namesakes[str(values.get(name))][-1:]
            is_renamed = not step.creates and bool(self._at_home(step, "DELETE"))
            if (step.method == "DELETE" or is_renamed) and around:
                self._forget(self._identities.get(around[0], around[0]), is_renamed=is_renamed)
            if (
                is_renamed
                or step.creates
                or (step.signs_in and flow.is_own(step.user) and step is _first_write(flow.users[step.user].steps))
            ):
                own = [self._identity(name, values) for name in flow.made_by(step) if name in values]
                identity = (not is_renamed and self._answered_id(step, sent)) or next(iter(own), (next(self._unnamed),))
                if len(steps := self._at_home(step, "DELETE")) > 1 and (name := self._name_beside(steps[-1])):
                    self._namesakes[str(values.get(name))].append(identity := (next(self._unnamed),))
                # The explorer learns only later by which of its keys a resource is deleted.
                own += [self._identity(name, values) for name in _own_keys(step) if flow.walkthrough.is_explored]
                self._identities |= dict.fromkeys(own, identity)
                inside = (
                    [self._identities.get(one, one) for one in around[:1]]
                    if "{" in step.path and not is_renamed
                    else []
                )
                cookies = {step.user: self.cookies.get(step.user, {}) | run.cookies.get(step.user, {})}
                self._made[identity] = _Made(step, values, cookies, inside)

    def _identity(self, variable: str, values: dict[str, Any]) -> Identity:
        """A number may be unique only inside the resource around it."""
        giver = self._flow.giver(variable)
        outer = self._flow.containers(giver)[:1] if giver else []
        return self._flow.kind_of(variable), str(values.get(variable)), *(str(values.get(name)) for name in outer)

    def _answered_id(self, step: Step, sent: Exchange) -> Identity | None:
        """A repeat with one idempotency key answers with the same resource, and two with one name are still two."""
        ids = [compile_selector(path).or_missing(sent.response) for path in step.answer.identifiers if sent.response]
        return (sent.path, step.operation, *map(str, ids)) if ids and MISSING not in ids else None

    def _forget(self, identity: Identity, *, is_renamed: bool = False) -> None:
        if self._made.pop(identity, None) and not is_renamed:
            for inner in [key for key, made in self._made.items() if identity in made.around]:
                if (made := self._made.get(inner)) and not self._remover(made.step):
                    self._gone_with_a_holder[made.step.operation][inner] = made
                    self._forget(inner)


def _own_keys(step: Step) -> list[str]:
    """Gives its variables that name what it makes or renames, and not another resource that its answer shows."""
    if step.signs_in or step.only_reads or step.method == "DELETE":
        return []
    if not step.creates:
        return [name for name, let in step.lets.items() if let.is_new and step.method in ("PUT", "PATCH")]
    depth = max((path.count(".") for path in step.answer.identifiers), default=None)
    paths = {name: selector.partition(" | ")[0] for name, selector in step.extract.items()}
    return [name for name, let in step.lets.items() if let.is_new] + [
        name
        for name, path in paths.items()
        if depth is None or path.count(".") <= depth
        if path.startswith("header:") or set(stems(without_key(path.rpartition(".")[2]))) <= _words_for(step)
    ]


def _words_for(step: Step) -> set[str]:
    return {*stems(step.operation), *KEYS, *NAMES, "url", "href", "self"}


def _first_write(steps: Sequence[Step]) -> Step | None:
    return next((step for step in steps if not step.only_reads), None)
