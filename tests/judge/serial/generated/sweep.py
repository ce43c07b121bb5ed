"""Checks the properties over many seeds, and prints the tally and the failing seeds by cause."""

import argparse
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor

from tests.judge.serial.generated.example import example_for
from tests.judge.serial.generated.properties import LEAST_DECISIVE_SHARE, Fault, Finding, decisive_share, examine

_PROCESSES = 2
_MOST_SEEDS_SHOWN = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=5000)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    with ProcessPoolExecutor(_PROCESSES) as pool:
        findings = list(pool.map(_examine_or_note_the_crash, seeds, chunksize=5))

    for (truth, verdict), count in sorted(Counter((_truth(each.example), each.verdict) for each in findings).items()):
        print(f"{count:6}  {truth:16} {verdict}")
    share, failed = decisive_share(findings), sum(bool(each.faults) for each in findings)
    undecided = [each for each in findings if each.verdict == "inconclusive" and not each.example.flaw]
    _print_groups("Well formed, but inconclusive", [(_gist(each.doubt), each) for each in undecided])
    _print_groups("Failures", [(": ".join(fault), each) for each in findings for fault in each.faults])
    print(f"\n{failed} of {len(findings)} examples failed.")
    print(f"{share:.1%} of well-formed plans were decided; {LEAST_DECISIVE_SHARE:.0%} must be.")
    return 1 if failed or share < LEAST_DECISIVE_SHARE else 0


def _examine_or_note_the_crash(seed):
    try:
        return examine(seed)
    except Exception as error:
        return Finding(example_for(seed), "crashed", None, [Fault("crash", repr(error)[:100])])


def _truth(example):
    return example.flaw or example.anomaly or "correct"


def _gist(doubt):
    """Without ids and numbers, so that like doubts fall together."""
    return re.sub(r"\w*\d\w*", "#", doubt or "no reason given")[:110]


def _print_groups(title, causes):
    groups = defaultdict(list)
    for cause, finding in causes:
        groups[cause].append(finding.example.seed)
    if groups:
        print(f"\n{title}:")
    for cause, seeds in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"{len(seeds):6}  {cause}\n        seeds {' '.join(map(str, seeds[:_MOST_SEEDS_SHOWN]))}")


if __name__ == "__main__":
    sys.exit(main())
