"""JSONPath (RFC 9535), with its work bounded as plan/effort.py says."""

from typing import Any

import jsonpath_rfc9535 as library
from iregexp_check import check as is_iregexp
from jsonpath_rfc9535.filter_expressions import FilterContext, FilterExpression
from jsonpath_rfc9535.function_extensions import ExpressionType, FilterFunction
from jsonpath_rfc9535.function_extensions._pattern import map_re
from jsonpath_rfc9535.selectors import FilterSelector

from gauntlet.plan import effort, patterns
from gauntlet.plan.jsonvalue import brief


class JsonPath:
    def __init__(self, text: str) -> None:
        """Raises ValueError."""
        self._text = text
        try:
            self._query = _ENVIRONMENT.compile(text)
        except (library.JSONPathError, RecursionError) as error:
            raise ValueError(f"{brief(text)} is not JSONPath: {error}. An example is $.items[0].id.") from None
        self.is_singular = self._query.singular_query()

    def find(self, body: Any) -> list[Any]:
        """Raises Undecidable."""
        values = []
        try:
            for node in self._query.finditer(body):
                effort.check()
                values.append(node.value)
        except library.JSONPathError as error:
            raise patterns.Undecidable(f"{brief(self._text)} cannot be evaluated: {error}") from None
        return values


class _Filter(FilterExpression):
    def evaluate(self, context: FilterContext) -> bool:
        effort.check()
        return super().evaluate(context)


class _Parser(library.Parser):
    def parse_filter_selector(self, stream: Any) -> FilterSelector:
        selector = super().parse_filter_selector(stream)
        selector.expression = _Filter(selector.expression.token, selector.expression.expression)
        return selector


class _TimedSearch(FilterFunction):
    """The library's `match` and `search` have no time limit."""

    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]  # noqa: RUF012
    return_type = ExpressionType.LOGICAL

    def __init__(self, form: str) -> None:
        self._form = form

    def __call__(self, text: object, pattern: object) -> bool:
        if not isinstance(text, str) or not isinstance(pattern, str) or not is_iregexp(pattern):
            return False
        return patterns.search(self._form.format(map_re(pattern)), text) is not None


class _Environment(library.JSONPathEnvironment):
    parser_class = _Parser

    def setup_function_extensions(self) -> None:
        super().setup_function_extensions()
        self.function_extensions |= {"match": _TimedSearch(r"\A(?:{})\Z"), "search": _TimedSearch("{}")}


_ENVIRONMENT = _Environment()
