"""Plans whose outcome is the same whatever the race does, so that agreeing with the controls proves nothing."""

import re

from gauntlet.judge.races import racing
from gauntlet.judge.serial.schedules import SerialRules
from gauntlet.plan.matchers import is_present
from gauntlet.plan.program import Program
from gauntlet.trace.model import Round
from gauntlet.trace.served import is_served

_NO_SUCH_ROUTE = ("404", "405")
_REMOVES = re.compile(r"delete|remove|destroy|purge|trash|archive|revoke|cancel|\bMOVE\b|rename", re.IGNORECASE)


def blind_spot(program: Program, rules: SerialRules, controls: list[Round]) -> str | None:
    """Raises Undecidable."""
    answers = [each.response for control in controls for race in program.races for each in racing(race, control)]
    for path, selector in rules.observe:
        if not any(answer and is_present(selector.or_missing(answer)) for answer in answers):
            return f"no racer's answer has {path}, so `observe` sees nothing. Check the path"
    if all(_reads_nothing(program, control) for control in controls):
        return (
            "the steps after the race got 404 or 405 in every serial order, on a path never seen to work. "
            "Check the path; if the race removes it, read it before the race too"
        )
    return None


def _reads_nothing(program: Program, control: Round) -> bool:
    exchanges = [each for each in control.exchanges if each.phase == "steps"]
    later = [each for each in exchanges if each.step_index > program.races[-1].step_index]
    worked = [each for each in exchanges if is_served(each)]
    if not later or any(_REMOVES.search(f"{each.method} {each.path} {each.request_body}") for each in worked):
        return False
    return all(
        each.result in _NO_SUCH_ROUTE and not any(f"{other.path}/".startswith(f"{each.path}/") for other in worked)
        for each in later
    )
