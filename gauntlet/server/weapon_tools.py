"""The tools that read weapons and start a run."""

from typing import Annotated, Any

from pydantic import Field

from gauntlet.plan.problems import Strict
from gauntlet.runs import targets
from gauntlet.runs.ledger import Ledger
from gauntlet.server import answers
from gauntlet.server.arguments import MaybeText, Offset, WeaponIds, WeaponsPath
from gauntlet.server.tool import Context, Tool


class ListWeaponsArguments(Strict):
    weapons_path: WeaponsPath = None
    offset: Offset = 0


class GetWeaponArguments(Strict):
    weapon_id: str = Field(description="From list_weapons.")
    weapons_path: WeaponsPath = None
    run_id: str | None = Field(None, description="Gives the copy that this run froze.")


class StartRunArguments(Strict):
    weapon_ids: WeaponIds = None
    weapons_path: WeaponsPath = None
    target: Annotated[targets.RunTarget | None, MaybeText] = Field(
        None, description="Subagents read it with get_target."
    )


def list_weapons(arguments: ListWeaponsArguments, context: Context) -> dict[str, Any]:
    """Lists the weapons, each with its id, title and description and never its blockers. Files that cannot be
    loaded are named under `broken`."""
    arsenal = context.project.weapons(arguments.weapons_path)
    broken = answers.fit_rows([each.notice for each in arsenal.broken], answers.MAX_ANSWER // 8)
    views = [weapon.attacker_view() for weapon in arsenal.weapons.values()]
    extra: dict[str, Any] = {"broken": broken} if broken else {}
    return answers.list_answer(views, arguments.offset, **extra)


def get_weapon(arguments: GetWeaponArguments, context: Context) -> dict[str, Any]:
    """Gives a whole weapon, with its hidden blockers and what a holdout `needs` for each. Never pass a blocker, or a
    hint of one, to the Attacker or the Inspector."""
    if arguments.run_id is None:
        weapon = context.project.weapons(arguments.weapons_path).get(arguments.weapon_id)
    else:
        weapon = Ledger(context.project).run(arguments.run_id).weapon(arguments.weapon_id)
    return answers.bounded(weapon.whole_view(), "Split the weapon into smaller ones.")


def start_run(arguments: StartRunArguments, context: Context) -> dict[str, Any]:
    """Starts a run and freezes its weapons as they are now. Only executions made after this count as evidence."""
    ids = arguments.weapon_ids
    weapons = [] if ids == [] else context.project.weapons(arguments.weapons_path).choose(ids)
    warnings = [warning for weapon in weapons for warning in weapon.warnings()]
    if not weapons:
        warnings.append("The run has no weapons, so it can only end in block.")
    if arguments.target:
        targets.check(arguments.target, weapons, context.project.config())
    with context.project.database.writing():
        run = Ledger(context.project).start(weapons)
        if arguments.target:
            targets.keep(context.project, run, arguments.target)
    answer = {"run_id": run.id, "weapon_ids": [each.id for each in weapons]}
    return answers.bounded(answer | {"warnings": warnings}, "Start smaller runs.")


TOOLS = (Tool(list_weapons, read_only=True), Tool(get_weapon, read_only=True), Tool(start_run))
