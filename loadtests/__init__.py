"""Benchmarks of Gauntlet beside a baseline, on loopback: `python -m loadtests [name...]`.

To add one, write a module with a `measure()` that yields `Row`s or `Limit`s, and name it in `BENCHMARKS`.
"""

BENCHMARKS = ("burst", "single_packet", "batch", "replay", "report")
