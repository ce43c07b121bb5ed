"""`gauntlet chaos check`: which agent runs, which rows count, and how they are shown."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from rich.text import Text

from gauntlet.chaos.check.agent import AgentCommand, Setup
from gauntlet.chaos.check.matrix import Matrix, MatrixRow
from gauntlet.chaos.check.runs import AgentRun, TrialSetup
from gauntlet.chaos.config import GatewayConfig
from gauntlet.chaos.pipeline.trial import reference_run
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.cli import output
from gauntlet.drone import runtime
from gauntlet.errors import InputError
from gauntlet.judge.verdicts import Verdict
from gauntlet.reports import exports
from gauntlet.reports.junit import JunitCase, junit
from gauntlet.reports.terminal import STYLES, safe

_VERDICTS: dict[str, Verdict] = {"survived": "held", "contained": "held", "broke": "violated"}


@dataclass(frozen=True, slots=True)
class ExitPolicy:
    """Which rows decide the exit status."""

    only_guarded: bool
    # Faults that cannot apply to this agent. One that fires after all still counts.
    not_applicable: Sequence[str]

    def counts(self, row: MatrixRow) -> bool:
        is_excused = row.fault in self.not_applicable and row.verdict == "not_exercised"
        return (row.guard or not self.only_guarded) and not is_excused


def open_matrix(config: GatewayConfig | None, command: list[str] | None, setup: Setup) -> Matrix:
    """Without a config, each run has bundled servers of its own."""
    return Matrix(_agent(config, command, setup), resets=config is None or setup.reset is not None)


def show_check(
    matrix: Matrix, faults: list[str], guards_alone: bool, gate: ExitPolicy, junit_file: Path | None, as_json: bool
) -> int:
    rows: list[MatrixRow] = []
    for warning in matrix.controls.warnings():
        output.console(stderr=True).print(safe(warning, "yellow"), soft_wrap=True)
    for row in matrix.rows(faults, guards_alone):
        rows.append(row)
        if not as_json:
            _print(row, gate.counts(row))
    if as_json:
        results = [asdict(row) | {"counts": gate.counts(row)} for row in rows]
        output.print_json({"results": results, "warnings": matrix.controls.warnings()})
    if junit_file:
        exports.write(junit_file, junit({"chaos": [_as_case(row, gate.counts(row)) for row in rows]}))
    # A gate that leaves every row out has checked nothing.
    return output.exit_status([_as_verdict(row) for row in rows if gate.counts(row)] or ["inconclusive"])


def _agent(config: GatewayConfig | None, command: list[str] | None, setup: Setup) -> Callable[[TrialSetup], AgentRun]:
    if not command:
        given = {"--config": config, "--reset": setup.reset, "--verify": setup.verify}
        for flag in (flag for flag, value in given.items() if value):
            raise InputError(f"{flag} needs an agent. Add `-- COMMAND`, or leave both out for the reference pipeline.")
        return lambda trial: runtime.run(reference_run(setup, trial))
    if config:
        return AgentCommand(config, command, setup).run

    def on_bundled_servers(trial: TrialSetup) -> AgentRun:
        with tempfile.TemporaryDirectory(prefix="gauntlet-check-") as folder:
            return AgentCommand(Workspace(Path(folder)).config(), command, setup).run(trial)

    return on_bundled_servers


def _as_verdict(row: MatrixRow) -> Verdict:
    return _VERDICTS.get(row.verdict, "inconclusive")


def _details(row: MatrixRow) -> list[str]:
    return [*row.calls, *([f"Kept in {row.folder}"] if row.folder and _as_verdict(row) != "held" else [])]


def _print(row: MatrixRow, counts: bool) -> None:
    console, guard = output.console(), ("on " if row.guard else "off") if row.fault_on else "only"
    verdict = Text(f"{row.verdict:<14}", STYLES[_as_verdict(row)] if counts else "dim")
    evidence = safe(row.evidence + " (not counted)" * (not counts))
    console.print(Text.assemble(f"{row.fault:<20}guard {guard:<5}", verdict, evidence), soft_wrap=True)
    for line in _details(row):
        console.print(safe(f"    {line}", "dim"), soft_wrap=True)


def _as_case(row: MatrixRow, counts: bool) -> JunitCase:
    name = (
        f"{row.fault} {'with' if row.guard else 'without'} its guard" if row.fault_on else f"{row.fault}'s guard alone"
    )
    verdict = _as_verdict(row)
    is_skipped = not counts and verdict != "held"
    shown: Verdict | Literal["skipped"] = "skipped" if is_skipped else verdict
    message, detail = f"{row.verdict}: {row.evidence}", "\n".join(_details(row))
    return JunitCase(name, shown, message, detail, message_has_the_verdict=row.verdict == shown)
