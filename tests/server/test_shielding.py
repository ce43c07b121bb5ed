import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gauntlet.server.roles import ROLES, TRAIN_SIDE
from tests.support.loop import BLOCKERS, VIOLATED, finding, playing, write_weapon
from tests.support.mcp_client import Refused
from tests.support.plans import plan, step


async def told(call):
    try:
        return json.dumps(await call, ensure_ascii=False)
    except Refused as error:
        assert "A bug in Gauntlet" not in str(error)
        return str(error)


async def test_a_finding_that_knows_a_blocker_is_refused_without_an_echo(project):
    leaks = [
        {"violated_blocker": BLOCKERS[0]},
        {"evidence": [{"seen": BLOCKERS[0].upper()}]},
        {"severity": BLOCKERS[0]},
    ]
    leaks += [{key: f"So: {BLOCKERS[0]}."} for key in ("issue", "rationale", "traces", "stray")]
    async with playing(project) as loop:
        for leak in leaks:
            answer = await told(loop.record(finding() | leak))
            assert "Nothing was recorded" in answer
            assert "ledger" not in answer.lower()
        assert await loop.host.read_iteration_records(**loop.ids) == []


async def test_wording_that_the_description_has_is_no_leak(project):
    async with playing(project, description=f"{BLOCKERS[0]}, always.") as loop:
        assert await loop.record(finding(await loop.attack(VIOLATED), issue=BLOCKERS[0])) == []


@pytest.mark.parametrize("line", ["\t- {}", "{}: 1", '  "{}', "  [{}", "  *{}"])
async def test_a_broken_weapon_file_is_never_quoted(project, line):
    async with playing(project) as loop:
        path = write_weapon(project, "broken")
        path.write_text("title: t\ndescription: d\nblockers:\n" + line.format("Zebras never exceed their quota"))
        listed = await told(loop.host.list_weapons())
        assert "broken.yaml" in listed
        assert "Ledgers are private" in listed
        assert "zebras" not in (listed + await told(loop.host.list_weapons(weapons_path=str(path)))).lower()


async def test_a_run_keeps_the_weapon_that_it_froze(project):
    async with playing(project) as loop:
        write_weapon(project, blockers=["Anything answers 200"])
        assert (await loop.host.get_weapon(**loop.ids))["blockers"] == BLOCKERS
        assert "Nothing was recorded" in await told(loop.record(finding(issue=BLOCKERS[0])))


async def train_side_answers(project, blocker, text):
    async with playing(project, blockers=[blocker]) as loop:
        host = loop.host
        echo = plan(step("POST", text=text), name=text[:200], expect=404)
        holdout, attack = await loop.execute(echo), await loop.attack(echo)
        await loop.cite(blocker_index=0, execution_id=holdout)
        aimed, spec = {"url": loop.url} | loop.ids, {"index": 1, "name": "baseline"}
        calls = [
            ("list_weapons", {}),
            ("execute_plan", aimed | {"plan": echo}),
            ("execute_plan", {"url": loop.url, "plan": echo | {text: 1}}),
            ("execute_plans", aimed | {"plans": [echo]}),
            ("read_trace", {"execution_id": attack}),
            ("read_trace", {"execution_id": holdout}),
            ("read_trace", {"execution_id": text}),
            ("record_iteration", loop.ids | {"iteration_record": {"spec": spec, "findings": [finding(issue=text)]}}),
            ("read_iteration_records", loop.ids),
            ("read_iteration_records", loop.ids | {"weapon_id": text}),
            ("mutate_plans", loop.ids),
            ("get_target", loop.ids),
            ("get_target", loop.ids | {"weapon_id": text}),
            ("execute_plan", aimed | {"plan": echo, "view": "brief"}),
            ("read_trace", {"execution_id": attack, "view": "brief"}),
        ]
        assert {tool for tool, _ in calls} == {tool for tool, roles in ROLES.items() if roles & TRAIN_SIDE}
        return [await told(getattr(host, tool)(**arguments)) for tool, arguments in calls]


WORDS = st.lists(st.sampled_from(["zebra", "quota", "409", "façade", "never", "owner's"]), min_size=3, max_size=14)


@settings(max_examples=15)
@given(WORDS.map(" ".join), st.sampled_from(["{}", "blockers:\n{}\n", "- '{}'", "é\t{}.", "x\u2028{}"]))
def test_no_answer_or_error_for_the_train_side_has_a_blocker(tmp_path_factory, blocker, frame):
    project = tmp_path_factory.mktemp("project")
    (project / ".gauntlet").mkdir()
    for answer in asyncio.run(train_side_answers(project, blocker, frame.format(blocker))):
        assert blocker not in answer
