"""Which step gives each variable of a walkthrough, what kind of resource it names, and so what a step rests on."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.scanner.model import shape_of
from gauntlet.scanner.templating import substituted
from gauntlet.scanner.walkthrough import OpenValue, Step, Walkthrough

_OF_A_COPY = re.compile(r"_x\d+$")
_MOST_ON_ITS_RESOURCES, _MOST_BY_ITS_USERS = 12, 24


def base_of(variable: str) -> str:
    """Gives the walkthrough's own name for a copy's variable."""
    return _OF_A_COPY.sub("", variable)


class Dataflow:
    """It also owns what replay learns: which option each value takes, and which earlier writes a step needs."""

    def __init__(self, walkthrough: Walkthrough) -> None:
        self.walkthrough, self.users = walkthrough, dict(walkthrough.users)
        self.choices: dict[tuple[str, str], int] = {}
        self.preconditions: dict[Step, tuple[Step, ...]] = {}
        self.numbers = itertools.count(1 + max((step.number for step in walkthrough.steps), default=0))
        self._givers = {variable: step for step in walkthrough.steps for variable in step.gives}
        self._kinds: dict[Hashable, Hashable] = {}
        # The writes by each user, and those on each resource, in their order.
        self._writes: dict[str, list[Step]] = defaultdict(list)
        self._used: set[str] = set()
        for step in walkthrough.steps:
            self._take_in(step)

    def _take_in(self, step: Step) -> None:
        places = self.places_of(step)
        self._used.update(places)
        for variable, place in places.items():
            # A tenant that is named after its user does not make users and tenants one kind.
            is_a_namesake = self._givers[variable].signs_in and variable in names_in(step.request.get("headers", {}))
            if base_of(variable) not in self.walkthrough.guessed and not is_a_namesake:
                self._kinds[self._root(place)] = self.kind_of(variable)
        if not (step.only_reads or step.signs_in or step.spends_its_account or step.answer.is_a_refusal):
            for key in (step.user, *(f"{{{variable}}}" for variable in places)):
                bisect.insort(self._writes[key], step, key=lambda one: one.number)

    def learn(self, step: Step) -> None:
        """Adds a step to the walkthrough itself."""
        self.walkthrough.steps.append(step)
        self._take_in(step)

    def add(self, copy: Step) -> None:
        self._givers |= dict.fromkeys(copy.gives, copy)

    def giver(self, variable: str) -> Step | None:
        return self._givers.get(variable)

    def option(self, step: Step, let: OpenValue, *, as_recorded: bool = False) -> Any:
        unlearnt = let.recorded if as_recorded and not let.is_new else 0
        return let.options[min(self.choices.get((step.operation, let.group), unlearnt), len(let.options) - 1)]

    def request_of(self, step: Step) -> Written:
        """Gives its request with the chosen option in the place of each of its own values."""
        return dict(substituted(step.request, {name: self.option(step, let) for name, let in step.lets.items()}))

    def uses(self, step: Step) -> list[str]:
        names = names_in([self.request_of(step), step.keys, list(step.follow)])
        return [name for name in dict.fromkeys(names) if self.giver(name) not in (None, step)]

    def places_of(self, step: Step) -> dict[str, Hashable]:
        """Gives each resource that it names, the innermost of its path first, with the place that takes it."""
        request, places = self.request_of(step), dict[str, Hashable]()
        path = str(request["path"])
        for found in reversed(list(REFERENCE.finditer(path))):
            # Two routes of a document may take different keys after one prefix.
            start = shape_of(path[: found.end()])
            places[found[2]] = (step.operation, start) if self.walkthrough.is_explored else start
        for part, value in request.items():
            for name, variable in _named_variables(value, part) if part != "path" else ():
                places.setdefault(variable, (part, name) if part == "headers" else (step.operation, name))
        return {
            variable: place
            for variable, place in places.items()
            if self.giver(variable) not in (None, step) and base_of(variable) not in self.walkthrough.incidental
        }

    def resources(self, step: Step) -> list[str]:
        return list(self.places_of(step))

    def containers(self, step: Step) -> list[str]:
        """Gives the resources in its path, the innermost first, and then a tenant in a header."""
        request = self.request_of(step)
        around = names_in([request["path"], request.get("headers", {})])
        return [variable for variable in self.resources(step) if variable in around]

    def holders(self, step: Step) -> list[str]:
        """Gives the resources that it acts in. GraphQL has no path, so there its arguments name them."""
        return self.resources(step) if step.is_graphql else self.containers(step)

    def subject(self, step: Step) -> str | None:
        """Gives the resource that it acts on."""
        in_its_path = (variable for variable in self.resources(step) if variable in names_in(step.path))
        return next(in_its_path, None) or next(iter(self.resources(step)), None)

    def is_a_home(self, read: Step) -> bool:
        """Tells whether it is the read of its subject itself, and not of something that lies in it."""
        subject, path = self.subject(read), str(self.request_of(read)["path"]).rstrip("/")
        return subject is not None and (read.is_graphql or path.endswith(f"{{{subject}}}"))

    def kind_of(self, variable: str) -> Hashable:
        """Is equal for variables that one operation gives, or that are sent in one place."""
        step = self._givers[variable]
        source = step.lets[variable].group if variable in step.lets else step.extract[variable]
        return self._root((step.operation, re.sub(r"\[\?.*?\]\]?(==.*?\])?|\b\d+\b|\{\w+\}", "", source)))

    def _root(self, kind: Hashable) -> Hashable:
        while self._kinds.get(kind, kind) != kind:
            kind = self._kinds[kind]
        return kind

    def names_a_resource(self, variable: str) -> bool:
        """Otherwise it names a user, or what a plain list had shown."""
        giver = self.giver(variable)
        return giver is not None and not (giver.signs_in or (giver.only_reads and not self._rests_on_a_write(giver)))

    def _rests_on_a_write(self, read: Step) -> bool:
        return bool(read.needs) or any(map(self.names_a_resource, self.resources(read)))

    def is_the_scans(self, variable: str) -> bool:
        """Tells whether it names a resource or an account that the scan makes."""
        return (giver := self.giver(variable)) is not None and (
            self.names_a_resource(variable) or self.is_own(giver.user)
        )

    def own_fields(self, step: Step) -> list[str]:
        """Gives the fields of its query and its body that name such a resource or account."""
        sent = {part: value for part, value in step.request.items() if part not in ("path", "headers")}
        variables = ((name, variable) for name, variable in _named_variables(sent, "") if variable not in step.lets)
        return [name for name, variable in variables if self.is_the_scans(variable)]

    def made_by(self, step: Step) -> list[str]:
        """Gives its variables by which other steps name a resource."""
        return [variable for variable in step.gives if base_of(variable) in self._used]

    def surroundings(self, step: Step) -> list[str]:
        """Gives its resources, then theirs, and then those of the writes that prepared the ground."""
        found = self.resources(step)
        for earlier in reversed(self.slice([step], guesses=True)):
            found += self.resources(earlier)
        ours = [name for variable in found for name in (variable, *self._aliases(variable))]
        return list(dict.fromkeys(ours))

    def _aliases(self, variable: str) -> list[str]:
        giver = self._givers[variable]
        return self.made_by(giver) if giver.creates else []

    def slice(
        self, steps: Iterable[Step], *, guesses: bool = False, given: bool = False, learnt: bool = True
    ) -> list[Step]:
        """Gives all that those steps rest on, in an order in which it can run.

        With `guesses`, a step whose preconditions are not learnt has its history in their place. With `given`, the
        walkthrough's own steps have run already. Without `learnt`, it has only the steps whose values they send.
        """
        wanted = list(steps)
        found, waiting = set(wanted), list(wanted)
        while waiting:
            step = waiting.pop()
            earlier = self.givers_for(step) + list(step.needs)
            alike = step.like or step
            if learnt and alike in self.preconditions:
                earlier += self.preconditions[alike]
            elif guesses and step in wanted:
                earlier += self.history(alike)
            news = [one for one in dict.fromkeys(earlier) if one not in found and (one.model or not given)]
            found.update(news)
            waiting += news
        return sorted(found.difference(wanted), key=lambda step: step.number)

    def givers_for(self, step: Step) -> list[Step]:
        """Gives the steps whose values it sends, and those that give its user their cookies."""
        # A row may be found in a list by the name that an earlier step gave it.
        variables = [*self.uses(step), *(name for name in names_in([*step.extract.values()]) if name not in step.lets)]
        user = self.users[step.user]
        session = [one for one in user.steps if one.number < step.number] if not user.headers else []
        return list(dict.fromkeys([*(self._givers[name] for name in variables if name in self._givers), *session]))

    def history(self, step: Step) -> list[Step]:
        """Gives the earlier writes that may have prepared its ground: on its resources, or by its users."""
        if step.model or step.signs_in:
            return []
        if self.walkthrough.is_explored:
            ours = self._latest({step.user}, step, len(self.walkthrough.steps))
            return [one for one in ours if not (one.needs or one.method == "DELETE") and self.is_about_its_account(one)]
        lineage, waiting = {step}, [step]
        while waiting:
            news = set(self.givers_for(waiting.pop())) - lineage
            lineage |= news
            waiting += news
        keys = {f"{{{variable}}}" for one in lineage for variable in (*self.resources(one), *self.made_by(one))}
        on_them = self._latest(keys, step, _MOST_ON_ITS_RESOURCES)
        # A write to what they were put into may change them too, as shipping a box does the parcels in it.
        holders = {f"{{{variable}}}" for one in on_them for variable in self.resources(one)} - keys
        on_them += self._latest(holders, step, _MOST_ON_ITS_RESOURCES)
        by_them = self._latest({one.user for one in lineage}, step, _MOST_BY_ITS_USERS)
        own_state = [one for one in by_them if self.is_about_its_account(one) or one.is_graphql]
        # They may have been let in by way of something that lies in those resources, such as an invitation.
        own_state += [one for one in by_them if not lineage.isdisjoint(self._makers_around(one))]
        # A limit may be on how often one user does it.
        own_state += [one for one in by_them if (one.operation, one.user) == (step.operation, step.user)]
        return sorted({*on_them, *own_state} - lineage, key=lambda one: one.number)

    def _makers_around(self, step: Step) -> Iterator[Step]:
        """Gives the steps that make what its own resources lie in."""
        outer = (name for variable in self.resources(step) for name in self.containers(self._givers[variable]))
        return (self._givers[name] for name in outer if self._givers[name].user != step.user)

    def last_write_before(self, step: Step) -> Step | None:
        """Gives the latest one by its user, or on one of its resources."""
        keys = {step.user, *(f"{{{variable}}}" for variable in self.resources(step))}
        return next(iter(self._latest(keys, step, 1)), None)

    def _latest(self, keys: set[str], before: Step, most: int) -> list[Step]:
        found: set[Step] = set()
        for writes in (self._writes[key] for key in keys if key in self._writes):
            end = bisect.bisect_left(writes, before.number, key=lambda step: step.number)
            found.update(writes[max(end - most, 0) : end])
        return sorted(found, key=lambda step: step.number)[-most:]

    def is_about_its_account(self, step: Step) -> bool:
        """Tells whether it changes state that only its sender's account holds together, such as a cart."""
        if step.only_reads or step.signs_in:
            return False
        givers = (self._givers[variable] for variable in self.containers(step))
        is_inside = any(giver.creates and giver.user == step.user for giver in givers)
        is_on_its_subject = bool(self.resources(step)) and (bool(names_in(step.path)) or step.method != "POST")
        return not (is_inside or is_on_its_subject or (step.creates and self.made_by(step)))

    def is_own(self, name: str) -> bool:
        """Tells whether the user's steps make a new account each time."""
        steps = self.users[name].steps
        names = [self.option(step, let) for step in steps for let in step.lets.values() if let.is_new]
        is_a_guest = bool(steps) and all({"body", "form"}.isdisjoint(step.request) for step in steps)
        return is_a_guest or any(name.startswith("$") for name in names_in(names))


def _named_variables(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_variables(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _named_variables(item, name)
    else:
        yield from ((name, variable) for variable in names_in(value))
