"""Runs benchmarks and prints one table. Exits with 1 if a target is missed or a benchmark cannot run."""

import argparse
import importlib
import sys
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

from loadtests import BENCHMARKS
from loadtests.harness import Figures, Limit, NotMeasured, Reference, Row, Share


def tabulate(rows: list[Row | Limit | Share]) -> Table:
    table = Table("Measure", "Gauntlet", "Baseline", "Ratio", "Target", "Result", box=box.MARKDOWN)
    for row in rows:
        result = "[green]met" if row.met else "[red]missed"
        if isinstance(row, Share):
            peers = ", ".join(f"{share:.1f}% ({name})" for name, share in row.peers.items())
            table.add_row(row.measure, f"{row.gauntlet:.1f}%", peers, "", f"{row.least:g}%, and every peer", result)
            continue
        if isinstance(row, Limit):
            against = "", "", "" if row.under is None else f"under {row.under:,.0f} {row.unit}"
            result = "" if row.under is None else result
        else:
            baseline = f"{row.baseline_name}: {_with_range(row.baseline, f' {row.unit}')}"
            against = baseline, _with_range(row.ratios, "x"), f"{row.target}{' in every round' * row.in_every_round}"
            result = "" if isinstance(row.target, Reference) else result
        table.add_row(row.measure, _with_range(row.gauntlet, f" {row.unit}"), *against, result)
    return table


def _with_range(figures: Figures, unit: str) -> str:
    middle = median(figures)
    shape = f",.{0 if abs(middle) >= 100 else 1 if abs(middle) >= 10 else 2}f"
    return f"{middle:{shape}}{unit}" + f" ({min(figures):{shape}} to {max(figures):{shape}})" * (len(figures) > 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m loadtests", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    names = parser.parse_args().names or BENCHMARKS
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is named {unknown[0]!r}. Choose from {', '.join(BENCHMARKS)}.")
    rows: list[Row | Limit | Share] = []
    complete = True
    for name in names:
        print(f"Running {name}...", file=sys.stderr)
        try:
            rows.extend(importlib.import_module(f"loadtests.{name}").measure())
        except NotMeasured as reason:
            print(f"{name} was not measured: {reason}", file=sys.stderr)
            complete = False
    Console(width=None if sys.stdout.isatty() else 260).print(tabulate(rows))
    return 0 if complete and all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
