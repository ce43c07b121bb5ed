"""Deterministic variants of a plan. Steps that set things up stay as they are, so that a variant can run."""

import copy
import itertools
from collections.abc import Iterable, Iterator

from gauntlet.errors import InputError
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config
from gauntlet.plan.freshness import READS
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.steps import Written, requests_in

Variants = Iterator[tuple[str, Written]]


def mutate(plans: Iterable[Written], config: Config, most: int) -> list[Written]:
    """Takes from each kind of change and each plan in turn, so that a few variants are varied."""
    parents = list({canonical(plan): plan for plan in plans if not plan.get("mutant_of")}.values())
    sources = [_marked(plan, mutator(plan)) for plan in parents for mutator in _MUTATORS]
    seen = {_behaviour(plan) for plan in parents}
    mutants: list[Written] = []
    for mutant in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*sources))):
        if _behaviour(mutant) in seen:
            continue
        seen.add(_behaviour(mutant))
        try:
            compile_plan(mutant, config)
        except InputError:
            continue
        mutants.append(mutant)
        if len(mutants) == most:
            break
    return mutants


def _marked(parent: Written, variants: Variants) -> Iterator[Written]:
    for change, variant in variants:
        yield variant | {"name": f"{parent['name'][:120]}:{change[:70]}", "mutant_of": parent["name"]}


def _behaviour(plan: Written) -> str:
    return canonical([plan.get(key) for key in ("vars", "setup", "steps", "cleanup", "assertions")])


def _sets_up(step: Written) -> bool:
    return "let" in step or any(
        each.get("extract")
        or each.get("until")
        or each.get("session_headers")
        or (each.get("require") and not _reads(each))
        for each in requests_in([step])
    )


def _reads(step: Written) -> bool:
    return step["request"]["method"] in READS


def _open_to_change(plan: Written) -> list[Written]:
    return [step for step in requests_in(plan["steps"]) if not _sets_up(step) and not step.get("require")]


def _drop_a_field(plan: Written) -> Variants:
    for index, step in enumerate(_open_to_change(plan)):
        for part in ("body", "form", "multipart", "query"):
            for key in fields if isinstance(fields := step["request"].get(part), dict) else ():
                variant = copy.deepcopy(plan)
                del _open_to_change(variant)[index]["request"][part][key]
                yield f"without_{key}_{index}", variant


def _rotate_users(plan: Written) -> Variants:
    users = list(dict.fromkeys(step["user"] for step in requests_in(plan.get("setup", []) + plan["steps"])))
    variant = copy.deepcopy(plan)
    for step in _open_to_change(variant):
        step["user"] = users[(users.index(step["user"]) + 1) % len(users)]
    yield "rotated_users", variant


def _negate_the_expectation(plan: Written) -> Variants:
    for index in range(len(plan.get("assertions", []))):
        variant = copy.deepcopy(plan)
        assertion = variant["assertions"][index]
        if assertion.get("expr"):
            assertion["expr"] = f"!({assertion['expr']})"
        elif assertion.get("expected") is not None:
            assertion["expected"] = {"not": assertion["expected"]}
        else:
            continue
        if assertion.get("name"):
            assertion["name"] = f"not: {assertion['name'][:290]}"
        yield f"negated_{index}", variant


def _reverse_steps(plan: Written) -> Variants:
    variant = copy.deepcopy(plan)
    steps = variant["steps"]
    fixed = max((number for number, step in enumerate(steps, 1) if _sets_up(step)), default=0)
    steps[fixed:] = reversed(steps[fixed:])
    for assertion in variant.get("assertions", []):
        if (assertion.get("step_index") or 0) > fixed:
            assertion["step_index"] = len(steps) + fixed + 1 - assertion["step_index"]
    yield "reversed", variant


def _race_a_write_against_itself(plan: Written) -> Variants:
    for index, step in enumerate(plan["steps"]):
        if "request" in step and not _reads(step) and not _sets_up(step):
            variant = copy.deepcopy(plan)
            rival = {key: value for key, value in step.items() if key != "id"}
            variant["steps"][index] = {"race": copy.deepcopy([step, rival])}
            if variant.get("rounds") == 1:
                del variant["rounds"]
            yield f"raced_step_{index + 1}", variant


_MUTATORS = (_race_a_write_against_itself, _drop_a_field, _rotate_users, _negate_the_expectation, _reverse_steps)
