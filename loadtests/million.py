"""The peak memory and CPU time a request of one long stress block, beside a block a tenth as long."""

from collections.abc import Iterator

from loadtests import cost
from loadtests.harness import Limit, NotMeasured, Row, Within, scaled
from loadtests.nginx import canned

# "The same cost", allowing for the noise between single runs.
SAME = Within(1.15)


def measure() -> Iterator[Row | Limit]:
    with canned() as url:
        counts = (cost.FEW, scaled(100_000), scaled(1_000_000))
        few, short, long = (cost.with_gauntlet(url, cost.status_plan, count) for count in counts)
    long_us, short_us = cost.marginal_us(few, long), cost.marginal_us(few, short)
    yield Row(f"Stress CPU a request at {long.requests:,}", "µs", long_us, short_us, f"at {short.requests:,}", SAME)
    if long.peak_mb is None or short.peak_mb is None:
        raise NotMeasured("a process's peak memory is read from Linux's /proc.")
    name = f"Peak memory at {long.requests:,} ({short.peak_mb:.0f} MB at {short.requests:,})"
    yield Limit(name, "MB", long.peak_mb, 250)
