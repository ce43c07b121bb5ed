"""A connection to PostgreSQL that keeps nothing between transactions, so that it works through a pooler too."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import urlencode

import asyncpg

from gauntlet.database.address import PostgresServer
from gauntlet.errors import DatabaseError

# With these, a row's text is the same in every session, and no name of the service's can stand in for one of ours.
SETTINGS = {
    "search_path": "pg_catalog, pg_temp",
    "datestyle": "'ISO, MDY'",
    "intervalstyle": "postgres",
    "timezone": "'UTC'",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "lc_monetary": "'C'",
}
# A serializable read of the log could make the service's transactions fail.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE; SET LOCAL statement_timeout = 0; " + "".join(
    f"SET LOCAL {name} = {value}; " for name, value in (SETTINGS | {"synchronous_commit": "off"}).items()
)
_SECONDS_TO_CONNECT, _SECONDS_FOR_A_QUERY = 5, 30
_LOST = (OSError, asyncpg.InterfaceError, asyncpg.PostgresConnectionError, asyncpg.OperatorInterventionError)
_MENDS: dict[type[BaseException], str] = {
    asyncpg.InvalidCatalogNameError: "Give the name of the database that the running service uses.",
    asyncpg.InvalidAuthorizationSpecificationError: "Check the user and the password in the URL.",
    OSError: "Check that it is running, and the host, the port and the sslmode in the URL.",
}


class Busy(DatabaseError):
    """A lock was not to be had in time."""


class PgSession:
    def __init__(self, connection: "asyncpg.Connection[asyncpg.Record]", name: str) -> None:
        self._connection, self._name = connection, name

    @classmethod
    async def open(cls, server: PostgresServer) -> "PgSession":
        hosts, ports = zip(*server.hosts, strict=True)
        try:
            connection = await asyncpg.connect(
                f"postgresql://?{urlencode(server.tls)}",
                host=list(hosts),
                port=list(ports),
                user=server.user,
                password=server.password,
                database=server.database,
                timeout=_SECONDS_TO_CONNECT,
                command_timeout=_SECONDS_FOR_A_QUERY,
                statement_cache_size=0,
                server_settings={"application_name": "gauntlet"},
            )
        except (*_LOST, asyncpg.PostgresError, asyncpg.InternalClientError, ValueError) as error:
            mend = next((mend for kind, mend in _MENDS.items() if isinstance(error, kind)), "Check its URL.")
            raise DatabaseError(f"Gauntlet cannot connect to {server.name}: {_cause(error)}. {mend}") from None
        return cls(connection, server.name)

    @property
    def version(self) -> int:
        return self._connection.get_server_version().major

    def check_that_it_lives(self) -> None:
        if self._connection.is_closed():
            raise self._gone("the connection was closed")

    async def run(self, script: str) -> None:
        with self._errors():
            await self._connection.execute(script)

    async def rows(self, query: str, *arguments: Any) -> list[asyncpg.Record]:
        with self._errors():
            return await self._connection.fetch(query, *arguments)

    async def value(self, query: str, *arguments: Any) -> Any:
        return (await self.rows(query, *arguments))[0][0]

    async def begin(self, lock_timeout_s: float, script: str = "") -> None:
        await self.run(f"{_BEGIN} SET LOCAL lock_timeout = {round(lock_timeout_s * 1000)}; {script}")

    @contextlib.asynccontextmanager
    async def transaction(self, lock_timeout_s: float = 5, script: str = "") -> AsyncIterator[None]:
        try:
            await self.begin(lock_timeout_s, script)
            yield
            await self.run("COMMIT")
        except BaseException:
            with contextlib.suppress(DatabaseError):
                await self.run("ROLLBACK")
            raise

    async def close(self) -> None:
        try:
            with contextlib.suppress(*_LOST, asyncpg.PostgresError, asyncpg.InternalClientError):
                await self._connection.close(timeout=1)
        finally:
            self._connection.terminate()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            raise Busy(f"A transaction in {self._name} stays open, and keeps Gauntlet out. End it.") from None
        except (*_LOST, asyncpg.InternalClientError) as error:
            # Nothing more is to wait for it.
            self._connection.terminate()
            raise self._gone(_cause(error)) from None
        except asyncpg.PostgresError as error:
            raise DatabaseError(f"Gauntlet got an error from {self._name}: {_cause(error)}.") from None

    def _gone(self, cause: str) -> DatabaseError:
        return DatabaseError(f"Gauntlet lost {self._name}: {cause}. Start it again, and run this again.")


def _cause(error: BaseException) -> str:
    """Leaves out an error's detail, which may quote a row."""
    return "it did not answer in time" if isinstance(error, TimeoutError) else str(error).partition("\n")[0].rstrip(".")
