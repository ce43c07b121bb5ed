"""A private SQLite file that several processes can share, with a schema version and migrations."""

import contextlib
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gauntlet.errors import StoreError
from gauntlet.plan import jsonvalue

_APPLICATION_ID = 0x474E544C
_BUSY_SECONDS = 30
_SMALLEST_PAGE = 512


def seal(value: Any) -> bytes:
    """JSON behind its checksum. SQLite notices damage to its pages, but not to the values in them."""
    raw = jsonvalue.dumps(value)
    return b"%08x%b" % (zlib.crc32(raw), raw)


class StoreFile:
    """`migrations[n]` takes the schema from version n to n + 1. One that was released never changes."""

    def __init__(self, path: Path, migrations: Sequence[str], first: "StoreFile | None" = None) -> None:
        self.path = path
        self._migrations = migrations
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._first = first
        # A second connection, for writes so long that reads must not wait for them.
        self.bulk: StoreFile = self if first else StoreFile(path, migrations, self)

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def close(self) -> None:
        if self.bulk is not self:
            self.bulk.close()
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                connection = self._open()
                if connection.in_transaction:
                    yield connection
                    return
                connection.execute(begin)
                try:
                    self._check_version(connection)
                    yield connection
                    connection.commit()
                finally:
                    connection.rollback()
            except (sqlite3.Error, OSError) as error:
                raise self._explain(error) from error

    def _open(self) -> sqlite3.Connection:
        # Writing on to a file that was deleted or replaced would acknowledge records that nobody can read.
        if self._connection and self._is_open():
            return self._connection
        self.close()
        if not (self._first and self._first._is_open()):
            self._create_file()
            self._inspect()
        connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            version = self._check_version(connection)
            self._use_wal(connection)
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA foreign_keys = ON")
            if version < len(self._migrations):
                self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        self._connection, self._inode = connection, self.path.stat().st_ino
        return connection

    def _is_open(self) -> bool:
        return self._connection is not None and self.path.exists() and self.path.stat().st_ino == self._inode

    def _create_file(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Closing any descriptor of an existing file would drop the locks that this process holds on it.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        ignore, pattern = self.path.with_name(".gitignore"), f"/{self.path.name}*"
        if not ignore.exists() or pattern.encode() not in ignore.read_bytes().split():
            with ignore.open("a") as file:
                file.write(f"\n{pattern}\n")

    def _inspect(self) -> None:
        """Before any write, since SQLite would write on to a file whose damage it has not come across."""
        if self.path.stat().st_size % _SMALLEST_PAGE:
            raise self.damaged("it ends in the middle of a page")
        # Closing a connection that may write would fold a log left by a crash into the file.
        mode = "ro" if self.path.with_name(f"{self.path.name}-wal").exists() else "rw"
        uri = f"{self.path.absolute().as_uri()}?mode={mode}"
        with contextlib.closing(sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True)) as connection:
            self._check_version(connection)
            if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                raise self.damaged("a page fails SQLite's check")

    def _check_version(self, connection: sqlite3.Connection) -> int:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if version > len(self._migrations):
            raise StoreError(
                f"The store {self.path} is from a newer Gauntlet (format {version}; this one reads up to "
                f"{len(self._migrations)}). Upgrade Gauntlet. The file was left as it is."
            )
        if application != _APPLICATION_ID and tables:
            raise StoreError(f"{self.path} is not a Gauntlet store. Move it away. The file was left as it is.")
        return int(version)

    @staticmethod
    def _use_wal(connection: sqlite3.Connection) -> None:
        """SQLite does not wait for the lock that this needs, so processes that start together take turns."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        for migration in self._migrations[self._check_version(connection) :]:
            for statement in migration.split(";"):
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(self._migrations)}")
        connection.commit()

    def unseal(self, sealed: object) -> Any:
        if not isinstance(sealed, bytes) or sealed[:8] != b"%08x" % zlib.crc32(sealed[8:]):
            raise self.damaged("a record is missing or fails its checksum")
        return jsonvalue.loads(sealed[8:])

    def damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"The store {self.path} is damaged ({cause}). It was left as it is: restore it from a backup, or move "
            "it away to start an empty one."
        )

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return self.damaged(error)
        mend = {
            sqlite3.SQLITE_FULL: "Free some disk space.",
            sqlite3.SQLITE_IOERR: "Check that the disk is not full.",
            sqlite3.SQLITE_BUSY: "Another process holds it; try again.",
        }.get(code, "Check that the project folder is writable, that the disk is not full, and `ulimit -n`.")
        cause = error.strerror if isinstance(error, OSError) else error
        return StoreError(f"The store {self.path} cannot be used: {cause}. {mend} What it holds is unharmed.")
