"""The cost of judging long lists: `serializable`, and an expression's macros."""

from collections.abc import Iterator
from functools import partial

from gauntlet.drone import runtime
from loadtests import plans
from loadtests.harness import HOST, Limit, Row, Within, in_turns, scaled, server
from loadtests.served import serve

# The second is 1 MB.
READS = (3_000, 15_500)
MACRO_ROWS = (2_500, 10_000)
MACRO_CALLS = 5
# A larger list may cost so much more for each row, since it fits no cache.
IN_STEP = Within(1.3)


def measure() -> Iterator[Row | Limit]:
    with server("rows") as port:
        url = f"http://{HOST}:{port}"
        yield from runtime.run(_macros(url))
        yield from runtime.run(_serializable(url))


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


async def _serializable(url: str) -> list[Row | Limit]:
    async def cpu_ms(rows: int) -> float:
        return (await served.holds(url, plans.race_and_list(rows))).cpu_ms

    sizes, name = (scaled(READS[0]), scaled(READS[1])), "serializable, 20 rounds: CPU"
    async with serve() as served:
        await cpu_ms(10)
        small, large = (await in_turns({str(rows): partial(cpu_ms, rows) for rows in sizes})).values()
    return [Limit(f"{name} on {sizes[1]:,} rows", "ms", large, 5_000), _in_step(name, sizes, small, large)]
