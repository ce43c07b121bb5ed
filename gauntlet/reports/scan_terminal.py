"""A scan for a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from gauntlet.engine.summary import count_of
from gauntlet.reports import scan_rows
from gauntlet.reports.shortening import shorten
from gauntlet.reports.terminal import STYLES, headline, safe, safe_lines
from gauntlet.scanner.result import OperationRow, ScanFinding, ScanResult

_MOST_LEADS, _MOST_NOT_REACHED, _MOST_LEFT_ALONE, _MOST_OPERATIONS = 10, 5, 3, 6
_LONGEST_ASIDE = 400


def print_scan(console: Console, result: ScanResult) -> None:
    for harm in result.harm:
        console.print(headline("harm", "red", "Older data has changed"))
        _indented(console, safe(harm))
        console.print()
    for finding in result.findings:
        _print_finding(console, finding)
    for lead in result.leads[:_MOST_LEADS]:
        console.print(headline("lead", "yellow", scan_rows.title_of(lead)))
        _indented(console, safe(lead.summary, "dim"))
    if hidden := len(result.leads[_MOST_LEADS:]):
        console.print(f"The report has {count_of(hidden, 'more lead')}.", style="dim")
    for each in result.accepted:
        console.print(headline("accepted", "dim", scan_rows.title_of(each)))
        _indented(console, safe(each.reason + (f" (until {each.until})" if each.until else ""), "dim"))
    for row in (row for row in result.rechecks if row.status != "still_there"):
        console.print(headline(row.status, "green" if row.status == "fixed" else "yellow", scan_rows.title_of(row)))
        _indented(console, safe(shorten(row.summary, _LONGEST_ASIDE), "dim"))
    if result.leads or result.accepted or result.rechecks:
        console.print()
    _print_verdict(console, result)
    _print_writes(console, "Not reached", scan_rows.not_reached(result, writes=True), _MOST_NOT_REACHED)
    left_alone = [row for row in scan_rows.writes(result) if row.left_alone]
    _print_writes(console, "Left alone", sorted(left_alone, key=lambda row: not row.hint), _MOST_LEFT_ALONE)


def print_dry_run(console: Console, result: ScanResult) -> None:
    for title, rows in (("try", scan_rows.to_try(result)), ("leave alone", scan_rows.left_alone(result))):
        if rows:
            console.print(f"It would {title} {count_of(len(rows), 'operation')}:", style="bold")
        for reason, alike in scan_rows.by_reason(rows).items():
            if reason:
                _indented(console, safe(reason, "cyan"))
            for row in alike:
                console.print(Text("    ") + safe(row.operation), soft_wrap=True)
            for hint in dict.fromkeys(row.hint for row in alike if row.hint):
                _indented(console, safe_lines(hint, "dim"), 4)
        if rows:
            console.print()
    _print_warnings(console, result)
    console.print(safe(result.summary))


def _print_finding(console: Console, finding: ScanFinding) -> None:
    console.print(headline("finding", "red", f"{scan_rows.title_of(finding)} ({finding.severity})"))
    _indented(console, safe(finding.summary))
    if others := finding.operations[1:]:
        more = f" and {hidden} more" if (hidden := len(others[_MOST_OPERATIONS:])) else ""
        _indented(console, safe(f"With: {', '.join(others[:_MOST_OPERATIONS])}{more}", "dim"))
    for file in filter(None, (plan.plan_file for plan in finding.plans)):
        console.print(safe(f"  Plan: {file}", "cyan"), soft_wrap=True)
    _indented(console, safe(f"Fingerprint: {finding.fingerprint}", "dim"))
    console.print()


def _print_verdict(console: Console, result: ScanResult) -> None:
    _print_warnings(console, result)
    if result.left_behind:
        made = ", ".join(f"{count:,} from {operation}" for operation, count in result.left_behind.items())
        console.print(safe(f"Left behind: {made}.", "yellow"))
    console.print(headline(result.verdict, STYLES[result.verdict], result.url))
    _indented(console, safe(result.summary))
    if result.gate != result.verdict:
        _indented(console, safe(f"No finding is of high severity, so with --fail-on high it counts as {result.gate}."))


def _print_warnings(console: Console, result: ScanResult) -> None:
    for warning in result.warnings:
        console.print(safe(f"Warning: {warning}", "yellow"))


def _print_writes(console: Console, title: str, rows: Sequence[OperationRow], most: int) -> None:
    if not rows:
        return
    some = ", such as" if len(rows) > most else ""
    console.print(f"\n{title}: {count_of(len(rows), 'write')}{some}", style="bold")
    for row in rows[:most]:
        reason = shorten(row.reason or "", _LONGEST_ASIDE)
        _indented(console, Text("  ").join([safe(row.operation), safe(reason, "dim")]))
        if row.hint:
            _indented(console, safe_lines(row.hint, "cyan"), 4)


def _indented(console: Console, text: Text, by: int = 2) -> None:
    console.print(Padding(text, (0, 0, 0, by), expand=False))
