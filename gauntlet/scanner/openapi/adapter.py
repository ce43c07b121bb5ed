"""Writes the learner's recipes as a walkthrough."""

from dataclasses import replace

from gauntlet.plan.steps import Written
from gauntlet.scanner.openapi.bench import Bench
from gauntlet.scanner.openapi.recipes import FOUND, Recipe, closure
from gauntlet.scanner.openapi.scripts import Send, steps_by_itself
from gauntlet.scanner.sources.examples import Builder
from gauntlet.scanner.success import Answer
from gauntlet.scanner.templating import substituted
from gauntlet.scanner.walkthrough import Step, User, Walkthrough


def walkthrough_of(recipes: list[Recipe], bench: Bench, users: list[str]) -> tuple[Walkthrough, dict[Step, Recipe]]:
    """Also gives the recipe behind each step."""
    homes = [home for recipe in recipes for home in (recipe.read, recipe.remover) if home]
    builder, steps = Builder(lambda _method, _path: None), dict[Recipe, list[Step]]()
    for recipe in closure([*recipes, *homes]):
        answer = bench.first_answers.get(recipe.operation)
        known = {
            "operation": recipe.operation,
            "method": recipe.method,
            "answer": replace(Answer.like(answer), identifiers=tuple(recipe.identifiers)) if answer else Answer(),
            "creates": recipe.creates or recipe.may_create,
            "spends_its_account": False,
            "names_users": recipe.names_users,
            "needs": tuple(step for need in closure(recipe.needs) for step in steps[need] if not step.only_reads),
        }
        for name, template in recipe.lets.items():
            builder.take({"let": {name: template}})
        written, *others = (step for step in steps_by_itself(recipe, {*recipe.extract}) if "let" not in step)
        step = builder.step(_with_its_own_key(written), **known)
        has_a_finder = any(selector.startswith(FOUND) for selector in recipe.extract.values())
        follow = tuple(substituted(others[has_a_finder:], builder.templates))
        halves = [
            builder.step({"user": recipe.user, "request": Send(recipe, request=half).written})
            for half in recipe.halves or ()
        ]
        lets = {name: let for one in (step, *halves) for name, let in one.lets.items()}
        step = replace(
            step, follow=follow, lets=lets, halves=(halves[0].request, halves[1].request) if halves else None
        )
        builder.steps.append(step)
        steps[recipe] = [step]
        if has_a_finder:
            builder.steps.append(builder.step(others[0], needs=(step,), answer=Answer(200)))
    found = {steps[recipe][0]: recipe for recipe in steps}
    everybody = {name: User(name, role="given", identity=name) for name in users}
    walkthrough = builder.walkthrough("the document", learns_logins=False)
    return replace(walkthrough, users={**everybody, **walkthrough.users}, is_one_sequence=False), found


def _with_its_own_key(step: Written) -> Written:
    """Copies of one step share its variables, and so its idempotency key."""
    return dict(substituted(step, {"$round_uuid": "{$uuid}"}))
