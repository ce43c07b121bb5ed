"""Writes a scan's plans and reports to files."""

import copy
import itertools
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from gauntlet.errors import GauntletError
from gauntlet.plan.steps import Written
from gauntlet.reports.exports import Format, default_path, write
from gauntlet.reports.junit import junit
from gauntlet.reports.plan_files import detached, plan_file
from gauntlet.reports.scan_junit import suites_of
from gauntlet.reports.scan_rows import title_of
from gauntlet.scanner.result import ScanFinding, ScanResult
from gauntlet.store.project import Project

_LONGEST_NAME = 80


def write_plans(project: Project, result: ScanResult, folder: Path | None, plan_of: Callable[[str], Written]) -> None:
    """Sets each `plan_file`, from the plan of its execution. What cannot be written becomes a warning."""
    result.warnings += _write_plans(project, result, folder, plan_of)[1]


def stored_scan(project: Project, scan_id: str) -> ScanResult:
    return ScanResult.model_validate(project.scans.get(scan_id))


def export_scan(project: Project, result: ScanResult, kind: Format, to: Path | None = None) -> list[Path]:
    """`to` is a file, or for plans a folder."""
    if kind == "plans":
        paths, problems = _write_plans(project, result, to, project.executions.plan)
        if problems:
            raise GauntletError(problems[0])
        return paths
    path = to or default_path(project, str(result.scan_id), kind)
    if kind == "junit":
        return [write(path, junit(suites_of(result)))]
    from gauntlet.reports.html import scan_page

    return [write(path, scan_page(project, result))]


def _write_plans(
    project: Project, result: ScanResult, folder: Path | None, plan_of: Callable[[str], Written]
) -> tuple[list[Path], list[str]]:
    """Only findings go into `folder`, so that running it fails for nothing that the scan let pass."""
    paths: list[Path] = []
    problems = []
    for kind, findings in (("plans", result.findings), ("leads", result.leads), ("accepted", result.accepted)):
        for finding in findings:
            try:
                chosen = folder if kind == "plans" else None
                chosen = chosen or default_path(project, str(result.scan_id), "plans").with_name(kind)
                path = _write_plan(project, finding, plan_of(finding.execution_id), chosen.resolve(), paths)
            except (GauntletError, OSError) as error:
                problems.append(f"The plan for {title_of(finding)} was not written. {error}")
                continue
            root = project.root.resolve()
            finding.plan_file = str(path.relative_to(root) if path.is_relative_to(root) else path)
            paths.append(path)
    return paths, problems


def _write_plan(project: Project, finding: ScanFinding, source: Written, folder: Path, written: list[Path]) -> Path:
    name = "_".join(re.findall(r"[a-z0-9]+", title_of(finding).lower()))[:_LONGEST_NAME] or "finding"
    names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    path = next(each for stem in names if (each := folder / f"{stem}.yaml") not in written and _is_free(each))
    plan, files = detached(copy.deepcopy(source))
    for file, content in files.items():  # named by their content, so they replace only themselves
        write(folder / file, content)
    plan |= {"rounds": finding.rounds} if finding.rounds else {}
    text = plan_file(plan, project.config(), path.stem).encode()
    return write(path, text + _signature(text))


def _is_free(path: Path) -> bool:
    """Scanning into one folder again should neither pile up copies nor lose anything that a person wrote."""
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file():
        return False
    content = path.read_bytes()
    return content.endswith(_signature(content[: -len(_signature(b""))]))


def _signature(text: bytes) -> bytes:
    return b"# Written by gauntlet scan (%08x). A later scan may replace it, unless it is edited.\n" % zlib.crc32(text)
