"""A corner of the market. `make scans` scans all of it, and holds five runs to the figures in the manual."""

import pytest

from tests.scanner.market_trial import log_in, market, run_gauntlet, try_scan, try_traffic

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


def test_its_own_tests_show_a_refresh_token_used_twice_and_leave_no_credential_behind(project):
    outcome = try_traffic(project, False, "--budget", "120", "--only", "POST /auth/refresh")
    assert (outcome.found, outcome.unexplained, outcome.harmed) == ({"refresh-twice"}, [], [])
    assert list(outcome.reruns.values()) == [[1, 0]]


def test_its_own_tests_show_what_a_stranger_can_do(project):
    only = ("* /exports*", "* /products/*/photo", "DELETE /products/*", "PATCH /orders/*")
    outcome = try_traffic(project, False, "--budget", "120", *(word for one in only for word in ("--only", one)))
    assert (outcome.found, outcome.unexplained) == ({"foreign-photo", "foreign-export", "foreign-address"}, [])
    assert list(outcome.reruns.values()) == [[1, 0]] * 3


def test_a_given_users_balance_is_used_up_so_that_an_overdraft_shows(project):
    outcome = try_scan(project, False, "--budget", "120", "--only", "POST /wallet/*")
    assert (outcome.found, outcome.unexplained, outcome.harmed) == ({"overdraft", "double-top-up"}, [], [])
    (plan,) = (one["plan_file"] for one in outcome.result["findings"] if "POST /wallet/transfers" in one["operations"])
    # The plan must still reach the limit if other plans have left some money in the wallet.
    for is_fixed in (False, True):
        with market(project, is_fixed) as client:
            headers = log_in(client, "alice") | {"Idempotency-Key": "left-over"}
            client.post("/wallet/top-ups", json={"amount_cents": 100}, headers=headers).raise_for_status()
            assert run_gauntlet(project, client, "run", plan).returncode == (0 if is_fixed else 1)
