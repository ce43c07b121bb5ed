"""Executions in the store."""

import sqlite3

from gauntlet.errors import InputError
from gauntlet.plan import jsonvalue
from gauntlet.probe.execution import Execution
from gauntlet.runs.database import Database
from gauntlet.trace import codec
from gauntlet.trace.model import Exchange


class Executions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def fingerprint_key(self) -> bytes:
        """Asks for the write lock, so that a store which cannot be written fails before any request."""
        with self._database.writing() as connection:
            return bytes(connection.execute("SELECT value FROM settings WHERE name = 'fingerprint_key'").fetchone()[0])

    def save(self, execution: Execution) -> None:
        result, trace = execution.result, execution.trace
        row = (
            result.execution_id,
            trace.started_at,
            trace.origin,
            result.verdict,
            jsonvalue.dumps(execution.program.plan.as_written()),
            jsonvalue.dumps(result.model_dump(exclude={"steps"})),
            codec.encode_outline(trace),
        )
        with self._database.writing() as connection:
            number = connection.execute("INSERT INTO executions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
            connection.executemany(
                "INSERT INTO exchanges VALUES (?, ?, ?, ?)",
                (
                    (number, position, exchange.round, codec.encode_exchange(exchange))
                    for position, exchange in enumerate(trace.exchanges())
                ),
            )

    def page(self, execution_id: str, round_number: int | None, offset: int, limit: int) -> tuple[list[Exchange], int]:
        """Some exchanges, and how many there are in all."""
        with self._database.reading() as connection:
            chosen = "FROM exchanges WHERE execution = :number AND (:round IS NULL OR round = :round)"
            values = {"number": self._number(connection, execution_id), "round": round_number}
            total = connection.execute(f"SELECT count(*) {chosen}", values).fetchone()[0]
            if not total and round_number is not None:
                last = connection.execute("SELECT max(round) FROM exchanges WHERE execution = :number", values)
                raise InputError(
                    f"Round {round_number} has no exchanges. Rounds count from 0, setup is -1, and the last with "
                    f"any is {last.fetchone()[0]}. Leave `round` out to read them all."
                )
            rows = connection.execute(
                f"SELECT data {chosen} ORDER BY position LIMIT :limit OFFSET :offset",
                values | {"limit": limit, "offset": offset},
            ).fetchall()
        try:
            return [codec.decode_exchange(data) for (data,) in rows], total
        except (ValueError, TypeError, LookupError):
            raise self._database.damaged(f"an exchange of {execution_id} cannot be read") from None

    @staticmethod
    def _number(connection: sqlite3.Connection, execution_id: str) -> int:
        row = connection.execute("SELECT number FROM executions WHERE id = ?", (execution_id,)).fetchone()
        if row is None:
            raise InputError(
                f"There is no execution {jsonvalue.brief(execution_id)}. Use an execution_id that execute_plan gave."
            )
        return int(row[0])
