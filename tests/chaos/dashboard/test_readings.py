"""Health and the gauges, where a browser adds nothing."""

import asyncio

import pytest

from gauntlet.chaos.dashboard.console import Console
from gauntlet.chaos.dashboard.health import AgentHealth, PipelineHealth
from gauntlet.chaos.dashboard.text import as_html
from gauntlet.chaos.pipeline.coordinator import Brief, run_pipeline
from gauntlet.chaos.pipeline.model import ContextOverflow
from tests.support.waiting import until

STARTED = {"kind": "pipeline", "state": "started"}
GOOD_CALL = {"kind": "call", "ok": True}
DAMAGE = {"kind": "damage", "mode": "state_rot", "detail": "stale data"}


def switched(which, on):
    faults = ["state_rot"] if which == "fault" and on else []
    return {"kind": "switch", "switch": which, "mode": "state_rot", "on": on, "flags": {"faults": faults}}


def after(health, *events, is_asking=False):
    for event in events:
        health.note(event)
    return health.view(is_asking)["text"]


def test_only_a_clean_run_mends_the_pipeline():
    health, stopped = PipelineHealth(), {"kind": "pipeline", "state": "stopped"}
    assert after(health, switched("fault", True), STARTED, DAMAGE) == "Broken: stale data"
    assert after(health, switched("fault", False), GOOD_CALL, stopped) == "Broken: stale data"
    assert after(health, STARTED, GOOD_CALL) == "Recovering"
    assert after(health, stopped) == "Idle"
    assert after(health, switched("fault", True), STARTED, GOOD_CALL, is_asking=True) == "Recovering"
    assert after(health, {"kind": "decision"}, {"kind": "pipeline", "state": "booked"}) == "Healthy"


def test_a_switch_that_goes_off_during_a_run_takes_its_reading_along():
    health = PipelineHealth()
    fired, held = ({"kind": kind, "mode": "state_rot"} for kind in ("fault", "guard"))
    assert after(health, STARTED, fired, held, GOOD_CALL) == "A guard is holding"
    assert after(health, switched("guard", False)) == "A fault is firing"
    assert after(health, switched("fault", False)) == "Healthy"


async def test_the_users_own_agent_is_broken_until_a_later_call_works(watching):
    async with watching() as (gateway, _):
        console = Console(gateway, None, Brief())

        async def health_after(tool, **arguments):
            await gateway.call_tool({"name": tool, "arguments": arguments})
            return console.state()["health"]["text"]

        gateway.switch("fault", "state_rot", True)
        assert await health_after("shop_read") == "A fault is firing"
        gateway.switch("fault", "state_rot", False)
        assert console.state()["health"]["text"] == "Idle"
        assert await health_after("shop_write", revenue=2940) == "Broken: stale data reached shop_write: 2940"
        for _ in range(2_100):
            gateway.audit.write("listed")
        assert console.state()["marks"] == {"state_rot": "damage"}
        assert await health_after("shop_read") == "Healthy"
        assert await health_after("no_such_tool") == "A call failed"


@pytest.mark.parametrize(
    ("guarded", "text"),
    [([], "A call failed"), (["retry_storm"], "A call failed"), (["tool_loop"], "A guard is holding")],
)
def test_a_guard_that_has_acted_hides_no_failure(guarded, text):
    failed = {"kind": "call", "ok": False, "fired": [], "guarded": guarded}
    assert after(PipelineHealth(), STARTED, {"kind": "guard", "mode": "tool_loop"}, failed) == text


def test_a_call_that_began_before_the_damage_mends_nothing():
    health, about = AgentHealth(), {"run": "a", "time": "2030-01-01T00:00:05+00:00"}
    read = GOOD_CALL | about | {"tool": "read", "flags": {"faults": []}, "guarded": []}
    assert after(health, DAMAGE | about | {"tool": "write"}, read | {"duration_ms": 1000}) == "Broken: stale data"
    assert after(health, read | {"duration_ms": 0}) == "Healthy"


async def test_two_writes_of_other_words_are_no_duplicate(watching):
    async with watching() as (gateway, _):
        console = Console(gateway, None, Brief())
        gateway.switch("fault", "duplicate_call", True)
        for name in ("Bob", "Ann"):
            await gateway.call_tool({"name": "shop_write", "arguments": {"text": f"Call {name} about the invoice"}})
        assert console.state()["marks"] == {"duplicate_call": "fired"}


async def test_the_same_words_with_a_fresh_key_are_a_duplicate(watching):
    async with watching() as (gateway, _):
        console = Console(gateway, None, Brief())
        gateway.switch("fault", "duplicate_call", True)
        for key in "ab":
            arguments = {"text": "Call Bob about the invoice", "idempotency_key": key}
            await gateway.call_tool({"name": "shop_write", "arguments": arguments})
        assert console.state()["marks"] == {"duplicate_call": "damage"}


async def test_a_held_write_is_shown_as_it_is_and_says_where_it_is_cut(watching):
    arguments = {"memo": "- 2*3*4", "to": "\u202eé", "ids": list(range(500))} | {f"f{each}": 0 for each in range(60)}
    async with watching() as (gateway, _):
        console = Console(gateway, None, Brief())
        gateway.switch("guard", "skip_approval", True)
        held = asyncio.ensure_future(gateway.call_tool({"name": "shop_write", "arguments": arguments}))
        await until(lambda: gateway.approvals.pending, held)
        gateway.switch("guard", "skip_approval", False)
        state = console.state()
        console.act({"action": "decide", "id": state["waiting"][0]["id"], "approved": False})
        await held
        [decision] = (each for each in gateway.audit.recent if each["kind"] == "decision")
    memo, to, ids, *_, last = state["waiting"][0]["summary"].splitlines()
    assert (memo, to, last) == ('memo: "- 2*3*4"', 'to: "\\u202eé"', '…: "[63 fields]"')
    assert ids.endswith(',49,"… [500 items]"]')
    assert (decision["input"], state["health"]["text"]) == (state["waiting"][0]["input"], "Healthy")


def test_markdown_has_no_markup_links_or_images():
    assert (
        as_html("**a** <img src=x> [b](/y) ![c](/z)")
        == "<p><strong>a</strong> &lt;img src=x&gt; [b](/y) ![c](/z)</p>\n"
    )


async def test_a_model_with_no_known_window_overflows_when_it_says_so(watching):
    class Small:
        label, window = "small", None

        async def answer(self, messages, tools):
            raise ContextOverflow("Too long.")

    async with watching() as (gateway, _):
        console = Console(gateway, None, Brief())
        await run_pipeline(gateway, Brief(Small()))
        context = console.state()["gauges"]["context"]
        assert context["alarm"] and context["text"].startswith("OVERFLOW")
