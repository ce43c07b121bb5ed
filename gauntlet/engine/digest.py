"""The few facts about an execution that reports and replays need, so that they never load its trace."""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter
from statistics import median

from gauntlet.engine.pressure import pressure_of
from gauntlet.engine.result import Result
from gauntlet.judge.judgement import Judgement
from gauntlet.judge.verdicts import Verdict
from gauntlet.plan.jsonvalue import fingerprint
from gauntlet.plan.program import Program, calls_of
from gauntlet.trace.model import Exchange, Trace
from gauntlet.weapons.needs import Need

_AN_ID = re.compile(r"[0-9]+|(?=.*[0-9])[\w-]{12,}|[0-9a-f]{8,}|.*(\{.*\}|\[redacted:).*")
_MOST_ROUTES = _MOST_USERS = 200


@dataclass(frozen=True, slots=True)
class Digest:
    """Stored by field name. A field that is added needs a default."""

    id: str
    plan_name: str
    plan_hash: str
    origin: str
    verdict: Verdict
    rounds_run: int
    rounds_violated: int
    seconds: float
    mutant: bool
    users: list[str]
    users_with_headers: list[str]
    any_success: bool
    idle_races: list[str]
    # Route to [answers, 5xx answers, median ms, slowest ms].
    routes: dict[str, list[float]]
    # The route on which the plan acts.
    focus: str | None
    # The other origins of the same service.
    replicas: list[str] = field(default_factory=list)
    # The needs of a blocker that it meets.
    pressure: list[Need] = field(default_factory=list)
    # Equal for plans that send and assert the same, whatever their names and rounds.
    test_hash: str = ""
    # Equal where the users were given the same headers.
    senders: str = ""
    # Among the rounds, those in a forced order, and the violated ones of them.
    rounds_forced: int = 0
    forced_hits: int = 0


def digest_of(result: Result, program: Program, trace: Trace, judgement: Judgement, known: dict[str, str]) -> Digest:
    """`known` has a fingerprint of the headers that were configured or supplied for each user."""
    templates = {call.place: call.request.path for call, _ in calls_of(program.stages)}
    by_call: defaultdict[object, list[Exchange]] = defaultdict(list)
    judged = [each for record in trace.judged_rounds() for each in record.exchanges]
    users = list(dict.fromkeys([*program.users, *map(attrgetter("user"), judged)]))[:_MOST_USERS]
    for exchange in judged:
        if exchange.response and exchange.phase != "cleanup":
            by_call[exchange.phase, exchange.step_index, exchange.lane, exchange.lane_step].append(exchange)
    by_route: dict[str, list[Exchange]] = {}
    raced = {race.step_index for race in program.races}
    acting = []
    for exchanges in by_call.values():
        template, first = templates[exchanges[0].place], exchanges[0]
        route = route_of(first.method, first.path, template)
        by_route.setdefault(route, []).extend(exchanges)
        acting.append((first.step_index in raced, first.method != "GET", route))
    written = program.written
    return Digest(
        id=result.execution_id,
        plan_name=result.plan_name,
        plan_hash=fingerprint(written),
        origin=trace.origin,
        verdict=judgement.verdict,
        rounds_run=len(judgement.rounds),
        rounds_violated=judgement.rounds.count("violated"),
        seconds=max((exchange.finished_ns for exchange in trace.exchanges()), default=0) / 1e9,
        mutant=bool(program.plan.mutant_of),
        users=users,
        users_with_headers=[user for user in users if user in known],
        any_success=judgement.any_served,
        idle_races=judgement.idle_races,
        routes={route: _figures(exchanges) for route, exchanges in list(by_route.items())[:_MOST_ROUTES]},
        focus=max(reversed(acting), key=lambda each: each[:2])[2] if acting else None,
        replicas=trace.replicas,
        pressure=pressure_of(result, program, trace, judgement),
        test_hash=fingerprint({key: written.get(key) for key in ("vars", "setup", "steps", "assertions")}),
        senders="".join(known[user][:8] for user in sorted(users) if user in known),
        rounds_forced=result.forced.rounds if result.forced else 0,
        forced_hits=result.forced.rounds_violated if result.forced else 0,
    )


@functools.lru_cache(maxsize=256)
def route_of(method: str, path: str, template: str = "") -> str:
    """`GET /tasks/{id}`, from a path as it was sent and, where known, as the plan wrote it."""
    segments = path.partition("?")[0].split("/")
    written = template.partition("?")[0].split("/")[1:] if template.startswith("/") else []
    if len(written) < len(segments):
        segments[len(segments) - len(written) :] = [
            wrote if "{" in wrote else sent
            for sent, wrote in zip(segments[len(segments) - len(written) :], written, strict=True)
        ]
    return f"{method} {'/'.join('{id}' if _AN_ID.fullmatch(each[:200]) else each for each in segments)[:200]}"


def _figures(exchanges: list[Exchange]) -> list[float]:
    durations = [(exchange.finished_ns - exchange.sent_ns) / 1e6 for exchange in exchanges]
    errors = sum(1 for exchange in exchanges if exchange.response and exchange.response.status >= 500)
    return [len(exchanges), errors, round(median(durations), 2), round(max(durations), 2)]
