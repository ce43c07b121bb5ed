"""Signs up accounts of the scan's own through the document's sign-up and login, one for each role."""

from collections.abc import Iterator
from dataclasses import replace

from gauntlet.plan.steps import Written
from gauntlet.scanner.explorer.model import Learner, Place, RequestDraft
from gauntlet.scanner.explorer.preflight import Preflight
from gauntlet.scanner.explorer.search import Search
from gauntlet.scanner.harm import Policy
from gauntlet.scanner.lexicon import LOGGING_IN, OWN_CREDENTIALS, ROLES, SIGNING_UP
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.routes import Routes
from gauntlet.scanner.walkthrough import Actor, Step
from gauntlet.scanner.words import is_a_person, last_stem
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.logins import is_a_password_name

_MOST_TRIES, _MOST_OPERATIONS, _MOST_ROLES = 10, 2, 4


def ways_in(routes: Routes, policy: Policy) -> tuple[list[Operation], list[Operation]]:
    """Gives the operations that may be a sign-up, and those that may be a login."""
    sign_ups, logins = [], []
    for operation in (one for one in routes.operations if one.method == "POST" and one.body and not routes.slots[one]):
        assert operation.body
        fields = [*operation.body.schema.properties.items()]
        names = [name for key, schema in fields for name in (key, *schema.properties)]
        if any(map(is_a_password_name, names)) and not policy.forbids(
            operation.name, operation.tags, "", OWN_CREDENTIALS
        ):
            last = "".join(routes.tail(operation)[-1:])
            if LOGGING_IN.search(last):
                logins.append(operation)
            elif SIGNING_UP.search(last) or is_a_person(last) or last_stem(last) == "account":
                sign_ups.append(operation)
    sign_ups.sort(key=lambda operation: not SIGNING_UP.search(operation.path))
    return sign_ups[:_MOST_OPERATIONS], logins[:_MOST_OPERATIONS]


class Accounts:
    """All its work raises Stop."""

    def __init__(self, learner: Learner, search: Search, preflight: Preflight, keys: list[tuple[str, str]]) -> None:
        self._learner, self._flow, self._search, self._preflight = learner, learner.track.flow, search, preflight
        self.sign_ups, self._logins = ways_in(learner.routes, learner.track.permits.gate.policy)
        self._headers = [name for place, name in keys if place == "header"]
        # By its number, the account for each role, or None if it could not be had.
        self._users: dict[int, Actor | None] = {}
        self._role: tuple[Place, int] | None = None

    @property
    def roles(self) -> range:
        """Is known once the first account has signed up."""
        return range(min(self._role[1], _MOST_ROLES) if self._role else 1)

    async def of_role(self, role: int = 0) -> Actor | None:
        name = f"member_{role + 1}" if role else "member"
        name = name if name not in self._learner.track.runner.sender.engine.headers else f"new_{name}"
        if role not in self._users:
            known = self._flow.walkthrough.users.get(name)
            self._users[role] = known or await self._sign_up(Actor(name, role=f"role {role}", identity=name), role)
        return self._users[role]

    async def _sign_up(self, user: Actor, role: int) -> Actor | None:
        picks = {self._role[0]: role} if self._role else {}
        for operation in self.sign_ups:
            self._flow.users[user.name] = user
            draft = RequestDraft(operation, user.name, signs_in=True, picks=picks, wanted=dict.fromkeys(picks, True))
            if not (served := await self._search.run(draft, _MOST_TRIES)):
                continue
            roles = (pair for pair in served.sketch.fields.items() if last_stem(pair[0][-1]) in ROLES)
            self._role = next(((place, len(one.schema.choices)) for place, one in roles if one.schema.choices), None)
            for login in (None, *self._logins):
                self._flow.users[user.name] = replace(user, steps=(served.step,))
                draft = RequestDraft(login or operation, user.name, before=(served.step,), signs_in=True)
                second = await self._search.run(draft, _MOST_TRIES) if login else None
                steps = (served.step, second.step) if second else (served.step,)
                for headers in self._credentials(steps[-1]):
                    self._flow.users[user.name] = account = replace(user, steps=steps, headers=headers)
                    if await self._preflight.lets_in(user.name) in ((True, None) if headers else (True,)):
                        served.step.creates = False
                        self._flow.walkthrough.users[user.name] = account
                        return account
        return None

    def _credentials(self, step: Step) -> Iterator[Written]:
        """Gives the ways to send each token of its answer. With no header, a cookie may carry the session."""
        offers = [one for one in self._learner.pool.offers[step] if one.variable in step.extract]
        tokens = [one for one in offers if is_secret_name(one.name) or one.name in ("access", "key", "jwt")]
        for token in sorted(tokens, key=lambda one: "refresh" in one.name.lower())[:_MOST_OPERATIONS]:
            self._flow.walkthrough.incidental.add(token.variable)
            yield from ({name: f"{{{token.variable}}}"} for name in self._headers if name.lower() != "authorization")
            yield from ({"Authorization": f"{scheme}{{{token.variable}}}"} for scheme in ("Bearer ", "Token ", ""))
        yield {}
