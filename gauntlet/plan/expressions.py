"""CEL expressions over `steps` and `vars`."""

import re
from dataclasses import dataclass
from typing import Any

from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.patterns import Undecidable

_MEMBER = r"""(?<![\w.]){root}\b(?:\s*\.\s*(\w+)|\s*\[\s*["']([^"']+)["']\s*\])?"""
_STRING = re.compile(r"""(\[\s*)?("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")
_MACRO_VARIABLE = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)\s*,(?:\s*(\w+)\s*,)?")
_TYPE_NAMES = {"int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"}
_EXTRA_FUNCTIONS = ("sum", "min", "max", "distinct", "sort", "split", "lowerAscii", "upperAscii", "trim")


@dataclass(frozen=True, slots=True)
class Expression:
    text: str
    program: Any
    functions: dict[str, Any]
    steps: tuple[str, ...]
    variables: tuple[str, ...]
    # Stress steps that it reads as one member for each status.
    weighted: frozenset[str] = frozenset()

    def evaluate(self, steps: dict[str, Any], variables: dict[str, Any]) -> bool:
        try:
            result = self.program.execute({"steps": steps, "vars": variables, **self.functions})
        except KeyError as error:
            raise Undecidable(f"the expression needs {error}, which is not there. Guard it with has()") from None
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in the evaluator is not an Exception
            raise Undecidable(f"the expression cannot be evaluated: {error}") from None
        if not isinstance(result, bool):
            raise Undecidable(f"the expression gives a {type(result).__name__}, not true or false")
        return result


def compile_expression(text: str) -> Expression:
    """Raises ValueError."""
    import cel
    from cel.stdlib import STDLIB_FUNCTIONS

    try:
        program = cel.compile(text)
    except ValueError as error:
        cause = str(error).partition("ERROR: <input>:")[2].partition(" expecting")[0].partition("\n")[0]
        raise ValueError(f"{brief(text)} is not CEL ({cause[:200]}). Its operators are &&, || and !.") from None
    code = _STRING.sub(lambda found: found[0] if found[1] else '""', text)
    bound = {name for names in _MACRO_VARIABLE.findall(code) for name in names}
    unknown = set(program.variables()) - bound - _TYPE_NAMES - {"steps", "vars"}
    if unknown := {name for name in unknown if name.isidentifier()}:
        raise ValueError(f"{brief(min(unknown))} is not defined. Write steps.ID.status, steps.ID.body or vars.NAME.")
    steps, variables = _members("steps", code), _members("vars", code)
    if not steps and not variables:
        raise ValueError("it reads no step and no variable, so it tests nothing. Use steps.ID or vars.NAME.")
    functions = {name: STDLIB_FUNCTIONS[name] for name in program.functions() if name in _EXTRA_FUNCTIONS}
    for name in program.functions():
        if name.isidentifier() and name not in functions and not _is_built_in(name):
            raise ValueError(f"there is no function {name}. Beyond CEL's own: {', '.join(_EXTRA_FUNCTIONS)}.")
    return Expression(text, program, functions, steps, variables)


def _members(root: str, code: str) -> tuple[str, ...]:
    names = [dotted or indexed for dotted, indexed in re.findall(_MEMBER.format(root=root), code)]
    if "" in names:
        raise ValueError(f"name what is read from `{root}`, as in {root}.NAME.")
    return tuple(dict.fromkeys(names))


def _is_built_in(function: str) -> bool:
    return function in _TYPE_NAMES | {
        *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
        *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
        *("size", "contains", "startsWith", "endsWith", "matches", "timestamp", "duration", "dyn"),
        *("hasValue", "value", "orValue", "or"),
    }
