"""CEL expressions over `steps` and `vars`, with JSON's numbers.

Text is parsed to a tree (parsing, syntax), asked what it reads (analysis), and compiled to closures (evaluation) that
work on the data as it is (values, equality, operators, functions).
"""

from gauntlet.plan.cel.expression import Expression, Steps, compile_expression
from gauntlet.plan.cel.values import Counted, Step, Unknown

__all__ = ["Counted", "Expression", "Step", "Steps", "Unknown", "compile_expression"]
