"""Runs the example of one seed, and prints its trace, its truth and its judgement."""

import argparse
import json

from tests.judge.serial.generated.example import example_for
from tests.judge.serial.generated.naming import deceptive_names, plain_names
from tests.judge.serial.generated.properties import faults_of
from tests.judge.serial.generated.trial import run_trial


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--deceptive", action="store_true", help="use the deceptive field names")
    parser.add_argument("--brief", action="store_true", help="leave out the trace")
    arguments = parser.parse_args()
    example = example_for(arguments.seed)
    trial = run_trial(example, deceptive_names(example) if arguments.deceptive else plain_names())
    if not arguments.brief:
        _print_trace(trial)
    judgement, check = trial.judgement, trial.judgement.checks[0]
    print(example.describe())
    print(
        "damage:",
        {number: each.anomaly + ("" if each.was_read else " (unread)") for number, each in trial.damage.items()},
    )
    print(f"verdict: {judgement.verdict}; doubt: {judgement.doubt}")
    print(f"round {check.round}: {check.ruling.reason}; expected {check.ruling.expected}; got {check.ruling.actual}")
    print("serial:", json.dumps(judgement.reports.get("serial"), default=str))
    for fault in faults_of(trial):
        print("FAULT", ": ".join(fault))


def _print_trace(trial):
    runs = [each for each in trial.trace.all_rounds() if each.exchanges]
    for run in sorted(runs, key=lambda each: each.exchanges[0].sent_ns):
        if run.control:
            print(f"control {run.number}: {run.control._replace(schedule=[turn[1:3] for turn in run.schedule])}")
        else:
            print(f"round {run.number}: {trial.judgement.rounds[run.number]}; damage: {trial.damage.get(run.number)}")
        for each in run.exchanges:
            look = f" (look {each.look})" if each.look else ""
            body = each.response.text.replace("\n", "") if each.response else ""
            print(f"  {each.sent_ns / 1e6:8.1f} ms  {each.label}{look} -> {each.result} {body}")


if __name__ == "__main__":
    main()
