"""Short ways to write plans in tests."""

from gauntlet.plan.loading import Loader


def step(method="GET", path="/", user="alice", **fields):
    """Fields of the request go into it, and the rest stand beside it."""
    inner = ("query", "headers", "body", "form", "text", "multipart", "timeout_s", "follow_redirects")
    inner += ("base64", "file", "read_for_ms", "hang_up_ms")
    request = {key: fields.pop(key) for key in inner if key in fields}
    return {"user": user, "request": {"method": method, "path": path, **request}, **fields}


def plan(*steps, expect=200, **fields):
    """Unless `assertions` is given, the last step's status must match `expect`."""
    assertions = [{"step_index": len(steps), "expected": expect}]
    return {"name": "test", "steps": list(steps), "assertions": assertions, **fields}


def load_programs(path, config, root=None):
    return [program for plans in Loader(config, root).from_paths([path]) for program in plans]
