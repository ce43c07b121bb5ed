import asyncio

import psycopg
import pytest

import gauntlet
from gauntlet.engine import guest
from gauntlet.judge.judgement import judge
from gauntlet.plan.compiler import compile_plan
from gauntlet.store.project import Project
from tests.database.bank import SECRET, race_of, twice
from tests.support.plans import step
from tests.support.postgres import dump, sql

BOOKING = {"reads": False}
BUGS = {
    "lost_update": (twice("/plain/withdraw/{a}"), "wallets", ["balance"]),
    "stale_check": (twice("/relative/withdraw/{a}"), "wallets", ["balance"]),
    "two_inserts": (twice("/plain/book/{$unique}", **BOOKING), "seats", []),
    "deleted_row": (race_of("/any/rename/{a}", "/any/close/{a}"), "wallets", []),
    "torn_read": (race_of("/any/charge/{a}", "/any/read/{a}", reads=False), "wallets", []),
    "deadlock": (race_of("/any/move/{a}/{b}", "/any/move/{b}/{a}"), "wallets", []),
}


@pytest.mark.trial
@pytest.mark.parametrize("pattern", BUGS)
async def test_each_pattern_is_forced_and_named_with_its_table(force, pattern):
    plan, table, columns = BUGS[pattern]
    result = await force(plan)
    assert (result.verdict, result.forced.violated > 0) == ("violated", True), result.summary
    diagnosis = result.forced.account.diagnosis
    assert (diagnosis.pattern, diagnosis.table, diagnosis.columns) == (pattern, table, columns)
    assert diagnosis.mend in result.summary


async def test_a_whole_row_that_is_written_back_names_the_column_that_it_undid(force):
    result = await force(race_of("/any/rename/{a}", "/for_update/withdraw/{a}"))
    assert "the old wallets.balance was written back" in result.summary


async def test_an_insert_where_not_exists_is_caught_by_its_rows_alone(force):
    result = await force(twice("/not_exists/book/{$unique}", **BOOKING))
    (difference,) = result.assertions[0].detail.differences
    assert (result.verdict, difference.step, difference.part) == ("violated", "table:seats", "rows")
    assert (len(difference.expected), len(difference.actual)) in ((1, 2), (0, 2), (0, 1))


@pytest.mark.trial
@pytest.mark.parametrize("reads", [True, False])
@pytest.mark.parametrize("mend", ["for_update", "conditional", "advisory", "serializable"])
async def test_a_correct_withdrawal_holds(force, mend, reads):
    result = await force(twice(f"/{mend}/withdraw/{{a}}", reads=reads, rounds=3))
    assert (result.verdict, result.forced.held, result.forced.waited, result.warnings) == ("held", 2, 0, [])
    assert result.summary.startswith("Held in both forced orders, and in ")


@pytest.mark.parametrize("mend", ["unique", "exclusion"])
async def test_a_constraint_holds(force, mend):
    result = await force(twice(f"/{mend}/book/{{$unique}}", rounds=3, **BOOKING))
    assert (result.verdict, result.forced.held) == ("held", 1), result.summary


async def test_the_rows_of_a_statement_that_waited_come_after_those_that_it_waited_for(force):
    result = await force(race_of("/for_update/rename/{a}", "/any/close/{a}", reads=False, rounds=10))
    assert (result.verdict, result.warnings) == ("held", []), result.summary


async def test_a_lock_in_the_only_process_holds_and_is_named(force):
    result = await force(twice("/in_process/withdraw/{a}"))
    assert (result.verdict, result.forced.waited) == ("held", 2), result.summary
    assert "waited outside the database" in result.summary


async def test_the_account_has_each_statement_in_its_place_and_no_secret(force, project):
    result = await force(twice("/plain/withdraw/{a}"))
    events = result.forced.account.events
    assert [(event.racer, event.kind) for event in events] == [
        *[("held", "hold"), ("rival", "write"), ("rival", "write"), ("rival", "answer")],
        *[("held", "release"), ("held", "write"), ("held", "write"), ("held", "answer")],
    ]
    assert events[1].text == "UPDATE wallets SET balance = ?, touched = now() WHERE id = $1 /* withdraw */"
    assert events[0].text == f"is held before {events[1].text}"
    assert "balance 100 → 40" in events[1].rows[0]
    with Project(project) as opened:
        trace = opened.executions.trace(result.execution_id)
        assert (
            judge(compile_plan(opened.executions.plan(result.execution_id), opened.config()), trace).verdict
            == "violated"
        )
    assert trace.rounds[0].forced.order.write == 1
    assert SECRET not in f"{result.model_dump_json()} {trace}"


async def test_a_text_that_only_the_database_has_is_hidden(force, pg, project):
    sql(pg, "ALTER TABLE payouts ADD remark text DEFAULT 'correct horse battery', ADD state text DEFAULT 'Settled'")
    result = await force(twice("/plain/withdraw/{a}", reads=False))
    with Project(project) as opened:
        kept = f"{result.model_dump_json()} {opened.executions.trace(result.execution_id)}"
    assert ("horse" in kept, '"state": "Settled"' in result.summary) == (False, True)


async def test_another_writer_is_neither_held_nor_blamed(force, pg, monkeypatch):
    async def beat():
        with psycopg.connect(pg, autocommit=True) as connection:
            while True:
                await asyncio.to_thread(connection.execute, "UPDATE visits SET seen = seen + 1")
                await asyncio.sleep(0.002)

    monkeypatch.setattr(guest, "_SECONDS_TO_LISTEN", 0.3)
    sql(pg, "INSERT INTO visits VALUES (0, 0)")
    beating = asyncio.ensure_future(beat())
    try:
        bug, mend = [await force(twice(f"/{how}/withdraw/{{a}}", reads=False)) for how in ("relative", "conditional")]
    finally:
        beating.cancel()
    assert (bug.forced.orders, bug.forced.violated, bug.forced.account.diagnosis.table) == (2, 2, "wallets")
    assert (mend.verdict, mend.forced.held, len(mend.warnings)) == ("held", 2, 1)
    assert "Something else writes to visits" in mend.warnings[0]


async def test_the_differences_are_data(force):
    differences = (await force(twice("/relative/withdraw/{a}"))).assertions[0].detail.differences
    found = {(one.step, one.part, one.path): (one.expected, one.actual) for one in differences}
    assert found["after", "body", "balance"] == (40, -20)
    assert found["race[0]", "status", ""] == ("1 x 200, 1 x 422", "2 x 200")
    assert ("table:payouts", "rows", "") in found


@pytest.mark.trial
@pytest.mark.parametrize(
    ("options", "verdict", "warns"),
    [
        ({}, "held", True),
        ({"observe": ["table:visits"]}, "violated", False),
        ({"reads": False}, "violated", False),
        ({"reads": False, "ignore": ["table:visits"]}, "held", False),
        ({"reads": False, "ignore": ["table:visits.seen"]}, "held", False),
        ({"observe": ["table:vists"]}, "inconclusive", False),
    ],
)
async def test_rows_that_no_read_shows_count_only_if_the_plan_says_so_or_reads_nothing(force, options, verdict, warns):
    result = await force(twice("/any/visit/{a}", **options))
    assert result.verdict == verdict, result.summary
    assert any('observe: ["table:visits"]' in warning for warning in result.warnings) == warns


async def test_a_table_cannot_be_observed_without_the_database(force):
    result = await force(twice("/any/visit/{a}", observe=["table:visits"]), database=None)
    assert (result.verdict, result.forced, "--database" in result.summary) == ("inconclusive", None, True)


@pytest.mark.parametrize(("how", "verdict"), [("atomic", "held"), ("plain", "violated")])
@pytest.mark.parametrize("reads", [True, False])
async def test_refusals_that_are_counted_can_hold(force, how, verdict, reads):
    result = await force(twice(f"/{how}/guess/{{a}}", reads=reads))
    assert result.verdict == verdict, result.summary


@pytest.mark.trial
async def test_a_hold_that_does_harm_by_itself_is_left_out(force):
    result = await force(race_of("/impatient/withdraw/{a}", "/any/nap"))
    assert (result.verdict, result.forced.orders) == ("held", 0), result.summary
    assert "gets 500 when it is held with no rival" in result.summary


async def test_another_database_is_named_and_no_order_is_claimed(force, cluster):
    sql(other := cluster.new_database(), "CREATE TABLE wallets (id int)")
    for reads, verdict in ((True, "held"), (False, "inconclusive")):
        result = await force(twice("/atomic/visit/{a}", reads=reads), database=other)
        assert (result.verdict, result.forced.orders) == (verdict, 0)
        assert "No order was forced, since no racer wrote to the PostgreSQL database" in result.summary


async def test_a_run_leaves_nothing_in_the_schema(force, pg):
    before = [line for line in dump(pg) if "\t" not in line]
    await force(twice("/plain/withdraw/{a}"))
    assert [line for line in dump(pg) if "\t" not in line] == before


async def test_no_other_plan_or_call_sends_meanwhile(bank, pg, project):
    noise = {
        "name": "noise",
        "rounds": 40,
        "steps": [step("POST", "/any/open")],
        "assertions": [{"step_index": 1, "expected": 200}],
    }
    quiet = twice("/conditional/withdraw/{a}", reads=False)
    first, together, _ = await asyncio.gather(
        gauntlet.execute_plan(bank, noise),
        gauntlet.execute_plans(bank, [quiet, noise, quiet], database=pg),
        gauntlet.execute_plan(bank, noise),
    )
    assert [(one.verdict, one.warnings) for one in (first, *together)] == [("held", [])] * 4
    with Project(project) as opened:
        trace = opened.executions.trace(together[0].execution_id)
    written = {one.sql.split(" (")[0] for record in trace.all_rounds() for one in record.statements or ()}
    assert "INSERT INTO wallets" not in written
