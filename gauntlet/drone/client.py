"""Makes one request step happen: render it, send it, record it, and take what it gives."""

from collections.abc import Awaitable, Mapping
from functools import partial
from time import perf_counter_ns

from gauntlet.drone import extraction, variables
from gauntlet.drone.barrier import send_alone
from gauntlet.drone.budget import Budget, OutOfBudget
from gauntlet.drone.burst_history import BurstHistory
from gauntlet.drone.events import list_events
from gauntlet.drone.extraction import Extraction
from gauntlet.drone.failures import FAILURES, HungUp, Refused, Unfinished, classify
from gauntlet.drone.halting import Halted, RanOut, unmet
from gauntlet.drone.pending import Pending
from gauntlet.drone.polling import Polls
from gauntlet.drone.redirects import Redirects
from gauntlet.drone.senders import send_through_session
from gauntlet.drone.target import Target
from gauntlet.drone.user import User
from gauntlet.drone.users import Users, name_of
from gauntlet.drone.wire import Answer, Outgoing
from gauntlet.plan import jsonvalue
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Call
from gauntlet.plan.request import Rendered
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.trace.model import Exchange, Halt, Round
from gauntlet.trace.response import Response

# aiohttp warns of a larger body.
_MOST_BYTES_THROUGH_A_SESSION = 1 << 20
# In a scope: the number of the replica to which its requests go.
REPLICA = "$replica"
_EXCHANGE_OVERHEAD_BYTES = 200
OUT_OF_STEP = (
    "The service sent more answers than it got requests, so one may have been taken for another request's. "
    "To test it anyway, give each user the header Connection: close."
)


class Client:
    def __init__(self, target: Target, headers: Mapping[str, Mapping[str, str]], budget: Budget) -> None:
        """A user who is not in `headers` is sent as X-User."""
        self.target, self.budget = target, budget
        self.cap = budget.limits.max_body_bytes
        self.session_headers: set[tuple[str, str]] = set()
        self.warnings: dict[str, None] = {}
        self.users = Users(target, headers, partial(self.warnings.setdefault, OUT_OF_STEP))
        self.bursts = BurstHistory()
        self.epoch_ns = perf_counter_ns()
        # For a `when` that reads one of its steps.
        self.setup: Round | None = None
        # The replica to which the first racer goes, counted round and round.
        self.rotation = 0
        self.redirects, self.polls = Redirects(target, budget, self.warnings), Polls(budget, self.warnings)

    async def close(self) -> None:
        await self.users.close(list(self.users))

    def lane_scope(self, scope: Scope, copy: int, racer: int | None = None) -> Scope:
        """Racers are dealt across the replicas, by their number in the race."""
        replica = 0 if racer is None else (racer + self.rotation) % (1 + len(self.target.others))
        own = Scope(scope)
        own["$copy"], own[REPLICA] = copy, replica
        return own

    async def call(self, call: Call, scope: Scope, record: Round, polls: bool = True) -> None:
        if call.is_always_due or await self.is_due(call, scope, record):
            if self.budget.backoff:
                await self.budget.rest()
            pending = self.begin(call, scope, record)
            await self.finish(pending, self.send(pending), polls)
        if call.lets_after:
            await variables.assign(call.lets_after, scope, record.bindings)

    async def is_due(self, call: Call, scope: Scope, record: Round) -> bool:
        """Sets the variables that come before it, and asks its `when`. Raises Halted."""
        await variables.assign(call.lets_before, scope, record.bindings)
        if call.from_own_login:
            self._enter(call, scope)
        is_past_setup = self.setup is not None and self.setup is not record
        return await variables.is_due(call, scope, [self.setup, record] if self.setup and is_past_setup else [record])

    def begin(self, call: Call, scope: Scope, record: Round) -> Pending:
        user, rendered, outgoing = self.prepare(call, scope)
        now = perf_counter_ns()
        exchange = self.record(call, scope, rendered, outgoing, now, now)
        exchange.round, exchange.control = record.number, record.control is not None
        exchange.is_cut_off = call.request.closes
        record.exchanges.append(exchange)
        return Pending(call, scope, user, rendered, outgoing, exchange, record)

    def prepare(self, call: Call, scope: Scope) -> tuple[User, Rendered, Outgoing]:
        if call.user_template or call.from_own_login:
            user = self._enter(call, scope)
        else:
            user, scope["$user"] = self.users[call.user], call.user
        try:
            rendered = call.request.render(scope)
            path = self.target.locate(rendered.path) if call.request.is_link else self.target.base_path + rendered.path
        except Unrenderable as error:
            raise unmet(call.step_index, f"{call.name} was not sent: {error}") from None
        self.budget.spend_request(call.phase)
        return user, rendered, user.prepare(rendered, path, scope.get(REPLICA, 0))

    def _enter(self, call: Call, scope: Scope) -> User:
        name = scope["$user"] = name_of(call, scope) if call.user_template else call.user
        for each in call.from_own_login:
            variables.take_extractions(scope, {each: scope.get(f"{name}.{each}")}, {})
        return self.users[name]

    def record(
        self, call: Call, scope: Scope, rendered: Rendered, outgoing: Outgoing, sent_ns: int, finished_ns: int
    ) -> Exchange:
        return Exchange(
            scope["$round"],
            call.phase,
            call.step_index,
            call.lane,
            scope["$copy"],
            call.lane_step,
            call.step,
            name_of(call, scope) if call.user_template else call.user,
            outgoing.method,
            outgoing.path,
            outgoing.headers,
            rendered.body and rendered.body[0],
            sent_ns=sent_ns - self.epoch_ns,
            finished_ns=finished_ns - self.epoch_ns,
            iteration=scope.get("$iteration"),
            origin=self.target.replicas[outgoing.replica].origin if self.target.others else None,
        )

    def send(self, pending: Pending) -> Awaitable[Answer]:
        if pending.call.request.closes or len(pending.outgoing.content or b"") > _MOST_BYTES_THROUGH_A_SESSION:
            return send_alone(pending.seat(), self.cap)
        return send_through_session(pending.user, pending.outgoing, pending.call.request.timeout_s, self.cap)

    async def finish(self, pending: Pending, sending: Awaitable[Answer], polls: bool = True) -> None:
        """Raises Halted if the steps after this one would prove nothing."""
        call, exchange, ran_out = pending.call, pending.exchange, None
        try:
            response = await self._exchange(pending, sending)
            if call.until and polls:
                response = await self.polls.repeat(pending, response, partial(self._send_anew, pending))
        except HungUp as hang_up:
            exchange.ending, exchange.response = "hung_up", hang_up.answer and hang_up.answer[0]
            return
        except RanOut as stop:
            assert exchange.response
            response, ran_out = exchange.response, stop
        self._charge(pending, response)
        if call.request.hang_up_s is not None:
            self.warnings[f"{call.name} was sometimes answered before its hang_up_ms, and so not interrupted."] = None
        # Extraction comes first so that cleanup can use what even a failed step created.
        if call.extract:
            exchange.extracted, doubts = await self.extract(call, pending.scope, response)
            exchange.unextracted = doubts or None
        if ran_out:
            raise ran_out
        if call.require or call.session_headers:
            self.enforce(call, pending.scope, exchange.path, response)

    async def _exchange(self, pending: Pending, sending: Awaitable[Answer]) -> Response:
        call, exchange = pending.call, pending.exchange
        streams: list[Unfinished] = []
        try:
            response, _ = await self._receive(pending, sending, streams)
            pending.user.take_cookies(response, exchange.path)
            if call.request.follow_redirects:
                response = await self.redirects.follow(
                    pending, response, lambda _: self._receive(pending, self.send(pending), streams)
                )
        except FAILURES as error:
            raise self._lose(pending, error) from None
        except OutOfBudget as stop:
            exchange.ending, exchange.note = "other_error", f"a redirect was not followed: {stop}"
            raise
        finally:
            exchange.finished_ns = perf_counter_ns() - self.epoch_ns
        exchange.ending, exchange.response = "ok", response
        if self.budget.backoff:
            self.budget.backoff.note(response)
        if streams and streams[-1].answer[0] is response:
            _note_failure(exchange, streams[-1])
        if call.request.read_for_s is not None:
            list_events(response)
        return response

    async def _send_anew(self, pending: Pending) -> Response:
        pending.exchange.sent_ns = perf_counter_ns() - self.epoch_ns
        return await self._exchange(pending, self.send(pending))

    async def _receive(self, pending: Pending, sending: Awaitable[Answer], streams: list[Unfinished]) -> Answer:
        """One hop's answer. A body that may never have been meant to end counts as one, and joins `streams`."""
        answer = None
        try:
            answer = await sending
        except Unfinished as error:
            answer = error.answer
            if not error.is_stream:
                raise
            streams.append(error)
            self.warn_of_a_stream(pending.call)
        finally:
            if answer and pending.exchange.first_byte_ns is None:
                pending.exchange.first_byte_ns = answer[1] - self.epoch_ns
        return answer

    def warn_of_a_stream(self, call: Call) -> None:
        warning = f"The answer to {call.name} did not end within timeout_s, so only its status and headers are judged."
        self.warnings[warning] = None

    def _lose(self, pending: Pending, error: BaseException) -> Halted:
        exchange, step_index = pending.exchange, pending.call.step_index
        _note_failure(exchange, error)
        if isinstance(error, Refused):
            if not self.bursts.refused_http2:
                self.warnings[f"In {pending.call.name}, {error}. Any later burst used last_byte."] = None
            self.bursts.refused_http2 = True
            return Halted(Halt(step_index, "not_processed", f"{exchange.label} was not processed: {error}"))
        if isinstance(error, Unfinished):
            exchange.response = error.answer[0]
            pending.user.take_cookies(exchange.response, pending.outgoing.path)
            self._charge(pending, exchange.response)
        # Some servers close a kept-alive connection unannounced, or serve only one at a time.
        self.users.stop_reusing_connections()
        missing = "no whole response" if exchange.response else "no response"
        return Halted(Halt(step_index, "no_response", f"{exchange.label} got {missing}: {exchange.note}"))

    def enforce(self, call: Call, scope: Scope, path: str, response: Response) -> None:
        """Raises Halted if `require` is unmet, and otherwise sets the step's session headers."""
        try:
            if not call.require or call.require.test(response.status, scope):
                if call.session_headers:
                    self.users[scope["$user"]].set_headers(headers := call.session_headers(scope))
                    self.session_headers.update((name, value) for name, value in headers if value)
                return
            message = f"and the step requires {brief(call.require.shown(scope))}"
        except (Unrenderable, Undecidable) as error:
            message = f"and {error}"
        got = f"{scope['$user']}'s {call.request.method} {path} got {response.status}"
        raise unmet(call.step_index, f"{got}, {message}")

    def _charge(self, pending: Pending, response: Response) -> None:
        headers = sum([len(value) for _, value in response.headers])
        sent = len(pending.outgoing.content or b"")
        if pending.call.request.is_binary:
            sent = len(jsonvalue.dumps(pending.exchange.request_body))
        self.budget.trace_bytes_left -= response.size + headers + sent + _EXCHANGE_OVERHEAD_BYTES

    async def extract(self, call: Call, scope: Scope, response: Response) -> Extraction:
        values, doubts = await extraction.extract([(name, each.within(scope)) for name, each in call.extract], response)
        variables.take_extractions(scope, values, doubts)
        for name, value in values.items():
            if value is not None:
                continue
            if name in doubts:
                self.warnings[f"{{{name}}} could not be extracted: {doubts[name]}."] = None
            elif response.status < 300:
                self.warnings[f"A successful answer to {call.name} had no value for {{{name}}}."] = None
        return values, doubts


def _note_failure(exchange: Exchange, error: BaseException) -> None:
    exchange.ending, note = classify(error)
    exchange.note = f"{exchange.note}; {note}" if exchange.note else note
