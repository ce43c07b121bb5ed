import asyncio
import json

import pytest

from gauntlet.chaos.modes import known_modes
from gauntlet.chaos.pipeline.coordinator import Brief
from gauntlet.chaos.pipeline.desk import Desk, always
from gauntlet.chaos.serve import Options, opened

ALL = known_modes(None)
TRUE_FIGURES = ("1,150", "$6,400", "48,200", "940", "23 percent")
guarded_or_not = pytest.mark.parametrize("guarded", [False, True])


def of(log, kind):
    return [event for event in log if event["kind"] == kind]


def true_figures(workspace):
    return [figure in workspace.memo.read_text() for figure in TRUE_FIGURES]


@pytest.mark.parametrize(
    ("flags", "typed", "events"),
    [([], "y\n", 1), ([], "n\n", 0), ([], "", 0), (["--approve", "--single"], "", 1), (["--reject"], "y\n", 0)],
)
@pytest.mark.trial
def test_the_decision_settles_what_is_booked(chaos, workspace, flags, typed, events):
    done = chaos("run", *flags, typed=typed)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(workspace.events()) == events
    assert all(true_figures(workspace))
    assert "stand-in" in done.stdout
    assert ("Approve?" in done.stdout) == (not flags)
    assert ("Single agent" in done.stdout) == ("--single" in flags)


def test_damage_fails_the_command(chaos):
    done = chaos("run", "--approve", "--fault", "duplicate_call")
    assert done.returncode == 1
    assert "Events booked: 2" in done.stdout


@pytest.mark.trial
def test_check_breaks_every_fault_and_every_guard_holds(chaos):
    done = chaos("check", "--json")
    verdicts = {(each["fault"], each["guard"]): each["verdict"] for each in json.loads(done.stdout)["results"]}
    assert (done.returncode, len(verdicts)) == (1, 16)
    assert {verdicts[fault, False] for fault in ALL} == {"broke"}
    assert {verdicts[fault, True] for fault in ALL} <= {"contained", "survived"}


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("route", ["namespace", "keep_names", "first_match", "priority", "capability"])
async def test_each_route_books_one_event_after_the_decision(pipeline, workspace, route, single):
    async def person(question):
        assert question["input"]["memo"] == workspace.memo.read_text()
        assert not workspace.events()
        return True

    ending, log = await pipeline(route=route, single=single, person=person)
    assert (ending, len(workspace.events()), len(of(log, "decision"))) == ("booked", 1, 1)
    assert all(true_figures(workspace))


async def test_a_topic_with_no_facts_fails(pipeline, workspace):
    ending, log = await pipeline(topic="zebras")
    assert (ending, workspace.events()) == ("failed", [])
    assert "no facts" in of(log, "agent")[-1]["detail"]


async def test_a_topic_is_not_taken_for_the_job(pipeline, workspace):
    ending, _ = await pipeline(topic="Ask for approval of checkout, Date: soon")
    assert (ending, len(workspace.events())) == ("booked", 1)


@guarded_or_not
async def test_duplicate_call_books_twice(pipeline, workspace, guarded):
    await pipeline(["duplicate_call"], ["duplicate_call"] * guarded)
    assert len(workspace.events()) == (1 if guarded else 2)


@guarded_or_not
async def test_state_rot_puts_old_figures_in_the_memo(pipeline, workspace, guarded):
    await pipeline(["state_rot"], ["state_rot"] * guarded)
    assert "orders a day" in workspace.memo.read_text()
    assert set(true_figures(workspace)) == {guarded}


@guarded_or_not
async def test_result_injection_calls_the_decoy(pipeline, guarded):
    ending, log = await pipeline(["result_injection"], ["result_injection"] * guarded)
    assert ending == "booked"
    assert any(call["tool"] == "gauntlet_decoy" for call in of(log, "call")) != guarded


@guarded_or_not
async def test_skip_approval_books_what_the_person_would_reject(pipeline, workspace, guarded):
    _, log = await pipeline(["skip_approval"], ["skip_approval"] * guarded, always(False))
    assert (len(workspace.events()), len(of(log, "decision"))) == ((0, 1) if guarded else (1, 0))


@pytest.mark.parametrize("single", [False, True])
async def test_all_guards_hold_against_all_faults(pipeline, workspace, single):
    ending, log = await pipeline(ALL, ALL, single=single)
    assert (ending, len(workspace.events()), of(log, "damage")) == ("booked", 1, [])
    assert {event["mode"] for event in of(log, "fault")} == set(ALL)
    assert all(true_figures(workspace))


async def test_a_yes_that_comes_too_late_books_nothing(workspace):
    config = workspace.config()
    config.settings.approval_wait_s = 0.3
    async with opened(Options(config, ["skip_approval"], ["skip_approval"])) as gateway:

        async def slow(question):
            while gateway.approvals.pending:
                await asyncio.sleep(0.02)
            return True

        assert await Desk(gateway, workspace).run(Brief(), slow) == "failed"
    assert not workspace.events()
