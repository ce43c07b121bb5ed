"""Every event so far, for the audit table and its export alike."""

import asyncio
import contextlib
import functools
import os
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from gauntlet.chaos.audit import AuditLog, LogFile
from gauntlet.chaos.dashboard.index import AuditQuery, Index
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import GauntletError, InputError

T = TypeVar("T")


class AuditHistory:
    """Indexes the log only when asked, and in a thread, so that the gateway's calls do not wait for it."""

    def __init__(self, log: int, index: Index, thread: ThreadPoolExecutor) -> None:
        self._log, self._index, self._thread = log, index, thread

    @property
    def size(self) -> int:
        """Changes with each event, even another gateway's."""
        return os.fstat(self._log).st_size

    async def page(self, query: AuditQuery, before: int | None) -> Json:
        await self.catch_up()
        return await self._in_the_thread(lambda: self._index.page(query, before))

    async def batches(self, query: AuditQuery) -> AsyncIterator[list[Json]]:
        """All that match up to the last `catch_up`, the oldest first."""
        after, last = 0, await self._in_the_thread(self._index.last_id)
        while batch := await self._in_the_thread(functools.partial(self._index.batch, query, after, last)):
            yield [event for _, event in batch]
            after = batch[-1][0]

    async def catch_up(self) -> None:
        size = self.size
        while await self._in_the_thread(lambda: self._index.read_on(size)):
            pass

    async def _in_the_thread(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (OSError, sqlite3.Error) as error:
            raise GauntletError(f"The audit log cannot be searched: {error}.") from None


@contextlib.contextmanager
def history_of(audit: AuditLog, audit_file: Path | None) -> Iterator[AuditHistory]:
    """Without a file that can be read back, the events go to a private one that has no name."""
    with contextlib.ExitStack() as stack:
        kept = audit_file if audit_file and audit_file.is_file() else None
        try:
            log = stack.enter_context(kept.open("rb")) if kept else stack.enter_context(tempfile.TemporaryFile())
        except OSError as error:
            raise InputError(f"The dashboard cannot keep its events: {error}.") from None
        if not kept:
            copy = LogFile(log.fileno())
            for event in audit.recent:
                copy.append(event)
            audit.listeners.append(copy.append)
            stack.callback(audit.listeners.remove, copy.append)
        index = stack.enter_context(contextlib.closing(Index(log.fileno())))
        yield AuditHistory(log.fileno(), index, stack.enter_context(ThreadPoolExecutor(1)))
