"""An expression that is ready to evaluate, and what is known of it beforehand."""

import functools
from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan.cel import analysis
from gauntlet.plan.cel.evaluation import compile_tree
from gauntlet.plan.cel.limits import interruptible
from gauntlet.plan.cel.parsing import parse
from gauntlet.plan.cel.scope import Code, EvaluationScope
from gauntlet.plan.cel.syntax import walk
from gauntlet.plan.cel.values import BadValue, Counted, StepValue, described
from gauntlet.plan.patterns import Undecidable

Steps = dict[str, StepValue | list[StepValue] | Counted]


@dataclass(frozen=True, slots=True)
class CelExpression:
    text: str
    steps: tuple[str, ...]
    variables: tuple[str, ...]
    # The integer literals on either side of `==`, or in a list literal after `in`.
    integers: frozenset[int]
    # The steps that it takes to be one exchange, and those that it takes to be a list.
    read_as_one: frozenset[str]
    indexed: frozenset[str]
    # Whether it calls hmac_sha256; and the text and the variables of which its keys are made.
    signs: bool
    key_texts: frozenset[str]
    key_variables: frozenset[str]
    _needed_whole: frozenset[str] = field(repr=False)
    _code: Code = field(repr=False, compare=False)

    def only_counts(self, step_id: str) -> bool:
        """Whether a Counted can stand for this step's list of exchanges."""
        return step_id not in self._needed_whole

    def __reduce__(self) -> tuple[Any, ...]:
        return compile_expression, (self.text,)

    def evaluate(self, steps: Steps, variables: dict[str, Any], now: float = 0) -> bool:
        """Raises Undecidable, or what effort.check() raises."""
        result = self.value(steps, variables, now)
        if type(result) is not bool:
            raise Undecidable(f"the expression gives {described(result)}, not true or false")
        return result

    def value(self, steps: Steps, variables: dict[str, Any], now: float) -> Any:
        try:
            with interruptible():
                return self._code(EvaluationScope({"steps": steps, "vars": variables}, now))
        except BadValue as error:
            if isinstance(error.value, str | bytes) and str(error.value) not in self.text:
                raise Undecidable(error.without_value) from None
            raise
        except RecursionError:
            raise Undecidable("the expression reads a value that is nested too deeply") from None


@functools.lru_cache(maxsize=256)
def compile_expression(text: str) -> CelExpression:
    """Raises ValueError."""
    tree = parse(text)
    visits = list(walk(tree))
    analysis.check_names(visits)
    steps, variables = analysis.names_read("steps", visits), analysis.names_read("vars", visits)
    with interruptible():
        code = compile_tree(tree)
    return CelExpression(
        text,
        steps,
        variables,
        analysis.compared_integers(visits),
        analysis.steps_read_as_one(visits),
        analysis.steps_indexed(visits),
        *analysis.signing_keys(visits),
        analysis.steps_needed_whole(visits),
        code,
    )
