"""Judges a stored trace by assertions that were added later. What was redacted can decide nothing."""

from dataclasses import dataclass, fields, replace
from typing import Any

from gauntlet.judge.judgement import Judgement, judge
from gauntlet.plan.expressions import Expression
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.matchers import Matcher
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Check, Program
from gauntlet.plan.selectors import MISSING, Selector
from gauntlet.trace.model import Trace
from gauntlet.trace.redaction import FINGERPRINT

_REDACTED = "it needs a value that was redacted. Put the assertion in the plan and execute it again"


def judge_again(program: Program, trace: Trace) -> Judgement:
    return judge(replace(program, checks=tuple(map(_cautious, program.checks))), trace)


def _cautious(check: Check) -> Check:
    if check.expression:
        parts = {field.name: getattr(check.expression, field.name) for field in fields(Expression)}
        return replace(check, expression=_CautiousExpression(**parts))
    where = check.where
    where = replace(where, selector=_selector(where.selector, where.expected), expected=_matcher(where.expected))
    # `distinct` has no matcher, and can use fingerprints: they are equal where the secrets were.
    return replace(
        check, selector=_selector(check.selector, check.expected), expected=_matcher(check.expected), where=where
    )


def _selector(selector: Selector | None, matcher: Matcher | None) -> Selector | None:
    if selector is None or matcher is None or matcher.only_presence:
        return selector
    return lambda response: _unredacted(selector(response))


def _matcher(matcher: Matcher | None) -> Matcher | None:
    return matcher and replace(matcher, shown=lambda scope: _unredacted(matcher.shown(scope)))


def _unredacted(value: Any) -> Any:
    if value is not MISSING and FINGERPRINT.search(canonical(value)):
        raise Undecidable(_REDACTED)
    return value


@dataclass(frozen=True, slots=True)
class _CautiousExpression(Expression):
    def evaluate(self, steps: dict[str, Any], variables: dict[str, Any]) -> bool:
        pending: list[tuple[str, Any]] = [*steps.items(), *variables.items()]
        while pending:
            key, value = pending.pop()
            if isinstance(value, dict):
                pending += value.items()
            elif isinstance(value, list):
                pending += [(key, item) for item in value]
            elif key in self.text:
                _unredacted(value)
        return Expression.evaluate(self, steps, variables)
