"""What only the trace knows: the headers that the users were given, and the base URL's path."""

from collections.abc import Iterator, Mapping

from gauntlet.plan import model
from gauntlet.plan.config import Config
from gauntlet.plan.request import escape_path
from gauntlet.plan.templates import REFERENCE
from gauntlet.reports.curl.blocks import parts_of
from gauntlet.reports.curl.shell import quote
from gauntlet.reports.curl.variables import Names
from gauntlet.trace.model import Exchange, Trace
from gauntlet.trace.redaction import FINGERPRINT

Sent = list[tuple[Exchange, model.RequestStep]]
_BODY_TYPES = ("application/json", "application/x-www-form", "text/plain", "application/octet-stream", "multipart/")


def sent_steps(trace: Trace, plan: model.Plan, logins: Mapping[str, model.Plan]) -> Sent:
    """Each exchange with the step that made it, logins first."""
    phases = {"setup": [plan.setup], "steps": [plan.steps], "cleanup": [plan.cleanup]}
    phases["login"] = [each.steps for each in logins.values()]
    sent = []
    for exchange in sorted(trace.exchanges(), key=lambda each: (each.phase != "login", each.sent_ns)):
        steps = [
            step for each in phases[exchange.phase] for step in each[exchange.step_index - 1 : exchange.step_index]
        ]
        found = [
            each for step in steps for each in _request_in(step, exchange) if each.request.method == exchange.method
        ]
        if found:
            sent.append((exchange, next((each for each in found if each.user == exchange.user), found[0])))
    return sent


def _request_in(step: model.Step, exchange: Exchange) -> list[model.RequestStep]:
    parts: list[object] = [step]
    if isinstance(step, model.StressStep):
        parts = list(step.stress.steps)
    elif isinstance(step, model.RaceStep | model.InterleaveStep):
        lanes = step.race if isinstance(step, model.RaceStep) else step.interleave
        parts = [part for lane in lanes[exchange.lane : exchange.lane + 1] for part in parts_of(lane)]
    return [each for each in parts if isinstance(each, model.RequestStep)][exchange.lane_step : exchange.lane_step + 1]


def base_path_of(trace: Trace, sent: Sent, names: Names) -> str:
    """An older trace does not have it, but it is what a path has before the part that the plan wrote."""
    path = trace.base_path
    for exchange, step in sent if path is None else ():
        if step.request.path.startswith("/"):
            written = escape_path(REFERENCE.sub("x", step.request.path)).partition("?")[0]
            path = exchange.path.partition("?")[0].rsplit("/", written.count("/"))[0]
            break
    return _with_markers(path or "", names, ("base_path",), f"the base path {path}")


def may_have_cookies(exchange: Exchange) -> bool:
    """Whether it sent any, or may have got any. A trace has only the last answer of a redirect or a poll."""
    headers = [*exchange.request_headers, *(exchange.response.headers if exchange.response else ())]
    has_lost_answers = bool(exchange.redirects) or (exchange.attempts or 0) > 1
    return has_lost_answers or any(name.lower() in ("cookie", "set-cookie") for name, _ in headers)


def header_lines(sent: Sent, config: Config, users: list[str], names: Names) -> Iterator[str]:
    """`send` gives a user X-User by itself. Those of the `users` who never sent anything go by the config."""
    given = _given_headers(sent)
    for user in (each for each in users if each not in given and each in config.headers):
        given[user] = {name.lower(): (name, "[redacted:00000000]") for name in config.headers[user]}
        given[user].setdefault("x-user", ("X-User", None))
    for user, headers in given.items():
        for name, value in headers.values():
            if (name, value) != ("X-User", user):
                line = f"{name}:" if value is None else f"{name}: {value}"
                marked = _with_markers(line, names, (user, name), f"{user}'s header {line}")
                yield f"header {quote(user)} {names.word(marked)}"


def _given_headers(sent: Sent) -> dict[str, dict[str, tuple[str, str | None]]]:
    """Those that no step, body or answer explains. None stands for an X-User that is not sent."""
    given: dict[str, dict[str, tuple[str, str | None]]] = {}
    explained: dict[str, set[str]] = {}
    for exchange, step in sent:
        own, later = given.setdefault(exchange.user, {}), explained.setdefault(exchange.user, set())
        written = later | {name.lower() for name in step.request.headers}
        for name, value in [*exchange.request_headers, ("X-User", None)]:
            is_the_bodys = name == "Content-Type" and step.request.body_kind and str(value).startswith(_BODY_TYPES)
            if name.lower() not in written and not is_the_bodys:
                own.setdefault(name.lower(), (name, value))
        later.update(name.lower() for name in step.session_headers)
        if may_have_cookies(exchange):
            later.add("cookie")
    return given


def _with_markers(text: str, names: Names, label: tuple[str, ...], place: str) -> str:
    """In place of the credentials that were redacted."""
    first, *rest = FINGERPRINT.split(text)
    for number, following in enumerate(rest, 1):
        nth = str(number) if len(rest) > 1 else ""
        meaning = f"what stands for {f'number {nth} of the ' if nth else ''}... in {FINGERPRINT.sub('...', place)}"
        first += f"{names.from_environment(('SECRET', *label, nth), meaning)}{following}"
    return first
