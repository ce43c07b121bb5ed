"""Ties a finding to its own assertions, since several findings may cite one execution."""

import time
from functools import cached_property

from gauntlet.engine.conclusion import Secrets, assertions_on_stored_trace
from gauntlet.engine.digest import route_of
from gauntlet.engine.judging import judge_until
from gauntlet.engine.result import AssertionResult, Result
from gauntlet.errors import InputError
from gauntlet.judge.judgement import Judgement
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import did_you_mean
from gauntlet.plan.program import Program, calls_of
from gauntlet.plan.steps import Written
from gauntlet.runs.records import Finding, RecordedFinding
from gauntlet.store.project import Project
from gauntlet.trace.model import Trace

MIXED_UP = (
    "shares its execution with another finding, and several assertions broke there, so it is not known which are its "
    "own. Record it again, with their names in `broke`."
)


def is_mixed_up(project: Project, recorded: RecordedFinding, findings: list[RecordedFinding]) -> bool:
    finding = recorded.finding
    others = (each.finding for each in findings if each.finding.issue != finding.issue)
    if finding.execution_id is None or all(each.execution_id != finding.execution_id for each in others):
        return False
    own = OwnAssertions(project, finding)
    return not own.are_told_apart and len(own.of_the_plan) > 1


class OwnAssertions:
    """They are those that it names in `broke`, and those that it adds and that break. Failing that, all that broke."""

    def __init__(self, project: Project, finding: Finding, what: str = "The finding") -> None:
        """Raises InputError."""
        if finding.execution_id is None:
            raise InputError("The finding cites no execution, so it has no plan.")
        self._project, self._finding, self._id, self._what = project, finding, finding.execution_id, what
        self._plan = project.executions.plan(self._id)
        self._result = Result.model_validate(project.executions.result(self._id))
        names = [each.name for each in self._result.assertions]
        for wanted in finding.broke:
            if wanted not in (*names, *range(len(names))):
                mend = f"Give its name, or its place from 0. {did_you_mean(str(wanted), names)}"
                raise InputError(f"{what}.broke has {brief(wanted)}, which is no assertion of that plan. {mend}")
        self._named = [index for index, name in enumerate(names) if index in finding.broke or name in finding.broke]

    @cached_property
    def _trace(self) -> Trace:
        return self._project.executions.trace(self._id)

    @cached_property
    def judged(self) -> tuple[Program, Judgement]:
        """Judges the added assertions on the stored trace. Raises InputError."""
        config = self._project.config()
        program = compile_plan(self._plan | {"assertions": self._finding.assertions}, config, what=self._what)
        return program, judge_until(program, self._trace, time.monotonic() + config.limits.max_seconds, redacted=True)

    @cached_property
    def _added_hits(self) -> int:
        try:
            return self.judged[1].rounds.count("violated") if self._finding.assertions else 0
        except InputError:
            return 0  # The config no longer has what the plan needs.

    @property
    def are_told_apart(self) -> bool:
        return bool(self._named or self._added_hits)

    @property
    def of_the_plan(self) -> list[int]:
        """Gives the places of those of the plan's own that broke."""
        broken = (index for index, each in enumerate(self._result.assertions) if each.verdict == "violated")
        return [index for index in broken if index in self._named or not self.are_told_apart]

    @property
    def hits(self) -> int:
        if not self.are_told_apart:
            return self._result.rounds.violated
        return max([self._added_hits, *(self._result.assertions[index].rounds_violated for index in self._named)])

    @property
    def plan(self) -> Written:
        """Gives the plan with its templates, and without the assertions that broke for another finding's sake."""
        ruled, own = (
            enumerate(zip(self._plan.get("assertions", []), self._result.assertions, strict=True)),
            self.of_the_plan,
        )
        kept = [written for index, (written, each) in ruled if each.verdict != "violated" or index in own]
        return self._plan | {"assertions": kept + self._finding.assertions}

    def broken(self) -> list[AssertionResult]:
        own = [self._result.assertions[index] for index in self.of_the_plan]
        if not self._added_hits:
            return own
        (program, judgement), config = self.judged, self._project.config()
        headers = {pair for each in config.headers.values() for pair in each.items()}
        secrets = Secrets(self._project.executions.fingerprint_key(), headers, list(config.credentials), {})
        added = assertions_on_stored_trace(program, self._trace, judgement, secrets)
        # One that the shards tallied is the plan's own over again, and its example has been through redaction.
        tallied = {signature for record in self._trace.rounds for load in record.loads for signature in load.tallies}
        whole = compile_plan(self._plan, config).claims if tallied else ()
        first = {claim.signature: each for claim, each in zip(whole, self._result.assertions, strict=False)}
        shown = (first.get(claim.signature, each) for claim, each in zip(program.claims, added, strict=True))
        return own + [each for each in shown if each.verdict == "violated" and each not in own]

    def route(self) -> str | None:
        """Gives the route to blame: the one that was judged, or for a user's read of the state the write before it."""
        try:
            program = compile_plan(self.plan, self._project.config())
        except InputError:
            return None
        if (first := next(iter(self.broken()), None)) is None or (first.cause == "race" and len(program.races) == 1):
            return None
        places = [place for claim in program.claims if claim.name == first.name for place in claim.places.values()]
        calls = {call.place: call for call, _ in calls_of(program.stages)}
        records = [self._trace.setup, *(each for each in self._trace.rounds if each.number == first.detail.round)]
        sent = [each for record in records for each in record.exchanges if each.phase != "cleanup"]
        judged = [index for index, each in enumerate(sent) if any(one.covers(calls[each.place]) for one in places)]
        if not judged:
            return None
        blamed = last = sent[judged[-1]]
        writes = [each for each in sent[: judged[-1] + 1] if each.method != "GET" and each.result[:1] in "23"]
        if last.method == "GET" and first.kind != "status_code" and any(each.user == last.user for each in writes):
            blamed = writes[-1]
        return route_of(blamed.method, blamed.path, calls[blamed.place].request.path)
