from gauntlet.judge.forcing.patterns import Clash, diagnose
from gauntlet.trace.rows import RowChange, Statement


def writes(column, entry):
    rows = [RowChange("pieces", {"id": 1}, {column: "old"}, {column: "new"}), RowChange("log", {"id": entry}, None, {})]
    return [Statement(mark=entry, sql=None, table="pieces", rows=rows)]


def test_two_changes_of_one_row_are_blamed_before_the_log_that_both_add_to():
    found = diagnose(Clash(writes("kiln", 1), writes("stage", 2), writes("stage", 2), "with a lock", 0))
    assert (found.pattern, found.table) == ("stale_check", "pieces")
