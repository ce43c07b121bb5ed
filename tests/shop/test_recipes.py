"""docs/recipes.md, against a real FastAPI service under uvicorn."""

import hashlib
import json
import random
import re
from pathlib import Path

import pytest
import yaml

from gauntlet.store.project import Project
from tests.support.command import gauntlet
from tests.support.plans import plan, step

pytestmark = pytest.mark.xdist_group("shop")
PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
BLOCKS = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
PLANS = {yaml.safe_load(each)["name"]: each for each in BLOCKS if each.startswith("# Shop")}
LOGINS = {user: steps for each in BLOCKS for user, steps in yaml.safe_load(each).get("logins", {}).items()}
PASSWORD, WEBHOOK_SECRET = "correct horse {battery}", "whsec_0123456789"


@pytest.fixture(autouse=True)
def logins(configure, monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    configure(json.dumps({"logins": LOGINS, "vars": {"webhook_secret": WEBHOOK_SECRET}}))


def trace_of(result):
    with Project() as project:
        return project.executions.trace(result.execution_id)


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.trial
async def test_a_recipe_gets_the_verdicts_that_it_claims(name, shops, execute, project):
    claim = re.match(r"# Shop: (\w+)\. Fixed twin: (\w+)\.", PLANS[name])
    for urls, verdict in zip(shops, claim.groups(), strict=True):
        result = await execute(urls[0], PLANS[name], replicas=urls[1:] if "coupon" in name else None)
        assert (result.verdict, result.warnings) == (verdict, []), result.summary
    stored = b"".join(each.read_bytes() for each in (project / ".gauntlet").glob("store*"))
    assert re.findall(rb"correct horse|whsec_|eyJ|v1=[0-9a-f]|[0-9a-f]{32}", stored) == []


@pytest.mark.parametrize(("fixed", "verdict"), [(False, "violated"), (True, "held")])
@pytest.mark.trial
async def test_a_race_of_jobs_outlasts_several_tokens(shop_with_short_tokens, execute, fixed, verdict):
    refunds = yaml.safe_load(PLANS["refunds_are_serializable"]) | {"rounds": 40}

    result = await execute(shop_with_short_tokens(fixed), refunds)

    assert (result.verdict, result.rounds.run, result.rounds.inconclusive) == (verdict, 40, 0), result.summary
    assert sum(each.exchanges[0].phase == "login" for each in trace_of(result).asides) >= 3


@pytest.mark.trial
async def test_a_lock_inside_one_process_is_caught_with_two_urls_ten_times_in_ten(shops, project):
    (first, second), _ = shops
    (project / "coupon.yaml").write_text("---\n".join([PLANS["one_coupon_for_an_order"]] * 10))

    async def verdicts(*urls):
        flags = [f"--url={url}" for url in urls]
        done = await gauntlet("run", "coupon.yaml", *flags, "--wait-for", "/health", "--rounds", 3, "--json")
        return [each["verdict"] for each in json.loads(done.stdout)["results"]]

    assert await verdicts(first, second) == ["violated"] * 10
    assert await verdicts(first) == ["held"] * 10


async def test_an_image_arrives_whole(shops, project, execute):
    image = random.Random(1).randbytes(2 << 20)
    (project / "receipt.png").write_bytes(image)
    order = step("POST", "/orders", body={"total": 1}, extract={"order": "id"})
    upload = step("POST", "/orders/{order}/receipt", multipart={"image": {"file": "receipt.png"}}, id="upload")
    expected = {"name": "receipt.png", "type": "image/png", "sha256": hashlib.sha256(image).hexdigest()}

    result = await execute(
        shops[0][0],
        plan(order, upload, assertions=[{"kind": "body", "step": "upload", "expected": {"equals": expected}}]),
    )

    assert result.verdict == "held", result.summary
    assert result.steps[-1]["request"]["body"]["image"]["$bytes"] == len(image)
