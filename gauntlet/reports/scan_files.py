"""Writes a scan's plans and reports to files."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path

from gauntlet.errors import GauntletError, InputError
from gauntlet.plan.config import WALKTHROUGHS
from gauntlet.plan.steps import Written
from gauntlet.reports.exports import Format, default_path, write
from gauntlet.reports.junit import junit
from gauntlet.reports.plan_files import detached, plan_file
from gauntlet.reports.scan_junit import suites_of
from gauntlet.reports.scan_markdown import markdown_of
from gauntlet.reports.scan_plans import is_signed, label_of, signed
from gauntlet.reports.scan_rows import title_of
from gauntlet.reports.scan_sarif import sarif_of
from gauntlet.scanner.result import Exports, ScanResult
from gauntlet.store.project import Project

_LONGEST_NAME = 80


def write_plans(
    project: Project, result: ScanResult, folder: Path | None, plan_of: Callable[[str], Written], exports: Exports
) -> None:
    """Sets each `plan_file` and each `stub`. What cannot be written becomes a warning."""
    result.warnings += _write_plans(project, result, folder, plan_of)[1]
    try:
        kept: list[Path] = []
        for plan in exports.examples:
            kept.append(_write_plan(project, plan["name"], plan, project.root / WALKTHROUGHS, kept))
            result.kept_examples.append(str(kept[-1].relative_to(project.root)))
        _write_walkthroughs(project, result, exports)
    except (GauntletError, OSError) as error:
        result.warnings.append(f"The walkthroughs were not written. {error}")


def _write_walkthroughs(project: Project, result: ScanResult, exports: Exports) -> None:
    paths: list[Path] = []
    for row in result.operations:
        kind = "walkthroughs" if row.operation in exports.walkthroughs else "stubs"
        if plan := exports.walkthroughs.get(row.operation) or (not row.reached and exports.stubs.get(row.operation)):
            folder = default_path(project, str(result.scan_id), "plans").with_name(kind)
            paths.append(_write_plan(project, row.operation, plan, folder, paths))
            if kind == "stubs":
                row.stub = str(paths[-1].relative_to(project.root))
                finishing = f"finish {row.stub}, and move it to {WALKTHROUGHS}/"
                row.hint = f"{row.hint}, or {finishing}" if row.hint else finishing
    if exports.memory and paths:
        write(*exports.memory)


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
    if kind == "markdown":
        return [write(path, markdown_of(result))]
    if kind == "sarif":
        return [write(path, sarif_of(result, _lasting_places(project, result)))]
    from gauntlet.reports.html import scan_page

    return [write(path, scan_page(project, result))]


def _lasting_places(project: Project, result: ScanResult) -> dict[str, str]:
    """GitHub knows an alert by its file, so each finding's plan is copied to one whose name lasts from scan to scan."""
    places, folder = {}, default_path(project, "findings", "plans").parent
    for finding in (*result.findings, *result.leads, *result.accepted):
        path = folder / f"{finding.fingerprint}.yaml"
        places[finding.fingerprint] = path.relative_to(project.root).as_posix()
        with contextlib.suppress(InputError):  # An execution that could not be stored must not cost the whole report.
            source = finding.adapted(project.executions.plan(finding.execution_id))
            _write_at(project, source, path, label_of(finding, finding))
    return places


def _write_plans(
    project: Project, result: ScanResult, folder: Path | None, plan_of: Callable[[str], Written]
) -> tuple[list[Path], list[str]]:
    """Only findings go into `folder`, so that running it fails for nothing that the scan let pass."""
    paths: list[Path] = []
    problems = []
    for kind, findings in (("plans", result.findings), ("leads", result.leads), ("accepted", result.accepted)):
        plans = ((one, plan) for one in findings for plan in one.plans if plan is one or plan.stands_alone)
        for finding, plan in plans:
            try:
                chosen = folder if kind == "plans" else None
                chosen = chosen or default_path(project, str(result.scan_id), "plans").with_name(kind)
                source = plan.adapted(plan_of(plan.execution_id))
                path = _write_plan(project, title_of(finding), source, chosen.resolve(), paths)
            except (GauntletError, OSError) as error:
                problems.append(f"The plan for {title_of(finding)} was not written. {error}")
                continue
            root = project.root.resolve()
            plan.plan_file = str(path.relative_to(root) if path.is_relative_to(root) else path)
            paths.append(path)
    return paths, problems


def _write_plan(project: Project, title: str, source: Written, folder: Path, written: list[Path]) -> Path:
    name = "_".join(re.findall(r"[a-z0-9]+", title.lower()))[:_LONGEST_NAME] or "finding"
    names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    path = next(each for stem in names if (each := folder / f"{stem}.yaml") not in written and _is_free(each))
    return _write_at(project, source, path, path.stem)


def _write_at(project: Project, source: Written, path: Path, label: str) -> Path:
    plan, files = detached(source)
    for file, content in files.items():  # They are named by their content, so they replace only themselves.
        write(path.parent / file, content)
    return write(path, signed(plan_file(plan, project.config(), label)))


def _is_free(path: Path) -> bool:
    """Scanning into one folder again should neither pile up copies nor lose anything that a person wrote."""
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file():
        return False
    content = path.read_bytes()
    return is_signed(content)
