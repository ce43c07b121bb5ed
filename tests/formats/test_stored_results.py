"""What a release stored of an execution or a scan is shown whole, and nothing in it is told twice."""

import io
import shutil
from pathlib import Path

import pytest
from rich.console import Console

from gauntlet.engine.result import Result
from gauntlet.plan.compiler import compile_plan
from gauntlet.reports.curl import curl_script
from gauntlet.reports.html.exhibits import exhibit_of
from gauntlet.reports.junit import case_of
from gauntlet.reports.scan_files import stored_scan
from gauntlet.reports.terminal import print_result
from gauntlet.store.project import Project

HERE = Path(__file__).parent


def each_sample(name):
    return pytest.mark.parametrize("sample", sorted(HERE.glob(f"v*/{name}.sqlite3")), ids=lambda it: it.parent.name)


@pytest.fixture
def opened(project, sample):
    shutil.copy(sample, project / ".gauntlet" / "store.sqlite3")
    with Project(project) as found:
        yield found


def ids_in(opened, table="executions"):
    with opened.database.reading() as connection:
        return [each for (each,) in connection.execute(f"SELECT id FROM {table} ORDER BY rowid")]


def result_of(opened, position):
    return Result.model_validate(opened.executions.result(ids_in(opened)[position]))


def printed(result):
    print_result(Console(file=(text := io.StringIO()), width=1_000), result)
    return text.getvalue()


@each_sample("mishaps")
def test_the_page_keeps_all_of_a_summary_that_it_does_not_show_beside_it(opened):
    assert exhibit_of(opened, ids_in(opened)[0]).summary == (
        "In round 0, “paid” broke. No serial control could be run on fresh state, so it is not known whether it needs "
        "concurrency. 1 other assertion broke too. Cut short after 3 of 5 rounds: the call reached its limit of 2 s "
        "(limits.max_seconds). No racer in pay was served, so the plan itself may be wrong."
    )


@each_sample("mishaps")
def test_each_broken_assertion_and_the_verdict_are_told_once_whatever_the_summarys_words(opened):
    result = result_of(opened, 0)
    assert [printed(result).count(each) for each in ("expected true, got false", "expected 404, got 200")] == [1, 1]
    assert case_of(result).in_full().startswith("Violated in 2 of 3 rounds.")
    result.summary = "In other words."
    assert ("violated: paid" in printed(result), "violated: gone" in printed(result)) == (False, True)


@each_sample("store")
def test_an_anomaly_is_named_where_it_was_recorded_and_told_once(opened, sample):
    result = result_of(opened, 0)
    assert result.assertions[0].detail.anomaly == (None if sample.parent.name == "v1" else "wrong_state")
    assert "violated: serializable" not in printed(result)
    assert exhibit_of(opened, result.execution_id).summary.startswith("In round 0, “serializable” broke. Compared")


@each_sample("mishaps")
def test_the_chart_of_a_failing_load_has_its_successes_at_the_bottom(opened, sample):
    (load,) = exhibit_of(opened, ids_in(opened)[1]).loads.values()
    if sample.parent.name == "v1":
        wanted = [("lost", "error: 3"), ("alone", "1xx to 4xx: 7")]
        assert "Any 5xx is among the errors." in load.load.history.caveat
    else:
        wanted = [("lost", "error: 1"), ("bad", "5xx: 2"), ("served", "2xx: 7")]
    assert [(each.style, each.name) for each in load.answers.series] == wanted


@each_sample("load")
def test_the_configs_tls_stands_in_only_where_none_was_stored(opened, configure, sample):
    configure("tls: {verify: false}")
    (stored,) = ids_in(opened)
    trace = opened.executions.trace(stored)
    trace.origin = "https://127.0.0.1"
    script = curl_script(opened.executions.plan(stored), trace, result_of(opened, 0), opened.config())
    assert ("tls=(--insecure)" in script) == (sample.parent.name in ("v1", "v2", "v3"))
    configure("tls: [")
    assert opened.executions.trace(stored).tls == {}


@pytest.mark.parametrize("sample", [HERE / "v5" / "mishaps.sqlite3"], ids=["v5"])
def test_a_tally_keeps_the_variable_that_it_lacked(opened):
    (load,) = opened.executions.trace(ids_in(opened)[2]).rounds[0].loads
    assert [(each.lacked, each.unknown) for each in load.tallies.values()] == [("paid", 3)]


@each_sample("strangers")
def test_a_scans_plans_keep_their_strangers(opened):
    scan = stored_scan(opened, *ids_in(opened, "scans"))
    (plan,) = (each for finding in scan.findings for each in finding.plans if each.strangers)
    # The last execution is that of the plan's file.
    found, run_again = map(opened.executions.plan, (plan.execution_id, ids_in(opened)[-1]))
    for written in (plan.adapted(found), run_again):
        (race,) = compile_plan(written, opened.config()).races
        assert [lane.is_a_stranger for lane in race.lanes] == [False, True]


def test_no_sample_has_a_path_of_the_machine_that_made_it():
    contents = {each: each.read_bytes() for each in HERE.glob("v*/**/*") if each.is_file()}
    roots = (b"/tmp/", b"/home/", b"/root/", b"/work/", b"/Users/")
    assert [each for each, content in contents.items() if any(root in content for root in roots)] == []
