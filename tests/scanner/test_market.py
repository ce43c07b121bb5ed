"""Once each, and with room for a slow machine. `make scans` holds five runs to the figures in the manual."""

import pytest

from tests.market.bugs import BUGS
from tests.scanner.market_trial import try_scan

pytestmark = pytest.mark.trial


def test_the_markets_bugs_are_found_and_nothing_older_is_harmed(project):
    outcome = try_scan(project, False, "--budget", "180")
    assert len(outcome.found) > len(BUGS) / 2, outcome.found
    assert (outcome.unexplained, outcome.harmed) == ([], [])
    assert [on_the_twin for _, on_the_twin in outcome.reruns.values()] == [0] * len(outcome.reruns)


def test_its_twin_holds(project):
    outcome = try_scan(project, True, "--budget", "180")
    assert (outcome.result["verdict"], outcome.unexplained, outcome.harmed) == ("held", [], [])
