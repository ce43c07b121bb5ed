import asyncio
import contextlib
import os
import signal
import sqlite3
import sys

import pytest
from mcp import Client, StdioServerParameters

from gauntlet.store.project import STORE_NAME, Project
from tests.runs.test_replaying import arm, demo_plan, find, record, start
from tests.support.mcp_client import Host, Refused, in_memory, over_stdio

OVERWRITE = demo_plan("non_owner_write")
PAGE = 4096


@pytest.fixture
def store(project):
    arm(project)
    return project / ".gauntlet" / STORE_NAME


async def write(host, run, url):
    execution_id = (await host.execute_plan(url=url, plan=OVERWRITE, **run))["execution_id"]
    await record(host, run, {"execution_id": execution_id})
    return execution_id


async def stored(project, run):
    async with in_memory(project) as host:
        records = await host.read_iteration_records(**run)
        found = [finding["execution_id"] for each in records for finding in each["findings"]]
        for execution_id in found:
            assert len((await host.read_trace(execution_id=execution_id))["exchanges"]) == 3
    return found


@pytest.mark.trial
async def test_four_servers_on_one_fresh_store_lose_nothing(project, store, buggy):
    together, runs = asyncio.Barrier(4), []

    async def server():
        async with over_stdio(project) as host:
            await together.wait()
            runs.append(await start(host))
            await together.wait()
            return await asyncio.gather(*(write(host, runs[0], buggy) for _ in range(8)))

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(server()) for _ in range(4)]
    assert sorted(await stored(project, runs[0])) == sorted(each for task in tasks for each in task.result())
    assert [await stored(project, run) for run in runs[1:]] == [[], [], []]


async def test_what_was_acknowledged_survives_kill_9(project, store, buggy):
    noting_its_pid = ["-c", 'echo $$ > pid; exec "$0" -m gauntlet serve', sys.executable]
    async with Client(StdioServerParameters(command="sh", args=noting_its_pid, cwd=project)) as client:
        host = Host(client)
        run = await start(host)
        writes = [asyncio.ensure_future(write(host, run, buggy)) for _ in range(20)]
        await asyncio.wait(writes, return_when=asyncio.FIRST_COMPLETED)
        os.kill(int((project / "pid").read_text()), signal.SIGKILL)
        acknowledged = {each for each in await asyncio.gather(*writes, return_exceptions=True) if isinstance(each, str)}
    assert acknowledged
    assert acknowledged <= set(await stored(project, run))


def spoil_a_page(store):
    """One that starting a run never reads."""
    with contextlib.closing(sqlite3.connect(store)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'holdouts'").fetchone()
    with store.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(b"\xff" * PAGE)


def upgrade(store):
    with contextlib.closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")


def upgrade_and_crash(store):
    log = store.with_name(f"{store.name}-wal")
    with contextlib.closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")
        left = store.read_bytes(), log.read_bytes()
    store.write_bytes(left[0])
    log.write_bytes(left[1])


def cut_at(end):
    return lambda store: store.write_bytes(store.read_bytes()[:end])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (spoil_a_page, "is damaged"),
        *((cut_at(end), "is damaged") for end in (1, 3 * PAGE, -PAGE, -10)),
        (upgrade, "newer Gauntlet"),
        (upgrade_and_crash, "newer Gauntlet"),
    ],
)
async def test_a_store_that_cannot_be_trusted_is_refused_and_left_as_it_is(project, store, buggy, spoil, message):
    async with in_memory(project) as host:
        run = await find(host, buggy, OVERWRITE)
    spoil(store)
    before = store.read_bytes()
    async with in_memory(project) as host:
        for call in (
            lambda: start(host),
            lambda: host.execute_plan(url=buggy, plan=OVERWRITE),
            lambda: host.assemble_final_clearance(run_id=run["run_id"]),
        ):
            with pytest.raises(Refused, match=message):
                await call()
    assert store.read_bytes() == before


async def test_a_read_does_not_wait_for_a_long_save(project):
    def read():
        with opened.database.reading() as connection:
            return connection.execute("SELECT count(*) FROM runs").fetchone()

    with Project(project) as opened:
        read()
        with opened.database.bulk.writing() as connection:
            connection.execute("INSERT INTO runs VALUES (NULL, 'run', '', '')")
            assert await asyncio.wait_for(asyncio.to_thread(read), 20) == (0,)
        assert read() == (1,)
