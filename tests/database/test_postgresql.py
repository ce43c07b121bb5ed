"""A good guest in PostgreSQL."""

import asyncio
import json
import random
import signal
import time

import psycopg
import pytest

from gauntlet.database import postgresql, rewinding
from gauntlet.errors import DatabaseError
from gauntlet.trace.rows import net_changes
from tests.database.guests import STAGES, attached, recording, rewinder, stopped_at
from tests.support.command import gauntlet
from tests.support.postgres import dump, sql
from tests.support.waiting import until

PLAIN = "CREATE TABLE t (id serial PRIMARY KEY, n int); INSERT INTO t (n) VALUES (1), (2)"
AWKWARD = """
CREATE SCHEMA "Odd; schema";
CREATE TYPE mood AS ENUM ('up', 'down');
CREATE TABLE parents (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int,
    twice int GENERATED ALWAYS AS (2 * n) STORED, gone int, at timestamptz DEFAULT clock_timestamp(),
    raw json, tree jsonb, f float8, b bytea, list int[], m mood, span interval);
ALTER TABLE parents DROP COLUMN gone;
CREATE TABLE children (id serial PRIMARY KEY,
    parent int REFERENCES parents ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    place int, UNIQUE (place) DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "Odd; schema"."no ""key"" {}" ("gauntlet_row" int, "select" text);
CREATE TABLE events (day int, note text) PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (5);
CREATE TABLE late PARTITION OF events FOR VALUES FROM (5) TO (99);
CREATE TABLE base (n int); CREATE TABLE heir (more int) INHERITS (base);
CREATE TABLE audit (id serial PRIMARY KEY, what text);
CREATE FUNCTION audited() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO audit (what) VALUES (TG_OP); RETURN NULL; END $$;
CREATE TRIGGER audited AFTER INSERT OR UPDATE OR DELETE ON parents FOR EACH ROW EXECUTE FUNCTION audited();
"""
ODD = '"Odd; schema"."no ""key"" {{}}"'
WRITES = [
    "INSERT INTO parents (n, raw, tree, f, b, list, m, span) VALUES "
    '({n}, \'{{"b":  1, "a": "\\u0000"}}\', \'null\', 0.1 + {n} / 3.0::float8, '
    "'\\x00ff', '[0:1]={{1,NULL}}', 'up', '-1 day 2 hours')",
    "INSERT INTO parents (n, raw) VALUES ({n}, to_json(repeat(md5(random()::text), 9000)))",
    "UPDATE parents SET n = n + 1, at = clock_timestamp(), f = 'NaN' WHERE id % 3 = {n} % 3",
    "UPDATE parents SET n = n",
    "DELETE FROM parents WHERE id % 4 = {n} % 4",
    "INSERT INTO children (parent, place) SELECT id, id + (SELECT coalesce(max(place), 0) FROM children) FROM parents",
    "UPDATE children SET place = place + 1",
    "UPDATE children SET id = nextval('children_id_seq') WHERE id % 5 = {n} % 5",
    f"INSERT INTO {ODD} VALUES ({{n}} % 2, 'a,\"b\"\\'), ({{n}} % 2, ''), (NULL, NULL)",
    f"DELETE FROM {ODD} WHERE ctid = (SELECT min(ctid) FROM {ODD})",
    f"UPDATE {ODD} SET gauntlet_row = 1",
    "INSERT INTO events VALUES ({n}, 'é')",
    "UPDATE events SET day = (day + 3) % 9",
    "INSERT INTO heir VALUES ({n}, 1); INSERT INTO base VALUES ({n}); UPDATE base SET n = n + 1",
    "TRUNCATE events, base",
    "TRUNCATE parents RESTART IDENTITY CASCADE",
    "BEGIN; DELETE FROM parents; ROLLBACK",
    "SET session_replication_role = replica; DELETE FROM audit",
    "VACUUM FULL parents",
]
STYLES = [
    "",
    "?options=-cTimeZone%3DAsia/Tokyo%20-cDateStyle%3DGerman%20-cextra_float_digits%3D-3%20-cIntervalStyle%3Dsql_standard",
]


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(rewinding, "_SECONDS_TO_WATCH", 0.01)
    monkeypatch.setattr(postgresql, "_SECONDS_FOR_ALL_TABLES", 0.3)


@pytest.fixture
def plain(pg):
    sql(pg, PLAIN)
    return pg


def rows(url):
    return [line for line in dump(url, "--data-only", "--exclude-schema=gauntlet_guest") if line]


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.trial) for seed in range(2, 20))])
async def test_random_writes_are_rewound_to_the_same_dump(pg, tmp_path, seed):
    def write(count):
        for statement in chance.choices(WRITES, [4, *[1] * (len(WRITES) - 1)], k=count):
            sql(pg + chance.choice(STYLES), statement.format(n=chance.randrange(9)))

    chance = random.Random(seed)
    sql(pg, AWKWARD)
    write(30)
    before = dump(pg)
    async with rewinder(pg, tmp_path) as database:
        marks = []
        for _ in range(8):
            marks.append((await database.mark(), rows(pg)))
            async with database.request():
                write(6)
            if chance.random() < 0.6:
                del marks[chance.randrange(len(marks)) + 1 :]
                await database.rewind(marks[-1][0])
                assert rows(pg) == marks[-1][1]
        write(5)
    assert dump(pg) == before


async def test_changes_have_their_statements_keys_and_the_name_of_the_whole_table(pg):
    sql(pg, f"{AWKWARD}; INSERT INTO events VALUES (1, 'x')")
    async with recording(pg) as database:
        mark = await database.mark()
        sql(pg, "INSERT INTO parents (n) VALUES (7); UPDATE events SET day = 6")
        insert, update = await database.changes(mark)
        assert await database.changes(mark, most_rows=3) is None
    assert {(row.table, *row.key.items()) for row in insert.rows} == {("parents", ("id", 1)), ("audit", ("id", 1))}
    assert [(row.table, row.before, row.after) for row in update.rows] == [
        ("events", {"day": 1, "note": "x"}, None),
        ("events", None, {"day": 6, "note": "x"}),
    ]


async def test_sequences_are_never_set_back_and_move_past_rows_that_are_back(plain, tmp_path):
    async with rewinder(plain, tmp_path):
        sql(plain, "INSERT INTO t (n) VALUES (3)")
    assert sql(plain, "INSERT INTO t (n) VALUES (4) RETURNING id") == [(4,)]
    async with rewinder(plain, tmp_path):
        sql(plain, "TRUNCATE t RESTART IDENTITY")
    assert sql(plain, "INSERT INTO t (n) VALUES (5) RETURNING id") == [(5,)]


async def test_the_service_needs_no_rights_on_our_schema_and_keeps_its_lastval(plain, cluster):
    service = cluster.new_role(plain, "GRANT ALL ON t, t_id_seq TO {0}")
    async with recording(plain) as database, database.hold(5):
        mark = await database.mark()
        assert sql(service, "INSERT INTO t (n) VALUES (3); SELECT lastval()") == [(3,)]
        assert len(net_changes(await database.changes(mark))) == 1
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            sql(service, "SELECT * FROM gauntlet_guest.log")


async def test_the_log_causes_no_serialization_failure(pg):
    sql(
        pg,
        f"CREATE TABLE a (n int); CREATE TABLE b (n int); "
        f"ALTER DATABASE {pg.rpartition('/')[2]} SET default_transaction_isolation = serializable",
    )
    async with recording(pg) as database:
        mark = await database.mark()
        with psycopg.connect(pg) as one, psycopg.connect(pg) as other:
            for _ in range(2):
                one.execute("INSERT INTO a SELECT count(*) FROM a")
                other.execute("INSERT INTO b SELECT count(*) FROM b")
                assert await database.changes(mark) == []
        assert len(await database.changes(mark)) == 4


async def test_an_open_write_ends_the_attempt_soon_and_does_not_block_the_service(plain):
    with psycopg.connect(plain) as open_one:
        open_one.execute("UPDATE t SET n = 5 WHERE id = 1")
        attaching = asyncio.ensure_future(attached(plain).__aenter__())
        while not attaching.done():
            await asyncio.to_thread(sql, plain, "SET lock_timeout = '2s'; UPDATE t SET n = n + 1 WHERE id = 2")
    with pytest.raises(DatabaseError, match="stays open"):
        await attaching
    assert "gauntlet_guest" not in str(dump(plain))


@pytest.mark.trial
async def test_triggers_that_an_open_read_keeps_there_do_nothing_and_go_with_the_next_run(plain, project):
    with psycopg.connect(plain) as reader:
        reader.execute("SELECT * FROM t")
        for _ in range(2):
            async with recording(plain) as database:
                assert await database.changes(0) == []
                sql(plain, "INSERT INTO t (n) VALUES (3)")
        sql(plain, "DELETE FROM t")
        assert sql(plain, "SELECT count(*) FROM gauntlet_guest.log WHERE operation = 'DELETE'") == [(0,)]
    assert "Left over: the schema gauntlet_guest" in (await gauntlet("database", "check", "--database", plain)).stdout
    assert "Removed the schema" in (await gauntlet("database", "clean", "--database", plain)).stdout
    assert "Left over: nothing" in (await gauntlet("database", "check", "--database", plain)).stdout
    assert "gauntlet_guest" not in str(dump(plain))


@pytest.mark.trial
@pytest.mark.parametrize("stage", STAGES)
async def test_after_kill_9_the_service_works_and_nothing_is_ever_undone(plain, tmp_path, stage):
    with stopped_at(stage, plain) as guest:
        writing = asyncio.ensure_future(
            asyncio.to_thread(sql, plain, "INSERT INTO t (n) SELECT generate_series(1, 5000)")
        )
        if stage == "holding":
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'advisory'"
            await until(lambda: sql(plain, waiting), writing)
        else:
            await writing
        if stage == "rewinding":
            guest.stdin.write(b"\n"), guest.stdin.flush(), guest.stdout.readline()
            await asyncio.sleep(0.01)
    await writing
    async with rewinder(plain, tmp_path):
        left = sql(plain, "SELECT count(*) FROM t")
    assert sql(plain, "SELECT count(*) FROM t") == left
    assert left[0][0] in ((2, 5002) if stage == "rewinding" else (5002,))
    assert "gauntlet_guest" not in str(dump(plain))


@pytest.mark.trial
async def test_a_hold_ends_by_itself_if_gauntlet_hangs(plain):
    with stopped_at("holding", plain) as guest:
        guest.send_signal(signal.SIGSTOP)
        began = time.monotonic()
        assert sql(plain, "SET statement_timeout = '60s'; UPDATE t SET n = 9 WHERE id = 1 RETURNING n") == [(9,)]
        assert time.monotonic() - began > 4


@pytest.mark.trial
async def test_a_second_gauntlet_waits_and_clean_leaves_the_first_alone(plain, project):
    with stopped_at("recording", plain):
        assert "Another Gauntlet is using it" in (await gauntlet("database", "check", "--database", plain)).stdout
        assert "Another Gauntlet is using" in (await gauntlet("database", "clean", "--database", plain)).stderr
        second = attached(plain)
        waiting = asyncio.ensure_future(second.__aenter__())
        assert not (await asyncio.wait([waiting], timeout=0.3))[0]
    await waiting
    await second.__aexit__(None, None, None)


@pytest.mark.parametrize(
    "change",
    [
        "CREATE TABLE u (n int)",
        "DROP TABLE t",
        "ALTER TABLE t ADD m int",
        "ALTER TABLE t DISABLE TRIGGER ALL; ALTER TABLE t ENABLE TRIGGER ALL",
    ],
)
async def test_a_change_of_the_schema_ends_the_rewinding(plain, tmp_path, change):
    with pytest.raises(DatabaseError, match="Finish all migrations"):
        async with rewinder(plain, tmp_path):
            sql(plain, f"DELETE FROM t; {change}")


async def test_a_new_table_is_followed_from_the_next_recording_on(plain):
    async with attached(plain) as database:
        sql(plain, "CREATE TABLE u (n int)")
        async with database.recording():
            sql(plain, "INSERT INTO u VALUES (1)")
            assert [row.table for row in net_changes(await database.changes(0))] == ["u"]


async def test_others_who_add_rows_prevent_rewinding_unless_their_table_is_listed(plain, tmp_path, monkeypatch):
    async def tick():
        while True:
            await asyncio.to_thread(sql, plain, "INSERT INTO ticks VALUES (1)")

    monkeypatch.setattr(rewinding, "_SECONDS_TO_WATCH", 0.5)
    sql(plain, "CREATE TABLE ticks (n int)")
    ticking = asyncio.ensure_future(tick())
    try:
        with pytest.raises(DatabaseError, match=r"rows in ticks.*database\.background"):
            await rewinder(plain, tmp_path).__aenter__()
        async with rewinder(plain, tmp_path, background=["ticks"]):
            sql(plain, "INSERT INTO ticks VALUES (2); DELETE FROM t")
    finally:
        ticking.cancel()
    assert sql(plain, "SELECT (SELECT count(*) FROM t), count(*) FROM ticks WHERE n = 2") == [(2, 1)]


async def test_what_came_with_no_request_in_flight_is_saved_before_it_is_undone(plain, tmp_path):
    async with rewinder(plain, tmp_path) as database:
        sql(plain, "INSERT INTO t (n) VALUES (7)")
        async with database.request():
            sql(plain, "INSERT INTO t (n) VALUES (8)")
        sql(plain, "INSERT INTO t (n) VALUES (9)")
    saved = tmp_path / "strays.jsonl"
    assert [json.loads(line)["after"]["n"] for line in saved.read_text().splitlines()] == [7, 9]
    assert (saved.stat().st_mode & 0o777, sql(plain, "SELECT count(*) FROM t")) == (0o600, [(2,)])


async def test_a_cancelled_user_still_gets_every_row_back(plain, tmp_path):
    async def use():
        async with rewinder(plain, tmp_path):
            sql(plain, "DELETE FROM t")
            asyncio.current_task().cancel()
            await asyncio.sleep(60)

    with pytest.raises(asyncio.CancelledError):
        await asyncio.ensure_future(use())
    assert sql(plain, "SELECT count(*) FROM t") == [(2,)]


async def test_missing_rights_give_the_grants_that_work(plain, cluster, tmp_path):
    limited = cluster.new_role(plain, "GRANT SELECT, INSERT, UPDATE, DELETE ON t TO {0}")
    with pytest.raises(DatabaseError, match="may not make triggers") as raised:
        await attached(limited).__aenter__()
    sql(plain, str(raised.value).partition("run: ")[2])
    async with recording(limited) as database:
        sql(plain, "DELETE FROM t WHERE id = 1")
        assert len(net_changes(await database.changes(0))) == 1
    with pytest.raises(DatabaseError, match="superuser") as raised:
        await rewinder(limited, tmp_path).__aenter__()
    if sql(plain, "SELECT current_setting('server_version_num')::int >= 150000") == [(True,)]:
        sql(plain, str(raised.value).partition("or: ")[2])
        async with rewinder(limited, tmp_path):
            sql(plain, "DELETE FROM t")
    assert sql(plain, "SELECT id FROM t") == [(2,)]
    assert "gauntlet_guest" not in str(dump(plain))


async def test_a_socket_and_a_password_work(plain, cluster):
    sql(plain, "DROP ROLE IF EXISTS guarded; CREATE ROLE guarded LOGIN SUPERUSER PASSWORD 'p@ss/w#rd'")
    name = plain.rpartition("/")[2]
    for url in (
        f"postgres://app@/{name}?host={cluster.folder}&port={cluster.port}",
        cluster.url(name, "guarded:p@ss/w#rd"),
    ):
        async with attached(url) as database:
            assert list(database.tables) == ["t"]
    with pytest.raises(DatabaseError, match="Check the user and the password") as raised:
        await attached(cluster.url(name, "guarded:hunter2")).__aenter__()
    assert "hunter2" not in str(raised.value)
