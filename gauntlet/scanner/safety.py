"""The gate, which decides what a scan may send.

Theory of operation

A request is sent only with positive proof that it leaves older data as it is. The gate asks for that in two steps.

First it looks at the structure of the operation, which needs no request, so a dry run asks the same. A read must be
recorded, belong to a resource, or promise a body. A write must name a resource, or be a create.

What the structure leaves open takes an experiment: that each id is the scan's own in its place, that a create is no
update of a singleton, and that no value names an older resource. permits.py has the rules for a step, and proofs/ the
experiments. A recorded step has worked before, so less is asked of it than of one that the explorer has guessed.

Words never prove anything. harm.py has them as a further veto.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from gauntlet.plan.selectors import MISSING
from gauntlet.scanner import harm
from gauntlet.scanner.given import Given
from gauntlet.scanner.harm import Policy
from gauntlet.scanner.lexicon import MAKING, ONESELF, OWN_CREDENTIALS, READING
from gauntlet.scanner.model import PARAMETER, Miss, Route, is_a_read
from gauntlet.scanner.words import is_a_base, stems, without_key, words
from gauntlet.trace.logins import is_a_password_name

DISPOSABLE = "--disposable, if nothing in the service matters"
WHAT_ALLOWS_IT = f"--database URL, which puts every row back, or {DISPOSABLE}"


class Gate:
    def __init__(
        self, routes: Iterable[Route], policy: Policy, values: Given, *, disposable: bool, rewinds: bool, signs_up: bool
    ) -> None:
        """`signs_up` says that the document has a sign-up, so that an account of the scan's own may send some."""
        self.policy, self.given, self.disposable, self.rewinds = policy, values, disposable, rewinds
        self.signs_up = signs_up
        # The operations that have changed an older resource, and are therefore never sent again.
        self._stopped: dict[str, Miss] = {}
        # By operation, what the scan has done to older data all the same.
        self.harm: dict[str, str] = {}
        self._take(routes)

    def move(self, paths: Mapping[str, str]) -> None:
        """Takes the paths under which those operations were really found."""
        self._take([replace(route, path=paths.get(name, route.path)) for name, route in self.routes.items()])

    def _take(self, routes: Iterable[Route]) -> None:
        self.routes = {route.operation: route for route in routes}
        self._methods: dict[str, set[str]] = defaultdict(set)
        self._collections: set[str] = set()
        self._above_writes: set[str] = set()
        for route in self.routes.values():
            self._methods[route.shape].add(route.method)
            self._collections.update(
                route.shape[: found.start()].rstrip("/") for found in PARAMETER.finditer(route.shape)
            )
            if not is_a_read(route.operation):
                parts = route.shape.split("/")
                self._above_writes.update("/".join(parts[:end]) for end in range(2, len(parts) + 1))
        creates = (route for route in self.routes.values() if self.is_a_create(route))
        self._made_nouns = {stem for route in creates for stem in stems(_last_noun(route))}
        self._refusals: dict[tuple[str, bool], Miss | None] = {}

    def refusal(self, operation: str, is_own: bool = False) -> Miss | None:
        """Says why the operation is never sent, by a given user or by an account of the scan's own."""
        if operation not in self.routes:
            # It is a read that the scan has derived, such as that of a new resource's own address.
            return self.policy.forbids(operation)
        if (operation, is_own) not in self._refusals:
            self._refusals[operation, is_own] = self._by_structure(self.routes[operation], is_own)
        return self._stopped.get(operation) or self._refusals[operation, is_own]

    def proof_needed(self, operation: str) -> str | None:
        """Says what an experiment must still show before an operation with no refusal is sent."""
        route = self.routes[operation]
        if self.refusal(operation):
            return "it would be tried by an account that the scan signs up"
        if route.has_parameters or (not is_a_read(operation) and not self.is_a_create(route)):
            return "it would be tried if the scan can make what it names, and prove that to be its own"
        if self.disposable or self.rewinds or is_a_read(operation):
            return None
        return "it would be tried if reads show that it makes a new resource, and names no older one"

    def stopped(self, operation: str) -> Miss | None:
        return self._stopped.get(operation)

    def stop(self, operation: str, why: str, hint: str | None = None) -> None:
        self._stopped[operation] = Miss.leaving_alone(why, hint or f"--skip '{operation}'")

    def stop_after(self, operation: str, change: str) -> None:
        """Stops an operation that has changed older data."""
        self.stop(operation, f"after it was sent, {change}")
        self.harm.setdefault(
            operation, f"After {operation} was sent, {change}. It was not sent again. Check that data."
        )

    def is_given_its_id(self, route: Route) -> bool:
        names = PARAMETER.findall(route.operation)
        return any(self.given.value(route.operation, name) is not MISSING for name in names)

    def has_items(self, route: Route) -> bool:
        """Tells whether other routes take the id of what lies in its collection."""
        outer, _, last = route.shape.rpartition("/")
        return route.shape in self._collections or (last in MAKING and outer in self._collections)

    def is_a_create(self, route: Route) -> bool:
        if route.method not in ("POST", "PUT") or harm.undoes_anywhere(route):
            return False
        if self.has_items(route):
            return route.promises_a_create or (route.method == "POST" and not route.answers_with_nothing)
        is_updated_there = not self._methods[route.shape].isdisjoint(("PUT", "PATCH"))
        return route.promises_a_create and bool(route.fields or route.describes_its_answer) and not is_updated_there

    def state_above(self, route: Route) -> str | None:
        """Gives the nearest path at or above a write's that can be read, and is no collection, as /cart may be."""
        parts = route.shape.split("/")
        above = ("/".join(parts[:end]) for end in range(len(parts), 1, -1))
        readable = (path for path in above if "GET" in self._methods.get(path, ()) and path not in self._collections)
        return next((path for path in readable if "{" not in path and not is_a_base(path.split("/")[-1])), None)

    def refusal_without_an_own_path(self, route: Route, own_ids: Collection[str], is_own: bool) -> Miss | None:
        """Decides on a write whose path names nothing of the scan's. `own_ids` are the fields that do."""
        is_about_oneself = not ONESELF.isdisjoint(route.shape.split("/")) and not route.has_parameters
        if any(self._is_its_subject(route, name) for name in own_ids) or (is_own and is_about_oneself):
            return None
        if route.method == "DELETE":
            return Miss.leaving_alone("it carries no id of the scan's own, so it may delete everything")
        if miss := self.policy.forbids_by_summary(route, OWN_CREDENTIALS if is_own else frozenset()):
            return miss
        is_an_action = route.method == "POST" and not harm.undoes_anywhere(route)
        is_its_only_input = bool(own_ids) and route.method == "POST" and route.fields <= set(own_ids)
        if self.is_a_create(route) or ((is_an_action or is_its_only_input) and not route.required.isdisjoint(own_ids)):
            return None
        why = "carries no id of the scan's own, and is no create"
        if harm.undoes_anywhere(route):
            return self.policy.unless_named(route.operation, why)
        # A write to state that a read shows is taken to stay there, where one such as /broadcast may do anything.
        is_contained = is_about_oneself or self.state_above(route) is not None
        if self.disposable or self.policy.names(route.operation) or (is_contained and (is_own or self.rewinds)):
            return None
        naming = f"{self.policy.how_to_name(route.operation)}, if it may change what its user already has"
        hint = f"{naming}, or {WHAT_ALLOWS_IT if is_contained else DISPOSABLE}"
        return Miss.leaving_alone(f"it {why}", hint)

    def _is_its_subject(self, route: Route, field: str) -> bool:
        """Tells whether the field says which resource is acted on, where any other id is only a value or a filter."""
        about, said = set(stems(without_key(field))), set(stems(route.operation))
        return about <= said if about else not said.isdisjoint(self._made_nouns)

    def _by_structure(self, route: Route, is_own: bool) -> Miss | None:
        harmless = OWN_CREDENTIALS if is_own and not is_a_read(route.operation) else frozenset()
        if miss := self.policy.forbids_route(route, harmless):
            return miss
        if route.streams:
            return Miss.leaving_alone("it answers with a stream")
        if is_a_read(route.operation):
            if self._is_known_to_read(route):
                return None
            return self.policy.unless_named(
                route.operation, "promises no body, and belongs to nothing that the scan can make"
            )
        if route.has_parameters or route.has_a_tenant or self.is_given_its_id(route):
            return None
        passwords = filter(is_a_password_name, route.fields if is_own else ())
        return self.refusal_without_an_own_path(route, route.references.union(passwords), is_own)

    def _is_known_to_read(self, route: Route) -> bool:
        if (
            route.has_parameters
            or self.is_given_its_id(route)
            or self.has_items(route)
            or route.shape in self._above_writes
        ):
            return True
        said = (*words(route.summary)[:1], route.shape.rpartition("/")[2])
        return route.describes_its_answer or not READING.isdisjoint(said)


def _last_noun(route: Route) -> str:
    parts = PARAMETER.sub("", route.operation).split("/")
    return next(part for part in reversed(parts) if part and part not in MAKING)
