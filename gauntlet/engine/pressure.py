"""What an execution really put the service through, by which a holdout is matched with its blocker's needs."""

import re

from gauntlet.engine.result import Result
from gauntlet.judge.judgement import Judgement
from gauntlet.plan.program import Program
from gauntlet.trace.credentials import HARMLESS_HEADERS
from gauntlet.trace.model import Exchange, Trace
from gauntlet.weapons.needs import Need

LEAST_LOAD = 20
_NAMES_ITS_SENDER = re.compile(r"auth|cookie|user|tenant|api.?key|access.?token|private.?token")
_Identity = frozenset[tuple[str, str]]


def pressure_of(result: Result, program: Program, trace: Trace, judgement: Judgement) -> list[Need]:
    """What came after the last step that an assertion reads was not tested."""
    reads_all = any(claim.assertion.uses_controls for claim in program.claims)
    last = len(program.steps) if reads_all else max(map(program.last_step_read, program.claims), default=0)
    # A service that hung under the pressure shows no overlap, and must not be let off for it.
    in_doubt = judgement.may_have_hit
    races = [each for each in result.races if each.step_index <= last and (each.rounds_overlapped or in_doubt)]
    loads = [pair for pair in zip(program.stresses, result.stress, strict=True) if pair[0].step_index <= last]
    crowds = [
        block
        for block, report in loads
        if min(block.workers, report.iterations) > 1 and (not block.rate or report.rate * (report.p50 or 0) >= 1000)
    ]
    shown = [each for record in trace.rounds if record.number == judgement.witness for each in record.exchanges]
    tested = [*trace.setup.exchanges, *(each for each in shown if each.phase == "steps" and each.step_index <= last)]
    met: dict[Need, bool] = {
        "race": bool(races or crowds),
        "two_users": len(_identities(program, tested)) > 1,
        "load": any(report.requests >= LEAST_LOAD or in_doubt for _, report in loads),
    }
    return [need for need, is_met in met.items() if is_met]


def _identities(program: Program, exchanges: list[Exchange]) -> set[_Identity]:
    """By credentials, since two names may share them, and one name may send another's."""
    own: dict[str, dict[str, str]] = {}
    written: set[tuple[str, frozenset[str], _Identity]] = set()
    names_at = {place: program.calls_at(place)[0].request.header_names for place in {each.place for each in exchanges}}
    for each in exchanges:
        names = names_at[each.place]
        sent = {name.lower(): value for name, value in each.request_headers if name.lower() not in HARMLESS_HEADERS}
        # The latest stand for the user, since a session's cookies change.
        own.setdefault(each.user, {}).update({name: value for name, value in sent.items() if name not in names})
        replaced = frozenset(name for name in names if name in own[each.user] or _NAMES_ITS_SENDER.search(name))
        written.add((each.user, replaced, frozenset(item for item in sent.items() if item[0] in replaced)))
    found = {
        (user, given.union(item for item in own[user].items() if item[0] not in replaced))
        for user, replaced, given in written
    }
    # A user before their login is no second one, and nor is a request without credentials.
    fullest: dict[str, list[_Identity]] = {}
    for user, identity in sorted(found, key=lambda each: -len(each[1])):
        if identity and not any(identity <= other for other in fullest.setdefault(user, [])[:2]):
            fullest[user].append(identity)
    return {
        identity - {("x-user", user)} if any(name == "authorization" for name, _ in identity) else identity
        for user, identities in fullest.items()
        for identity in identities
    }
