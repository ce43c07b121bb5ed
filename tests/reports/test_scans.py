"""A scan's plans, and the scan in a terminal, in JUnit and in a browser."""

import io
from xml.etree import ElementTree

import pypdfium2
import pytest
import yaml
from markdown_it import MarkdownIt
from rich.console import Console

from gauntlet import GauntletError, InputError
from gauntlet.plan.loading import Loader
from gauntlet.reports.exports import check_writable
from gauntlet.reports.html import scan_page
from gauntlet.reports.junit import junit
from gauntlet.reports.scan_files import export_scan, write_plans
from gauntlet.reports.scan_junit import suites_of
from gauntlet.reports.scan_markdown import markdown_of
from gauntlet.reports.scan_terminal import print_dry_run, print_scan
from gauntlet.scanner.result import AccessRow, Exports, OperationRow
from gauntlet.store.project import Project
from tests.support.browser import browser_page
from tests.support.sarif import valid_sarif
from tests.support.scans import hostile_scan, scan_of_the_demo, scan_result

HOSTILE = "../]]></pre><script>alert(1)</script><img src=x onerror=alert(1)>[bold]\"'\x1b[2J\u202e"


@pytest.fixture
def opened(project):
    with Project() as opened:
        yield opened


@pytest.fixture
async def scan(project, buggy):
    return await scan_of_the_demo(buggy)


def printed(show, result):
    console = Console(file=io.StringIO(), width=200)
    show(console, result)
    return console.file.getvalue()


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


@pytest.mark.parametrize("out", [None, "races", "."])
async def test_running_the_folder_runs_the_findings_alone(project, opened, scan, out):
    write_plans(opened, scan, out and project / out, opened.executions.plan, Exports())

    folder = project / (out or f".gauntlet/exports/{scan.scan_id}/plans")
    names = ["wrong_state_patch_tasks_id.yaml", "foreign_write_put_tasks_id.yaml"]
    assert [each.plan_file for each in scan.findings] == [str((folder / name).relative_to(project)) for name in names]
    loaded = Loader(opened.config(), project).from_paths([folder])
    assert [plans[0].plan.name for plans in loaded] == ["non_owner_write", "double_patch"]
    assert all((project / each.plan_file).is_file() for each in (*scan.leads, *scan.accepted))


async def test_a_later_scan_replaces_only_its_own_unedited_files(opened, scan, tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    mine = folder / "wrong_state_patch_tasks_id.yaml"
    mine.write_text("mine")
    scan.findings.append(scan.findings[0].model_copy())
    write_plans(opened, scan, folder, opened.executions.plan, Exports())
    edited = folder / "foreign_write_put_tasks_id.yaml"
    edited.write_text(change := edited.read_text().replace("rounds: 4", "rounds: 5"))

    write_plans(opened, scan, folder, opened.executions.plan, Exports())

    assert (mine.read_text(), edited.read_text()) == ("mine", change)
    stems = ["wrong_state_patch_tasks_id_2", "foreign_write_put_tasks_id_2", "wrong_state_patch_tasks_id_3"]
    assert [each.plan_file for each in scan.findings] == [str(folder / f"{stem}.yaml") for stem in stems]
    assert len(list(folder.iterdir())) == 5


async def test_a_plan_that_cannot_be_written_is_a_warning_and_a_name_stays_in_its_folder(project, opened, scan):
    (project / "file").touch()
    scan.leads[0].operations, scan.accepted[0].execution_id = [HOSTILE * 9], "ex_lost"

    write_plans(opened, scan, project / "file", opened.executions.plan, Exports())

    assert [each.plan_file for each in (*scan.findings, *scan.accepted)] == [None] * 3
    assert sum("was not written" in each for each in scan.warnings) == 3
    assert (project / scan.leads[0].plan_file).parent.name == "leads"
    with pytest.raises(GauntletError, match="cannot be written"):
        export_scan(opened, scan, "plans", project / "file")


def test_a_place_is_checked_without_leaving_anything(tmp_path):
    (tmp_path / "file").touch()
    for path, kind in [("new/deep/a.html", "html"), ("file", "junit"), ("/dev/null", "junit"), (".", "plans")]:
        check_writable(tmp_path / path, kind)
    for path, kind in [("file/a.html", "html"), (".", "html"), ("file", "plans"), ("x" * 300, "junit")]:
        with pytest.raises(InputError, match="cannot be written"):
            check_writable(tmp_path / path, kind)
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


async def test_the_terminal_begins_with_the_findings(opened, scan):
    write_plans(opened, scan, None, opened.executions.plan, Exports())
    text = printed(print_scan, scan)
    found = ["edits is lost", scan.findings[0].plan_file, "Bob overwrites", "paid twice", "cosmetic", "remote $ref"]
    assert in_order(text, *found, "12 from POST /wallets", scan.summary, "POST /orders", "no such sku", "{sku: ...}")
    dry = printed(print_dry_run, scan)
    assert in_order(dry, "would try 4", "POST /pages", "would leave alone 1", "bulk write", "DELETE /tasks")
    assert all(row.operation in dry for row in scan.operations)


async def test_junit_fails_for_findings_and_is_never_green_without_evidence(scan):
    def outcomes(result):
        cases = ElementTree.fromstring(junit(suites_of(result))).iter("testcase")
        return {case.get("name"): case[0].tag for case in cases}

    assert outcomes(scan) == {
        "verdict": "failure",
        "wrong_state: PATCH /tasks/{id}": "failure",
        "foreign_write: PUT /tasks/{id}": "failure",
        "overrun: POST /wallets/{id}/withdraw": "system-out",
        "duplicate: POST /projects": "system-out",
    }
    assert outcomes(scan_result(verdict="inconclusive")) == {"verdict": "error"}
    assert outcomes(scan_result()) == {"verdict": "system-out"}
    for failure in ElementTree.fromstring(junit(suites_of(scan))).iter("failure"):
        assert failure.text.startswith(f"violated: {failure.get('message')}\n")


def test_hostile_text_stays_text_in_a_terminal_and_in_xml():
    scan = hostile_scan(HOSTILE)
    for text in (printed(print_scan, scan), printed(print_dry_run, scan)):
        assert "[bold]" in text
        assert not {"\x1b", "\u202e"} & set(text)
    assert not ElementTree.fromstring(junit(suites_of(scan))).findall(".//script")


async def test_the_page_opens_on_the_findings_and_hostile_text_stays_text(opened, scan):
    write_plans(opened, scan, None, opened.executions.plan, Exports())
    async with browser_page(java_script_enabled=False, viewport={"width": 390, "height": 800}) as page:
        await page.set_content(scan_page(opened, scan))
        sections = ["findings", "access", "evidence", "leads", "accepted", "tested", "not-looked-for", "not-reached"]
        sections += ["left-alone", "left-behind"]
        assert [await each.get_attribute("id") for each in await page.locator("h2").all()] == sections
        for link in await page.locator("nav a").all():
            assert await page.locator(await link.get_attribute("href")).count() == 1
        assert (await page.locator(".index li").last.bounding_box())["y"] < 800
        finding = page.locator("#finding-1")
        assert scan.findings[0].plan_file in await finding.inner_text()
        assert await finding.locator(".timeline").is_visible()
        await finding.locator(".accept summary").press("Enter")
        (entry,) = yaml.safe_load(await finding.locator(".accept pre").inner_text())
        assert (list(entry), entry["fingerprint"]) == (["fingerprint", "reason", "until"], scan.findings[0].fingerprint)
        assert (await page.inner_text(".access tr:has(.badge)")).split()[2:5] == ["foreign_write", "200", "200"]
        table = " ".join((await page.inner_text(".access")).split())
        assert "Not tried in full: bob got 503 200 403 200 401 … with only list_id the owner's 404" in table
        assert in_order(await page.locator(".reasons").first.inner_text(), "POST /orders", "no such sku", "{sku: ...}")
        assert await page.evaluate("document.documentElement.scrollWidth") <= 390

        await page.set_content(text := scan_page(opened, hostile_scan(HOSTILE)))
        assert not {"\x1b", "\u202e"} & set(text)
        assert await page.locator("script, img").count() == 0
        assert "is not in the store" in await page.inner_text("#finding-1")


def test_a_page_without_evidence_is_no_pass(opened):
    assert "This is not a pass" in scan_page(opened, scan_result(verdict="inconclusive"))


async def test_a_page_that_held_says_what_that_is_worth_on_a_phone_and_on_its_first_sheet(opened):
    met = {"reached": True, "raced": True, "shapes": ["duplicate", "pair"], "forced_orders": 7, "bursts": 23}
    rows = [
        OperationRow(operation="POST /orders/{id}/pay", rivals=["DELETE /orders/{id}"], **met),
        OperationRow(operation="POST /orders/{id}/ship", reached=False, reason="It got 422."),
        OperationRow(operation="POST /elsewhere", reached=True, left_alone=True, chosen=False),
    ]
    access = [AccessRow(operation=rows[0].operation, owner="200", other="403", anonymous="401")]
    async with browser_page(viewport={"width": 390, "height": 800}) as page:
        await page.set_content(scan_page(opened, scan_result(operations=rows, access=access, only=["/orders*"])))
        assert "in part: 1 of 2 chosen writes raced" in await page.inner_text("header.partial h1")
        assert "/elsewhere" not in await page.inner_text("main")
        assert await page.evaluate("document.documentElement.scrollWidth") <= 390
        with pypdfium2.PdfDocument(await page.pdf()) as document:
            sheet = " ".join(document[0].get_textpage().get_text_range().split())
    assert in_order(sheet, "duplicate, pair", "DELETE /orders/{id}", "7 23", "403", "1 write that it did not race")


async def test_on_paper_the_findings_and_who_could_do_what_come_first(opened, scan):
    scan.findings[0].severity, scan.findings[1].severity = "medium", "high"
    async with browser_page() as page:
        await page.set_content(scan_page(opened, scan))
        with pypdfium2.PdfDocument(await page.pdf()) as document:
            sheet = " ".join(document[0].get_textpage().get_text_range().split())
    assert in_order(sheet, "high PUT /tasks/{id}", "medium PATCH /tasks/{id}", "alice (owner)")


async def test_sarif_is_valid_and_an_alert_keeps_its_file_from_scan_to_scan(project, opened, scan):
    scan.findings[0].severity, scan.leads[0].severity = "medium", "lead"
    later = scan.model_copy(update={"scan_id": "sc_1"})
    first, second = (valid_sarif(export_scan(opened, one, "sarif")[0].read_text()) for one in (scan, later))
    assert first["results"] == second["results"]
    levels = [(one["level"], "suppressions" in one) for one in first["results"]]
    assert levels == [("warning", False), ("error", False), ("error", True), ("note", False)]
    assert (project / first["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]).is_file()
    for odd in (hostile_scan(f"{HOSTILE}[a](http://b)\ud800"), scan_result(verdict="inconclusive")):
        run = valid_sarif(export_scan(opened, odd, "sarif")[0].read_text())
        assert run["invocations"][0]["executionSuccessful"] == (odd.verdict != "inconclusive")
        assert all("](" not in one["message"]["text"] for one in run["results"])


def test_in_markdown_a_services_text_is_only_ever_code_and_a_huge_scan_fits_a_comment():
    scan = hostile_scan(f"EVIL `` | \\| ```\n\n# EVIL @everyone [EVIL](http://b) {HOSTILE} EVIL")
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown_of(scan))
    parts = [part for token in tokens for part in token.children or [token]]
    assert {part.type for part in parts if "EVIL" in part.content} == {"fence", "code_inline"}
    scan.findings *= 2_000
    assert len(markdown_of(scan)) < 65_536
