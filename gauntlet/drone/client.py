"""Makes one request step happen: render it, send it, record it, and take what it gives."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from time import perf_counter_ns

from gauntlet.drone import extraction
from gauntlet.drone.budget import Budget, OutOfBudget
from gauntlet.drone.burst_history import BurstHistory
from gauntlet.drone.extraction import Extraction
from gauntlet.drone.failures import FAILURES, Refused, Unfinished, classify
from gauntlet.drone.senders import send_through_session
from gauntlet.drone.target import Target
from gauntlet.drone.user import User
from gauntlet.drone.wire import Answer, Outgoing
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Call
from gauntlet.plan.request import Rendered
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.trace.model import Exchange, Halt, Round
from gauntlet.trace.response import Response

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_MOST_REDIRECTS = 10
_EXCHANGE_OVERHEAD_BYTES = 200


class Halted(Exception):
    def __init__(self, halt: Halt) -> None:
        self.halt = halt


@dataclass(slots=True)
class Pending:
    """A request that is rendered and recorded, but not yet answered."""

    call: Call
    scope: Scope
    user: User
    rendered: Rendered
    outgoing: Outgoing
    exchange: Exchange


class Client:
    def __init__(self, target: Target, headers: Mapping[str, Mapping[str, str]], budget: Budget) -> None:
        self.target, self.budget = target, budget
        self.cap = budget.limits.max_body_bytes
        self.users = {name: User(target, own) for name, own in headers.items()}
        self.session_headers: set[tuple[str, str]] = set()
        self.warnings: dict[str, None] = {}
        self.bursts = BurstHistory()
        self.epoch_ns = perf_counter_ns()

    async def close(self) -> None:
        for user in self.users.values():
            await user.close()

    async def call(self, call: Call, scope: Scope, record: Round) -> None:
        pending = self.begin(call, scope, record)
        await self.finish(pending, self.send(pending))

    def begin(self, call: Call, scope: Scope, record: Round) -> Pending:
        user, rendered, outgoing = self.prepare(call, scope)
        now = perf_counter_ns()
        exchange = self.record(call, scope, rendered, outgoing, now, now)
        exchange.round, exchange.control = record.number, record.control is not None
        record.exchanges.append(exchange)
        return Pending(call, scope, user, rendered, outgoing, exchange)

    def prepare(self, call: Call, scope: Scope) -> tuple[User, Rendered, Outgoing]:
        user = self.users[call.user]
        scope["$user"] = call.user
        try:
            rendered = call.request.render(scope)
            path = self.target.locate(rendered.path) if call.request.is_link else self.target.base_path + rendered.path
        except Unrenderable as error:
            raise Halted(Halt(call.step_index, "precondition", f"{_name(call)} was not sent: {error}")) from None
        self.budget.spend_request(call.phase)
        return user, rendered, user.prepare(rendered, path)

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
            call.user,
            outgoing.method,
            outgoing.path,
            outgoing.headers,
            rendered.body and rendered.body[0],
            sent_ns=sent_ns - self.epoch_ns,
            finished_ns=finished_ns - self.epoch_ns,
            iteration=scope.get("$iteration"),
        )

    def send(self, pending: Pending) -> Awaitable[Answer]:
        return send_through_session(pending.user, pending.outgoing, pending.call.request.timeout_s, self.cap)

    async def finish(self, pending: Pending, sending: Awaitable[Answer]) -> None:
        """Raises Halted if the steps after this one would prove nothing."""
        call, exchange = pending.call, pending.exchange
        streams: list[Unfinished] = []
        try:
            response, _ = await self._receive(pending, sending, streams)
            pending.user.take_cookies(response, exchange.path)
            if call.request.follow_redirects:
                response = await self.follow(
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
        if streams and streams[-1].answer[0] is response:
            _note_failure(exchange, streams[-1])
        self._charge(pending, response)
        # Extraction comes first so that cleanup can use what even a failed step created.
        if call.extract:
            exchange.extracted, doubts = await self.extract(call, pending.scope, response)
            exchange.unextracted = doubts or None
        if call.require or call.session_headers:
            self.enforce(call, pending.scope, exchange.path, response)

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
            warning = (
                f"The answer to {_name(pending.call)} did not end within timeout_s, "
                "so only its status and headers are judged."
            )
            self.warnings[warning] = None
        finally:
            if answer and pending.exchange.first_byte_ns is None:
                pending.exchange.first_byte_ns = answer[1] - self.epoch_ns
        return answer

    def _lose(self, pending: Pending, error: BaseException) -> Halted:
        exchange, step_index = pending.exchange, pending.call.step_index
        _note_failure(exchange, error)
        if isinstance(error, Refused):
            if not self.bursts.refused_http2:
                self.warnings[f"In {_name(pending.call)}, {error}. Any later burst used last_byte."] = None
            self.bursts.refused_http2 = True
            return Halted(Halt(step_index, "not_processed", f"{exchange.label} was not processed: {error}"))
        if isinstance(error, Unfinished):
            exchange.response = error.answer[0]
            pending.user.take_cookies(exchange.response, pending.outgoing.path)
            self._charge(pending, exchange.response)
        # Some servers close a kept-alive connection unannounced, or serve only one at a time.
        for user in self.users.values():
            user.stop_reusing_connections()
        missing = "no whole response" if exchange.response else "no response"
        return Halted(Halt(step_index, "no_response", f"{exchange.label} got {missing}: {exchange.note}"))

    def enforce(self, call: Call, scope: Scope, path: str, response: Response) -> None:
        """Raises Halted if `require` is unmet, and otherwise sets the step's session headers."""
        try:
            if not call.require or call.require.test(response.status, scope):
                if call.session_headers:
                    self.users[call.user].set_headers(headers := call.session_headers(scope))
                    self.session_headers.update((name, value) for name, value in headers if value)
                return
            message = f"and the step requires {brief(call.require.shown(scope))}"
        except (Unrenderable, Undecidable) as error:
            message = f"and {error}"
        got = f"{call.user}'s {call.request.method} {path} got {response.status}"
        raise Halted(Halt(call.step_index, "precondition", f"{got}, {message}"))

    def _charge(self, pending: Pending, response: Response) -> None:
        headers = sum([len(value) for _, value in response.headers])
        self.budget.trace_bytes_left -= (
            response.size + headers + len(pending.outgoing.content or b"") + _EXCHANGE_OVERHEAD_BYTES
        )

    async def extract(self, call: Call, scope: Scope, response: Response) -> Extraction:
        values, doubts = await extraction.extract(call.extract, response)
        for name, value in values.items():
            if value is not None:
                scope[name] = value
                continue
            scope.pop(name, None)  # an older value would aim the next request at the wrong thing
            if name in doubts:
                self.warnings[f"{{{name}}} could not be extracted: {doubts[name]}."] = None
            elif response.status < 300:
                self.warnings[f"A successful answer to {_name(call)} had no value for {{{name}}}."] = None
        return values, doubts

    async def follow(
        self, pending: Pending, response: Response, send: Callable[[Outgoing], Awaitable[Answer]]
    ) -> Response:
        exchange, rendered = pending.exchange, pending.rendered
        hops = exchange.redirects = []
        while response.status in _REDIRECTS and (locations := response.header_values("location")):
            path = self.target.follow(pending.outgoing.path, locations[0])
            if path is None or len(hops) == _MOST_REDIRECTS:
                cause = "it leads to another origin" if path is None else f"{_MOST_REDIRECTS} came before it"
                exchange.note = f"the redirect was not followed: {cause}"
                self.warnings[f"In {_name(pending.call)}, {exchange.note}."] = None
                break
            hops.append((response.status, path))
            if _becomes_get(response.status, rendered.method):
                headers = [pair for pair in rendered.headers if pair[0].lower() != "content-type"]
                rendered = Rendered("GET", path, headers, None)
            self.budget.spend_request(pending.call.phase)
            pending.outgoing = pending.user.prepare(rendered, path)
            response, _ = await send(pending.outgoing)
            pending.user.take_cookies(response, path)
        return response


def _note_failure(exchange: Exchange, error: BaseException) -> None:
    exchange.ending, note = classify(error)
    exchange.note = f"{exchange.note}; {note}" if exchange.note else note


def _becomes_get(status: int, method: str) -> bool:
    return (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST")


def _name(call: Call) -> str:
    return call.step or f"{'' if call.phase == 'steps' else call.phase + ' '}step {call.step_index}"
