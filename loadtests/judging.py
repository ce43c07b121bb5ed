"""The cost of judging long lists: `serializable` beside the first release's, and an expression's macros."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gauntlet.drone import runtime
from loadtests import plans
from loadtests.harness import HOST, Faster, Limit, Row, Within, in_turns, scaled, server
from loadtests.served import RELEASE, Served, first_release, serve

# The second is 1 MB.
READS = (3_000, 15_500)
MACRO_ROWS = (2_500, 10_000)
MACRO_CALLS = 5
# A larger list may cost so much more for each row, since it fits no cache.
IN_STEP = Within(1.3)
# The first release needs more than the defaults.
_CONFIG = "limits: {max_seconds: 300}"


def measure() -> Iterator[Row | Limit]:
    with server("rows") as port, first_release() as released:
        url = f"http://{HOST}:{port}"
        yield from runtime.run(_macros(url))
        yield from runtime.run(_serializable(url, released))


def _in_step(what: str, sizes: tuple[int, int], small_ms: list[float], large_ms: list[float]) -> Row:
    small, large = ([each * 1000 / rows for each in ms] for rows, ms in zip(sizes, (small_ms, large_ms), strict=True))
    return Row(f"{what} for each row, at {sizes[1]:,}", "µs", large, small, f"at {sizes[0]:,}", IN_STEP)


async def _macros(url: str) -> list[Row | Limit]:
    async def call_ms(rows: int) -> float:
        return sum([(await served.holds(url, plans.macros(rows))).ms for _ in range(MACRO_CALLS)]) / MACRO_CALLS

    async with serve() as served:
        await call_ms(MACRO_ROWS[0])
        small, large = (await in_turns({str(rows): partial(call_ms, rows) for rows in MACRO_ROWS})).values()
    return [
        Limit(f"A call with filter, map and all over {MACRO_ROWS[1]:,} rows", "ms", large, 1_000),
        _in_step("That call's time", MACRO_ROWS, small, large),
    ]


async def _serializable(url: str, released: Path) -> list[Row]:
    async def ours(rows: int) -> float:
        return (await now.holds(url, plans.race_and_list(rows))).cpu_ms

    async def theirs(rows: int) -> float:
        return (await before.call("execute_plan", url=url, plan=plans.race_and_list(rows))).cpu_ms

    small, large = map(scaled, READS)
    async with serve() as now, serve(sources=released) as before:
        _configure(now, before)
        await ours(10)
        await theirs(10)
        ms = await in_turns(
            {f"{side.__name__} {rows}": partial(side, rows) for rows in (small, large) for side in (ours, theirs)}
        )
    name = "serializable, 20 rounds: CPU"
    return [
        *(
            Row(f"{name} on {rows:,} rows", "ms", ms[f"ours {rows}"], ms[f"theirs {rows}"], RELEASE, Faster(10, "less"))
            for rows in (small, large)
        ),
        _in_step(name, (small, large), ms[f"ours {small}"], ms[f"ours {large}"]),
    ]


def _configure(*servers: Served) -> None:
    for each in servers:
        (each.project / ".gauntlet").mkdir()
        (each.project / ".gauntlet" / "config.yaml").write_text(_CONFIG)
