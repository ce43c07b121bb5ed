"""Forced orders beside bursts, and what it costs to attach to a database and to rewind it.

PostgreSQL is a private server with fsync off. The request that is rewound updates one row, inserts two and deletes one,
in a database of 150 tables. The bursts are as many as rule out a hit rate of 5%.
"""

import contextlib
import math
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import gauntlet
from gauntlet.drone import runtime
from loadtests.harness import ROUNDS, Faster, Limit, NotMeasured, Reference, Row, Within, in_turns, scaled
from tests.database import bank
from tests.database.guests import recording
from tests.support import postgres, servers

TABLES, OLDER_ROWS, REWINDS = 150, 1_000_000, 20
BURSTS = math.ceil(math.log(0.05) / math.log(0.95))
_REQUEST = """
    UPDATE t0 SET n = n + 1 WHERE id = 5; DELETE FROM t0 WHERE id = 6;
    INSERT INTO t0 (n) VALUES (1); INSERT INTO t1 (n) VALUES (1)
"""


def measure() -> Iterator[Row | Limit]:
    if postgres.programs() is None:
        raise NotMeasured("PostgreSQL is not installed: run .ci/install-servers.")
    with postgres.Cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        sent = runtime.run(_requests_for_a_verdict(cluster.new_database(), folder))
        for name, target in (("1 burst", Faster(3, "fewer")), ("20 bursts", Reference())):
            yield Row(
                f"`held` with forced orders and {name}",
                "requests",
                sent[name],
                sent["bursts"],
                f"{BURSTS} bursts",
                target,
            )
        urls = {rows: cluster.new_database() for rows in (10, scaled(OLDER_ROWS))}
        for rows, url in urls.items():
            postgres.sql(url, f"{_schema('serial')} INSERT INTO t0 (n) SELECT generate_series(1, {rows}); ANALYZE")
        small, large = urls.values()
        yield Limit(
            f"Attaching to {TABLES} tables", "ms", [runtime.run(_attach(small)) for _ in range(scaled(ROUNDS))], 2_000
        )
        ms = runtime.run(in_turns({url: partial(_rewind, url, partial(postgres.sql, url)) for url in (small, large)}))
        yield Limit("Rewinding one request in PostgreSQL", "ms", ms[small], 10)
        yield Row(f"The same with {OLDER_ROWS:,} older rows", "ms", ms[large], ms[small], "with 10", Within(2))
        yield from _in_sqlite(Path(folder))


def _schema(key: str) -> str:
    return "".join(f"CREATE TABLE t{number} (id {key} PRIMARY KEY, n int);" for number in range(TABLES))


def _in_sqlite(folder: Path) -> Iterator[Row | Limit]:
    with contextlib.ExitStack() as opened:
        sides = {}
        for rows in (10, scaled(OLDER_ROWS)):
            service = opened.enter_context(contextlib.closing(sqlite3.connect(file := folder / f"{rows}.db")))
            service.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {_schema('integer')}")
            service.executemany("INSERT INTO t0 (n) VALUES (?)", zip(range(rows)))
            service.commit()
            sides[str(rows)] = partial(_rewind, str(file), service.executescript)
        small, large = runtime.run(in_turns(sides)).values()
    yield Limit("Rewinding one request in SQLite", "ms", small, 10)
    yield Row(f"The same with {OLDER_ROWS:,} older rows", "ms", large, small, "with 10", Within(2))


async def _requests_for_a_verdict(database: str, folder: str) -> dict[str, list[float]]:
    async def counted(request):
        sent.append(request.path)
        return await service(request)

    async def requests(rounds: int, **options: str) -> float:
        sent.clear()
        plan = bank.twice("/for_update/withdraw/{a}", rounds=rounds)
        if (await gauntlet.execute_plan(url, plan, project=folder, **options)).verdict != "held":
            raise NotMeasured("a correct service did not hold.")
        return len(sent)

    sent: list[str] = []
    postgres.sql(database, bank.SCHEMA)
    async with bank.bank(database) as service, servers.http(counted) as url:
        forced = {
            name: partial(requests, rounds, database=database) for name, rounds in (("1 burst", 1), ("20 bursts", 20))
        }
        return await in_turns(forced | {"bursts": partial(requests, BURSTS)})


async def _attach(url: str) -> float:
    began = time.perf_counter()
    async with recording(url):
        return (time.perf_counter() - began) * 1000


async def _rewind(url: str, write: Callable[[str], object]) -> float:
    times = []
    async with recording(url) as database:
        mark = await database.mark()
        for _ in range(scaled(REWINDS)):
            write(_REQUEST)
            began = time.perf_counter()
            await database.rewind(mark)
            times.append((time.perf_counter() - began) * 1000)
    return median(times)
