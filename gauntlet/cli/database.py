"""`gauntlet database check` and `gauntlet database clean`."""

from gauntlet.cli import output
from gauntlet.database.protocol import Capabilities
from gauntlet.drone import runtime
from gauntlet.engine.guest import Invitation, connected, invitation_to
from gauntlet.engine.summary import count_of
from gauntlet.errors import DatabaseError, InputError
from gauntlet.plan.config import FOLDER
from gauntlet.reports.terminal import safe
from gauntlet.store.project import Project


def check(url: str | None, yes: bool) -> None:
    async def look() -> tuple[str, bool, Capabilities]:
        async with connected(invitation) as database:
            return database.name, database.sees_statements, await database.survey()

    invitation = _invitation(url, yes)
    name, sees_statements, survey = runtime.run(look())
    if survey.unusable:
        raise DatabaseError(survey.unusable)
    is_exclusive = invitation.config.database is not None and invitation.config.database.exclusive
    _say(
        f"Gauntlet can use {name} ({survey.version}, {count_of(survey.tables, 'table')}).",
        f"Changes: rows{', with the statement that wrote each' if sees_statements else ''}.",
        f"Holds: before {'each write statement' if sees_statements else 'each write transaction'} of a request.",
        f"Rewinding: not possible. {survey.unrewindable}"
        if survey.unrewindable
        else f"Rewinding: possible{', and the config allows it' if is_exclusive else ''}.",
        f"Left over: {survey.left_over}. `gauntlet database clean` removes that."
        if survey.left_over
        else "Left over: nothing.",
        *(["Another Gauntlet is using it now."] if survey.is_in_use else []),
        *(f"Warning: {warning}" for warning in survey.warnings),
    )


def clean(url: str | None, yes: bool) -> None:
    async def remove() -> str:
        async with connected(invitation) as database:
            left_over = (await database.survey()).left_over
            await database.attach(patience_s=0)
            await database.detach()
            return f"Removed {left_over}." if left_over else f"Nothing was left over in {database.name}."

    invitation = _invitation(url, yes)
    _say(runtime.run(remove()))


def _invitation(url: str | None, yes: bool) -> Invitation:
    with Project() as project:
        invitation = invitation_to(url, project.config(), project.root, yes)
    if invitation is None:
        raise InputError(f"Give the database's URL with --database, or under `database` in {FOLDER}/config.yaml.")
    return invitation


def _say(*lines: str) -> None:
    for line in lines:
        output.console().print(safe(line), soft_wrap=True)
