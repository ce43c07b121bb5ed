from pathlib import Path

import pytest

from gauntlet.database.address import parse
from gauntlet.database.literals import without_literals
from gauntlet.engine.guest import in_scope, invitation_to
from gauntlet.errors import InputError
from gauntlet.plan.config import Config

HERE = [("127.0.0.1", 5432)]


@pytest.mark.parametrize(
    ("url", "hosts", "user", "password", "tls"),
    [
        ("postgres://me:pw@127.0.0.1/app", HERE, "me", "pw", {}),
        (
            " 'postgresql+asyncpg://me:p%40w@127.0.0.1:6432/app?ssl=require'\n",
            [("127.0.0.1", 6432)],
            "me",
            "p@w",
            {"sslmode": "require"},
        ),
        ("postgresql://me:a@b#c/d?e@127.0.0.1/app?schema=public&connection_limit=5", HERE, "me", "a@b#c/d?e", {}),
        ("postgresql://me:123/4@127.0.0.1/app", HERE, "me", "123/4", {}),
        ("postgresql://me@[::1]:5433/app?sslmode=verify-full", [("::1", 5433)], "me", None, {"sslmode": "verify-full"}),
        ("postgresql:///app?host=/sockets&user=me", [("/sockets", 5432)], "me", None, {}),
        ("postgresql://me@%2Fsockets:5433/app", [("/sockets", 5433)], "me", None, {}),
        ("postgresql://me@localhost:5433/app?host=/sockets", [("/sockets", 5433)], "me", None, {}),
        ("jdbc:postgresql://127.0.0.1/app?user=me&password=p@w", HERE, "me", "p@w", {}),
        ("postgresql://127.0.0.1,localhost:1/app", [*HERE, ("localhost", 1)], None, None, {}),
    ],
)
def test_a_server_as_frameworks_write_it(url, hosts, user, password, tls):
    found = parse(url, Path())
    assert (found.hosts, found.database, found.user, found.password, found.tls) == (hosts, "app", user, password, tls)


@pytest.mark.parametrize(
    "url",
    [
        *("sqlite:///dev db.db", "sqlite+aiosqlite:///./dev%20db.db?timeout=5", "sqlite://dev db.db", "dev db.db"),
        *(
            "sqlite3:dev db.db",
            "file:./dev db.db",
            "file:../dev db.db",
            "sqlite:///{}",
            "sqlite://{}",
            "file://{}",
            "{}",
        ),
    ],
)
def test_a_file_as_frameworks_write_it(url, tmp_path):
    (tmp_path / "prisma").mkdir()
    (file := tmp_path / "dev db.db").touch()
    assert parse(url.format(file), tmp_path).path == file


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://me:hunter2@127.0.0.1/app", "not with mysql"),
        ("host=127.0.0.1 password=hunter2", "does not start with"),
        ("me:hunter2@127.0.0.1/app", "does not start with"),
        ("postgresql://me:hunter2@127.0.0.1:99999/app", "host and port"),
        ("postgresql://me:hunter2@127.0.0.1:port/app", "cannot be read"),
        ("sqlite:///:memory:", "in memory"),
        ("sqlite:///missing.db", "no database file"),
        ("", "is empty"),
    ],
)
def test_a_wrong_url_is_named_without_its_password(url, cause, tmp_path):
    with pytest.raises(InputError, match=cause) as raised:
        parse(url, tmp_path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["postgres://db.test/a", "postgres://127.0.0.1,db.test/a", "postgres://localhost/a?host=db.test"]
)
async def test_a_host_beyond_loopback_needs_the_config_and_a_yes(url):
    async def resolve(host):
        return ["192.0.2.1"]

    def scope(allowed, yes):
        return in_scope(invitation_to(url, Config(allow_hosts=allowed), Path(), yes), resolve)

    with pytest.raises(InputError, match="allow_hosts"):
        await scope([], yes=True)
    with pytest.raises(InputError, match="--yes"):
        await scope(["db.test"], yes=False)
    assert ("db.test", 5432) in (await scope(["db.test:5432"], yes=True)).hosts


async def test_a_loopback_name_is_pinned():
    async def resolve(host):
        return ["127.0.0.2"]

    assert (await in_scope(invitation_to("postgres://db.test/a", Config(), Path(), False), resolve)).hosts == [
        ("127.0.0.2", 5432)
    ]


@pytest.mark.parametrize(
    ("statement", "shown"),
    [
        (
            "UPDATE t1\n SET \"it's\" = 'a''b', pin = 4821 WHERE id = $1 -- it's pay()",
            "UPDATE t1 SET \"it's\" = ?, pin = ? WHERE id = $1 -- it's pay()",
        ),
        ("INSERT INTO t VALUES (E'a\\'b', $x$ $$ ' $x$, 1.5e3) /* 7 */", "INSERT INTO t VALUES (?, ?, ?) /* 7 */"),
        ("UPDATE t SET a = 'cut off in a secr", "UPDATE t SET a = ?"),
    ],
)
def test_a_statement_loses_its_literals(statement, shown):
    assert without_literals(statement) == shown
