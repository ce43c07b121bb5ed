"""Benchmarks of Gauntlet beside a baseline, on loopback: `python -m loadtests [name...]`.

To add one, write a module with a `measure()` that yields `Row`s, `Limit`s or `Share`s, and name it in `BENCHMARKS`.
BENCH_SCALE=0.1 shrinks the counts of requests and rounds, to check that they run.
"""

BENCHMARKS = (
    "burst",
    "single_packet",
    "batch",
    "replay",
    "shrink",
    "report",
    "throughput",
    "steps",
    "million",
    "judging",
    "hit_rate",
    "database",
    "startup",
    "responsive",
    "gateway",
    "chaos_check",
    "dashboard",
    "prune",
    "record",
    "sources",
    "first_finding",
    "interfaces",
    "reach",
    "tokens",
)
