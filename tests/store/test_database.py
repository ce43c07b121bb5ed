import contextlib
import shutil
import sqlite3
import subprocess

import pytest

from gauntlet import StoreError
from gauntlet.store.database import StoreFile
from tests.support.plans import plan, step

FIRST, SECOND = "CREATE TABLE t (a)", "ALTER TABLE t ADD b DEFAULT 2"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_the_store_is_private_and_ignored_by_git(project, execute, twin):
    subprocess.run(["git", "init", "-q"], check=True)
    await execute(twin, plan(step()))
    assert (project / ".gauntlet/store.sqlite3").stat().st_mode & 0o777 == 0o600
    assert b"store" not in subprocess.check_output(["git", "status", "--porcelain", "-uall"])


def test_a_migration_keeps_what_was_stored_and_an_older_version_refuses_the_result(tmp_path):
    path = tmp_path / "db"
    with contextlib.closing(StoreFile(path, [FIRST])) as old, old.writing() as connection:
        connection.execute("INSERT INTO t VALUES (1)")
    with contextlib.closing(StoreFile(path, [FIRST, SECOND])) as new, new.reading() as connection:
        assert connection.execute("SELECT * FROM t").fetchall() == [(1, 2)]
    before = path.read_bytes()
    with pytest.raises(StoreError, match="newer Gauntlet"), StoreFile(path, [FIRST]).writing():
        pass
    assert path.read_bytes() == before


def write_garbage(path):
    path.write_bytes(b"not a database" * 100)


def write_another_programs_database(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute(FIRST)


@pytest.mark.parametrize(
    ("spoil", "message"), [(write_garbage, "is damaged"), (write_another_programs_database, "not a Gauntlet store")]
)
async def test_a_file_that_is_no_store_is_left_as_it_is(project, execute, twin, spoil, message):
    path = project / ".gauntlet/store.sqlite3"
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        await execute(twin, plan(step()))
    assert path.read_bytes() == before
