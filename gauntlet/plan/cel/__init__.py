"""CEL expressions over `steps` and `vars`, with JSON's numbers.

Text is parsed to a tree (parsing, syntax), asked what it reads (analysis), and compiled to closures (evaluation) that
work on the data as it is (values, equality, operators, functions).
"""

from gauntlet.plan.cel.expression import CelExpression, Steps, compile_expression
from gauntlet.plan.cel.values import Counted, StepValue, Unknown

__all__ = ["CelExpression", "Counted", "StepValue", "Steps", "Unknown", "compile_expression"]
