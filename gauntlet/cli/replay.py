"""`gauntlet replay`."""

from gauntlet.cli import output
from gauntlet.errors import InputError
from gauntlet.reports import terminal
from gauntlet.runs import replaying
from gauntlet.store.project import Aim, Project


def replay_run(run_id: str, aim: Aim, weapon_ids: list[str] | None, concurrency: int | None, as_json: bool) -> int:
    with Project() as project:
        if not run_id.startswith("ex_"):
            findings = replaying.findings_of(project, run_id, weapon_ids)
        elif weapon_ids:
            raise InputError("--weapon goes with a run's id. An execution has one plan.")
        else:
            findings = [replaying.of_an_execution(project, run_id)]
        output.with_progress_bar(
            "Replaying", lambda progress: replaying.replay(project, findings, aim, concurrency, progress)
        )
    if as_json:
        output.print_json({"results": [each.row() for each in findings]})
    else:
        terminal.print_replays(output.console(), findings)
    return output.exit_status(terminal.REPLAY_VERDICTS[each.replay] for each in findings)
