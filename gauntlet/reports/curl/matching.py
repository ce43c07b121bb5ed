"""Matchers for a script: patterns for a status, and a jq filter for a value."""

import json
from typing import Any

from gauntlet.plan.matchers import compile_status_matcher
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.reports.curl.filters import Untranslatable, jq_pattern, jq_selector

_OF_EACH_MATCH = {"in", "min", "max", "matches"}


def status_patterns(written: Any, constants: dict[str, Any]) -> str:
    """As in `2xx 404`."""
    matcher, scope = compile_status_matcher(written), Scope(constants)
    try:
        fitting = [str(status) for status in range(100, 600) if matcher.holds(status, scope)]
    except Unrenderable:
        raise Untranslatable from None

    def widest(status: str) -> str:
        whole = (n for n in (1, 2) if sum(each[:n] == status[:n] for each in fitting) == 10 ** (3 - n))
        return status[: next(whole, 3)].ljust(3, "x")

    return " ".join(dict.fromkeys(map(widest, fitting)))


def jq_test(selector: str | None, wanted: Any) -> str:
    """Whether the answer has what is wanted there."""
    text = selector or ""
    is_untyped = text.startswith(("header:", "cookie:")) or "regex:" in text
    may_be_several = text.startswith("$") and any(sign in text for sign in ("*", "?", "..", ":", ","))
    if may_be_several and isinstance(wanted, dict) and wanted.keys() - _OF_EACH_MATCH - {"exists"}:
        raise Untranslatable
    return f"[({jq_selector(selector, tells_null_from_absent=True)})?] | {_of_matches(wanted, is_untyped)}"


def _of_matches(wanted: Any, is_untyped: bool) -> str:
    operators = wanted if isinstance(wanted, dict) else {"in" if isinstance(wanted, list) else "equals": wanted}
    tests = []
    for operator, operand in operators.items():
        if operator == "exists":
            tests.append(f"(length > 0) == {json.dumps(operand)}")
        elif operator == "not":
            tests.append(f"({_of_matches(operand, is_untyped)} | not)")
        else:
            tests.append(f"length > 0 and all({_of_one(operator, operand, is_untyped)})")
    return " and ".join(tests)


def _of_one(operator: str, operand: Any, is_untyped: bool) -> str:
    literal = json.dumps(operand)
    match operator, operand:
        case "equals", _:
            return f". == ({literal} | tostring)" if is_untyped else f". == {literal}"
        case "in", list():
            return " or ".join(_of_one("equals", each, is_untyped) for each in operand)
        case "min" | "max", _:
            return f"tonumber {'>=' if operator == 'min' else '<='} ({literal} | tonumber)"
        case "matches", str():
            return f"tostring | test({jq_pattern(operand)})"
        case "length", _:
            return f"[(strings, iterables) | length] | {_of_matches(operand, False)}"
        case "contains", dict() if not any(isinstance(each, dict | list) for each in operand.values()):
            return f'type == "object" and . + {literal} == .'
        case "contains", str() | int() | float():
            sought = f"any(.. | (strings, (objects | keys[])); contains({literal} | tostring))"
            return f'if type == "array" then any(. == {literal}) else {sought} end'
    raise Untranslatable
