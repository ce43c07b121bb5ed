"""Users who log in by steps that a source has learnt. A plan carries those steps, so it runs with no config."""

import copy
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.steps import Written, names_set, requests_in


@dataclass(frozen=True, slots=True)
class Account:
    user: str
    steps: list[Written]
    # The operation that signs it up. None if it was there before the scan.
    made_by: str | None


def signed_in(plan: Written, accounts: Sequence[Account], in_each_round: bool) -> tuple[Written, list[Account]]:
    """The plan with the steps of the accounts that it uses, and those accounts."""
    plan = copy.deepcopy(plan)
    requests = requests_in([step for phase in ("setup", "steps", "cleanup") for step in plan.get(phase, ())])
    senders, said = {each["user"] for each in requests}, _words_in(plan)
    used = [each for each in accounts if each.user in senders or not said.isdisjoint(names_set(each.steps))]
    renewed = {ANONYMOUS} if in_each_round else set()
    for account in reversed(used):
        steps, is_renewed = _without_idle_variables(account.steps, said), in_each_round and bool(account.made_by)
        phase = "steps" if is_renewed else "setup"
        plan[phase] = [*steps, *plan.get(phase, ())]
        requests += requests_in(steps)
        renewed |= {account.user} if is_renewed else set()
    # Under a new name, a user has none of the last round's cookies and headers.
    for step in (each for each in requests if each["user"] in renewed):
        step["user"] += "-{$unique}"
    order = ("name", "goal", "vars", "setup", "steps", "cleanup")
    return {key: plan[key] for key in order if key in plan} | plan, used


def _words_in(value: object) -> set[str]:
    return set(re.findall(r"\w+", json.dumps(value)))


def _without_idle_variables(steps: list[Written], said: set[str]) -> list[Written]:
    steps = copy.deepcopy(steps)
    uses = [[each.get("request"), each.get("session_headers"), list(each.get("let", {}).values())] for each in steps]
    wanted = said | _words_in(uses)
    for step in steps:
        for key in step.keys() & {"let", "extract"}:
            step[key] = {name: value for name, value in step[key].items() if name in wanted}
    return list(filter(None, ({key: value for key, value in each.items() if value != {}} for each in steps)))
