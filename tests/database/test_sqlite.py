import asyncio
import contextlib
import random
import sqlite3
import time
from collections import Counter

import pytest
from aiohttp import web

from gauntlet.database import rewinding
from gauntlet.errors import DatabaseError
from gauntlet.trace.rows import net_changes
from tests.database.guests import STAGES, attached, recording, rewinder, stopped_at
from tests.support.plans import step

AWKWARD = """
CREATE TABLE parents (id INTEGER PRIMARY KEY AUTOINCREMENT, n, code UNIQUE, twice AS (2 * n), long);
CREATE TABLE children (id INTEGER PRIMARY KEY, parent REFERENCES parents ON DELETE CASCADE);
CREATE TABLE "no ""key"" {}" (n, "select");
CREATE TABLE pairs (a, b, n, PRIMARY KEY (a, b)) WITHOUT ROWID;
CREATE TABLE audit (what);
CREATE TRIGGER audited AFTER UPDATE ON parents BEGIN INSERT INTO audit VALUES (new.n); END;
CREATE VIRTUAL TABLE search USING fts5(text);
"""
ODD = '"no ""key"" {{}}"'
MANY = "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 400)"
WRITES = [
    f"{MANY} INSERT INTO parents (n, long) SELECT i, hex(randomblob(20)) FROM c",
    "INSERT OR REPLACE INTO parents (n, code) VALUES ({n}, {n} % 3)",
    "INSERT INTO parents (n, long) VALUES ({n}, hex(randomblob(9000)))",
    "UPDATE parents SET long = substr(long, 1, 17999) || {n} WHERE length(long) = 18000",
    "UPDATE parents SET n = n + 1 WHERE id % 97 = {n}",
    "DELETE FROM parents WHERE id % 7 = {n}",
    "INSERT OR IGNORE INTO children SELECT ({n} - 4) * 1152921504606846975 + id, id FROM parents LIMIT 300",
    f"INSERT INTO {ODD} VALUES ({{n}} % 2, x'00ff'), (1.5, NULL)",
    f"DELETE FROM {ODD} WHERE rowid % 3 = 0",
    f"{MANY} INSERT OR REPLACE INTO pairs SELECT i, {{n}} % 3, {{n}} FROM c",
    "INSERT INTO search VALUES ('word{n}')",
]


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(rewinding, "_SECONDS_TO_WATCH", 0.01)


@pytest.fixture(params=["wal", "delete"])
def file(request, tmp_path):
    with contextlib.closing(connect(path := tmp_path / "dev.db")) as connection:
        connection.executescript(
            f"PRAGMA journal_mode = {request.param}; CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, n)"
        )
    return path


@pytest.fixture
def service(file):
    """A connection that stays open, as a service's does."""
    with contextlib.closing(connect(file)) as connection:
        yield connection


def connect(path, timeout=5):
    connection = sqlite3.connect(path, timeout, isolation_level=None)
    connection.executescript("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")
    return connection


def contents(connection, tables=None):
    names = tables or [
        name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE rootpage AND type = 'table'")
    ]
    quoted = {name: name.replace('"', '""') for name in names if name != "sqlite_sequence"}
    return Counter((name, row) for name in quoted for row in connection.execute(f'SELECT * FROM "{quoted[name]}"'))


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.trial) for seed in range(2, 20))])
async def test_random_writes_are_seen_and_rewound(file, service, tmp_path, seed):
    def write(count):
        for statement in chance.choices(WRITES, k=count):
            service.execute(statement.format(n=chance.randrange(9)))

    chance = random.Random(seed)
    service.executescript(AWKWARD)
    write(25)
    before, mode = contents(service), service.execute("PRAGMA journal_mode").fetchall()
    async with attached(file) as database, rewinding.rewinding(database, tmp_path / "strays") as marks:
        known = []
        for _ in range(15):
            known.append((await marks.mark(), contents(service)))
            was = contents(service, database.tables)
            async with marks.request():
                write(chance.choice([1, 1, 4]))
            now, changes = contents(service, database.tables), net_changes(await database.changes(known[-1][0]))
            assert Counter(one.table for one in changes if one.after) == Counter(
                name for name, _ in (now - was).elements()
            )
            assert Counter(one.table for one in changes if one.before) == Counter(
                name for name, _ in (was - now).elements()
            )
            if chance.random() < 0.4:
                del known[chance.randrange(len(known)) + 1 :]
                await marks.rewind(known[-1][0])
                assert contents(service) == known[-1][1]
    assert (contents(service), service.execute("PRAGMA journal_mode").fetchall()) == (before, mode)
    assert service.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_autoincrement_is_never_set_back(file, service, tmp_path):
    async with rewinder(file, tmp_path):
        service.execute("INSERT INTO t (n) VALUES (1)")
    assert service.execute("INSERT INTO t (n) VALUES (1) RETURNING id").fetchall() == [(2,)]


async def test_a_change_of_the_schema_ends_the_rewinding(file, service, tmp_path):
    with pytest.raises(DatabaseError, match="Finish all migrations"):
        async with rewinder(file, tmp_path):
            service.execute("CREATE TABLE u (n)")


@pytest.mark.trial
@pytest.mark.parametrize("stage", STAGES)
async def test_after_kill_9_the_service_works_and_nothing_is_ever_undone(file, service, tmp_path, stage):
    fill = f"{MANY} INSERT INTO t (n) SELECT randomblob(9000) FROM c"
    with stopped_at(stage, file) as guest:
        if stage != "holding":
            service.execute(fill)
        if stage == "rewinding":
            guest.stdin.write(b"\n"), guest.stdin.flush(), guest.stdout.readline()
            await asyncio.sleep(0.03)
    if stage == "holding":
        service.execute(fill)
    left = contents(service)
    async with rewinder(file, tmp_path):
        service.execute("DELETE FROM t")
    assert contents(service) == left
    assert left.total() in ((0, 400) if stage == "rewinding" else (400,))
    assert service.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_a_file_that_is_no_database_or_goes_away_is_named(file, tmp_path):
    for text, cause in (("", "no tables"), ("Just some text. " * 100, "not a database")):
        (other := tmp_path / "other.db").write_text(text)
        with pytest.raises(DatabaseError, match=cause):
            await attached(other).__aenter__()
    async with recording(file) as database:
        file.unlink()
        with pytest.raises(DatabaseError, match="removed or replaced"):
            await database.mark()


@pytest.mark.trial
@pytest.mark.parametrize(
    ("begin", "timeout", "verdict", "orders"),
    [
        ("", 5, "violated", 1),
        ("INSERT INTO t (n) VALUES ('last seen')", 5, "violated", 2),
        ("BEGIN IMMEDIATE", 5, "held", 1),
        ("BEGIN", 5, None, 0),
        ("", 0, None, 0),
    ],
)
async def test_the_write_lock_forces_a_lost_update_unless_it_does_harm(
    file, serve, execute, begin, timeout, verdict, orders
):
    def handle(method, number):
        with contextlib.closing(connect(file, timeout)) as connection:
            if not number:
                return connection.execute("INSERT INTO t (n) VALUES (0)").lastrowid
            connection.execute(begin if method == "POST" else "")
            time.sleep(0.02 * begin.startswith("INSERT"))
            ((count,),) = connection.execute("SELECT n FROM t WHERE id = ?", [number]).fetchall()
            if method == "POST":
                connection.execute("UPDATE t SET n = ? WHERE id = ?", [count + 1, number])
                connection.commit()
            return count if method == "GET" else None

    async def counters(request):
        try:
            return web.json_response({"n": await asyncio.to_thread(handle, request.method, request.path[1:])})
        except sqlite3.OperationalError:
            return web.json_response({}, status=500)

    steps = [step("POST", extract={"id": "n"}), {"race": [step("POST", "/{id}", copies=2)]}, step("GET", "/{id}")]
    plan = {"name": "count", "rounds": 1, "steps": steps, "assertions": [{"kind": "serializable"}]}
    result = await execute(await serve(counters), plan, database=file)
    assert (result.forced.orders, result.forced.violated) == (orders, int(verdict == "violated")), result.summary
    assert result.verdict == verdict or "BEGIN IMMEDIATE" in result.forced.notes[0]
