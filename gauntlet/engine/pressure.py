"""What an execution really put the service through, by which a holdout is matched with its blocker's needs."""

from collections.abc import Collection
from dataclasses import replace

from gauntlet.engine.identities import count_identities
from gauntlet.engine.result import Result
from gauntlet.judge import races
from gauntlet.judge.judgement import Judgement
from gauntlet.plan.program import Program, Race
from gauntlet.trace.model import Exchange, Trace
from gauntlet.weapons.needs import Need

LEAST_LOAD = 20
_NO_SUCH_ROUTE = {"404", "405"}


def pressure_of(result: Result, program: Program, trace: Trace, judgement: Judgement) -> list[Need]:
    """What came after the last step that an assertion reads was not tested."""
    reads_all = any(claim.assertion.uses_controls for claim in program.claims)
    last = len(program.steps) if reads_all else max(map(program.last_step_read, program.claims), default=0)
    shown = [each for record in trace.rounds if record.number == judgement.witness for each in record.exchanges]
    tested = [*trace.setup.exchanges, *(each for each in shown if each.phase == "steps" and each.step_index <= last)]
    has_two_users = count_identities(program, tested) > 1
    # A service that hung under the pressure shows no overlap, and must not be let off for it.
    in_doubt = judgement.may_have_hit

    def arrived(statuses: Collection[str]) -> bool:
        """A 404 is a fair answer to a stranger, and after a removal. Otherwise it is a mistyped route."""
        if not statuses or not _NO_SUCH_ROUTE.issuperset(statuses):
            return True
        return has_two_users or any(each.method == "DELETE" and each.result[0] == "2" for each in tested)

    # Every one of them, or a race of pings would stand in for the one that is asserted.
    raced = [
        in_doubt
        or (
            report.rounds_overlapped > 0
            and arrived({key for each in report.outcomes for key in each.statuses})
            and _contested(race, program, trace)
        )
        for race, report in zip(program.races, result.races, strict=True)
        if race.step_index <= last
    ]
    loads = [
        (block, report)
        for block, report in zip(program.stresses, result.stress, strict=True)
        if block.step_index <= last and block.workers > 1 and arrived(report.statuses)
    ]
    rounds = len(trace.rounds)
    is_crowded = any(
        report.iterations > rounds and (not block.rate or report.rate * (report.p50 or 0) >= 1000)
        for block, report in loads
    )
    met: dict[Need, bool] = {
        "race": all(raced) if raced else is_crowded,
        "two_users": has_two_users,
        "load": any(report.requests >= LEAST_LOAD * max(rounds, 1) or in_doubt for _, report in loads),
    }
    return [need for need, is_met in met.items() if is_met]


def _contested(race: Race, program: Program, trace: Trace) -> bool:
    """Whether a race that overlapped still does without those who only got a 401 that the plan does not expect."""
    let_in = {each.user for each in trace.exchanges() if each.result != "401"}
    if all(each.user in let_in for each in trace.exchanges()) or program.names_401:
        return True
    # Of the copies in a lane, each may lose a single-use token to another.
    lanes = {each.place for each in trace.exchanges() if each.user in let_in}

    def admitted(exchanges: list[Exchange]) -> list[Exchange]:
        return [each for each in exchanges if each.place in lanes]

    return any(races.overlapped(race, replace(each, exchanges=admitted(each.exchanges))) for each in trace.rounds)
