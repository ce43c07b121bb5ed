"""What a page shows of one execution."""

import shlex
from dataclasses import dataclass
from typing import Any

from gauntlet.engine.result import Result
from gauntlet.engine.summary import mention
from gauntlet.reports.curl import curl_script
from gauntlet.reports.html.comparison import Comparison, compare
from gauntlet.reports.html.loads import RoundLoad, loads_of
from gauntlet.reports.html.racers import Racers, races_of
from gauntlet.reports.html.timeline import Timeline, timeline_of
from gauntlet.reports.html.transcript import Transcript, transcripts_of
from gauntlet.reports.plan_files import detached, plan_file
from gauntlet.store.project import Project
from gauntlet.trace.model import Exchange

_MOST_EXCHANGES = 40
_MOST_OF_A_LOAD = 6
_LONGEST_SCRIPT = 50_000


@dataclass(slots=True)
class Exhibit:
    result: Result
    origin: str
    # The flags that aim a command at the same service.
    urls: list[str]
    hits: int
    races: list[list[Racers]]
    exchanges: list[Transcript]
    left_out: int
    timeline: Timeline | None
    comparison: Comparison | None
    # By the stress block's step index.
    loads: dict[int, RoundLoad]
    plan: str
    command: str
    curl: str | None
    replay: str | None = None

    @property
    def summary(self) -> str:
        """Without the account of a broken assertion, which the page gives right below it."""
        summary = self.result.summary
        for each in self.result.assertions:
            if each.verdict == "violated":
                summary = summary.replace(mention(each), f"“{each.name}” broke")
        account = self.result.forced.account if self.result.forced else None
        return summary.replace(f" {account.diagnosis.mend}", "") if account and account.diagnosis else summary


@dataclass(frozen=True, slots=True)
class Entry:
    kind: str
    title: str
    state: str
    note: str | None
    exhibit: Exhibit | None


def exhibit_of(project: Project, execution_id: str, plan: dict[str, Any] | None = None) -> Exhibit:
    result = Result.model_validate(project.executions.result(execution_id))
    trace = project.executions.trace(execution_id)
    witness = next((each for each in trace.rounds if each.number == result.witness_round), trace.setup)
    if not witness.exchanges and trace.asides:
        witness = trace.asides[-1]  # the login that failed
    shown = _sample(witness.exchanges, {block.step_index for block in result.stress})
    script = curl_script(plan or project.executions.plan(execution_id), trace, result, project.config())
    urls = [word for origin in (trace.origin, *trace.replicas) for word in ("--url", origin)]
    database = ["--database", "DATABASE_URL"] if result.forced else []
    written, _ = detached(plan or project.executions.plan(execution_id))
    loads = loads_of(result.stress, witness)
    return Exhibit(
        result,
        trace.origin,
        urls,
        hits=result.rounds.violated,
        races=races_of(result, witness),
        exchanges=transcripts_of(shown),
        left_out=len(witness.exchanges) - len(shown),
        timeline=timeline_of(witness, shown, loads.values()),
        comparison=compare(result, witness, trace.controls),
        loads=loads,
        plan=plan_file(written, project.config(), result.plan_name),
        command=shlex.join(["gauntlet", "run", "plan.yaml", *urls, *database]),
        curl=script if len(script) <= _LONGEST_SCRIPT else None,
    )


def _sample(exchanges: list[Exchange], loads: set[int]) -> list[Exchange]:
    """Thins the widest steps, so that the reads after a race stay. Of a very long round, it keeps both ends."""
    steps: dict[tuple[bool, int, int], list[Exchange]] = {}
    for each in exchanges:
        steps.setdefault(each.order[:3], []).append(each)
    share = _MOST_EXCHANGES if len(exchanges) <= _MOST_EXCHANGES else max(2, _MOST_EXCHANGES // len(steps))
    kept: list[Exchange] = []
    for (_, _, index), step in steps.items():
        kept += _most_telling_first(step)[: _MOST_OF_A_LOAD if index in loads else share]
    kept.sort(key=lambda each: each.sent_ns)
    del kept[_MOST_EXCHANGES:-_MOST_EXCHANGES]
    return kept


def _most_telling_first(step: list[Exchange]) -> list[Exchange]:
    """One of each answer, then one of each request of the plan, then the rest as they were sent."""
    step = sorted(step, key=lambda each: each.sent_ns)
    answers = {each.result: each for each in reversed(step)}
    requests = {(each.place, each.result): each for each in reversed(step)}
    return sorted(
        step, key=lambda each: (answers[each.result] is not each, requests[each.place, each.result] is not each)
    )
