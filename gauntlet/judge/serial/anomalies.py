"""Names what went wrong in a round that meets no control, and shows only the fields that differ."""

import difflib
import re
from collections import Counter
from typing import Any, Literal, NamedTuple, get_args

from gauntlet.judge.serial.field_names import FieldName
from gauntlet.judge.serial.outcome import ALL_RACERS, Fields
from gauntlet.judge.serial.row_selections import NEW_ROWS, OWN_ROWS, STEADY_ROWS
from gauntlet.judge.serial.runs import RoundReading
from gauntlet.judge.serial.samples import key
from gauntlet.judge.serial.standard import Gap
from gauntlet.plan import jsonvalue

Anomaly = Literal["wrong_state", "extra_success", "wrong_read", "no_answer", "missing_success", "server_error"]
# Gravest first.
ANOMALIES: tuple[Anomaly, ...] = get_args(Anomaly)
ABSENT = "<absent>"
# After a field's name, in brackets, if its values are shown without what they have in common.
NARROWED = "where it differs"
_SHORT_TEXT = 80
_MOST_WORDS_TO_ALIGN = 5_000
_WORD = re.compile(r"<(?:masked|time|generated|changed|as before)[^<>]*>|[\w+/=.~%-]+|\s+|.", re.DOTALL)
_STAND_IN = re.compile(r"<(masked|time|generated)")


def name(run: RoundReading, gaps: list[Gap]) -> tuple[Anomaly, Gap]:
    """With the control that shows it best. `gaps` also has those that leave out the racers which failed."""
    setting, whole = run.setting, [gap for gap in gaps if not gap.skipped]
    nearest, raced = min(gaps, key=lambda gap: gap.size), whole[0].ours.racing
    by_answers = min(whole, key=lambda gap: (len(gap.state), len(gap.answers)))
    if all(gap.state for gap in gaps) or (not nearest.answers and all(gap.observed for gap in gaps)):
        return "wrong_state", nearest
    aborted = {each.turn for each in run.racers if setting.is_abort(each)}
    without_aborts = [gap for gap in gaps if gap.skipped == aborted] or whole
    if raced.count("served") > max(gap.theirs.racing.count("served") for gap in without_aborts):
        return "extra_success", by_answers
    reads = [set(gap.reads) & gap.ours.racing.reads.keys() for gap in gaps]
    if all(reads) or (not nearest.answers and nearest.reads):
        alike = [gap for gap in gaps if (gap.answers, gap.state) == (nearest.answers, nearest.state)]
        return "wrong_read", min(alike, key=lambda gap: (_rows_unknown_to(gap), gap.size))
    if raced.count("no answer"):
        return "no_answer", by_answers
    names = {turn: racer.name for racer in setting.racers for turn in racer.turns(frozenset())}
    refused = Counter(
        names[each.turn] for each in run.racers if setting.answer_to(each) == "refused" and not setting.is_abort(each)
    )
    refused[ALL_RACERS] = refused.total()
    if any(times > max(gap.theirs.racing.count("refused", racer) for gap in whole) for racer, times in refused.items()):
        return "missing_success", by_answers
    if raced.count("server error") and all(gap.answers for gap in whole):
        return "server_error", by_answers
    # Each part fits some order, and no order fits them all; or more racers were told that they came first.
    same_answers = [gap for gap in whole if gap.ours.racing.answers == gap.theirs.racing.answers]
    return "extra_success" if any(gap.answers and not gap.state for gap in same_answers) else "wrong_state", nearest


def _rows_unknown_to(gap: Gap) -> int:
    """Counts the rows that racers read and that order does not show. A list is best set beside one with all of them."""
    pairs = ((_value(gap.ours.racing.reads, name), _value(gap.theirs.racing.reads, name)) for name in gap.reads)
    lists = (pair for pair in pairs if all(isinstance(side, list) for side in pair))
    return sum((Counter(map(key, ours)) - Counter(map(key, theirs))).total() for ours, theirs in lists)


class DifferingField(NamedTuple):
    name: FieldName
    # The name, with how its values were narrowed.
    label: str
    expected: Any
    actual: Any


def fields_that_differ(gap: Gap, anomaly: Anomaly, normalisers: dict[str, str]) -> list[DifferingField]:
    """Gives the control's values and the round's. What the anomaly is about comes first."""
    ours, theirs = gap.ours, gap.theirs
    answers = [each for each in gap.answers if each.step != ALL_RACERS] or gap.answers
    parts: list[tuple[list[FieldName], Fields, Fields]] = [(answers, theirs.racing.statuses, ours.racing.statuses)]
    if not gap.answers or anomaly == "wrong_read":
        parts.insert(0, (gap.reads, theirs.racing.reads, ours.racing.reads))
    if not gap.answers:
        parts.insert(0, (gap.observed, theirs.racing.observed, ours.racing.observed))
    if anomaly == "wrong_state" and ours.state and theirs.state:
        # With another status, the rest of a body differs as a matter of course.
        failed = {each.step for each in gap.state if each.part == "status"}
        state = [each for each in gap.state if each.part == "status" or each.step not in failed]
        state = [each for each in state if each.measured not in state]
        parts.insert(0, (state, theirs.state.fields, ours.state.fields))
    return [_field(each, serial, raced, normalisers.get(each, "")) for names, serial, raced in parts for each in names]


def tables_that_differ(gaps: list[Gap], nearest: Gap) -> list[DifferingField]:
    """Gives those that meet no order, among the tables that alone make no violation."""
    ours, theirs = nearest.ours.state, nearest.theirs.state
    names = [name for name in nearest.rows if all(name in gap.rows for gap in gaps if not gap.skipped)]
    return [_field(name, theirs.rows, ours.rows, "") for name in names] if ours and theirs else []


def _field(name: FieldName, serial: Fields, raced: Fields, how: str) -> DifferingField:
    values = _value(serial, name), _value(raced, name)
    narrowed = _narrowed(*values)
    part = NARROWED if narrowed != values else how if how in (NEW_ROWS, OWN_ROWS, STEADY_ROWS) else None
    return DifferingField(name, f"{name} ({part})" if part else str(name), *narrowed)


def _value(fields: Fields, field: FieldName) -> Any:
    return jsonvalue.loads(fields[field]) if field in fields else "different" if field.is_a_link else ABSENT


def _narrowed(serial: Any, raced: Any) -> tuple[Any, Any]:
    """Long values without what they have in common."""
    if len(key(serial)) <= _SHORT_TEXT >= len(key(raced)):
        return serial, raced
    if isinstance(serial, str) and isinstance(raced, str):
        return _first_difference(serial, raced)
    if not (isinstance(serial, list) and isinstance(raced, list)):
        return serial, raced
    theirs, ours = Counter(map(key, serial)), Counter(map(key, raced))
    if theirs == ours:
        start = next((index for index, pair in enumerate(zip(serial, raced, strict=True)) if pair[0] != pair[1]), 0)
        return serial[start:], raced[start:]
    rows = [[jsonvalue.loads(row) for row in side.elements()] for side in (theirs - ours, ours - theirs)]
    every = rows[0] + rows[1]
    if all(rows) and all(isinstance(row, dict) for row in every):
        telling = {field for row in every for field in row if any(other.get(field) != row[field] for other in every)}
        rows = [[{field: row[field] for field in row if field in telling} for row in side] for side in rows]
    return rows[0], rows[1]


def _first_difference(serial: str, raced: str) -> tuple[str, str]:
    """Whole words only, since redaction could not know a part of a secret."""
    theirs, ours = (_WORD.findall(text)[:_MOST_WORDS_TO_ALIGN] for text in (serial, raced))
    changes = [each for each in difflib.SequenceMatcher(None, theirs, ours).get_opcodes() if each[0] != "equal"]
    # A text with another frame is shown as it came, and its noise is not what differs.
    real = [each for each in changes if not _STAND_IN.search("".join(theirs[each[1] : each[2]]))]
    if not (real := real or changes):
        return serial, raced
    _, their_start, their_end, our_start, our_end = real[0]
    return "".join(theirs[max(0, their_start - 6) : their_end + 3]), "".join(ours[max(0, our_start - 6) : our_end + 3])
