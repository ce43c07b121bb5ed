"""An expression that is ready to evaluate, and what is known of it beforehand."""

import functools
from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan.cel import analysis
from gauntlet.plan.cel.evaluation import compile_tree
from gauntlet.plan.cel.limits import interruptible
from gauntlet.plan.cel.parsing import parse
from gauntlet.plan.cel.scope import Code, Scope
from gauntlet.plan.cel.syntax import walk
from gauntlet.plan.cel.values import BadValue, Counted, Step, described
from gauntlet.plan.patterns import Undecidable


@dataclass(frozen=True, slots=True)
class Expression:
    text: str
    steps: tuple[str, ...]
    variables: tuple[str, ...]
    # The integer literals on either side of `==`, or in a list literal after `in`.
    integers: frozenset[int]
    # The steps that it takes to be one exchange, and those that it takes to be a list.
    read_as_one: frozenset[str]
    indexed: frozenset[str]
    _needed_whole: frozenset[str] = field(repr=False)
    _code: Code = field(repr=False, compare=False)

    def only_counts(self, step_id: str) -> bool:
        """Whether a Counted can stand for this step's list of exchanges."""
        return step_id not in self._needed_whole

    def evaluate(self, steps: dict[str, Step | list[Step] | Counted], variables: dict[str, Any]) -> bool:
        """Raises Undecidable, or what effort.check() raises."""
        try:
            with interruptible():
                result = self._code(Scope({"steps": steps, "vars": variables}))
        except BadValue as error:
            if isinstance(error.value, str | bytes) and str(error.value) not in self.text:
                raise Undecidable(error.without_value) from None
            raise
        except RecursionError:
            raise Undecidable("the expression reads a value that is nested too deeply") from None
        if type(result) is not bool:
            raise Undecidable(f"the expression gives {described(result)}, not true or false")
        return result


@functools.lru_cache(maxsize=256)
def compile_expression(text: str) -> Expression:
    """Raises ValueError."""
    tree = parse(text)
    visits = list(walk(tree))
    analysis.check_names(visits)
    steps, variables = analysis.names_read("steps", visits), analysis.names_read("vars", visits)
    if not steps and not variables:
        raise ValueError("it reads no step and no variable, so it tests nothing. Use steps.ID or vars.NAME.")
    with interruptible():
        code = compile_tree(tree)
    return Expression(
        text,
        steps,
        variables,
        analysis.compared_integers(visits),
        analysis.steps_read_as_one(visits),
        analysis.steps_indexed(visits),
        analysis.steps_needed_whole(visits),
        code,
    )
