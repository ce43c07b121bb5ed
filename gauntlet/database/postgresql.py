"""The back end for PostgreSQL. postgresql.sql has what it puts into the database.

Its advisory locks belong to one transaction that stays open, the *lease*. So they end with our connection, through a
pooler too, and a rollback to a savepoint gives one up.
"""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

from gauntlet.database.address import PostgresServer
from gauntlet.database.literals import quoted, without_literals
from gauntlet.database.pg_catalog import SCHEMA, SIGNATURE, Relation, relations_in, survey_of
from gauntlet.database.pg_session import SETTINGS, Busy, PgSession
from gauntlet.database.pg_undo import Undo
from gauntlet.database.protocol import LONGEST_HOLD_SECONDS, MOST_VALUES, Capabilities, Waiter
from gauntlet.errors import DatabaseError
from gauntlet.trace.rows import Statement, Table, changes_of

# The keys of the advisory locks. The first half spells GTLT.
_OURS, _HELD = 0x47544C54, 3
_PRESENT, _RECORDING, _HOLD = (f"{_OURS}, {number}" for number in (1, 2, _HELD))
# While we wait for a table, the service waits behind us. So each try is short, and shorter than any deadlock_timeout.
_SECONDS_FOR_A_TABLE, _SECONDS_FOR_ALL_TABLES, _TABLES_AT_ONCE = 0.05, 3, 25
_SECONDS_TO_SETTLE = 1
_KEEP_THE_LEASE = (
    "SELECT set_config(name, '0', true) FROM pg_settings "
    "WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')"
)
_CHANGES = f"""
    SELECT mark, session, relation, query, {SCHEMA}.as_json(relation, old), {SCHEMA}.as_json(relation, new)
    FROM (SELECT * FROM {SCHEMA}.log WHERE mark >= $1 LIMIT $2) AS log ORDER BY at, query IS NULL
"""
_HERE = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
_OPEN_WRITES = f"""
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = '{SCHEMA}.log'::regclass AND mode = 'RowExclusiveLock' AND pid <> $1 AND {_HERE}
"""
_WAITERS = f"""
    SELECT pid, query, coalesce(locktype = 'advisory' AND classid = {_OURS} AND objid = {_HELD}, false),
        pg_blocking_pids(pid)
    FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()
"""


class Postgresql:
    sees_statements = is_holding = True

    def __init__(self, server: PostgresServer, lease: PgSession, work: PgSession, background: Collection[str]) -> None:
        self.name, self._lease, self._work, self._background = server.name, lease, work, background
        self.tables: dict[str, Table] = {}
        self._relations: dict[int, Relation] = {}
        self._signature = ""
        self._undo = Undo(work, {}, "")
        # The transactions that did not end when they were waited for.
        self._lingering: set[str] = set()

    @classmethod
    async def connect(cls, server: PostgresServer, background: Collection[str]) -> "Postgresql":
        lease = await PgSession.open(server)
        try:
            return cls(server, lease, await PgSession.open(server), background)
        except BaseException:
            await lease.close()
            raise

    async def close(self) -> None:
        await asyncio.gather(self._lease.close(), self._work.close())

    async def survey(self) -> Capabilities:
        survey = await survey_of(self._work, self.name, self._background)
        if survey.left_over and not await self._work.value(f"SELECT pg_try_advisory_xact_lock_shared({_PRESENT})"):
            survey.left_over, survey.is_in_use = None, True
        return survey

    async def attach(self, patience_s: float) -> None:
        await self._lease.begin(LONGEST_HOLD_SECONDS, _KEEP_THE_LEASE)
        end = time.monotonic() + patience_s
        while not await self._lease.value(f"SELECT pg_try_advisory_xact_lock({_PRESENT})"):
            if time.monotonic() > end:
                raise DatabaseError(f"Another Gauntlet is using {self.name}. Wait for it to end.")
            await asyncio.sleep(2 * _SECONDS_FOR_A_TABLE)

    async def detach(self) -> None:
        try:
            await self._patiently([f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE"])
        except Busy:
            raise Busy(
                f"A transaction in {self.name} stays open, so Gauntlet's triggers are still there. They do nothing. "
                "Once it has ended, `gauntlet database clean` removes them."
            ) from None

    @contextlib.asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        if not self._signature or await self._work.value(SIGNATURE) != self._signature:
            await self._watch_every_table()
        # What an earlier Gauntlet left in the log is never undone.
        async with self._work.transaction(script=f"DELETE FROM {SCHEMA}.log"):
            self._undo = Undo(self._work, self._relations, self._signature)
        async with self._locked(_RECORDING):
            yield

    async def mark(self) -> int:
        self._lease.check_that_it_lives()
        return int(await self._work.value(f"SELECT nextval('{SCHEMA}.marks')"))

    async def changes(self, since: int, most_rows: int | None = None) -> list[Statement] | None:
        async with self._work.transaction():
            lines = await self._work.rows(_CHANGES, since, most_rows and most_rows + 1)
        self._lease.check_that_it_lives()
        if most_rows and len(lines) > most_rows:
            return None
        statements: list[Statement] = []
        latest: dict[int, Statement] = {}
        for mark, session, oid, query, old, new in (line for line in lines if line[2] in self._relations):
            relation = self._relations[oid]
            if query is not None or session not in latest:
                latest[session] = Statement(query and without_literals(query), relation.name, [], mark, session)
                statements.append(latest[session])
            if old or new:
                latest[session] = _resumed(latest[session], statements, mark)
                latest[session].rows += changes_of(relation.name, relation.key, _row(old), _row(new))
        return statements

    async def first_values(self, table: str, column: str) -> list[Any]:
        relation = next(relation for relation in self._relations.values() if relation.name == table)
        name = quoted(column)
        query = f"SELECT to_jsonb({name})::text FROM {relation.sql} ORDER BY {name} LIMIT {MOST_VALUES}"
        async with self._work.transaction():
            return [_row(text) for (text,) in await self._work.rows(query)]

    async def settle(self, but: int | None = None) -> None:
        end = time.monotonic() + _SECONDS_TO_SETTLE
        while writers := {row[0] for row in await self._work.rows(_OPEN_WRITES, but or 0)} - self._lingering:
            if time.monotonic() > end:
                self._lingering |= writers
                return
            await asyncio.sleep(0.002)

    @contextlib.asynccontextmanager
    async def hold(self, write: int, table: str | None = None) -> AsyncIterator[None]:
        async with self._locked(_HOLD):
            root = next((relation.root for relation in self._relations.values() if relation.name == table), 0)
            await self._work.run(
                f"SELECT setval('{SCHEMA}.counted_table', {root}), setval('{SCHEMA}.countdown', {write})"
            )
            try:
                yield
            finally:
                await self._work.run(f"SELECT setval('{SCHEMA}.countdown', 0)")

    async def stall(self, seconds: float) -> None:
        tables = ", ".join(relation.sql for relation in self._relations.values() if relation.may_undo)
        script = f"LOCK TABLE {tables}; SELECT pg_sleep({seconds:f}); COMMIT"
        with contextlib.suppress(Busy):
            async with self._work.transaction(_SECONDS_FOR_A_TABLE, script if tables else ""):
                pass

    async def waiters(self) -> list[Waiter]:
        rows = await self._work.rows(_WAITERS)
        return [Waiter(pid, query and without_literals(query), is_held, tuple(by)) for pid, query, is_held, by in rows]

    async def rewind(self, mark: int) -> None:
        self._lease.check_that_it_lives()
        await self._undo.to(mark)

    async def cut(self, since: int) -> None:
        await self._undo.cut(since)

    async def wind(self, start: int, end: int) -> None:
        self._lease.check_that_it_lives()
        await self._undo.wind(start, end)

    @contextlib.asynccontextmanager
    async def _locked(self, key: str) -> AsyncIterator[None]:
        savepoint = f"lock_{key[-1]}"
        try:
            await self._lease.run(f"SAVEPOINT {savepoint}; SELECT pg_advisory_xact_lock({key})")
            yield
        finally:
            # If this fails, the connection is gone, and the lock with it.
            with contextlib.suppress(DatabaseError):
                await self._lease.run(f"ROLLBACK TO {savepoint}; RELEASE {savepoint}")

    async def _watch_every_table(self) -> None:
        relations = [one for one in await relations_in(self._work, self._background) if one.may_watch]
        scripts = [_triggers_for(relation) for relation in relations if not relation.is_watched]
        await self._patiently([_definitions()])
        await self._patiently(
            ["".join(scripts[start : start + _TABLES_AT_ONCE]) for start in range(0, len(scripts), _TABLES_AT_ONCE)]
        )
        self._relations = {relation.oid: relation for relation in relations}
        self.tables = {relation.name: relation.table for relation in reversed(relations)}
        self._signature = await self._work.value(SIGNATURE)

    async def _patiently(self, scripts: Sequence[str]) -> None:
        """Runs each in a transaction, and tries again for a while if a table is in use. Raises Busy."""
        for script in scripts:
            end = time.monotonic() + _SECONDS_FOR_ALL_TABLES
            while True:
                try:
                    async with self._work.transaction(_SECONDS_FOR_A_TABLE, script):
                        break
                except Busy:
                    if time.monotonic() > end:
                        raise
                    await asyncio.sleep(2 * _SECONDS_FOR_A_TABLE)


def _definitions() -> str:
    return (
        (files(__package__) / "postgresql.sql")
        .read_text()
        .format(
            settings=" ".join(f"SET {name} = {value}" for name, value in SETTINGS.items()),
            recording=_RECORDING,
            hold=_HOLD,
            longest_hold=LONGEST_HOLD_SECONDS,
        )
    )


def _triggers_for(relation: Relation) -> str:
    """A partitioned table has statements, and its partitions have the rows."""
    events = {"statement": "BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE"}
    events |= {"row": "AFTER INSERT OR UPDATE OR DELETE"} if relation.has_rows else {}
    script = ""
    for level, when in events.items():
        script += f"CREATE TRIGGER {SCHEMA}_{level} {when} ON {relation.sql} FOR EACH {level} "
        script += f"EXECUTE FUNCTION {SCHEMA}.note_{level}(); "
        # Test suites switch ordinary triggers off while they load their fixtures.
        script += f"ALTER TABLE ONLY {relation.sql} ENABLE ALWAYS TRIGGER {SCHEMA}_{level}; " * relation.is_owned
    return script


def _resumed(statement: Statement, statements: list[Statement], mark: int) -> Statement:
    """A statement may wait for another's lock. It then moves behind that one, so that all rows stay in their order."""
    if statement is not statements[-1]:
        if not statement.rows:
            del statements[next(index for index in reversed(range(len(statements))) if statements[index] is statement)]
        statements.append(statement := replace(statement, rows=[]))
    statement.mark = statement.mark if statement.rows else mark
    return statement


def _row(text: str | None) -> Any:
    """Unlike orjson, json keeps a whole number of any size."""
    return text and json.loads(text)
