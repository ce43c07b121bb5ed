"""What every back end offers. All its work raises DatabaseError."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from gauntlet.trace.rows import Statement, Table

# A hold ends by itself after this long, where the database can see to that.
LONGEST_HOLD_SECONDS = 5
MOST_VALUES = 3


@dataclass(frozen=True, slots=True)
class Waiter:
    """A session of the service that waits for a lock."""

    session: int
    sql: str | None
    is_held: bool
    blocked_by: tuple[int, ...]


@dataclass(slots=True)
class Capabilities:
    """What works with a URL."""

    version: str
    tables: int
    # Why there can be no changes and no holds, and why there can be no rewinding.
    unusable: str | None = None
    unrewindable: str | None = None
    left_over: str | None = None
    is_in_use: bool = False
    warnings: list[str] = field(default_factory=list)


class ServiceDatabase(Protocol):
    name: str
    # Whether it shows statements and who waits for whom. If not, a write is a transaction.
    sees_statements: bool
    tables: dict[str, Table]
    # Whether the latest hold got into place before the next mark.
    is_holding: bool

    async def survey(self) -> Capabilities:
        """Changes nothing."""

    async def attach(self, patience_s: float) -> None:
        """Waits that long for another Gauntlet to leave."""

    async def detach(self) -> None:
        """Removes all that any Gauntlet has put there."""

    async def close(self) -> None: ...

    def recording(self) -> AbstractAsyncContextManager[None]:
        """The rest works only within this."""

    async def mark(self) -> int: ...

    async def changes(self, since: int, most_rows: int | None = None) -> list[Statement] | None:
        """Gives what was committed since that mark, in order, or None if that has more rows."""

    async def first_values(self, table: str, column: str) -> list[Any]:
        """Gives that column of a few of a table's rows, the lowest first."""

    async def settle(self, but: int | None = None) -> None:
        """Waits a moment for open writes to end, since a service may commit after it answers. `but` is a session."""

    def hold(self, write: int, table: str | None = None) -> AbstractAsyncContextManager[None]:
        """Holds back the write of that number, counted from 1 and from now. With a table, only its writes count."""

    async def stall(self, seconds: float) -> None:
        """Keeps others from reading for that long, where it can. That ends in time even if the event loop is busy."""

    async def waiters(self) -> list[Waiter]: ...

    async def rewind(self, mark: int) -> None:
        """That mark stays good, and later ones do not."""

    async def cut(self, since: int) -> None:
        """Takes the changes since that mark out of the log, and keeps them as the *tape*. No row changes."""

    async def wind(self, start: int, end: int) -> None:
        """Goes from one mark of the tape to another, in either direction. All that came later must be rewound."""
