"""A model hands walkthroughs to a scan, and uses known steps by name."""

import json

import pytest

import gauntlet
from tests.scanner.minefield import TEXT
from tests.scanner.ownership.flawed import Letters
from tests.scanner.ownership.miniature import WithSignUps, require, route
from tests.support.mcp_client import Refused, in_memory
from tests.support.plans import plan, step

SEAL = "POST /letters/{id}/seal"


class Sealed(Letters, WithSignUps):
    """No document tells of the word that seals a letter, and anybody who knows it can seal another's."""

    @route(SEAL, word=TEXT, wax_=TEXT | {"description": "Its colour."})
    def seal(self, _, key, word, wax=None):
        require(word == "mellon", 400)
        self.get("letters", key)["sealed"] = True
        return {}


@pytest.mark.trial
async def test_a_stub_is_finished_handed_over_and_kept(project, serve):
    url = await serve(Sealed())
    async with in_memory(project) as host:
        first = await host.scan(url=url, only=["/letters*"])
        (missed,) = first["not_reached"]
        assert (first["findings"], missed["stub"]["steps"][-1]["request"]["path"].endswith("/seal")) == ([], True)
        assert any(line.startswith("GET /letters/{id}: owner 200, other 404") for line in first["access"])
        recipes = (await host.get_target(run_id=first["scan_id"], only=["POST /letters"]))["recipes"]
        owner, other = (row["use"].removeprefix("sign in ") for row in recipes if row["use"].startswith("sign in "))

        steps = [
            {"use": "POST /letters", "extract": {"letter": "id"}},
            step("POST", "/letters/{letter}/seal", owner, body={"word": "mellon"}, require=200, id="seal"),
            step("GET", "/letters/{letter}", owner, require=200),
        ]
        tried = await host.execute_plan(url=url, plan={"name": "seal", "steps": steps}, view="brief")
        second = await host.scan(url=url, only=["/letters*"], examples=[tried["execution_id"]], keep_examples=True)
        assert [one["operations"] for one in second["findings"]] == [[SEAL]]
        (kept,) = second["kept_examples"]
        assert "use:" not in (project / kept).read_text()
        recipes = (await host.get_target(run_id=second["scan_id"], only=[SEAL]))["recipes"]
        assert [row["optional"] for row in recipes if row["use"] == SEAL] == [{"wax": "string: Its colour."}]

        reads = [{"use": f"sign in {other}"}, {"use": "GET /letters/{x}", "user": other, "id": "theirs"}]
        answer = await host.execute_plan(url=url, plan=plan(*reads, assertions=[{"step": "theirs", "expected": 404}]))
        assert answer["verdict"] == "held"


@pytest.fixture
def walkthrough(project):
    steps = [
        step("POST", "/wallets", body={"balance": "{start}"}, require=201, extract={"wallet": "id"}),
        step("POST", "/wallets/{wallet}/withdraw", body={"amount": 60}, require=200, id="pay"),
        step("GET", "/wallets/{wallet}", require=200),
    ]
    (project / ".gauntlet/walkthroughs").mkdir()
    (project / ".gauntlet/walkthroughs/spend.yaml").write_text(
        json.dumps({"name": "a", "vars": {"start": 100}, "steps": steps})
    )


async def test_a_walkthroughs_step_is_raced_after_what_it_needs(walkthrough, execute, buggy, twin):
    rush = {"id": "rush", "race": [{"use": "spend.pay", "copies": 3, "request": {"body": {"amount": 70}}}]}
    written = plan(
        rush, rounds=10, assertions=[{"kind": "count", "step": "rush", "where": {"status": 200}, "expected": 1}]
    )
    assert [(await execute(url, written)).verdict for url in (buggy, twin)] == ["violated", "held"]
    result = await execute(
        twin, plan({"use": "spend.pay"}, {"use": "spend", "id": "read"}, assertions=[{"step": "read", "expected": 200}])
    )
    assert [one["response"]["body"]["balance"] for one in result.steps] == [100, 40, 40]


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        (plan({"use": "spend.py"}, assertions=[]), 'Did you mean "spend.pay"'),
        (plan({"use": "../config"}, assertions=[]), "no scan and no file"),
        (plan({"use": "spend"}), "shifts the steps' numbers"),
        (plan({"use": "loop"}, assertions=[]), "makes a cycle"),
    ],
)
async def test_a_bad_use_is_refused_with_its_mend(walkthrough, project, execute, twin, written, complaint):
    (project / ".gauntlet/walkthroughs/loop.yaml").write_text("{name: loop, steps: [{use: loop}]}")
    with pytest.raises(gauntlet.InputError, match=complaint):
        await execute(twin, written)


async def test_an_example_from_a_tool_call_reads_no_file(project, twin):
    (project / "secret.yaml").write_text(json.dumps([step()]))
    async with in_memory(project) as host:
        with pytest.raises(Refused, match="include"):
            await host.scan(url=twin, examples=[{"name": "a", "steps": [{"include": "secret.yaml"}]}])
