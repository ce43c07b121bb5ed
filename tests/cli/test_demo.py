import shutil
from pathlib import Path

import pytest

from gauntlet.demo import PLANS
from tests.support.command import gauntlet


@pytest.mark.trial
async def test_the_demo_finds_every_bug_and_clears_the_twin(tmp_path):
    done = await gauntlet("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.index("foreign_write: PUT /tasks/{id}") < done.stdout.index("VIOLATED       double_patch")
    assert "8 plans: 8 violated" in done.stdout
    assert done.stdout.count("NOT REPRODUCED") == len(list(PLANS.glob("*.yaml")))
    assert done.stdout.index("Clearance: block") < done.stdout.index("Clearance: pass")
    assert list(tmp_path.iterdir()) == []
    page = Path(done.stdout.rpartition("that was blocked: ")[2].strip())
    assert "Clearance: <b>block</b>" in page.read_text(encoding="utf-8")
    shutil.rmtree(page.parent)


@pytest.mark.trial
async def test_the_terminal_shows_an_order_as_it_ran_and_a_load_as_a_sample(buggy, tmp_path):
    plans = (PLANS / f"{name}.yaml" for name in ("publish_after_transfer", "views_lost_under_load"))
    done = await gauntlet("run", *map(str, plans), "--url", buggy, cwd=tmp_path)
    timeline = done.stdout.partition("VIOLATED       publish_after_transfer")[2].partition(" answer")[2]
    assert timeline.index("/drafts") < timeline.index("/accept") < timeline.index("/publish")
    load = done.stdout.partition("VIOLATED       views_lost_under_load")[2].partition("Only a sample")[0]
    assert "p99" in load
    assert 1 <= load.count("/views") <= 2
