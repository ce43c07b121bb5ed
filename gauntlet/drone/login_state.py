"""One execution's use of the call's logins: it takes them on, and notices when one has lapsed.

A 401 is either the end of a session or the service's real answer. It is real if the request has had no other, even
with a session that was new. Otherwise it is a *lapse*, and the drone settles it by running the round anew.
"""

import copy
from dataclasses import dataclass
from time import perf_counter_ns

from gauntlet.drone.client import Client
from gauntlet.drone.halting import unmet
from gauntlet.drone.sessions import Session, Sessions
from gauntlet.drone.user import Identity
from gauntlet.drone.variables import take_extractions
from gauntlet.plan.program import Place, Program, calls_of
from gauntlet.plan.templates import Scope
from gauntlet.trace.derived import texts_in
from gauntlet.trace.model import Binding, Exchange, Round, Trace

# A token must have this long to live, beyond half as long again as the longest round so far.
_SPARE_SECONDS = 0.5
_SHORTEST_CREDENTIAL = 8


@dataclass(frozen=True, slots=True)
class Lapse:
    user: str
    exchange: Exchange
    # Whether the session was new for this round, and whether its JWT said that it was over.
    was_new: bool
    had_expired: bool
    # If the session may not have ended: the request that would show it, by being let in once more.
    touchstone: Exchange | None


class LoginState:
    def __init__(self, program: Program, sessions: Sessions, client: Client, trace: Trace) -> None:
        self._program, self._sessions, self._client, self._trace = program, sessions, client, trace
        self._held: dict[str, Session] = {}
        self._recorded: set[Session] = set()
        self._new: set[str] = set()
        # Those who had a lapse in the last run.
        self._lapsed: set[str] = set()
        self._longest_run_s = 0.0
        self._has_a_new_account = False
        self._let_in: set[tuple[str, Place]] = set()
        self._kept_out: set[tuple[str, Place]] = set()
        self._calls = {call.place: call for call, _ in calls_of(program.stages)}
        self.expects_401 = program.names_401
        client.polls.users_with_logins.update(program.logins.users)

    async def log_in(self, scope: Scope, after_a_lapse: bool = False) -> bool:
        """Takes on each session that is newer, and says whether one may be another account. Raises Halted."""
        began_ns, is_another_account = perf_counter_ns(), False
        for user in self._program.logins.users:
            old = self._held.get(user)
            to_last_s = 1.5 * self._longest_run_s + _SPARE_SECONDS
            session = await self._sessions.get(user, to_last_s, old if after_a_lapse and user in self._lapsed else None)
            if session is old:
                continue
            self._record(session)
            if session.failure:
                raise unmet(0, session.failure)
            is_another_account |= old is not None and self._is_another_account(user, old, session)
            self._take_on(user, old, session, scope)
            self._new = self._new | {user} if session.ended_ns >= began_ns else self._new - {user}
        self._has_a_new_account |= is_another_account
        return is_another_account

    def begin(self, record: Round, scope: Scope) -> None:
        """Notes in a run what it has from the logins."""
        values = ((name, scope.get(name)) for name in self._program.logins.variables)
        record.bindings += (Binding("login", 0, 0, 0, 0, name, value, secrets=[value]) for name, value in values)
        record.has_a_new_account = self._has_a_new_account
        if not record.control or len(record.schedule) == self._program.racing_requests:
            self._has_a_new_account = False

    def warn_of(self, lapse: Lapse) -> None:
        step = self._calls[lapse.exchange.place].name
        warning = (
            f"{step} got 401, so {lapse.user} logged in again and that round was set aside and run anew. If a race may "
            "be what ends the session, log in within `steps`."
        )
        self._client.warnings[warning] = None

    def lapses_in(self, record: Round, is_setup: bool) -> list[Lapse]:
        """Each user's first, in their order. Asked once about each run."""
        exchanges = sorted((each for each in record.exchanges if each.response), key=lambda each: each.sent_ns)
        if exchanges and not is_setup:
            seconds = (max(each.finished_ns for each in exchanges) - exchanges[0].sent_ns) / 1e9
            self._longest_run_s = max(self._longest_run_s, seconds)
        lapses = [lapse for user in self._held if (lapse := self._lapse_of(user, exchanges))]
        self._lapsed = {each.user for each in lapses}
        # To log in again for a 401 that the plan expects would lose the account that setup used.
        spared = {user for user in self._new if self.expects_401 and self._sessions.logins[user].is_fresh}
        self._new = self._new - ({each.user for each in exchanges} - spared) if is_setup else set()
        return sorted(lapses, key=lambda each: each.exchange.sent_ns)

    def _lapse_of(self, user: str, exchanges: list[Exchange]) -> Lapse | None:
        session = self._held[user]
        own = [each for each in exchanges if self._bears(each, user, session)]
        let_in = [each for each in own if each.result != "401"]
        self._let_in.update((each.user, each.place) for each in let_in)
        was_new = user in self._new and self._sessions.is_current(user, session)
        for each in (each for each in own if each.result == "401"):
            request, at_ns = (each.user, each.place), each.finished_ns + self._client.epoch_ns
            had_expired = session.seconds_left(at_ns) <= 0
            is_doubtful = not had_expired and any(other.finished_ns > each.sent_ns for other in let_in)
            is_real = request in self._kept_out or was_new or (self.expects_401 and is_doubtful)
            if had_expired or request in self._let_in or not is_real:
                may_live = request in self._let_in and not had_expired
                return Lapse(user, each, was_new, had_expired, each if may_live else None)
            is_a_surprise = request not in self._kept_out and not self.expects_401
            self._kept_out.add(request)
            if is_a_surprise and let_in and not is_doubtful:
                return Lapse(user, each, was_new, had_expired, let_in[-1])  # it may have ended in its first round
        return None

    def _bears(self, exchange: Exchange, user: str, session: Session) -> bool:
        """Whether the request had what the login gave, and not credentials of the plan's own."""
        values = [value for _, value in exchange.request_headers]
        if session.identity.headers and exchange.user == user:
            return all(value in values for _, value in session.identity.headers)
        if session.identity.set_cookies and exchange.user == user:
            return "cookie" not in self._calls[exchange.place].request.header_names
        credentials = (each for each in texts_in(session.variables) if len(each) >= _SHORTEST_CREDENTIAL)
        return any(each in value for each in credentials for value in (*values, exchange.path.partition("?")[2]))

    def _record(self, session: Session) -> None:
        """A copy, since each trace is redacted in place."""
        if session not in self._recorded:
            self._recorded.add(session)
            for helper in session.helpers:
                self._record(helper)
            record = copy.deepcopy(session.record)
            record.exchanges = [each.shifted(-self._client.epoch_ns) for each in record.exchanges]
            self._trace.set_aside(record)

    def _is_another_account(self, user: str, old: Session, new: Session) -> bool:
        """Raises Halted if setup's work belongs to the old one."""
        subjects = old.claims.subject, new.claims.subject
        if not self._sessions.logins[user].is_fresh or (subjects[0] is not None and subjects[0] == subjects[1]):
            return False
        if any(each.user == user for each in self._trace.setup.exchanges):
            raise unmet(
                0,
                f"{user} had to log in again, which with {{$unique}} may have made another account than `setup` used. "
                "Move those steps to `steps`, or log in to a fixed account",
            )
        return True

    def _take_on(self, user: str, old: Session | None, session: Session, scope: Scope) -> None:
        """What the plan itself has set since the last login stays."""
        own, before = self._client.users[user], dict(old.identity.headers) if old else {}
        headers = [
            pair for pair in session.identity.headers if own.header(pair[0]) == before.get(pair[0], own.header(pair[0]))
        ]
        own.assume(Identity(headers, session.identity.set_cookies))
        for name, (owner, theirs) in self._program.logins.variables.items():
            if owner == user and (old is None or scope.get(name) == old.variables.get(theirs)):
                take_extractions(scope, {name: session.variables.get(theirs)}, {})
        self._held[user] = session
