"""The time of `shrink_finding` on the demo's bugs, lean and padded, with a delay in each request."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import yaml

from gauntlet.demo import PLANS
from gauntlet.drone import runtime
from loadtests import plans
from loadtests.harness import HOST, Limit, in_turns, server
from loadtests.served import Call, serve

LATENCY_MS = 5
_PADDING = [
    {"user": "alice", "request": {"method": "POST", "path": "/tasks", "body": {"title": "t{$unique}", "notes": "a"}}}
    | {"extract": {"other": "id"}},
    *(
        {"user": "alice", "request": {"method": "PATCH", "path": "/tasks/{other}", "body": {"notes": each}}}
        for each in "bcd"
    ),
    *({"user": "alice", "request": {"method": "GET", "path": each}} for each in ("/tasks/{other}", "/tasks") * 3),
]


def measure() -> Iterator[Limit]:
    with server("demo", str(LATENCY_MS)) as port:
        calls = runtime.run(_shrink_each(f"http://{HOST}:{port}"))
    rounds = list(zip(*calls.values(), strict=True))
    seconds = [[call.ms / 1000 for call in each] for each in rounds]
    yield Limit(f"Shrinking a finding, the middle of {len(calls)}", "s", list(map(median, seconds)), 5)
    yield Limit("The slowest of them", "s", list(map(max, seconds)), 5)
    yield Limit(
        "Those not shrunk to the end", "", [sum(not call.answer["minimal"] for call in each) for each in rounds], None
    )


async def _shrink_each(url: str) -> dict[str, list[Call]]:
    written = [yaml.safe_load(file.read_text()) for file in sorted(PLANS.glob("*.yaml"))]
    lean = [plan for plan in written if not any("stress" in step for step in plan["steps"])]
    by_the_oracle = {"assertions": [{"kind": "serializable"}]}
    lean += [
        plan | by_the_oracle | {"name": f"serial_{plan['name']}"} for plan in lean if plan["name"].startswith("double")
    ]
    named = [plan for plan in lean if not any("step_index" in each for each in plan["assertions"])]
    findings = lean + [plan | {"name": f"padded_{plan['name']}", "steps": _PADDING + plan["steps"]} for plan in named]
    async with serve() as served:
        ids = await plans.start_run(served, url, findings)
        shrink = partial(served.call, "shrink_finding", url=url, **ids)
        return await in_turns(
            {plan["name"]: partial(shrink, finding_index=index) for index, plan in enumerate(findings)}
        )
