"""The serial oracle against generated services. `make oracle` checks the same properties on many more."""

from itertools import islice

import pytest

from tests.judge.serial.generated.example import FLAWS, GRAVEST_FIRST, NOISES, example_for
from tests.judge.serial.generated.naming import plain_names
from tests.judge.serial.generated.properties import LEAST_DECISIVE_SHARE, decisive_share, examine, faults_of
from tests.judge.serial.generated.trial import run_trial

# With fewer, a single inconclusive plan would be more than the share allows.
FIRST_SEEDS = 40
QUICK_SEEDS = range(12)
# On these a normaliser or an experiment is easily got wrong.
HARD_SEEDS = (102, 108, 141, 172, 212, 249, 312, 334, 411, 420, 509, 732, 814, 1102, 2256, 3162, 3313, 3442, 3837, 4411)
# For each experiment: the examples that depend on it, and the property that they break without it.
DEPENDENTS = {
    "later_controls": (lambda each: each.guard and each.reads_after and "cached_total" in each.noises, "false_alarm"),
    "blank_control": (lambda each: each.flaw == "reads_elsewhere", "false_hold"),
    "second_looks": (lambda each: each.guard and each.reads_after and "throttle" in each.noises, "false_alarm"),
    "pauses": (lambda each: each.anomaly and each.background_ms > each.work_ms and each.hit_rate == 1, "false_hold"),
    "offsets": (lambda each: each.needs_offsets, "offsets"),
}


def check_the_properties(findings):
    faults = [f"{': '.join(fault)} ({each.example.describe()})" for each in findings for fault in each.faults]
    assert not faults, "\n".join(faults)


def test_the_properties_hold_on_the_first_seeds():
    check_the_properties([examine(seed) for seed in QUICK_SEEDS])


@pytest.mark.trial
def test_the_properties_hold_on_more_seeds_and_nearly_every_well_formed_plan_is_decided():
    findings = [examine(seed) for seed in (*range(FIRST_SEEDS), *HARD_SEEDS)]

    check_the_properties(findings)
    assert decisive_share(findings[:FIRST_SEEDS]) >= LEAST_DECISIVE_SHARE


@pytest.mark.parametrize("experiment", DEPENDENTS)
def test_a_property_fails_without_the_experiment(experiment):
    depends_on_it, at_stake = DEPENDENTS[experiment]

    def fails_only_without_it(example):
        broken = {fault.property for fault in faults_of(run_trial(example, plain_names(), without=experiment))}
        return at_stake in broken and not any(faults_of(run_trial(example, plain_names())))

    examples = filter(depends_on_it, map(example_for, range(5000)))
    assert any(map(fails_only_without_it, islice(examples, 8)))


def test_a_seed_always_gives_the_same_trace():
    def answers():
        trace = run_trial(example_for(1), plain_names()).trace
        return [(each.sent_ns, each.path, each.response and each.response.text) for each in trace.exchanges()]

    assert answers() == answers()


def test_the_examples_have_every_anomaly_flaw_and_noise():
    examples = [example_for(seed) for seed in range(500)]
    assert {each.anomaly for each in examples} == {None, *GRAVEST_FIRST}
    assert {each.flaw for each in examples} == {None, *FLAWS}
    assert {noise for each in examples for noise in each.noises} == set(NOISES)
