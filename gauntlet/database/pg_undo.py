"""Takes back what PostgreSQL's log has since a mark.

Only the net change of each row's text matters, so the log's order does not. What is there too often is deleted, and
then what is missing is inserted, with the service's triggers and foreign keys off.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from operator import itemgetter
from typing import Any

from gauntlet.database.pg_catalog import SIGNATURE, Relation
from gauntlet.database.pg_session import PgSession
from gauntlet.errors import DatabaseError

_SWITCH_OFF = "SET LOCAL session_replication_role = replica; SET LOCAL gauntlet_guest.undoing = on"
_TAKE = "DELETE FROM gauntlet_guest.log WHERE mark >= $1 RETURNING mark, relation, operation, old, new, place::text"
_TEXT = "textin(record_out(gauntlet_row.*))"
_SEQUENCES = """
    SELECT quote_ident(attname), sequence FROM pg_attribute, pg_get_serial_sequence($1, attname) AS sequence
    WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND sequence IS NOT NULL
"""


class Undo:
    def __init__(self, session: PgSession, relations: dict[int, Relation], signature: str) -> None:
        self._session, self._relations, self._signature = session, relations, signature
        # Where the rows lie that an undo has put back. With that, a row is found without a key and without a scan.
        self._places: dict[tuple[int, int], list[str]] = defaultdict(list)
        # Lines that were taken out of the log, by their marks, and the tables that were emptied in them.
        self._tape: list[Any] = []
        self._emptied: set[int] = set()

    async def to(self, mark: int) -> None:
        async with self._unwatched():
            await self._apply(await self._session.rows(_TAKE, mark), backwards=True)

    async def cut(self, since: int) -> None:
        async with self._unwatched():
            self._tape = sorted(await self._session.rows(_TAKE, since), key=itemgetter(0))
        self._emptied |= {oid for _, oid, operation, *_ in self._tape if operation == "TRUNCATE"}

    async def wind(self, start: int, end: int) -> None:
        first, last = sorted(bisect_left(self._tape, mark, key=itemgetter(0)) for mark in (start, end))
        async with self._unwatched():
            await self._apply(self._tape[first:last], backwards=end < start)

    @asynccontextmanager
    async def _unwatched(self) -> AsyncIterator[None]:
        async with self._session.transaction(script=_SWITCH_OFF):
            if await self._session.value(SIGNATURE) != self._signature:
                raise DatabaseError(
                    "A table was made, dropped or altered, or its triggers were switched off, so the database cannot "
                    "be rewound. Finish all migrations first."
                )
            yield

    async def _apply(self, lines: Iterable[Any], backwards: bool) -> None:
        surplus: dict[int, Counter[str]] = defaultdict(Counter)
        places: dict[int, list[str]] = defaultdict(list)
        for _, oid, operation, old, new, place in lines:
            going, coming = (new, old) if backwards else (old, new)
            if going is not None:
                surplus[oid][going] += 1
                places[oid] += [place] if backwards else []
            if coming is not None:
                surplus[oid][coming] -= 1
            if operation == "TRUNCATE":
                self._emptied.add(oid)
        for oid, counts in surplus.items():
            await self._delete(self._relations[oid], +counts, places[oid])
        for oid, counts in surplus.items():
            await self._insert(self._relations[oid], list((-counts).elements()))
            if oid in self._emptied and -counts:
                await self._advance_sequences(self._relations[oid])

    async def _delete(self, relation: Relation, rows: Counter[str], places: list[str]) -> None:
        places = places + [place for text in rows for place in self._places.pop((relation.oid, hash(text)), ())]
        # A rewrite of the table, such as VACUUM FULL, moves its rows. Those are then sought by their text.
        for column, kind, values in (("ctid", "tid", places), (_TEXT, "text", list(rows))):
            if not rows:
                return
            query = f"SELECT ctid::text, {_TEXT} FROM ONLY {relation.sql} AS gauntlet_row WHERE {column} = ANY "
            chosen = []
            for place, text in await self._session.rows(f"{query}($1::text[]::{kind}[])", values):
                if rows[text] > 0:
                    rows[text] -= 1
                    chosen.append(place)
            await self._session.rows(f"DELETE FROM ONLY {relation.sql} WHERE ctid = ANY ($1::text[]::tid[])", chosen)
            rows = +rows
        if rows:
            raise DatabaseError(f"{relation.name} was changed without Gauntlet's triggers, so it cannot be rewound.")

    async def _insert(self, relation: Relation, rows: list[str]) -> None:
        query = f"""
            INSERT INTO {relation.sql} AS gauntlet_row ({", ".join(relation.columns)}) OVERRIDING SYSTEM VALUE
            SELECT {", ".join(f"(parsed.value).{column}" for column in relation.columns)}
            FROM (SELECT line::{relation.sql} AS value FROM unnest($1::text[]) AS line OFFSET 0) AS parsed
            RETURNING ctid::text, {_TEXT}
        """
        for place, text in await self._session.rows(query, rows) if rows else ():
            self._places[relation.oid, hash(text)].append(place)

    async def _advance_sequences(self, relation: Relation) -> None:
        """After TRUNCATE ... RESTART IDENTITY, a sequence would give out the ids of the rows that are back."""
        for column, sequence in await self._session.rows(_SEQUENCES, relation.sql):
            await self._session.rows(
                f"SELECT setval($1::text, max({column})) FROM {relation.sql} "
                f"HAVING max({column}) > coalesce(pg_sequence_last_value($1::text), 0)",
                sequence,
            )
