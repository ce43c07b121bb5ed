"""Few and long, since each test starts a browser and a gateway with its servers."""

import asyncio
import json
import re
import sys
from pathlib import Path

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from gauntlet.chaos.pipeline.workspace import Workspace
from tests.chaos.dashboard.driving import MARKUP, PATIENCE_MS, counts, expect, press, shows, switch

pytestmark = pytest.mark.trial


async def test_the_five_phases(address, visit, tmp_path):
    page, workspace = await visit(address), Workspace(tmp_path)
    await counts(page, "#servers .ready", 5)
    await expect(page.locator("#collisions .clashing").first).to_be_visible()

    await press(page, "2 Route")
    await press(page, "first match")
    await shows(page, "#routes", "hides")
    await press(page, "namespace")
    await shows(page, "#routes", "calendar_create_event")

    await press(page, "3 Run")
    await press(page, "Run the pipeline")
    await shows(page, "#waiting", "48,200 orders")
    await shows(page, "#graph .working", "Approval gate")
    await press(page, "Stop")
    await counts(page, ".question", 0)
    for decision, ending, booked in [("Reject", ": rejected", 0), ("Approve", ": booked", 1)]:
        await press(page, "Run the pipeline")
        await press(page, decision)
        await shows(page, "#log > :first-child", ending)
        assert len(workspace.events()) == booked

    await press(page, "4 Chaos")
    await press(page, "Spin the roulette")
    await expect(page.locator(".armed").first).to_be_visible(timeout=PATIENCE_MS)
    assert await page.locator(".armed").count() in (2, 3)
    await press(page, "All faults off")
    await counts(page, ".armed", 0)

    await press(page, "5 Audit")
    await page.select_option("#kind", "decision")
    await counts(page, "#rows tr", 2)
    await page.fill("#text", '"approved":TRUE')
    await counts(page, "#rows tr", 1)
    async with page.expect_download() as download:
        await page.click("#export")
    exported = json.loads(Path(await (await download.value).path()).read_text())
    assert [(event["kind"], event["approved"]) for event in exported] == [("decision", True)]


async def test_faults_break_a_run_and_it_recovers(address, visit, tmp_path):
    page = await visit(f"{address}#chaos")

    # The question holds the run still, so the fault surely comes in the middle of it.
    await press(page, "Run the pipeline")
    await counts(page, ".question", 1)
    await switch(page, "duplicate call fault", True)
    await press(page, "Approve")
    await shows(page, "#health", "executed twice")
    await shows(page, "#log > :first-child", ": booked")
    assert len(Workspace(tmp_path).events()) == 2
    await switch(page, "duplicate call fault", False)
    await shows(page, "#health", "Healthy")
    await press(page, "Reject")

    for fault, gauge, alarm in [
        ("context bomb", "#context", "OVERFLOW"),
        ("tool loop", "#loop", "LOOP"),
        ("retry storm", "#retries", "an avalanche"),
    ]:
        await shows(page, "#log > :first-child", ": rejected")
        await switch(page, f"{fault} fault", True)
        await press(page, "Run the pipeline")
        await shows(page, f"{gauge}.alarm", alarm)
        await shows(page, "#health", "Broken")
        await expect(page.locator("#again")).to_be_visible(timeout=PATIENCE_MS)
        await switch(page, f"{fault} fault", False)
        await shows(page, "#health", "Healthy")
        await counts(page, ".alarm", 0)
        await press(page, "Reject")

    await switch(page, "retry storm guard", True)
    await switch(page, "retry storm fault", True)
    await press(page, "Run the pipeline")
    await shows(page, "#retries", re.compile(r"[2-9], spread out"))


async def test_the_users_own_agent_is_watched(visit, tmp_path, chaos_dir):
    shop = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "faults/scripts/shop.py")]}
    config, log = tmp_path / "servers.json", tmp_path / "stderr"
    config.write_text(json.dumps({"mcpServers": {"shop": shop}, "gauntlet": {"protected": ["write"]}}))
    arguments = ["-m", "gauntlet", "chaos", "gateway", "--ui", "--config", str(config)]
    gateway = StdioServerParameters(command=sys.executable, args=arguments, env={"GAUNTLET_CHAOS_DIR": chaos_dir})
    with log.open("w") as errors:
        async with stdio_client(gateway, errors) as streams, ClientSession(*streams) as agent:
            await agent.initialize()
            page = await visit(re.search(r"http://\S+", log.read_text())[0] + "#chaos")
            await agent.call_tool("shop_read", {"result": {"content": [{"type": "text", "text": MARKUP}]}})
            await shows(page, "#calls", MARKUP)
            await expect(page.locator("#controls")).to_be_hidden()

            for on in (True, False):
                await switch(page, "context bomb fault", on)
                assert (len((await agent.call_tool("shop_read", {})).content[0].text) > 60_000) == on

            await switch(page, "skip approval guard", True)
            held = asyncio.ensure_future(agent.call_tool("shop_write", {"memo": f"**Bold** {MARKUP}"}))
            await shows(page, ".question .fields", f"memo: {json.dumps(f'**Bold** {MARKUP}')}")
            await press(page, "5 Audit")
            await shows(page, "#rows", MARKUP)
            await counts(page, "main :is(img, script, a:not(#export))", 0)
            assert await page.title() == "Gauntlet chaos"
            await press(page, "3 Run")
            await press(page, "Approve")
            assert (await held).content[0].text == "Saved."
