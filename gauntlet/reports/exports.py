"""Writes a run's evidence to files."""

import contextlib
import errno
import os
import tempfile
from pathlib import Path
from typing import Literal

from gauntlet.errors import GauntletError, InputError
from gauntlet.plan.config import FOLDER
from gauntlet.reports.finding_plans import plan_of_a_finding
from gauntlet.reports.junit import junit
from gauntlet.reports.plan_files import detached, plan_file
from gauntlet.reports.run_junit import suites_of
from gauntlet.runs.assembly import assess
from gauntlet.runs.clearance import DEFAULT_THRESHOLD
from gauntlet.runs.ledger import Ledger, Run
from gauntlet.store.project import Project

Format = Literal["html", "junit", "plans", "sarif", "markdown"]
_NAMES = {
    "html": "report.html",
    "junit": "junit.xml",
    "plans": "plans",
    "sarif": "scan.sarif",
    "markdown": "summary.md",
}


def refuse_a_scans_format(kind: Format) -> None:
    if kind in ("sarif", "markdown"):
        raise InputError(f"Only a scan can be written as {kind}. Give a scan's id, or choose html or junit.")


def export_run(project: Project, run_id: str, kind: Format, to: Path | None = None) -> list[Path]:
    """`to` is a file, or for plans a folder."""
    refuse_a_scans_format(kind)
    run = Ledger(project).run(run_id)
    path = to or default_path(project, run.id, kind)
    if kind == "plans":
        return _export_plans(project, run, path)
    if kind == "html":
        from gauntlet.reports.html import run_page

        return [write(path, run_page(project, run))]
    return [write(path, junit(suites_of(assess(project, run, DEFAULT_THRESHOLD), project)))]


def default_path(project: Project, name: str, kind: Format) -> Path:
    """In a folder that git ignores, since a report has the service's answers and the blockers in it."""
    folder = project.root / FOLDER / "exports"
    if not (folder / ".gitignore").exists():
        write(folder / ".gitignore", "*\n")
    return folder / name / _NAMES[kind]


def write(path: Path, content: str | bytes) -> Path:
    """Whole or not at all, so that a full disk spoils no earlier export."""
    raw = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    draft = path.parent / f".{path.name}.draft"
    try:
        in_place = _is_written_in_place(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        (path if in_place else draft).write_bytes(raw)
        if not in_place:
            draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise GauntletError(f"{path} cannot be written: {error.strerror}.") from None
    return path


def check_writable(path: Path, kind: Format) -> None:
    """For before long work. It leaves nothing behind."""
    try:
        if kind != "plans" and path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if kind != "plans" and path.exists() and _is_written_in_place(path):
            if not os.access(path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            return
        folder = path.absolute() if kind == "plans" else path.absolute().parent
        tempfile.TemporaryFile(dir=next(each for each in (folder, *folder.parents) if os.path.lexists(each))).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from None


def _is_written_in_place(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_file())  # such as /dev/stdout


def _export_plans(project: Project, run: Run, folder: Path) -> list[Path]:
    """Confirmed findings only: the plan of any other holds, bug or no bug."""
    paths = []
    for weapon in run.weapons.values():
        for each in Ledger(project).findings(run, weapon):
            if each.confirmed:
                plan, name = plan_of_a_finding(project, run, weapon, each)
                plan, files = detached(plan)
                paths.append(write(folder / f"{name}.yaml", plan_file(plan, project.config(), name)))
                paths += [write(folder / file, content) for file, content in files.items()]
    return list(dict.fromkeys(paths))
