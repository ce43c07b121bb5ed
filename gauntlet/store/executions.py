"""Executions in the store."""

import asyncio
from collections.abc import Callable
from typing import Any

from gauntlet.engine.conclusion import Execution
from gauntlet.engine.digest import Digest
from gauntlet.errors import InputError
from gauntlet.plan import jsonvalue
from gauntlet.plan.config import Config
from gauntlet.store import formats
from gauntlet.store.database import StoreFile, seal
from gauntlet.trace.model import Exchange, Trace

# A thread that saves beside a busy loop slows both, so a batch's executions wait until its judging pauses.
_MOST_GATHERED, _QUIET_TURNS, _MOST_IN_A_TRANSACTION = 500, 3, 50
_Batch = list[tuple[Execution, tuple[str, str] | None]]


class Executions:
    def __init__(self, database: StoreFile, read_config: Callable[[], Config]) -> None:
        self._database, self._read_config = database, read_config
        self._gathering: dict[asyncio.AbstractEventLoop, tuple[_Batch, asyncio.Task[None]]] = {}

    def fingerprint_key(self) -> bytes:
        """Asks for the write lock, so that a store which cannot be written fails before any request."""
        with self._database.writing() as connection:
            return bytes(connection.execute("SELECT value FROM settings WHERE name = 'fingerprint_key'").fetchone()[0])

    async def keep(self, execution: Execution, attack_on: tuple[str, str] | None = None) -> None:
        """`save`, in a thread. Those that end close together share a transaction. Raises StoreError."""
        loop = asyncio.get_running_loop()
        if loop not in self._gathering:
            batch: _Batch = []
            self._gathering[loop] = batch, asyncio.ensure_future(self._save_together(batch))
        batch, saving = self._gathering[loop]
        batch.append((execution, attack_on))
        await asyncio.shield(saving)

    async def _save_together(self, batch: _Batch) -> None:
        def save_all(some: _Batch) -> None:
            with self._database.bulk.writing():
                for each in some:
                    self.save(*each)

        gathered = 0
        while gathered < len(batch) < _MOST_GATHERED:
            gathered = len(batch)
            for _ in range(_QUIET_TURNS):
                await asyncio.sleep(0)
        del self._gathering[asyncio.get_running_loop()]
        for start in range(0, len(batch), _MOST_IN_A_TRANSACTION):
            await asyncio.to_thread(save_all, batch[start : start + _MOST_IN_A_TRANSACTION])

    def save(self, execution: Execution, attack_on: tuple[str, str] | None = None) -> None:
        """`attack_on` is a run's id and a weapon's."""
        result, trace = execution.result, execution.conclusion.trace
        row = (
            result.execution_id,
            result.started_at,
            seal({name: getattr(execution.digest, name) for name in Digest.__slots__}),
            seal(execution.program.written),
            seal(result.model_dump(exclude={"steps"}) | {"caveats": result.caveats}),
            seal(trace.outline),
        )
        with self._database.bulk.writing() as connection:
            number = connection.execute("INSERT INTO executions VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
            rows = ((number, position, *exchange) for position, exchange in enumerate(trace.exchanges))
            connection.executemany("INSERT INTO exchanges VALUES (?, ?, ?, ?)", rows)
            if attack_on:
                connection.execute("INSERT INTO attacks VALUES (?, ?, ?)", (*attack_on, number))

    def number(self, execution_id: str) -> int:
        return int(self._column("number", execution_id))

    def started_at(self, execution_id: str) -> str:
        return str(self._column("started_at", execution_id))

    def digest(self, execution_id: str) -> Digest:
        return formats.digest(self._database.unseal(self._column("digest", execution_id)))

    def plan(self, execution_id: str) -> dict[str, Any]:
        return dict(self._database.unseal(self._column("plan", execution_id)))

    def result(self, execution_id: str) -> dict[str, Any]:
        """Without `steps`, which the trace has."""

        def read(column: str) -> Any:
            return self._database.unseal(self._column(column, execution_id))

        return formats.result(read("result"), read)

    def trace(self, execution_id: str) -> Trace:
        outline = self._database.unseal(self._column("outline", execution_id))
        exchanges, _ = self.page(execution_id, None, 0, -1)
        return formats.trace(outline, exchanges, lambda: self.plan(execution_id), self._read_config)

    def is_holdout(self, execution_id: str) -> bool:
        return bool(self._column("number IN (SELECT execution FROM holdouts)", execution_id))

    def is_attack(self, execution_id: str) -> bool:
        return bool(self._column("EXISTS (SELECT * FROM attacks WHERE execution = number)", execution_id))

    def page(self, execution_id: str, round_number: int | None, offset: int, limit: int) -> tuple[list[Exchange], int]:
        """Some exchanges, and how many there are in all."""
        with self._database.reading() as connection:
            chosen = "FROM exchanges WHERE execution = :number AND (:round IS NULL OR round = :round)"
            values = {"number": self.number(execution_id), "round": round_number}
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
            return [formats.exchange(data) for (data,) in rows], total
        except (ValueError, TypeError, LookupError):
            raise self._database.damaged(f"an exchange of {execution_id} cannot be read") from None

    def _column(self, column: str, execution_id: str) -> Any:
        with self._database.reading() as connection:
            row = connection.execute(f"SELECT {column} FROM executions WHERE id = ?", (execution_id,)).fetchone()
        if row is None:
            raise InputError(
                f"There is no execution {jsonvalue.brief(execution_id)}. Use an execution_id that execute_plan gave."
            )
        return row[0]
