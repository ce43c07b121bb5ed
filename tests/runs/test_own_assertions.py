"""Two findings cite one execution, and each is replayed, shrunk and clustered for its own bug."""

import pytest
from aiohttp import web

from tests.support.loop import finding, playing
from tests.support.mcp_client import Refused
from tests.support.plans import plan, step

STEPS = [
    step("POST", "/files"),
    step(path="/files/1", user="bob", id="peek"),
    step(path="/audit", user="bob", id="audit"),
    step("DELETE", "/files/1", user="bob"),
]
PEEK, AUDIT = ({"name": name, "step": name, "expected": 403} for name in ("peek", "audit"))


class Leaky:
    def __init__(self):
        self.open = {"/files/1", "/audit"}

    async def __call__(self, request):
        is_served = request.headers["X-User"] == "alice" or (request.method == "GET" and request.path in self.open)
        return web.json_response({}, status=200 if is_served else 403)


@pytest.mark.parametrize(
    ("assertions", "first", "second"),
    [
        ([PEEK, AUDIT], {"broke": ["peek"]}, {"broke": [1]}),
        ([PEEK], {}, {"assertions": [AUDIT]}),
        ([PEEK, AUDIT], {"assertions": [PEEK]}, {"assertions": [AUDIT]}),
    ],
)
async def test_each_finding_answers_for_its_own_bug(project, assertions, first, second):
    async with playing(project, service := Leaky()) as loop:
        cited = await loop.attack(plan(*STEPS, assertions=assertions))
        assert await loop.record(finding(cited, issue="Peek", **first), finding(cited, issue="Audit", **second)) == []
        clusters = (await loop.report())["risk_report"]["failure_clusters"]
        assert [one["route"] for one in clusters] == ["GET /files/{id}", "GET /audit"]
        shrunk = await loop.host.shrink_finding(**loop.ids, url=loop.url, finding_index=1)

        service.open.remove("/files/1")
        rows = (await loop.host.replay_findings(run_id=loop.run_id, url=loop.url))["results"]
        assert [row["replay"] for row in rows] == ["not_reproduced", "reproduced"]
        assert (await loop.host.execute_plan(url=loop.url, plan=shrunk["plan"]))["verdict"] == "violated"
        assert await loop.host.export_run(run_id=loop.run_id)


async def test_findings_that_cannot_be_told_apart_get_no_answer_that_may_be_wrong(project):
    async with playing(project, service := Leaky()) as loop:
        cited = await loop.attack(plan(*STEPS, assertions=[PEEK, AUDIT]))
        with pytest.raises(Refused, match='Did you mean "peek"'):
            await loop.record(finding(cited, broke=["peak"]))
        assert len(await loop.record(finding(cited, issue="Peek"), finding(cited, issue="Audit"))) == 2
        with pytest.raises(Refused, match="`broke`"):
            await loop.host.shrink_finding(**loop.ids, url=loop.url, finding_index=1)
        service.open.remove("/files/1")
        rows = (await loop.host.replay_findings(run_id=loop.run_id, url=loop.url))["results"]
        assert [row["replay"] for row in rows] == ["inconclusive"] * 2
