import asyncio
import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import gauntlet.demo
from gauntlet.errors import GauntletError
from gauntlet.plan.config import Config
from gauntlet.plan.documents import parse
from gauntlet.reports.exports import write
from gauntlet.reports.plan_files import plan_file
from tests.support import command
from tests.support.loop import BLOCKERS, HELD, finding, playing, service
from tests.support.plans import plan, step

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


def read(text):
    return parse(text, "plan.yaml")[0].value


async def exported(loop):
    return [Path(path) for path in (await loop.host.export_run(run_id=loop.run_id, format="plans"))["paths"]]


async def test_a_finding_is_a_regression_test(project, buggy, twin):
    async with playing(project) as loop:
        loop.url = buggy
        text = (Path(gauntlet.demo.__file__).parent / "plans/double_spend.yaml").read_text()
        await loop.record(finding(await loop.attack(read(text) | {"weapon_id": "ledger"})))
        (path,) = await exported(loop)
    done = await asyncio.gather(*(command.gauntlet("run", path.parent, "--url", url) for url in (buggy, twin)))
    assert [each.returncode for each in done] == [1, 0]


async def test_unconfirmed_findings_give_no_plans(project):
    async with playing(project) as loop:
        await loop.record(finding(await loop.attack(HELD)))
        assert await exported(loop) == []


async def test_files_hold_no_blockers_and_share_no_variables(project, configure, execute):
    async with playing(project) as loop:
        for password in ("first-one", "other-one"):
            leaky = plan(step("POST", body={"password": password}), expect=404, name=BLOCKERS[0])
            await loop.record(finding(await loop.execute(leaky), issue=f"Wrong for {password}"))
        paths = await exported(loop)
        assert [each for path in paths for each in (BLOCKERS[0], "-one") if each in path.read_text()] == []
        configure("vars: {secret_ledger_0_1: first-one, secret_ledger_1_1: other-one}")
        assert [(await execute(loop.url, path)).verdict for path in paths] == ["violated"] * 2


@given(st.lists(SCALARS, max_size=6))
@example(["no", "1e5", "1.5E-3", "tRue", "nULL", "~", "", "007", "2026-01-02", "{id}", "<<", " a\n", "\x85\u2028"])
@example([1e100, 5e-324, 1e-7, 1e22, -0.0, 1.0, 10**30])
def test_every_scalar_survives(values):
    written = plan(step("POST", body=values), vars={"keys": {str(each): 1 for each in values}})
    assert json.dumps(read(plan_file(written, Config(), "a"))) == json.dumps(written)


def test_credentials_go_wherever_they_stand():
    config = Config(users={"alice": {"Authorization": "Bearer HIDDEN-configured"}}, vars={"api_key": "HIDDEN-constant"})
    headers = {"Authorization": "Bearer HIDDEN-1", "Cookie": "a=HIDDEN-2; b=HIDDEN-3", "Referer": "/?token=HIDDEN-4"}
    written = plan(
        {"race": [{"steps": [step(path="/?api_key=HIDDEN-5", headers=headers, query={"token": ["HIDDEN-6"]})]}]},
        step("POST", body={"a": [{"password": "HIDDEN-7"}], "b": "HIDDEN-configured", "c": "HIDDEN-constant"}),
        setup=[step("POST", form={"password": "{word}"}, session_headers={"X-Api-Key": "HIDDEN-8"})],
        cleanup=[{"stress": {"steps": [step("POST", text='{"secret": "HIDDEN-9"}')]}}],
        vars={"word": "HIDDEN-a", "token": "HIDDEN-b", "copy": "HIDDEN-1", "amount": 5},
        assertions=[{"kind": "body", "expected": "HIDDEN-7"}, {"kind": "expression", "expr": "'HIDDEN-7' != ''"}],
    )
    text = plan_file(written, config, "a")
    assert "HIDDEN" not in text
    assert read(text)["vars"] == {"amount": 5}
    assert all(name in text.splitlines()[0] for name in ("word", "token", "copy", "api_key", "secret_a_1"))


async def test_a_weak_password_spoils_no_names_or_expressions(serve, execute, configure):
    login = step("POST", user="password", id="login", form={"password": "password"}, extract={"password": "said"})
    check = {"kind": "expression", "expr": "steps.login.body.said.endsWith('=password')"}
    text = plan_file(plan(login, step("POST", text="{password}"), assertions=[check]), Config(), "a")
    assert read(text)["steps"][0]["user"] == "password"
    configure("vars: {secret_a_1: password}")
    assert (await execute(await serve(service), text)).verdict == "held"


def test_a_link_is_written_through_and_a_bad_path_is_a_message(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write(tmp_path / "link", "text")
    assert (tmp_path / "real").read_text() == "text"
    with pytest.raises(GauntletError, match="cannot be written"):
        write(tmp_path / "real" / "below", "text")
