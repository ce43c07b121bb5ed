"""The SQLite schema and a thin query helper."""

import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

Row = dict[str, Any]

ROUND_TRIP_SECONDS = 0.001
BUSY_TIMEOUT_SECONDS = 120

SCHEMA = """
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS users (
    id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT UNIQUE, name TEXT NOT NULL, password_hash TEXT NOT NULL,
    token_version INTEGER NOT NULL DEFAULT 1, balance_cents INTEGER NOT NULL DEFAULT 0,
    closed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS refresh_tokens (
    digest TEXT PRIMARY KEY, user_id INTEGER NOT NULL REFERENCES users,
    token_version INTEGER NOT NULL, expires_at INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS webhooks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user_id INTEGER NOT NULL REFERENCES users,
    url TEXT NOT NULL, event TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS addresses (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user_id INTEGER NOT NULL REFERENCES users, recipient TEXT NOT NULL,
    street TEXT NOT NULL, city TEXT NOT NULL, postcode TEXT NOT NULL, is_default INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS ledger (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user_id INTEGER NOT NULL REFERENCES users,
    kind TEXT NOT NULL, amount_cents INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS idempotency (
    user_id INTEGER NOT NULL REFERENCES users, scope TEXT NOT NULL, key TEXT NOT NULL,
    request TEXT NOT NULL, response TEXT NOT NULL, PRIMARY KEY (user_id, scope, key)
);
CREATE TABLE IF NOT EXISTS products (
    id INTEGER PRIMARY KEY AUTOINCREMENT, seller_id INTEGER NOT NULL REFERENCES users, title TEXT NOT NULL,
    description TEXT NOT NULL, price_cents INTEGER NOT NULL, stock INTEGER NOT NULL, photo_name TEXT,
    version INTEGER NOT NULL DEFAULT 1, removed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS photos (
    product_id INTEGER PRIMARY KEY REFERENCES products, media_type TEXT NOT NULL, content BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS coupons (
    id INTEGER PRIMARY KEY AUTOINCREMENT, seller_id INTEGER NOT NULL REFERENCES users, code TEXT NOT NULL,
    percent_off INTEGER NOT NULL, max_uses INTEGER NOT NULL, uses INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS cart_items (
    user_id INTEGER NOT NULL REFERENCES users, product_id INTEGER NOT NULL REFERENCES products,
    quantity INTEGER NOT NULL, PRIMARY KEY (user_id, product_id)
);
CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, buyer_id INTEGER NOT NULL REFERENCES users,
    seller_id INTEGER NOT NULL REFERENCES users, status TEXT NOT NULL DEFAULT 'pending',
    total_cents INTEGER NOT NULL, coupon_code TEXT, ship_to TEXT NOT NULL, tracking_number TEXT
);
CREATE TABLE IF NOT EXISTS order_items (
    order_id INTEGER NOT NULL REFERENCES orders, product_id INTEGER NOT NULL REFERENCES products,
    title TEXT NOT NULL, price_cents INTEGER NOT NULL, quantity INTEGER NOT NULL, PRIMARY KEY (order_id, product_id)
);
CREATE TABLE IF NOT EXISTS exports (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user_id INTEGER NOT NULL REFERENCES users, role TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued', row_count INTEGER, content TEXT
);
CREATE INDEX IF NOT EXISTS addresses_by_user ON addresses (user_id);
CREATE INDEX IF NOT EXISTS ledger_by_user ON ledger (user_id);
CREATE INDEX IF NOT EXISTS products_by_seller ON products (seller_id);
CREATE INDEX IF NOT EXISTS coupons_by_code ON coupons (code);
CREATE INDEX IF NOT EXISTS orders_by_buyer ON orders (buyer_id);
CREATE INDEX IF NOT EXISTS orders_by_seller ON orders (seller_id);
"""


class Database:
    """One connection. Outside `transaction`, each statement commits by itself."""

    def __init__(self, path: str) -> None:
        self.connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        self.connection.row_factory = sqlite3.Row
        self.connection.execute("PRAGMA synchronous = OFF")
        self.connection.execute("PRAGMA foreign_keys = ON")

    def close(self) -> None:
        self.connection.close()

    def query(self, sql: str, *params: Any) -> list[Row]:
        # Stands for the trip to a database across a network.
        time.sleep(ROUND_TRIP_SECONDS)
        return [dict(row) for row in self.connection.execute(sql, params).fetchall()]

    def one(self, sql: str, *params: Any) -> Row | None:
        rows = self.query(sql, *params)
        return rows[0] if rows else None

    def insert(self, table: str, **values: Any) -> Row:
        marks = ", ".join("?" * len(values))
        return self.query(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks}) RETURNING *", *values.values())[
            0
        ]

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """Hold the write lock, or just a snapshot. A nested block joins the outer one."""
        if self.connection.in_transaction:
            yield
            return
        self.query("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.query("COMMIT")
        except BaseException:
            self.connection.rollback()
            raise


def prepare(path: str) -> str:
    """Create the tables and return the signing key, which is stored so that tokens outlive a restart."""
    with closing(Database(path)) as db:
        db.query("PRAGMA journal_mode = WAL")
        db.connection.executescript(SCHEMA)
        db.query("INSERT OR IGNORE INTO settings VALUES ('signing_key', ?)", secrets.token_hex(32))
        return db.query("SELECT value FROM settings WHERE name = 'signing_key'")[0]["value"]
