"""A percentile of the durations is within a bound.

It is taken over all rounds, since that of one round's single request would be a maximum. It needs no tally: ordinary
rounds and stress shards both give a histogram, and those add up.
"""

import sys

from gauntlet.judge.checks.base import Check, Opinion
from gauntlet.judge.evidence import Case, Evidence
from gauntlet.judge.verdicts import Ruling, undecided
from gauntlet.plan.assertions import Latency
from gauntlet.plan.matchers import compile_number_matcher, numbers_in
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.trace.load import Counts, percentile_ms, total_of


class LatencyCheck(Check[Latency]):
    judges_time = True

    def prepare(self) -> None:
        self._bound = compile_number_matcher(self.assertion.expected)
        (self._place,) = self.claim.places.values()

    def judge(self, case: Case) -> Opinion:
        sent = [evidence for evidence in case.rounds if evidence.counts(self._place).requests]
        sources = sent[:1] if self._place.phase == "setup" else sent
        try:
            ruling = self._rule(total_of(evidence.counts(self._place) for evidence in sources), sent)
        except (Undecidable, Unrenderable) as doubt:
            ruling = undecided(doubt)
        return Opinion([self._in_round(ruling, evidence) for evidence in case.rounds])

    def _rule(self, total: Counts, sent: list[Evidence]) -> Ruling:
        percentile = self.assertion.percentile
        if (actual := percentile_ms(total.latencies, percentile)) is None:
            return undecided("no request of the step got a response")
        scope = sent[0].variables.at_the_end() if self._bound.templated else Scope()
        expected, timeouts = self._bound.shown(scope), total.errors["timeout"] + total.streaming
        # A request that timed out took at least that long, so the true percentile may be any that is higher.
        higher = [each for each in (*numbers_in(expected), sys.float_info.max) if timeouts and each > actual]
        if not any(self._bound.test(each, scope) for each in (actual, *higher)):
            share = f"p{percentile:g} in ms, of {total.latencies.total():,} requests"
            return Ruling(
                "violated", expected, actual, f"{share}, of which {timeouts:,} timed out" if timeouts else share
            )
        if unfinished := total.errors.total() + total.streaming:
            return undecided(f"{unfinished:,} requests got no whole response")
        return Ruling("held", expected, actual)

    def _in_round(self, ruling: Ruling, evidence: Evidence) -> Ruling:
        halt = evidence.round.halt
        if halt is None or self._place.phase == "setup" or self._place.step_index < halt.step_index:
            return ruling
        took_part = evidence.counts(self._place).latencies
        return ruling if ruling.verdict == "violated" and took_part else undecided(halt.message)
