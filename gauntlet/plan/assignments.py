"""One variable of a `let` step."""

import json
from typing import Any

from gauntlet.plan.cel import CelExpression, compile_expression
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.templates import Scope, Unrenderable, compile_value, names_in


class Assignment:
    def __init__(self, name: str, written: Any) -> None:
        """Raises ValueError."""
        self.name, self._written = name, written
        self.expression = expression_in(written)
        self._template = compile_value(None if self.expression else written)
        self.reads = self.expression.variables if self.expression else tuple(dict.fromkeys(names_in(written)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Assignment, (self.name, self._written)

    def value(self, scope: Scope, now: float) -> Any:
        """None if a variable that it needs has no value. Raises Undecidable."""
        if self.expression is None:
            try:
                return self._template(scope)
            except Unrenderable:
                return None
        known = {name: scope[name] for name in self.reads if name in scope}
        try:
            return _as_json(self.expression.value({}, known, now))
        except Undecidable:
            if len(known) < len(self.reads):
                return None
            raise


def expression_in(written: Any) -> CelExpression | None:
    """Raises ValueError."""
    is_one = isinstance(written, dict) and written.keys() == {"expr"}
    return compile_expression(as_text(written["expr"])) if is_one else None


def _as_json(value: Any) -> Any:
    try:
        return value if type(value) is str else json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        raise Undecidable("its value is not JSON. Convert it with string() or base64()") from None
