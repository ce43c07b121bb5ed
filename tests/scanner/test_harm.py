import pytest

from gauntlet.scanner.harm import Policy, matches


@pytest.mark.parametrize(
    "operation",
    [
        "POST /auth/log-out",
        "PUT /users/{id}/password",
        "POST /user/apiKeys",
        "DELETE /sessions/{id}",
        "POST /admin/users",
        "POST /projects/{id}/webhooks",
        "POST /repos/migrate",
        "GET /signout",
        "GET /orders/{id}/confirmReceipt",
        "POST /orders/{id}/sendSms",
    ],
)
def test_what_is_risky_is_sent_only_when_it_is_named_in_full(operation):
    assert Policy().forbids(operation)
    assert Policy(only=[f"{operation}*"]).forbids(operation)
    assert not Policy(only=[operation]).forbids(operation)
    assert Policy(only=[operation], skip=["*"]).forbids(operation)


@pytest.mark.parametrize(
    "operation", ["POST /runs/bulk_delete", "POST /db/reset", "POST /cache/clear", "POST /cleanups"]
)
def test_what_sweeps_is_never_sent(operation):
    assert Policy(only=[operation]).forbids(operation)


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [
        ("PATCH /tasks/{task_id}", True),
        ("/tasks/*", True),
        ("patch  /tasks/{id}/", True),
        ("* /tasks", False),
        ("PUT /tasks/*", False),
    ],
)
def test_patterns(pattern, fits):
    assert matches(pattern, "PATCH /tasks/{id}") is fits


@pytest.mark.parametrize(
    ("operation", "summary", "is_sent"),
    [
        ("GET /notices/next", "Takes the next notice off the queue", False),
        ("GET /notices", "List all notices", True),
        ("POST /sweeps", "Permanently delete all done issues", False),
        ("POST /projects/{id}/sweeps", "Permanently delete all done issues", True),
        ("POST /projects", "Create a project that all can see", True),
    ],
)
def test_a_summary_can_tell_what_a_path_does_not(operation, summary, is_sent):
    assert (Policy().forbids(operation, summary=summary) is None) is is_sent
