"""A service on PostgreSQL. Each route takes its bug or its mend from the first part of its path."""

import asyncio
import contextlib

import asyncpg
from aiohttp import web

from tests.support.plans import step

SCHEMA = """
CREATE TABLE wallets (id serial PRIMARY KEY, name text, balance int, tries int DEFAULT 0, touched timestamptz(0));
CREATE TABLE payouts (id serial PRIMARY KEY, wallet int REFERENCES wallets ON DELETE CASCADE, amount int, api_key text);
CREATE TABLE seats (id serial PRIMARY KEY, name text);
CREATE TABLE unique_seats (id serial PRIMARY KEY, name text UNIQUE);
CREATE TABLE slots (id serial PRIMARY KEY, name text, during int8range, EXCLUDE USING gist (during WITH &&));
CREATE TABLE visits (wallet int, seen int);
"""
SECRET = "not-a-real-key-0123456789"


class Refusal(Exception):
    pass


@contextlib.asynccontextmanager
async def bank(url, **settings):
    async with asyncpg.create_pool(
        url, min_size=2, max_size=8, statement_cache_size=0, server_settings=settings
    ) as pool:
        yield Bank(pool)


class Bank:
    def __init__(self, pool):
        self._pool, self._lock = pool, asyncio.Lock()

    async def __call__(self, request):
        how, action, *rest = request.path.split("/")[1:]
        async with self._lock if how == "in_process" else contextlib.nullcontext(), self._pool.acquire() as db:
            try:
                answer = await getattr(self, action)(db, how, *(int(one) if one.isdigit() else one for one in rest))
            except (Refusal, asyncpg.UniqueViolationError, asyncpg.ExclusionViolationError):
                return web.json_response({"error": "No."}, status=422)
            except asyncpg.PostgresError as error:
                # Two inserts that an exclusion constraint keeps apart may each wait for the other.
                return web.json_response({"error": type(error).__name__}, status=422 if how == "exclusion" else 500)
        return web.json_response(answer or {})

    async def open(self, db, _):
        return dict(
            await db.fetchrow("INSERT INTO wallets (name, balance, touched) VALUES ('new', 100, now()) RETURNING id")
        )

    async def read(self, db, _, wallet):
        paid = "(SELECT coalesce(sum(amount), 0) FROM payouts WHERE wallet = $1) AS paid"
        return dict(await db.fetchrow(f"SELECT name, balance, tries, {paid} FROM wallets WHERE id = $1", wallet) or {})

    async def withdraw(self, db, how, wallet):
        while True:
            with contextlib.suppress(asyncpg.SerializationError):
                async with db.transaction(isolation="serializable" if how == "serializable" else None):
                    return await self._withdraw(db, how, wallet)

    async def _withdraw(self, db, how, wallet):
        if how == "advisory":
            await db.execute("SELECT pg_advisory_xact_lock($1)", wallet)
        if how == "impatient":
            await db.execute("SET LOCAL statement_timeout = 200")
        lock = " FOR UPDATE" * (how == "for_update")
        if (balance := await db.fetchval(f"SELECT balance FROM wallets WHERE id = $1{lock}", wallet)) < 60:
            raise Refusal
        change = "balance - 60" if how in ("conditional", "relative") else balance - 60
        check = " AND balance >= 60" * (how == "conditional")
        update = f"UPDATE wallets SET balance = {change}, touched = now() WHERE id = $1{check} /* withdraw */"
        if await db.execute(update, wallet) == "UPDATE 0":
            raise Refusal
        return await db.fetchval(f"INSERT INTO payouts VALUES (DEFAULT, $1, 60, '{SECRET}')", wallet)

    async def book(self, db, how, name):
        table = {"unique": "unique_seats", "exclusion": "slots"}.get(how, "seats")
        if how != "not_exists" and await db.fetchval(f"SELECT 1 FROM {table} WHERE name = $1", name):
            raise Refusal
        if how == "exclusion":
            await db.execute(
                "INSERT INTO slots SELECT nextval('slots_id_seq'), $1, int8range(hashtext($1), hashtext($1) + 1::int8)",
                name,
            )
        elif how == "not_exists":
            insert = "INSERT INTO seats (name) SELECT $1 WHERE NOT EXISTS (SELECT FROM seats WHERE name = $1)"
            await db.execute(insert, name)
        else:
            await db.execute(f"INSERT INTO {table} (name) VALUES ($1)", name)

    async def rename(self, db, how, wallet):
        async with db.transaction():
            await self._rename(db, " FOR UPDATE" * (how == "for_update"), wallet)

    async def _rename(self, db, lock, wallet):
        if (balance := await db.fetchval(f"SELECT balance FROM wallets WHERE id = $1{lock}", wallet)) is None:
            raise Refusal
        save = "INSERT INTO wallets VALUES ($1, 'b', $2) ON CONFLICT (id) DO UPDATE SET name = 'b', balance = $2"
        await db.execute(save, wallet, balance)

    async def nap(self, *_):
        await asyncio.sleep(0.3)

    async def close(self, db, _, wallet):
        await db.execute("DELETE FROM wallets WHERE id = $1", wallet)

    async def move(self, db, _, source, target):
        async with db.transaction():
            for wallet, amount in ((source, -1), (target, 1)):
                await db.execute("UPDATE wallets SET balance = balance + $2 WHERE id = $1", wallet, amount)

    async def charge(self, db, _, wallet):
        await db.execute("UPDATE wallets SET balance = balance - 1 WHERE id = $1", wallet)
        await db.execute("INSERT INTO payouts (wallet, amount) VALUES ($1, 1)", wallet)

    async def guess(self, db, how, wallet):
        tries = await db.fetchval("SELECT tries FROM wallets WHERE id = $1", wallet)
        await db.execute(
            f"UPDATE wallets SET tries = {'tries' if how == 'atomic' else tries} + 1 WHERE id = $1", wallet
        )
        raise Refusal

    async def visit(self, db, _, wallet):
        """It counts rightly, and logs the count that it saw, which nothing reads."""
        tries = await db.fetchval("SELECT tries FROM wallets WHERE id = $1", wallet)
        await db.execute("UPDATE wallets SET tries = tries + 1 WHERE id = $1", wallet)
        await db.execute("INSERT INTO visits VALUES ($1, $2)", wallet, tries)


def race_of(*paths, reads=True, rounds=1, **assertion):
    """Opens the wallets {a} and {b}, races those paths, and reads the first wallet."""
    opens = [step("POST", "/any/open", extract={name: "id"}) for name in "ab" if f"{{{name}}}" in str(paths)]
    lanes = [step("GET" if "/read/" in path else "POST", path) for path in paths]
    after = [step("GET", "/any/read/{a}", id="after")] * reads
    steps = [*opens, {"id": "race", "race": lanes}, *after]
    return {"name": "test", "rounds": rounds, "steps": steps, "assertions": [{"kind": "serializable"} | assertion]}


def twice(path, **options):
    return race_of(path, path, **options)
