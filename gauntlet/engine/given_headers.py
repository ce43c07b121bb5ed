"""What only a trace knows: the headers that its users were given."""

from collections.abc import Mapping

from gauntlet.plan import model
from gauntlet.trace.model import Exchange, Trace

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
        parts = [part for lane in lanes[exchange.lane : exchange.lane + 1] for part in model.parts_of(lane)]
    return [each for each in parts if isinstance(each, model.RequestStep)][exchange.lane_step : exchange.lane_step + 1]


def may_have_cookies(exchange: Exchange) -> bool:
    """Whether it sent any, or may have got any. A trace has only the last answer of a redirect or a poll."""
    headers = [*exchange.request_headers, *(exchange.response.headers if exchange.response else ())]
    has_lost_answers = bool(exchange.redirects) or (exchange.attempts or 0) > 1
    return has_lost_answers or any(name.lower() in ("cookie", "set-cookie") for name, _ in headers)


def unexplained_headers(sent: Sent) -> dict[str, dict[str, tuple[str, str | None]]]:
    """Gives those that no step, body or answer explains. None stands for an X-User that is not sent."""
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


def given_headers(trace: Trace, plan: model.Plan) -> dict[str, list[str]]:
    """Gives the names of the headers of each user who was given any."""
    names = {
        user: [name for name, value in headers.values() if value is not None and (name, value) != ("X-User", user)]
        for user, headers in unexplained_headers(sent_steps(trace, plan, {})).items()
    }
    return {user: found for user, found in names.items() if found}
