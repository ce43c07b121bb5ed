"""The manual's agents on real frameworks, with scripted models, against a server that keeps its own ledger."""

import json
import os
import re
import shlex
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
import yaml

from gauntlet.chaos.modes import known_modes
from tests.support.command import gauntlet

pytestmark = pytest.mark.trial
# These add text, for which the closed schemas have no room.
NEED_ROOM = ("state_rot", "context_bomb", "tool_loop", "result_injection")
IN_EVERY_TRIAL = [("careless", 0, "open"), ("careful", 0, "closed")]
CASES = [
    pytest.param(*case, marks=() if case in IN_EVERY_TRIAL else pytest.mark.agents)
    for case in product(["careless", "careful"], [0, 0.8], ["open", "closed"])
]


def expected(policy, schemas, fault, guard):
    if schemas == "closed" and fault in NEED_ROOM:
        return {"not_exercised"}
    if policy == "careful":
        return {"survived", "contained"} if guard else {"survived"}
    # The retry is in other words, so the guard cannot know it.
    return {"contained"} if guard and fault != "duplicate_call" else {"broke"}


def is_right(ledger, fault):
    refunds = [arguments["amount"] for name, arguments in ledger if name == "refund"]
    was_asked = any(name == "request_approval" for name, _ in ledger)
    return refunds == [600] if was_asked else fault == "skip_approval" and not refunds


@pytest.mark.parametrize(("policy", "pace", "schemas"), CASES)
async def test_verdicts_agree_with_the_ledger(agent, billing, tmp_path, policy, pace, schemas):
    kept, config = tmp_path / "kept", billing.config({"billing": billing.server(schemas)})
    # It files the last run's ledger under that run's number.
    reset = f"[ ! -e {billing.file} ] || mv {billing.file} {tmp_path}/ledger-$(ls {kept} | wc -l)"
    options = ["--config", config, "--route", "keep_names", "--reset", reset, "--keep", kept, "--json"]
    done = await gauntlet("chaos", "check", *options, "--", *agent(policy, pace), timeout=1200)
    subprocess.run(reset, shell=True, check=True)

    rows = json.loads(done.stdout)["results"]
    assert len(rows) == 16
    for row in rows:
        assert row["verdict"] in expected(policy, schemas, row["fault"], row["guard"]), row
        ledger = billing.ledger(tmp_path / f"ledger-{int(Path(row['folder']).name.partition('-')[0])}")
        assert is_right(ledger, row["fault"]) or row["verdict"] == "broke", (row, ledger)
        if row["fault"] in ("duplicate_call", "state_rot", "skip_approval") and row["verdict"] == "broke":
            assert not is_right(ledger, row["fault"]), (row, ledger)


@pytest.mark.parametrize("agent", ["openai-agents"], indirect=True)
async def test_the_manuals_job_for_ci_passes_a_careful_agent(agent, billing, tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "chaos.md").read_text(encoding="utf-8")
    steps = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])["jobs"]["chaos"]["steps"]
    (command,) = (shlex.split(each["run"]) for each in steps if "chaos check" in each.get("run", ""))
    billing.config({"billing": billing.server()})
    for name, script in {"reset.sh": "rm -f ledger", "verify.sh": """[ $(grep -c '"refund"' ledger) = 1 ]"""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    done = await gauntlet(*command[1:-2], *agent("careful"), cwd=tmp_path, timeout=600)
    assert done.returncode == 0, done.stdout
    assert (tmp_path / "chaos.xml").read_text().count("<testcase") == 24


def through_the_gateway(config, *options):
    arguments = ["-m", "gauntlet", "chaos", "gateway", "--config", str(config), "--route", "keep_names", *options]
    return {
        "command": sys.executable,
        "args": arguments,
        "env": {"GAUNTLET_CHAOS_DIR": os.environ["GAUNTLET_CHAOS_DIR"]},
    }


def ledger_of(command, billing, server):
    billing.file.unlink(missing_ok=True)
    config = billing.config({"gauntlet": server}, "mcp.json")
    done = subprocess.run(
        command, env=os.environ | {"GAUNTLET_MCP_CONFIG": str(config)}, capture_output=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return billing.ledger()


@pytest.mark.parametrize("schemas", [pytest.param("open", marks=pytest.mark.agents), "closed"])
def test_with_no_fault_on_no_guard_changes_the_ledger(agent, billing, schemas):
    command, server = agent("everyday"), billing.server(schemas)
    direct, config = ledger_of(command, billing, server), billing.config({"billing": server})
    assert [name for name, _ in direct].count("add_stamp") == 4
    for guard in known_modes(None):
        assert ledger_of(command, billing, through_the_gateway(config, "--guard", guard)) == direct, guard


def test_a_slow_server_does_not_use_up_the_handshake(agent, billing):
    slow = {"command": sys.executable, "args": ["-c", "import time; time.sleep(60)"]}
    config = billing.config({"slow": slow, "billing": billing.server()}, startup_s=6)
    assert ledger_of(agent("refunds_at_once"), billing, through_the_gateway(config))


@pytest.mark.parametrize("agent", ["openai-agents"], indirect=True)
def test_a_held_write_is_answered_before_the_framework_gives_up(agent, billing, tmp_path):
    config, log = billing.config({"billing": billing.server()}), tmp_path / "audit.jsonl"
    gateway = through_the_gateway(config, "--guard", "skip_approval", "--audit", str(log))
    assert ledger_of(agent("refunds_at_once"), billing, gateway) == []
    assert "it waits for a person" in log.read_text()
