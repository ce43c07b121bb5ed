import pytest

from gauntlet.server import target_tools
from tests.support.loop import BLOCKERS, playing, write_weapon
from tests.support.mcp_client import Refused, in_memory


async def test_the_target_is_given_once(project):
    async with playing(project) as loop:
        assert "no target" in (await loop.host.get_target(**loop.ids))["note"]
        notes = (
            'POST /login {"password": "string"} gives a token. Send Authorization: Bearer {token} to http://db:5432/a.'
        )
        loop = await loop.new_run(target={"url": loop.url, "notes": notes})
        weapon = {"id": "ledger", "title": "Ledgers", "description": "Ledgers are private."}
        assert await loop.host.get_target(**loop.ids) == {"weapon": weapon, "url": loop.url, "notes": notes}


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ({"notes": f"Mind that {BLOCKERS[0]}"}, "blocker's wording"),
        ({"notes": "alice sends Authorization: Bearer 0123456789abcdef"}, "credential"),
        ({"notes": 'Log in with {"password": "alice-pw-12345"}'}, "credential"),
        ({"notes": "password: hunter2hunter2"}, "credential"),
        ({"notes": "Send `X-Api-Key: sk_live_0123456789`"}, "credential"),
        ({"notes": "curl -u admin:hunter2hunter2 /me"}, "credential"),
        ({"notes": "It uses postgres://app:hunter2hunter2@db/app"}, "credential"),
        ({"url": "http://alice:pw@127.0.0.1:1"}, "without credentials"),
        ({"url": "127.0.0.1:1"}, "URLs"),
        ({"replicas": ["http://127.0.0.1:99999"]}, "URLs"),
    ],
)
async def test_a_target_that_must_not_be_stored_is_refused(project, target, said):
    async with playing(project) as loop:
        with pytest.raises(Refused, match=said):
            await loop.new_run(target={"url": loop.url} | target)


@pytest.mark.trial
async def test_a_scans_recipes_make_a_plan_that_works_and_its_finding_blocks(project, buggy, monkeypatch):
    write_weapon(project)
    async with in_memory(project) as host:
        await host.scan(url=buggy, only=["/wallets*"], budget=8)
        run_id = (await host.start_run(target={"url": buggy}))["run_id"]
        recipes = (await host.get_target(run_id=run_id, only=["POST /wallets/{x}/withdraw"]))["recipes"]
        steps = [step | {"require": "2xx"} for each in recipes for step in each["steps"]]
        written = {"name": "honest", "steps": steps, "assertions": [{"step_index": 2, "expected": 200}]}
        assert (await host.execute_plan(url=buggy, plan=written))["verdict"] == "held"
        assert [each["gives"][:3] for each in recipes] == ["201", "200"]
        assert "balance" in recipes[0]["gives"]
        assert len((await host.get_target(run_id=run_id))["recipes"]) > 2
        monkeypatch.setattr(target_tools, "_UNASKED", 100)
        for only in ([], ["/nothing"]):
            assert "POST /wallets" in (await host.get_target(run_id=run_id, only=only))["operations"]
        final = await host.assemble_final_clearance(run_id=run_id)
    assert "POST /wallets/{id}/withdraw" in final["scan_findings"][0]["operations"]
