"""A scan as a summary for a pull request. A service's text stands as code, so that it links and mentions nothing."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from gauntlet.engine.summary import count_of
from gauntlet.reports import scan_rows
from gauntlet.reports.shortening import shorten
from gauntlet.reports.terminal import safe
from gauntlet.scanner.result import ScanFinding, ScanResult

# GitHub takes a comment of up to 65,536 characters.
_ROOM, _LONGEST_NAME, _LONGEST_TEXT, _MOST_ROWS, _WIDTH = 60_000, 150, 1_000, 30, 100


def markdown_of(scan: ScanResult) -> str:
    parts, room = list[str](), _ROOM
    for part in _parts(scan):
        if (room := room - len(part)) < 0:
            parts.append("The rest is left out. The HTML report has it all.")
            break
        parts.append(part)
    return "\n\n".join(parts) + "\n"


def _parts(scan: ScanResult) -> Iterator[str]:
    yield f"## Gauntlet {'recheck' if scan.recheck_of else 'scan'}: {scan.verdict}"
    yield f"{_code(scan.url)} on {scan.started_at[:10]}" + (f", {_code(scan.scan_id)}" if scan.scan_id else "")
    yield _block(scan.summary, *scan.harm[1:], *scan.warnings[:5])
    if scan.gate != scan.verdict:
        yield f"No finding is of high severity, so with `--fail-on high` it counts as {scan.gate}."
    findings = scan_rows.by_severity(scan.findings)
    rows: list[tuple[str, ScanFinding]] = [(each.severity, each) for each in findings]
    rows += [*(("accepted", each) for each in scan.accepted), *(("lead", each) for each in scan.leads)]
    cells = [(word, _code(scan_rows.title_of(each), in_a_table=True), _code(each.fingerprint)) for word, each in rows]
    yield from _table(("Severity", "Finding", "Fingerprint"), cells)
    cells = [
        (row.status.replace("_", " "), _code(scan_rows.title_of(row), in_a_table=True), _code(row.fingerprint))
        for row in scan.rechecks
    ]
    yield from _table(("Recheck", "Finding", "Fingerprint"), cells)
    if findings and scan.scan_id:
        recheck, accept = (
            " ".join(["gauntlet", *scan_rows.recheck_words(scan)]),
            "gauntlet accept FINGERPRINT --reason TEXT",
        )
        yield f"After a fix, run {_code(recheck)}. To let a finding wait, run {_code(accept)}."
    if scan.accepted:
        reasons = (
            f"{one.fingerprint}: {one.reason}{f' (until {one.until})' if one.until else ''}" for one in scan.accepted
        )
        yield _folded("Why findings are accepted", _block(*list(reasons)[:_MOST_ROWS]))
    if not scan.recheck_of:
        yield _folded("What was not looked for", _block(*scan_rows.not_looked_for(scan)))
    yield from map(_details, findings)


def _details(finding: ScanFinding) -> str:
    plans = [f"Plan: {plan.plan_file}" for plan in finding.plans if plan.plan_file][:_MOST_ROWS]
    return f"### {_code(scan_rows.title_of(finding))}\n\n{_block(finding.summary, *plans)}"


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows[:_MOST_ROWS]))
    if more := len(rows[_MOST_ROWS:]):
        yield f"The HTML report has {count_of(more, 'more row')}."


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str, *, in_a_table: bool = False) -> str:
    """A table is cut into cells before its code is read, so there a bar is escaped too."""
    text = " ".join(safe(shorten(text, _LONGEST_NAME)).plain.split())
    text = re.sub(r"\\*\|", r"\\|", text) if in_a_table else text
    fence, gap = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{gap}{text}{gap}{fence}"


def _block(*paragraphs: str) -> str:
    wrapped = (
        textwrap.fill(
            safe(shorten(each, _LONGEST_TEXT)).plain,
            _WIDTH,
            break_long_words=False,
            break_on_hyphens=False,
            subsequent_indent="  ",
        )
        for each in paragraphs
    )
    fence = _fence(text := "\n".join(wrapped), 3)
    return f"{fence}text\n{text}\n{fence}"
