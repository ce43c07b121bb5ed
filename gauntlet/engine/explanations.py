"""Has each broken assertion of a redacted result explained by its check."""

import contextlib

from gauntlet.drone.offload import Moment, Overdue
from gauntlet.engine.result import AssertionResult
from gauntlet.judge.checks import check_for
from gauntlet.judge.checks.base import Breach
from gauntlet.judge.evidence import Case
from gauntlet.judge.explaining.excerpts import Seen
from gauntlet.judge.judgement import Judgement
from gauntlet.plan import effort
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.templates import Unrenderable
from gauntlet.trace.redaction import Redactor

# For all assertions together. One that gets no explanation still has its expected and its actual value.
_MOST_SECONDS = 1.0


def add_explanations(assertions: list[AssertionResult], judgement: Judgement, case: Case, redactor: Redactor) -> None:
    with contextlib.suppress(Overdue), effort.within(Moment(_MOST_SECONDS)):
        for judged, shown in zip(judgement.checks, assertions, strict=True):
            if judged.verdict != "violated" or judged.round is None:
                continue
            ruling, detail = judged.ruling, shown.detail
            expected, actual = Seen(ruling.expected, detail.expected), Seen(ruling.actual, detail.actual)
            breach = Breach(expected, actual, detail.reason, case.rounds[judged.round].ended_at, redactor.value)
            with contextlib.suppress(Undecidable, Unrenderable, RecursionError):
                detail.explanation = check_for(judged.claim, case.program).explain(breach)
