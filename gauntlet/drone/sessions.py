"""Runs the config's logins. The plans of one call share what each gave."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import perf_counter_ns
from typing import Any

from gauntlet.drone import tokens
from gauntlet.drone.budget import Budget, OutOfBudget
from gauntlet.drone.client import Client
from gauntlet.drone.halting import Halted, quoted, unmet
from gauntlet.drone.target import Target
from gauntlet.drone.user import Identity
from gauntlet.drone.variables import assign
from gauntlet.plan.logins import Login
from gauntlet.plan.program import Call, Let, Wait
from gauntlet.plan.templates import Scope, new_unique
from gauntlet.trace.derived import texts_in
from gauntlet.trace.logins import tokens_given
from gauntlet.trace.model import SETUP_ROUND, Binding, Round
from gauntlet.trace.served import is_served

# However long a round is, a token is used for a fifth of its life.
_LARGEST_MARGIN = 0.8
_SECONDS_FOR_A_LOGIN = 5
_SHORTEST_SECRET = 8


@dataclass(slots=True, eq=False)
class Session:
    """One run of a login."""

    user: str
    # With times from the clock's own zero.
    record: Round
    # The headers that the login set, and its cookies.
    identity: Identity = field(default_factory=lambda: Identity([], []))
    variables: dict[str, Any] = field(default_factory=dict)
    # The sessions of the other users that it sent as.
    helpers: list["Session"] = field(default_factory=list)
    failure: str | None = None
    ended_ns: int = 0
    claims: tokens.Claims = field(default_factory=tokens.Claims)

    def seconds_left(self, at_ns: int) -> float:
        return self.claims.seconds_left - (at_ns - self.ended_ns) / 1e9

    def expires_within(self, seconds: float) -> bool:
        margin = min(seconds, _LARGEST_MARGIN * self.claims.seconds_left)
        return self.claims.seconds_left < math.inf and self.seconds_left(perf_counter_ns()) < margin


class Sessions:
    def __init__(
        self,
        logins: Mapping[str, Login],
        constants: Mapping[str, Any],
        target: Target,
        headers: Mapping[str, Mapping[str, str]],
        budget: Budget,
    ) -> None:
        self.logins = logins
        self._constants, self._target, self._headers, self._budget = constants, target, headers, budget
        # What every login so far has given. One plan's answers may show another's session.
        self.secret_headers: set[tuple[str, str]] = set()
        self.secret_values: set[str] = set()
        self._current: dict[str, Session] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def is_current(self, user: str, session: Session) -> bool:
        return self._current[user] is session

    async def get(self, user: str, to_last_s: float, lapsed: Session | None = None) -> Session:
        """A login that failed is never run again, since that locks accounts."""
        async with self._locks[user]:
            session = self._current.get(user)
            if session is None or (not session.failure and (session is lapsed or session.expires_within(to_last_s))):
                session = await self._log_in(user, lapsed=[])
                # The 401 of another user, as whom it sends, is no failure of this login.
                if refused := [each for each in session.helpers if _was_refused(each, session)]:
                    session = await self._log_in(user, refused)
                self._current[user] = session
            return session

    async def _log_in(self, user: str, lapsed: list[Session]) -> Session:
        session, client = (
            Session(user, Round(SETUP_ROUND, new_unique())),
            Client(self._target, self._headers, self._budget),
        )
        record, client.epoch_ns = session.record, 0
        scope = Scope(
            {**self._constants, "$unique": record.unique, "$round": 0, "$copy": 0, "$origin": self._target.origin}
        )
        try:
            async with asyncio.timeout_at(self._budget.deadline):
                await self._run(user, session, client, scope, lapsed)
                self._take_what_it_gave(user, session, client, scope)
        except Halted as stop:
            last = record.exchanges[-1].response if record.exchanges else None
            answer = f". The last answer was {quoted(last)}" if last and not record.has_a_poll_that_ran_out else ""
            session.failure = (
                f"the login of {user} failed at its step {stop.halt.step_index}: {stop.halt.message}{answer}"
            )
        except (TimeoutError, OutOfBudget) as stop:
            session.failure = f"the login of {user} did not end: {str(stop) or self._budget.explain('time')}"
        finally:
            await client.close()
        extracted = [each.extracted for each in record.exchanges]
        record.bindings.append(Binding("login", 0, 0, 0, 0, user, None, secrets=list(texts_in(extracted))))
        cookies = [each.response.header_values("set-cookie") for each in record.exchanges if each.response]
        self.secret_headers |= client.session_headers | {("Set-Cookie", value) for each in cookies for value in each}
        self.secret_values.update(each for each in texts_in(extracted) if len(each) >= _SHORTEST_SECRET)
        self.secret_values.update(*map(tokens_given, filter(is_served, record.exchanges)))
        session.ended_ns = perf_counter_ns()
        return session

    async def _run(self, user: str, session: Session, client: Client, scope: Scope, lapsed: list[Session]) -> None:
        for other in self.logins[user].needs:
            session.helpers.append(
                helper := await self.get(
                    other, _SECONDS_FOR_A_LOGIN, next((each for each in lapsed if each.user == other), None)
                )
            )
            if helper.failure:
                raise unmet(1, helper.failure)
            client.users[other].assume(helper.identity)
        for stage in self.logins[user].stages:
            if isinstance(stage, Call):
                await client.call(stage, scope, session.record)
            elif isinstance(stage, Let):
                await assign([stage], scope, session.record.bindings)
            elif isinstance(stage, Wait):
                await asyncio.sleep(stage.seconds)

    def _take_what_it_gave(self, user: str, session: Session, client: Client, scope: Scope) -> None:
        login, exchanges = self.logins[user], session.record.exchanges
        if not exchanges:
            raise unmet(1, "every request was skipped")
        last = exchanges[-1]
        call = login.stages[last.step_index - 1]
        if isinstance(call, Call) and not call.require and not is_served(last):
            raise unmet(last.step_index, f"{last.label} was refused")
        identity = client.users[user].identity()
        headers = [pair for pair in identity.headers if pair in client.session_headers]
        session.identity = Identity(headers, identity.set_cookies)
        session.variables = {name: scope[name] for name in login.variables if name in scope}
        if missing := [name for name, value in (last.extracted or {}).items() if value is None]:
            raise unmet(last.step_index, f"{last.label} gave no value for {{{missing[0]}}}")
        sent = [*(value for _, value in headers), *(cookie for cookie, _ in identity.set_cookies)]
        session.claims = (
            tokens.first_to_expire(sent) or tokens.first_to_expire(texts_in(session.variables)) or session.claims
        )


def _was_refused(helper: Session, session: Session) -> bool:
    return any(each.user == helper.user and each.result == "401" for each in session.record.exchanges)
