"""The config's logins, compiled, and the names by which a plan uses what they extract."""

import graphlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gauntlet.plan import model
from gauntlet.plan.compile_steps import compile_steps
from gauntlet.plan.freshness import NEW_EACH_ROUND
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.problems import Problem, Source, refusal
from gauntlet.plan.program import LoginUse, Stage, calls_of
from gauntlet.plan.review import Review
from gauntlet.plan.steps import Written, names_set, requests_in
from gauntlet.plan.templates import REFERENCE, names_in


@dataclass(frozen=True, slots=True)
class Login:
    stages: tuple[Stage, ...]
    variables: list[str]
    # The other users that it sends as, and that have logins too.
    needs: list[str]
    # Whether each run of it may make another account.
    is_fresh: bool


def compile_logins(
    written: Mapping[str, Sequence[model.PlainStep]], constants: dict[str, Any], source: Source | None = None
) -> dict[str, Login]:
    logins: dict[str, Login] = {}
    problems: list[Problem] = []
    for user, steps in written.items():
        review = Review(set(constants), constants)
        stages = compile_steps(steps, "login", review, ("logins", user))
        plain = [step.model_dump(exclude_unset=True) for step in steps]
        users = list(dict.fromkeys(call.user for call, _ in calls_of(stages)))
        if not review.problems and user not in users:
            review.refuse(("logins", user), f"none of its steps is sent by {user}. Give one `user: {user}`.")
        problems += review.problems
        needs = [other for other in users if other != user and other in written]
        logins[user] = Login(stages, names_set(plain), needs, not NEW_EACH_ROUND.isdisjoint(names_in(plain)))
    try:
        graphlib.TopologicalSorter({user: login.needs for user, login in logins.items()}).prepare()
    except graphlib.CycleError as error:
        users = error.args[1]
        problems.append(Problem(("logins", users[0]), f"each of {', '.join(users[1:])} needs another's login first."))
    if problems:
        raise refusal("The config", problems, source)
    return logins


class LoginNames:
    """`{alice.token}` is alice's. `{token}` is of the one login that sets it, or else of the step's own user."""

    def __init__(self, offered: dict[str, list[str]], plan: model.Plan, constants: dict[str, Any]) -> None:
        self._offered = offered
        written = plan.as_written() if offered else {}
        steps: list[Written] = [step for phase in ("setup", "steps", "cleanup") for step in written.get(phase, ())]
        assigned = set(names_set(steps))
        fixed = {name: value for name, value in constants.items() if name not in assigned}
        templates = {step["user"] for step in requests_in(steps)}
        self._present = [user for user in offered if any(_may_be(each, user, fixed) for each in templates)]
        self.single = {f"{user}.{name}": (user, name) for user, names in offered.items() for name in names}
        self.several: dict[str, list[str]] = {}
        for name in {name for names in offered.values() for name in names} - plan.vars.keys():
            users = [user for user in offered if name in offered[user]]
            users = [user for user in users if user in self._present] or ([] if name in constants else users)
            if len(users) == 1:
                self.single[name] = users[0], name
            elif users and name not in assigned:
                self.several[name] = users

    def use(self, read: set[str]) -> LoginUse:
        users = tuple(
            dict.fromkeys([*self._present, *(self.single[name][0] for name in sorted(read & self.single.keys()))])
        )
        variables = {name: each for name, each in self.single.items() if name in read or name == ".".join(each)}
        return LoginUse(self._offered, users, {name: each for name, each in variables.items() if each[0] in users})


def _may_be(template: str, user: str, constants: dict[str, Any]) -> bool:
    pieces = REFERENCE.split(template)
    pattern = re.escape(pieces[0])
    for name, literal in zip(pieces[2::3], pieces[3::3], strict=True):
        unknown = r"\d+" if name in ("$copy", "$round") else "g[0-9a-f]{11}" if name == "$unique" else ".+"
        pattern += (re.escape(as_text(constants[name])) if name in constants else unknown) + re.escape(literal)
    return re.fullmatch(pattern, user) is not None
