"""Reads one recording as a walkthrough."""

import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gauntlet.database.attribution import is_the_work_of
from gauntlet.drone.target import Target
from gauntlet.engine.runner import Headers
from gauntlet.errors import InputError
from gauntlet.scanner.given import Given
from gauntlet.scanner.sources.traffic.calls import RecordedCall
from gauntlet.scanner.sources.traffic.har import HOW_TO_EXPORT, read_har
from gauntlet.scanner.sources.traffic.links import Links
from gauntlet.scanner.sources.traffic.operations import Namer
from gauntlet.scanner.sources.traffic.origins import calls_to
from gauntlet.scanner.sources.traffic.steps import Writer
from gauntlet.scanner.walkthrough import Walkthrough
from gauntlet.trace.rows import Statement, Table, net_changes


@dataclass(frozen=True, slots=True)
class Tape:
    """What the database saw while a recording was made."""

    statements: list[Statement]
    tables: Mapping[str, Table]
    # The tables that somebody else writes to.
    busy: Collection[str] = ()


@dataclass(slots=True)
class Recording:
    walkthrough: Walkthrough
    # For each user who is not a given one, the recorded credentials that are sent again.
    headers: dict[str, dict[str, str]]
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class RecordingReader:
    target: Target
    origin: str | None
    namer: Namer
    given: Given

    def read(
        self, file: Path, label: str, stand_ins: Sequence[str], taken: Headers, tape: Tape | None = None
    ) -> Recording:
        """`stand_ins` replace the users whom it did not sign up, and `taken` are the given users. Raises InputError."""
        calls, warnings = read_har(file)
        calls = _checked(calls_to(self.target, calls, self.origin, label), label)
        calls = [call for call in calls if _is_worth_keeping(call)]
        if tape:
            calls.sort(key=lambda call: call.mark or 0)
        seeded_at = _take_in_the_rows(calls, tape) if tape else ()
        if tape and not any(_shows_in(tape, call) for call in calls):
            tape, seeded_at = None, ()
        for number, call in enumerate(calls):
            call.number = number
            call.mark, call.rows = (call.mark, call.rows) if tape else (None, None)
        writer = Writer(calls, Links(calls, tape.tables if tape else {}), self.namer, self.given, stand_ins, taken)
        return Recording(writer.walkthrough(label, seeded_at), writer.headers, warnings)


def _is_worth_keeping(call: RecordedCall) -> bool:
    """A refused write may still change state, and a redirect may set a cookie."""
    status = call.response.status
    if call.only_reads:
        return call.is_served or (status < 400 and bool(call.response.header_values("set-cookie")))
    return status < 500 and status not in (307, 308)


def _shows_in(tape: Tape, call: RecordedCall) -> bool:
    """A tape in which no call shows may be of another service's database."""
    return bool(call.rows) and is_the_work_of(call.path, str(call.body), call.response, call.rows or (), tape.busy)


def _take_in_the_rows(calls: list[RecordedCall], tape: Tape) -> tuple[int, ...]:
    """Gives each call its rows. Gives the marks of the first call, and of those before which the suite itself wrote."""
    statements = sorted(tape.statements, key=lambda statement: statement.mark)
    marks = [statement.mark for statement in statements]
    seeded_at, previous = [], None
    for call in calls:
        if call.mark is None or call.mark_after is None:
            continue
        start, end = bisect.bisect_left(marks, call.mark), bisect.bisect_left(marks, call.mark_after)
        call.rows = net_changes(statements[start:end])
        if previous is None or any(statement.rows for statement in statements[previous:start]):
            seeded_at.append(call.mark)
        previous = end
    return tuple(seeded_at)


def _checked(calls: list[RecordedCall], file: str) -> list[RecordedCall]:
    writes = [call for call in calls if not call.only_reads and call.is_served]
    if not writes:
        raise InputError(f"{file} has no write that was served, so there is nothing to race. Record some that succeed.")
    with_bodies = [call for call in writes if call.kind or call.lacks_its_body]
    if with_bodies and all(call.lacks_its_body for call in with_bodies):
        raise InputError(f"{file} was exported without the bodies of its requests. {HOW_TO_EXPORT}")
    answers = [call for call in calls if call.is_served and (call.lacks_its_answer or call.response.size)]
    if answers and all(call.lacks_its_answer for call in answers):
        raise InputError(f"{file} was exported without the bodies of its answers, which have the ids. {HOW_TO_EXPORT}")
    return calls
