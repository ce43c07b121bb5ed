"""Chooses the back end for an address."""

from collections.abc import Collection

from gauntlet.database.address import Address, SqliteFile
from gauntlet.database.protocol import ServiceDatabase


async def connect(address: Address, background: Collection[str] = ()) -> ServiceDatabase:
    """`background` names the tables that are left alone. The back ends are imported late, since asyncpg is slow to."""
    if isinstance(address, SqliteFile):
        from gauntlet.database.sqlite import Sqlite

        return await Sqlite.connect(address, background)
    from gauntlet.database.postgresql import Postgresql

    return await Postgresql.connect(address, background)
