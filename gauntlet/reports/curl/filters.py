"""Selectors as jq filters. Each takes the answer's body, and gives every match."""

import json
import re
from typing import Any

_THEN_A_REGEX = re.compile(r" ?\| *regex:")
_CHILDREN = "(iterables | .[])"


class Untranslatable(Exception):
    """jq cannot be asked the same."""


def jq_selector(selector: str | None, tells_null_from_absent: bool = False) -> str:
    if not selector or selector == "$":
        return "."
    kind, colon, rest = selector.partition(":")
    if colon and kind == "regex":
        return f"$text | first_match({jq_pattern(rest)})"
    if len(parts := _THEN_A_REGEX.split(selector, maxsplit=1)) == 2:
        return f"{jq_selector(parts[0].strip())} | values | tostring | first_match({jq_pattern(parts[1])})"
    if colon and kind == "header":
        return f'[fields({json.dumps(rest.strip().lower())})] | select(length > 0) | join(", ")'
    if colon and kind == "cookie":
        start = json.dumps(f"{rest.strip()}=")
        return f'[fields("set-cookie") | split(";")[0] | select(startswith({start})) | ltrimstr({start})][-1] | values'
    if selector.startswith("$"):
        return _json_path(selector)
    keys = re.sub(r"\[(-?[0-9]+)\]", r".\1", selector).removeprefix(".").split(".")
    return " | ".join(_dotted(key, tells_null_from_absent) for key in keys)


def jq_pattern(pattern: str) -> str:
    """jq spells a named group and the text's end differently."""
    spellings = {"(?P<": "(?<", r"\Z": r"\z"}
    if "(?P=" in pattern:
        raise Untranslatable
    return json.dumps(re.sub(r"\\.|\(\?P<", lambda found: spellings.get(found[0], found[0]), pattern))


def _dotted(key: str, tells_null_from_absent: bool) -> str:
    if re.fullmatch(r"-?[0-9]{1,9}", key):
        return f"({_item(int(key))}, {_member(key)})"
    return f".{key}" if key.isascii() and key.isidentifier() and not tells_null_from_absent else _member(key)


def _member(key: str) -> str:
    return f"(objects | select(has({json.dumps(key)}))[{json.dumps(key)}])"


def _item(index: int) -> str:
    return f"(arrays | select(length > {max(index, -index - 1)})[{index}])"


def _json_path(text: str) -> str:
    import jsonpath_rfc9535  # slow to import

    return _query(jsonpath_rfc9535.compile(text))


def _query(query: Any) -> str:
    from jsonpath_rfc9535.segments import JSONPathRecursiveDescentSegment

    stages = []
    for segment in query.segments:
        chosen = ", ".join(map(_choice, segment.selectors))
        stages.append(f".. | {chosen}" if isinstance(segment, JSONPathRecursiveDescentSegment) else chosen)
    return " | ".join(stages) or "."


def _choice(selector: Any) -> str:
    from jsonpath_rfc9535 import selectors

    match selector:
        case selectors.NameSelector():
            return _member(selector.name)
        case selectors.IndexSelector():
            return _item(selector.index)
        case selectors.WildcardSelector():
            return _CHILDREN
        case selectors.SliceSelector() if selector.slice.step in (None, 1):
            return f"(arrays | .[{selector.slice.start or 0}:{json.dumps(selector.slice.stop)}][])"
        case selectors.FilterSelector():
            return f"({_CHILDREN} | select({_test(selector.expression)}))"
    raise Untranslatable


def _test(expression: Any) -> str:
    from jsonpath_rfc9535 import filter_expressions as kinds

    match expression:
        case kinds.FilterExpression():
            return _test(expression.expression)
        case kinds.PrefixExpression():
            return f"({_test(expression.right)} | not)"
        case kinds.LogicalExpression():
            operator = "and" if expression.operator == "&&" else "or"
            return f"({_test(expression.left)} {operator} {_test(expression.right)})"
        case kinds.ComparisonExpression():
            left, right = _matches(expression.left), _matches(expression.right)
            # jq would order values of different types, and JSONPath does not.
            alike = "" if expression.operator in ("==", "!=") else f" and ({left}[0] | type) == ({right}[0] | type)"
            return f"({left} {expression.operator} {right}{alike})"
    return f"({_matches(expression)} != [])"


def _matches(expression: Any) -> str:
    from jsonpath_rfc9535 import filter_expressions as kinds

    match expression:
        case kinds.FilterExpressionLiteral():
            return json.dumps([expression.value])
        case kinds.RelativeFilterQuery():
            return f"[{_query(expression.query)}]"
        case kinds.RootFilterQuery():
            return f"[$text | fromjson | {_query(expression.query)}]"
    raise Untranslatable
