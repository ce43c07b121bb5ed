"""Opens the service's database for one call, if it is in scope, and leaves it as it was."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from gauntlet.database import address
from gauntlet.database.address import Address, PostgresServer
from gauntlet.database.connecting import connect
from gauntlet.database.protocol import ServiceDatabase
from gauntlet.drone.target import Resolve, addresses_of, is_loopback, system_resolve
from gauntlet.errors import DatabaseError, InputError
from gauntlet.plan.config import FOLDER, Config
from gauntlet.plan.jsonvalue import brief

# So long a call waits for another Gauntlet that uses the same database.
PATIENCE_SECONDS = 60
_SHORTEST_TELLING_PASSWORD = 8
_SECONDS_TO_LISTEN = 0.35


@dataclass(frozen=True, slots=True)
class Invitation:
    """A database that the user has named."""

    address: Address
    config: Config
    # Whether they have agreed to a host that is not loopback.
    yes: bool


@dataclass(frozen=True, slots=True)
class Guest:
    database: ServiceDatabase
    warnings: list[str]
    # The statements that the database saw before anything was sent.
    background: list[str]
    # A scan that rewinds keeps one log for all its executions, and may have the state put back before each run.
    is_recording: bool = False
    reset: Callable[[], Awaitable[None]] | None = None
    # The last of a racer's writes before which it is held. None stands for all.
    last_write: int | None = None


def invitation_to(url: str | None, config: Config, root: Path, yes: bool) -> Invitation | None:
    """Takes the config's URL if none is given. Adds the password to the config's credentials. Raises InputError."""
    if url is None and config.database is None:
        return None
    found = (
        address.parse(config.database.url, root)
        if url is None and config.database
        else address.parse(str(url), Path.cwd())
    )
    password = found.password if isinstance(found, PostgresServer) else None
    # A password such as `postgres` is no secret, and would be redacted wherever that word stands.
    if password and len(password) >= _SHORTEST_TELLING_PASSWORD and password.lower() not in found.name.lower():
        config.credentials.append(password)
    return Invitation(found, config, yes)


async def in_scope(invitation: Invitation, resolve: Resolve = system_resolve) -> Address:
    """Pins a loopback name to its addresses, so that it cannot pass and then point elsewhere. Raises InputError."""
    if not isinstance(server := invitation.address, PostgresServer):
        return server
    hosts: list[tuple[str, int]] = []
    for host, port in server.hosts:
        addresses = [host] if host.startswith("/") else await addresses_of(host, resolve)
        if host.startswith("/") or (addresses and all(map(is_loopback, addresses))):
            hosts += (
                [(host, port)] if server.tls.get("sslmode") == "verify-full" else [(one, port) for one in addresses]
            )
            continue
        if {host.lower(), f"{host}:{port}".lower()}.isdisjoint(map(str.lower, invitation.config.allow_hosts)):
            raise InputError(
                f"The database's host {brief(host)} is not loopback. If it is a test system of yours, add it to "
                f"`allow_hosts` in {FOLDER}/config.yaml, and add --yes."
            )
        if not invitation.yes:
            raise InputError(
                f"The database's host {brief(host)} is not loopback, and Gauntlet puts triggers on its tables for a "
                "while. If it is a test system of yours, run this in a terminal with --yes."
            )
        hosts.append((host, port))
    return replace(server, hosts=hosts)


@contextlib.asynccontextmanager
async def connected(invitation: Invitation) -> AsyncIterator[ServiceDatabase]:
    settings = invitation.config.database
    database = await connect(await in_scope(invitation), settings.background if settings else ())
    try:
        yield database
    finally:
        await database.close()


@contextlib.asynccontextmanager
async def visiting(invitation: Invitation) -> AsyncIterator[Guest]:
    """Raises InputError and DatabaseError before any request. What goes wrong as it leaves joins the warnings."""
    async with connected(invitation) as database:
        survey = await database.survey()
        if survey.unusable:
            raise DatabaseError(survey.unusable)
        await database.attach(PATIENCE_SECONDS)
        guest = Guest(database, survey.warnings, [])
        try:
            await _listen(guest)
            yield guest
        finally:
            leaving = asyncio.ensure_future(_leave(guest))
            try:
                await asyncio.shield(leaving)
            except asyncio.CancelledError:
                await leaving
                raise


async def _listen(guest: Guest) -> None:
    """Finds out what others write, which must be taken for no racer's."""
    async with guest.database.recording():
        mark = await guest.database.mark()
        await asyncio.sleep(_SECONDS_TO_LISTEN)
        statements = await guest.database.changes(mark) or []
    guest.background.extend(dict.fromkeys(statement.sql for statement in statements if statement.sql))
    if tables := sorted({change.table for statement in statements for change in statement.rows}):
        guest.warnings.append(
            f"Something else writes to {', '.join(tables[:5])}. Stop it, or if no racer writes there, list that under "
            "database.background in the config."
        )


async def _leave(guest: Guest) -> None:
    try:
        await guest.database.detach()
    except DatabaseError as error:
        guest.warnings.append(str(error))
