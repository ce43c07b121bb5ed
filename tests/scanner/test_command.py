"""`gauntlet scan --database URL -- COMMAND`: the user's own tests are raced, and every row is put back."""

import asyncio
import signal
import subprocess
import sys

import pytest

import gauntlet
from tests.scanner import tills
from tests.support import command

DEPOSIT = "POST /tills/{id}/deposit"


def suite(manner, database):
    return [sys.executable, tills.__file__, manner, "{url}", database]


@pytest.mark.parametrize(
    "manner", ["plain", *(pytest.param(one, marks=pytest.mark.trial) for one in ("parallel", "seeding", "failing"))]
)
async def test_a_suites_race_is_found_and_every_row_is_as_before(project, serve, database, manner):
    url = await serve(tills.service(database))
    result = await gauntlet.scan(url, command=suite(manner, database), database=database, only=DEPOSIT)
    (finding,) = result.findings
    assert (finding.anomaly, finding.severity, finding.operations) == ("wrong_state", "high", [DEPOSIT])
    assert (tills.rows(database), result.left_behind, result.harm) == ([tills.OLDER], {}, [])
    assert any("One test has failed." in warning for warning in result.warnings) == (manner == "failing")


@pytest.mark.trial
async def test_the_twin_holds_and_a_findings_plan_tells_the_two_apart(project, serve, execute, database):
    buggy, twin = await serve(tills.service(database)), await serve(tills.service(database, is_fixed=True))
    options = {"command": suite("plain", database), "database": database}
    result = await gauntlet.scan(twin, **options)
    assert (result.verdict, result.writes.raced, result.findings) == ("held", 2, []), result.summary
    plan = project / (await gauntlet.scan(buggy, **options, only=DEPOSIT)).findings[0].plan_file
    verdicts = [(await execute(url, plan, database=database)).verdict for url in (buggy, twin)]
    assert verdicts == ["violated", "held"]


@pytest.mark.parametrize(
    ("number", "moment"), [(signal.SIGINT, "hanging"), pytest.param(signal.SIGTERM, "plain", marks=pytest.mark.trial)]
)
async def test_a_signal_leaves_every_row_as_it_was(project, serve, database, number, moment):
    words = ["scan", "--url", await serve(tills.service(database)), "--database", database, "--verbose"]
    words = [sys.executable, "-m", "gauntlet", *words, "--", *suite(moment, database)]
    scan = await asyncio.create_subprocess_exec(*words, cwd=project, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    async with asyncio.timeout(60):
        while not (
            (project / "hanging").exists() if moment == "hanging" else b"at once" in await scan.stderr.readline()
        ):
            assert scan.returncode is None, await scan.stderr.read()
            await asyncio.sleep(0.02)
        scan.send_signal(number)
        errors = await scan.stderr.read()
    assert (await scan.wait(), tills.rows(database)) == (130, [tills.OLDER])
    assert b"Traceback" not in errors


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(["no-such-program"], "cannot be run"), ([sys.executable, "-c", "print('0 tests')"], "GAUNTLET_URL.*0 tests")],
)
async def test_a_command_that_sends_nothing_is_an_error_that_says_the_mend(project, serve, words, complaint):
    with pytest.raises(gauntlet.InputError, match=complaint):
        await gauntlet.scan(await serve(tills.service("")), command=words)


@pytest.mark.trial
async def test_a_kept_walkthrough_is_raced_and_the_log_says_why(project, serve, tmp_path):
    tills.create(database := f"sqlite:///{tmp_path}/tills.db")
    (project / ".gauntlet/walkthroughs").mkdir(parents=True)
    (project / ".gauntlet/walkthroughs/deposit.yaml").write_text("""
        name: deposit
        steps:
          - {user: alice, request: {method: POST, path: /tills/1/deposit, body: {amount: 10}}, require: 200}
          - {user: alice, request: {method: GET, path: /tills/1}, require: 200}
    """)
    url = await serve(tills.service(database))
    done = await command.gauntlet("scan", "--url", url, "--database", database, "--verbose", cwd=project)
    assert (done.returncode, tills.rows(database)) == (1, [tills.OLDER]), done.stderr
    assert f"wrong_state: {DEPOSIT} (high)" in done.stdout
    assert f"The same {DEPOSIT} is sent twice at once: violated" in done.stderr


async def test_an_example_with_a_race_is_refused(project, serve):
    race = "race: [{user: alice, copies: 2, request: {method: POST, path: /tills}}]"
    (project / "race.yaml").write_text(f"name: race\nsteps: [{{{race}}}]\nassertions: [{{kind: serializable}}]")
    with pytest.raises(gauntlet.InputError, match="one request at a time"):
        await gauntlet.scan(await serve(tills.service("")), examples=[project / "race.yaml"])
