"""`gauntlet replay`."""

from gauntlet.cli import output
from gauntlet.reports import terminal
from gauntlet.runs import replaying
from gauntlet.store.project import Project


def replay_run(run_id: str, url: str, weapon_ids: list[str] | None, concurrency: int | None, as_json: bool) -> int:
    with Project() as project:
        findings = replaying.findings_of(project, run_id, weapon_ids)
        output.with_progress_bar(
            "Replaying", lambda progress: replaying.replay(project, findings, url, None, concurrency, progress)
        )
    if as_json:
        output.print_json({"results": [each.row() for each in findings]})
    else:
        terminal.print_replays(output.console(), findings)
    return output.exit_status(terminal.REPLAY_VERDICTS[each.replay] for each in findings)
