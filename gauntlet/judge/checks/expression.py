"""A CEL expression over the round's steps and variables is true."""

import contextlib
from typing import Any

from gauntlet.judge.checks.base import LONGEST_NAME, Breach
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.explaining.expressions import explain_expression
from gauntlet.judge.explaining.sides import Sides
from gauntlet.judge.observation import GARBLED, REDACTED, Observation
from gauntlet.judge.verdicts import Ruling
from gauntlet.plan import assertions
from gauntlet.plan.cel import Counted, Steps, StepValue, Unknown, compile_expression
from gauntlet.plan.cel.blame import Evaluator
from gauntlet.plan.cel.limits import interruptible
from gauntlet.plan.cel.parsing import parse
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Place
from gauntlet.trace.load import Tally
from gauntlet.trace.redaction import FINGERPRINT
from gauntlet.trace.view import part_of


class ExpressionCheck(TalliedCheck[assertions.Expression]):
    judges_each = False
    observes_in_shards = False

    def prepare(self) -> None:
        self._expression = compile_expression(self.assertion.expr)

    def reads_statuses_only(self, place: Place) -> bool:
        block = self.program.stress_at(place)
        names = [name for name, each in self.claim.places.items() if each.step_index == place.step_index]
        return block is not None and all(map(self._expression.only_counts, names))

    def reads_content(self, place: Place, answers: list[Observation], evidence: Evidence) -> bool:
        views = [(answer, _step(answer)) for answer in answers]
        with contextlib.suppress(Undecidable):
            self._expression.evaluate(self._steps(views), self._variables(evidence), evidence.ended_at)
        return any(place.covers(each.call) and view.parts_read().keys() & {"body", "headers"} for each, view in views)

    def named_statuses(self, evidence: Evidence) -> set[int]:
        return set(self._expression.integers)

    def observe(self, tally: Tally, answer: Observation) -> bool:
        """An answer comes twice if the expression names both a lane and its race."""
        call, exchange = answer.call, answer.exchange
        strand = exchange.strand if exchange else -1
        tally.kept[call.phase, call.step_index, call.lane, strand, call.lane_step, answer.response.status] = answer
        return False

    def merge(self, tally: Tally, other: Tally) -> None:
        tally.add(other)
        tally.kept |= other.kept

    def rule(self, tally: Tally, evidence: Evidence) -> Ruling:
        if tally.doubt:
            raise Undecidable
        expression, answers = self._expression, [tally.kept[key] for key in sorted(tally.kept)]
        for name in expression.variables:
            if doubt := evidence.variables.doubt_about(name):
                raise Undecidable(doubt)
        variables = self._variables(evidence)
        known = _without_secrets(variables) if evidence.case.redacted else variables
        views = [(answer, _step(answer)) for answer in answers]
        if not expression.evaluate(self._steps(views), known, evidence.ended_at):
            shown: dict[str, Any] = {"steps": self._shown(views)}
            return Ruling("violated", expression.text, shown | ({"vars": variables} if variables else {}))
        if any("body" in view.parts_read() and _is_garbled_text(answer) for answer, view in views):
            # What is also true of empty bodies is about absence.
            blanked = [(answer, _step(answer, blank=_is_garbled_text(answer))) for answer in answers]
            if expression.evaluate(self._steps(blanked), known, evidence.ended_at):
                raise Undecidable(GARBLED)
        return Ruling("held", expression.text, True)

    def explain(self, breach: Breach) -> str | None:
        try:
            tree, public_tree = parse(breach.expected.raw), parse(breach.expected.public)
            compile_expression(breach.expected.public)
        except ValueError:
            return None  # a fingerprint stands where CEL takes none
        # A stored trace has fingerprints even as it comes, and they decide nothing.
        data = Evaluator(_roots(_without_secrets(breach.actual.raw)), breach.ended_at)
        public_data = Evaluator(_roots(breach.actual.public), breach.ended_at)
        is_its_name = self.claim.name == self._expression.text and len(self.claim.name) <= LONGEST_NAME
        with interruptible():
            sides = Sides(tree, data, public_tree, public_data, breach.redact)
            return explain_expression(tree, sides, with_the_whole=not is_its_name)

    @classmethod
    def describe(cls, held: bool, expected: Any, actual: Any, reason: str | None) -> str:
        return "it is true" if held else f"{brief(expected, 160)} is false for {brief(actual, 240)}"

    def _variables(self, evidence: Evidence) -> dict[str, Any]:
        scope = evidence.variables.at_the_end() if self._expression.variables else {}
        return {name: scope[name] for name in self._expression.variables if name in scope}

    def _steps(self, views: list[tuple[Observation, StepValue]]) -> Steps:
        steps: Steps = {}
        for name, place in self.claim.places.items():
            own = [(view, answer.times) for answer, view in views if place.covers(answer.call)]
            if own and self.reads_statuses_only(place):
                steps[name] = Counted(own)
            elif own:
                steps[name] = [view for view, _ in own] if place.many else own[0][0]
        return steps

    def _shown(self, views: list[tuple[Observation, StepValue]]) -> dict[str, Any]:
        """Each answer's status, and the other parts that the expression read."""
        shown: dict[str, Any] = {}
        for name, place in self.claim.places.items():
            counted = self.reads_statuses_only(place)
            own = [
                {part: _part(answer, part) for part in ("status", *view.parts_read())}
                | ({"times": answer.times} if counted else {})
                for answer, view in views
                if place.covers(answer.call)
            ]
            shown[name] = own if place.many else own[0] if own else "skipped"
        return shown


def _roots(shown: dict[str, Any]) -> dict[str, Any]:
    """`steps` and `vars` again, from a violation's actual value. It has all that the expression read."""
    steps: Steps = {}
    for name, own in shown.get("steps", {}).items():
        if isinstance(own, dict):
            steps[name] = StepValue.of(own)
        elif isinstance(own, list) and own:
            is_counted = all(type(each.get("times")) is int for each in own)
            steps[name] = (
                Counted((StepValue.of(each), each["times"]) for each in own)
                if is_counted
                else list(map(StepValue.of, own))
            )
    return {"steps": steps, "vars": shown.get("vars", {})}


def _is_garbled_text(answer: Observation) -> bool:
    return not answer.response.is_json and answer.response.garbled


def _step(answer: Observation, blank: bool = False) -> StepValue:
    def read(part: str) -> Any:
        value = "" if blank and part == "body" else _part(answer, part)
        return _without_secrets(value) if answer.redacted else value

    return StepValue(read)


def _part(answer: Observation, part: str) -> Any:
    if part == "user" and answer.times > 1 and answer.call.user_template:
        raise Undecidable("under load, the users of a template are not counted apart")
    return part_of(answer.response, answer.user, part)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return Unknown(REDACTED) if isinstance(value, str) and FINGERPRINT.search(value) else value
