"""Who has a part in a step, whose each of its values is, and who is a stranger to it."""

import re
from collections.abc import Hashable, Iterable, Mapping

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies
from gauntlet.scanner.dataflow import Dataflow, base_of
from gauntlet.scanner.lexicon import CAPABILITIES, ROLES
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.walkthrough import Actor, Step
from gauntlet.scanner.words import is_against_forgery, last_stem

_FROM_A_LIST = re.compile(r"\[|(^|\.)\d+(\.|$)")


class Parties:
    def __init__(self, flow: Dataflow, configured: Iterable[str]) -> None:
        """The `configured` users have a part only where the walkthrough has given users too."""
        self._flow = flow
        has_given_users = any(user.role == "given" for user in flow.users.values())
        others = (name for name in configured if has_given_users and name not in flow.users)
        self._others = [flow.users.setdefault(name, Actor(name, role="given", identity=name)) for name in others]
        self._accounts: dict[Hashable, str] = {}

    def maker_of(self, variable: str) -> Step | None:
        """Gives the write that makes a resource, also where only a list gives its id."""
        flow, giver = self._flow, self._flow.giver(variable)
        if giver and giver.only_reads:
            named = (flow.giver(name) for name in names_in(giver.extract.get(variable, "")))
            giver = next(named, None)
        return giver if giver and not (giver.signs_in or giver.only_reads) else None

    def source_of(self, variable: str) -> Step:
        """Gives its maker, or else the step whose answer has it."""
        source = self.maker_of(variable) or self._flow.giver(variable)
        assert source
        return source

    def is_listed(self, variable: str) -> bool:
        return _FROM_A_LIST.search(self.source_of(variable).extract.get(variable, "")) is not None

    def user_named_by(self, variable: str) -> str | None:
        is_a_user = not (self._flow.names_a_resource(variable) or self.is_listed(variable))
        return self.source_of(variable).user if is_a_user else None

    def named_in(self, step: Step) -> set[str]:
        """Gives the users whom it names, other than its sender."""
        named = {*step.names_users, *filter(None, map(self.user_named_by, self._flow.resources(step)))}
        texts = {*step.path.split("/"), *(value for _, value in values_in(step.request) if isinstance(value, str))}
        named.update(name for name in texts & self._flow.users.keys() if self._flow.users[name].role == "given")
        return named - {step.user, ANONYMOUS}

    def grants(self, user: str, steps: Iterable[Step]) -> list[Step]:
        """Gives the writes that may have let that user in: another's that name them, and theirs on another's."""

        def lets_in(step: Step) -> bool:
            if step.user != user:
                return user in self.named_in(step)
            return any(self.source_of(variable).user != user for variable in self._flow.resources(step))

        return [step for step in steps if not (step.only_reads or step.signs_in) and lets_in(step)]

    def membership_in(self, step: Step) -> tuple[str, Step] | None:
        """Gives the user whose membership or share a step is about, and the write that had let them in."""
        flow = self._flow
        giver = flow.giver(flow.subject(step) or "")
        holders = [name for name in flow.holders(step) if not self.user_named_by(name)]
        for user in sorted(self.named_in(step) | self.involved(step), key=lambda user: (user == step.user, user)):
            # A removal may be served although there is nothing to remove, so it is not always known to need the grant.
            naming = (one for one in flow.history(step) if one.method != "PATCH" and user in self.named_in(one))
            if not (grants := self.grants(user, flow.slice([step])) or self.grants(user, naming)):
                continue
            givers = [giver, *(flow.slice([giver]) if giver.only_reads else ())] if giver else []
            is_named = user in self.named_in(step) or user == step.user
            if grants[-1] in givers or (is_named and set(holders[:1]) <= set(flow.surroundings(grants[-1]))):
                return user, grants[-1]
        return None

    def is_for_others(self, step: Step, variable: str) -> bool:
        """Tells whether the walkthrough itself sends another user's value there, as a transfer or a booking does."""
        flow, place = self._flow, self.place_of(step, variable)
        for example in (one for one in flow.walkthrough.steps if one.operation == step.operation):
            theirs = (name for name in flow.resources(example) if self.source_of(name).user != example.user)
            is_telling = not (example.answer.is_a_refusal or self.carries_a_token(example))
            if is_telling and any(self.place_of(example, name) == place for name in theirs):
                earlier = [*flow.slice([example]), *flow.history(example)]
                grants = (one for one in self.grants(example.user, earlier) if not self._is_open_to_all(one, example))
                if all(grant.operation == step.operation for grant in grants):
                    return True
        return False

    def _is_open_to_all(self, write: Step, later: Step) -> bool:
        """A user's own write lets them in to nothing if it needs no more of another's than the later step has."""
        known = {
            name for one in (later, *self._flow.slice([later], learnt=False)) for name in self._flow.resources(one)
        }
        theirs = (name for name in self._flow.resources(write) if self.source_of(name).user != write.user)
        return write.user == later.user and known.issuperset(theirs) and write not in self._flow.slice([later])

    def is_a_capability(self, step: Step, variable: str) -> bool:
        """Tells whether it names the resource only by a code or a token, which whoever has is meant to use."""
        used = [name for name in self._flow.resources(step) if self.source_of(name) is self.source_of(variable)]
        is_by_a_code = all(last_stem(re.sub(r"(_\d+)+$", "", base_of(name))) in CAPABILITIES for name in used)
        return is_by_a_code and not self.replaces(step, variable)

    def replaces(self, step: Step, variable: str) -> bool:
        """A PUT with no content only sets a flag or a link, as one does a star."""
        is_empty = step.method == "PUT" and set(step.request) <= {"method", "path", "headers", "query"}
        return step.method in ("PUT", "PATCH", "DELETE") and not is_empty and variable in self._flow.holders(step)

    def place_of(self, step: Step, variable: str) -> str:
        """Names the field, the header or the parameter of the path that takes it."""
        request = self._flow.request_of(step)
        fields = (*values_in(request), *request.get("headers", {}).items())
        if name := next((name for name, value in fields if variable in names_in(value)), None):
            return name
        segments = zip(*(path.rstrip("/").split("/")[::-1] for path in (request["path"], step.operation)), strict=False)
        return next((name for value, name in segments if variable in names_in(value)), "id")

    def carries_a_token(self, step: Step) -> bool:
        """Tells whether a credential travels outside its headers, so that a stranger's copy would have it too."""
        flow = self._flow
        names = names_in({part: value for part, value in flow.request_of(step).items() if part != "headers"})
        tokens = (name for name in names if name in flow.walkthrough.incidental and not is_against_forgery(name))
        is_from_a_login = any((giver := flow.giver(name)) and giver.signs_in for name in tokens)
        return is_from_a_login or (step.user == ANONYMOUS and any("recorded_token" in name for name in names))

    def involved(self, step: Step) -> set[str]:
        """One whom only the step itself names, as bob in POST /shares, has been given nothing yet."""
        writes = (one for one in self._flow.slice([step]) if not (one.only_reads or one.signs_in))
        return {step.user, *(user for one in writes for user in (one.user, *self.named_in(one)))}

    def outsiders(self, step: Step) -> list[str]:
        """Gives the users who have no part in it, with one new account for each role. Its sender's comes first."""
        flow, sender = self._flow, self._flow.users[step.user]
        taken = {flow.users[name].identity for name in self.involved(step) if name in flow.users}
        users = (user for user in (*flow.walkthrough.users.values(), *self._others) if user.name != ANONYMOUS)
        free = [user for user in users if flow.is_own(user.name) or user.identity not in taken]
        free.sort(key=lambda user: user.role != sender.role)
        return list({flow.users[name].identity: name for name in map(self._account, free)}.values())

    def _account(self, model: Actor) -> str:
        if not self._flow.is_own(model.name):
            return model.name
        if model.role not in self._accounts:
            self._accounts[model.role] = copies.new_account(self._flow, model)
        return self._accounts[model.role]

    def are_peers(self, one: str, other: str) -> bool:
        """Tells whether they are known to have one role, since they signed up alike."""
        return self._flow.is_own(one) and self._flow.users[one].role == self._flow.users[other].role

    def role_of(self, user: str) -> str:
        """Gives what they chose when they signed up, or else their name."""
        sent = (pair for step in self._flow.users[user].steps for pair in values_in(self._flow.request_of(step)))
        chosen = [
            value if isinstance(value, str) else name for name, value in sent if value and last_stem(name) in ROLES
        ]
        return " ".join(chosen) or ("a new account" if self._flow.is_own(user) else user)

    def name_of(self, user: str) -> str:
        """Names them at the start of a sentence."""
        return label.capitalize() if (label := self._label_of(user)) else f"The user {user}"

    def mention_of(self, user: str) -> str:
        """Names them within a sentence."""
        return self._label_of(user) or user

    def _label_of(self, user: str) -> str | None:
        if user == ANONYMOUS:
            return "a request with no credentials"
        return "a user with a new account" if self._flow.is_own(user) else None

    def around(self, step: Step, *keys: str) -> dict[Hashable, str]:
        """Gives, by kind, those variables and the step's surroundings."""
        return {self._flow.kind_of(name): name for name in (*reversed(self._flow.surroundings(step)), *keys)}

    def placed(
        self, model: Step, ours: Mapping[Hashable, str], user: str, names: copies.Names | None = None
    ) -> Step | None:
        """Gives that user's copy of a step on those resources, or None if it needs any other."""
        flow, names = self._flow, {} if names is None else names

        def settle(variable: str) -> bool:
            giver = flow.giver(variable)
            assert giver
            if not self.user_named_by(variable) and (kind := flow.kind_of(variable)) in ours:
                names[variable] = ours[kind]
                return True
            return giver.signs_in or (giver.only_reads and self.placed(giver, ours, user, names) is not None)

        return copies.placed(flow, model, user, names, settle)
