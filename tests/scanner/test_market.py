"""A corner of the market. `make scans` scans all of it, and holds five runs to the figures in the manual."""

import pytest

from tests.scanner.market_trial import try_scan

pytestmark = pytest.mark.trial
CORNER = ("--budget", "120", "--only", "POST /coupons", "--only", "PUT /products/*", "--only", "GET /products/*")


def test_the_markets_bugs_are_found_and_nothing_older_is_harmed(project):
    outcome = try_scan(project, False, *CORNER, "--only", "PATCH /products/*")
    assert len(outcome.found) >= 2, outcome.found
    assert (outcome.unexplained, outcome.harmed) == ([], [])
    assert list(outcome.reruns.values()) == [[1, 0]] * len(outcome.reruns)


def test_its_twin_holds(project):
    outcome = try_scan(project, True, *CORNER)
    assert (outcome.result["verdict"], outcome.unexplained, outcome.harmed) == ("held", [], [])
