"""The gate's rules for a walkthrough's steps, as far as they need no request. proofs/ has the experiments."""

from functools import cached_property

from gauntlet.plan.templates import names_in
from gauntlet.scanner import given, harm
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.lexicon import (
    ADMINISTERING,
    BULK,
    CREDENTIALS,
    EXCLUSIVE,
    MEMBERSHIPS,
    ONESELF,
    PEOPLE,
    REPLACING,
    SWEEPING,
    UNDOING,
)
from gauntlet.scanner.model import PARAMETER, Miss, is_a_read, shape_of
from gauntlet.scanner.safety import DISPOSABLE, WHAT_ALLOWS_IT, Gate
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems

_A_LOGIN = Miss.leaving_alone("it is a login to an older account, which is sent only to get a session")


def unproved_id(giver: str) -> str:
    return f"no read proves that the id from {giver} names the scan's own thing there"


class Permits:
    def __init__(self, gate: Gate, flow: Dataflow) -> None:
        self.gate, self._flow, self.rewinds = gate, flow, gate.rewinds
        # Whether a value may name an older resource, since the user has said so or every row is put back.
        self.may_refer = gate.rewinds or gate.disposable or flow.walkthrough.has_consent

    def refusal(self, step: Step) -> Miss | None:
        step = step.root
        if miss := self.gate.stopped(step.operation):
            return miss
        if step.signs_in:
            return None
        if self._flow.walkthrough.is_explored:
            return self._refusal_of_a_guess(step)
        if step.method == "OPTIONS":
            return self.gate.policy.skips(step.operation)
        if miss := self.gate.policy.forbids(step.operation, harmless=self._harmless_words(step)):
            return miss
        if step.only_reads or self.gate.disposable or self._flow.walkthrough.has_consent:
            return None
        if step.names_an_older_resource:
            return self._refusal_of_an_older_resource(step, "the recording")
        if self._flow.containers(step) or self._acts_on_an_id(step) or self._is_about_an_own_account(step):
            return None
        if step.method == "DELETE" and not self.rewinds:
            return Miss.leaving_alone("it carries no id of the scan's own, so it may delete everything")
        if step.creates and (step.answer.status == 201 or self._flow.made_by(step) or step.lets):
            return None
        return self.unproved(step, "it carries no id of the scan's own, and is no create")

    def _refusal_of_a_guess(self, step: Step) -> Miss | None:
        flow, gate = self._flow, self.gate
        if (miss := gate.refusal(step.operation, flow.is_own(step.user))) or step.only_reads:
            return miss
        if step.names_an_older_resource:
            return None if gate.disposable else self._refusal_of_an_older_resource(step, "the scan")
        variables = names_in([step.path, step.request.get("headers", {})])
        ours = (name for name in variables if name not in flow.walkthrough.incidental)
        is_inside = any(map(flow.is_the_scans, ours)) or gate.is_given_its_id(gate.routes[step.operation])
        return None if is_inside else self.refusal_without_an_own_place(step)

    def refusal_without_an_own_place(self, step: Step) -> Miss | None:
        route = self.gate.routes[step.operation]
        fields = {*self._flow.own_fields(step), *(route.references if self.may_refer else ())}
        return self.gate.refusal_without_an_own_path(route, fields, self._flow.is_own(step.user))

    def _refusal_of_an_older_resource(self, step: Step, maker: str) -> Miss | None:
        # Rewinding brings back no file that was replaced or removed with its row.
        if self.rewinds and step.method not in ("PUT", "DELETE"):
            return None
        names = PARAMETER.findall(step.operation)[-1:] or ["id"]
        hint = f"{given.hint(step.operation, names)}, or {DISPOSABLE if self.rewinds else WHAT_ALLOWS_IT}"
        givers = [self._flow.giver(name) for name in names_in(step.path)]
        # The explorer has made such a thing, but the same number may name another kind in this path.
        giver = givers[-1] if len(givers) == step.operation.count("{") > 0 else None
        if self._flow.walkthrough.is_explored and giver and giver.creates and not giver.names_an_older_resource:
            return Miss.leaving_alone(unproved_id(giver.operation), hint)
        return Miss.leaving_alone(f"it names a thing that {maker} did not make", hint)

    def forbids_choice(
        self, operation: str, user: str, path: str, name: str, value: object, default: object = None
    ) -> bool:
        """Vetoes a value of a document's enum or boolean. `path` has the variables of its address."""
        if is_a_read(operation):
            # A word that would forbid a read in its path, such as `reset`, does so in its query too.
            return any(self.gate.policy.forbids(f"{operation}/{word}") for word in (name, value))
        has_nothing_to_lose = self.may_refer or self._flow.is_own(user)
        # An option that is off by default may do anything to the user's older data, and no word tells.
        if not has_nothing_to_lose and default is not None and value != default:
            return True
        harmless = EXCLUSIVE if has_nothing_to_lose else frozenset()
        if any(map(self._flow.names_a_resource, names_in(path))):
            # A member's role holds only within the scan's own resource, where an account's holds everywhere.
            is_a_membership = MEMBERSHIPS & {*stems(operation)} or PEOPLE & {*stems(operation.partition("}")[2])}
            harmless |= UNDOING | REPLACING | (ADMINISTERING if is_a_membership else frozenset())
        return harm.may_reach_further(name, value, default, harmless)

    def is_to_be_raced(self, step: Step) -> bool:
        return not step.only_reads and self.gate.policy.chooses(step.operation) and not self.reason_not_to_race(step)

    def reason_not_to_race(self, step: Step) -> Miss | None:
        if step.signs_in and not step.only_reads:
            return self.gate.policy.skips(step.operation) or (None if self._flow.is_own(step.user) else _A_LOGIN)
        return self.refusal(step)

    def unproved(self, step: Step, why: str) -> Miss | None:
        if self.may_refer or self.gate.policy.names(step.operation):
            return None
        hint = f"{WHAT_ALLOWS_IT}, or {self.gate.policy.how_to_name(step.operation)}"
        return Miss.leaving_alone(why, hint)

    def _acts_on_an_id(self, step: Step) -> bool:
        return bool(self._flow.resources(step)) and (step.is_graphql or step.method == "POST")

    def _is_about_an_own_account(self, step: Step) -> bool:
        """Tells whether a new account sends it about itself, or about state that the same account also reads."""
        if not self._flow.is_own(step.user):
            return False
        parts = shape_of(step.path).split("/")
        above = {"/".join(parts[:end]) for end in range(2, len(parts) + 1)}
        is_read = not above.isdisjoint(self._own_state) and (step.method != "DELETE" or step.spends_its_account)
        return step.is_graphql or step.spends_its_account or is_read or not ONESELF.isdisjoint(parts)

    @cached_property
    def _own_state(self) -> set[str]:
        steps = self._flow.walkthrough.steps
        return {shape_of(step.path) for step in steps if step.only_reads and step.user in self._signed_up}

    @cached_property
    def _forms(self) -> set[str]:
        """Gives the paths to which a form is sent. A read there only shows that form."""
        writes = (step for step in self._flow.walkthrough.steps if not step.only_reads)
        return {shape_of(step.path) for step in writes if not {"form", "multipart"}.isdisjoint(step.request)}

    @cached_property
    def _signed_up(self) -> set[str]:
        return set(filter(self._flow.is_own, self._flow.walkthrough.users))

    def _harmless_words(self, step: Step) -> frozenset[str]:
        """A word forbids nothing where the step is known to stay with what the scan has made."""
        is_own, has_ids = self._flow.is_own(step.user), bool(self._flow.resources(step))
        if step.only_reads and shape_of(step.path) in self._forms:
            return frozenset(harm.spellings(step.path))
        if step.only_reads:
            return CREDENTIALS - {"logout", "signout", "logoff"} if has_ids else frozenset()
        words = CREDENTIALS if is_own or self.rewinds or (has_ids and not step.spends_its_account) else frozenset()
        words |= ADMINISTERING if has_ids or step.creates or self.rewinds else frozenset()
        return words | ((BULK | SWEEPING) - {"reset"} if has_ids or (is_own and self.rewinds) else frozenset())
