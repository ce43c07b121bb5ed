"""What can go wrong around a run, and what the page then says."""

import asyncio
import contextlib
import shutil
import subprocess
import sys

import psutil
import pytest

from gauntlet.chaos.dashboard.console import Console
from gauntlet.chaos.dashboard.server import serving
from gauntlet.chaos.modes import known_modes
from gauntlet.chaos.pipeline.coordinator import Brief
from gauntlet.chaos.pipeline.model import ModelFailure
from gauntlet.chaos.pipeline.stand_in import StandIn
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.relay.upstream import ClientProfile
from gauntlet.chaos.serve import Options, opened
from tests.chaos.dashboard.driving import PATIENCE_MS, counts, expect, press, reads, shows

pytestmark = pytest.mark.trial


@pytest.fixture
def running(tmp_path, visit):
    """Serves the pipeline in this process, and presses Run. Gives the page and the gateway."""

    @contextlib.asynccontextmanager
    async def start(faults=(), guards=(), model=None, listen=None, **settings):
        workspace = Workspace(tmp_path / "space")
        config = workspace.config()
        config = config.model_copy(update={"settings": config.settings.model_copy(update=settings)})
        async with (
            opened(Options(config, faults, guards)) as gateway,
            serving(Console(gateway, workspace, Brief(model or StandIn())), 0, None) as address,
        ):
            gateway.hub.greet(ClientProfile())
            gateway.audit.listeners.append(lambda event: listen and listen(gateway, event))
            page = await visit(f"{address}#chaos")
            await press(page, "Run the pipeline")
            yield page, gateway
        workspace.release()

    return start


async def test_a_second_command_in_the_workspace_is_refused(address, tmp_path):
    command = [sys.executable, "-m", "gauntlet", "chaos", "run", "--approve", "--workspace", tmp_path]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Another command uses" in done.stderr, Workspace(tmp_path).events()) == (2, True, [])


async def test_stale_figures_are_damage_before_they_are_approved(running):
    def rot_after_the_memo(gateway, event):
        if event["kind"] == "agent" and event["agent"] == "Approval gate" and event["state"] == "working":
            asyncio.get_running_loop().call_soon(gateway.switch, "fault", "state_rot", True)

    async with running(listen=rot_after_the_memo) as (page, _):
        await shows(page, ".caution", "stale data reached approvals_request_approval")
        await press(page, "Approve")
        await shows(page, "#log > :first-child", ": booked")
        await shows(page, "#health", "Broken")


async def test_a_held_write_shows_its_time_and_its_lapse(running):
    async with running(["skip_approval"], ["skip_approval"], approval_wait_s=5) as (page, _):
        await shows(page, "[role=timer]", "Lapses in")
        await reads(page, "#health", "Broken: Nobody decided on calendar_create_event in time, so it was not executed.")
        await shows(page, "#log", "Lapsed: ")
        await expect(page.locator("#again")).to_be_hidden()


async def test_with_all_guards_on_one_booking_needs_one_yes(running, tmp_path):
    async with running(["duplicate_call", "context_bomb"], known_modes(None)) as (page, _):
        await counts(page, ".question", 1)
        await expect(page.locator("#context")).to_be_in_viewport(ratio=1)
        await press(page, "Approve")
        await shows(page, "#log > :first-child", ": booked")
    assert len(Workspace(tmp_path / "space").events()) == 1


async def test_an_emptied_calendar_a_removed_workspace_and_a_reset(running, tmp_path):
    space, facts = tmp_path / "space", "- Checkout traffic is 2*3*4  | a | b |"
    (space / "search").mkdir(parents=True)
    (space / "search" / "own.md").write_text(f"# Checkout traffic and capacity\n{facts}\n")
    async with running() as (page, gateway):
        await expect(page.locator("#graph")).to_be_focused(timeout=PATIENCE_MS)
        await counts(page, ".memo", 1)
        assert facts in await page.locator(".memo").inner_text()
        for mishap in (lambda: (space / "calendar/events.jsonl").write_text("\n"), lambda: shutil.rmtree(space)):
            await press(page, "Approve")
            await shows(page, "#graph", "1 booked in all")
            await shows(page, "#log > :first-child", ": booked")
            await expect(page.locator("#graph")).to_be_focused()
            mishap()
            await shows(page, "#graph", "0 booked in all")
            await press(page, "Run the pipeline")
        await press(page, "Approve")
        await shows(page, "#graph", "1 booked in all")
        await press(page, "Reset")
        await shows(page, "#graph", "0 booked in all")
        await reads(page, "#health", "Idle")

        await page.evaluate("document.querySelector('#roulette').click(); document.querySelector('#calm').click()")
        await asyncio.sleep(1.2)
        assert gateway.status()["faults"] == []

        await press(page, "5 Audit")
        await page.fill("#text", '"approved": true')
        await counts(page, "#rows tr", 3)
        await page.locator("#rows tr").first.press("Enter")
        await counts(page, "#rows .unfolded", 1)
        story = [each for each in gateway.audit.recent if each["kind"] == "pipeline"][-2:]
        await page.fill("#text", story[0]["run"])
        await counts(page, "#rows tr", story[1]["seq"] - story[0]["seq"] + 1)


async def test_an_overflow_belongs_to_the_context_bomb(running):
    async with running(["context_bomb"]) as (page, _):
        await reads(page, "#card-context_bomb small", "damage")
        await press(page, "5 Audit")
        await page.select_option("#mode", "context_bomb")
        await shows(page, "#rows", "overflowed")


async def test_the_header_has_a_whole_error(running):
    class Failing(StandIn):
        async def answer(self, messages, tools):
            raise ModelFailure("The first line.\nThe second line.")

    async with running(model=Failing()) as (page, _):
        await reads(page, "#health", "Broken: The first line. The second line.")


async def test_the_header_names_a_server_that_has_stopped(running, tmp_path):
    async with running() as (page, _):
        await counts(page, ".question", 1)
        next(each for each in psutil.Process().children() if str(tmp_path / "space/calendar") in each.cmdline()).kill()
        await shows(page, "#health", "A server has stopped: calendar")
        await press(page, "Stop")
        await press(page, "Reset")
        await counts(page, "#log > *", 0)
        await shows(page, "#health", "A server has stopped: calendar")
