"""What a page shows of one execution."""

import contextlib
from dataclasses import dataclass
from typing import Any

from gauntlet.engine.result import Result
from gauntlet.engine.summary import HitRate, hit_rate, summary_beside_the_evidence
from gauntlet.errors import InputError
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.model import Plan
from gauntlet.reports.curl import curl_script
from gauntlet.reports.html.commands import Aiming, aiming_of
from gauntlet.reports.html.comparison import ComparisonTable, compare
from gauntlet.reports.html.culprits import culprits_of
from gauntlet.reports.html.loads import RoundLoad, loads_of
from gauntlet.reports.html.racers import Racers, races_of
from gauntlet.reports.html.timeline import Timeline, timeline_of
from gauntlet.reports.html.transcript import Transcript, transcripts_of
from gauntlet.reports.plan_files import detached, plan_file
from gauntlet.reports.scan_plans import label_of, signed
from gauntlet.scanner.result import ScanFinding, ScanPlan
from gauntlet.store.project import Project
from gauntlet.trace.model import Exchange

_MOST_EXCHANGES = 40
_MOST_OF_A_LOAD = 6
_LONGEST_SCRIPT = 50_000


@dataclass(slots=True)
class Exhibit:
    result: Result
    summary: str
    aiming: Aiming
    rate: HitRate
    races: list[list[Racers]]
    exchanges: list[Transcript]
    left_out: int
    timeline: Timeline | None
    comparison: ComparisonTable | None
    # By the stress block's step index.
    loads: dict[int, RoundLoad]
    # The answers under load that broke an assertion, each with its name.
    culprits: list[tuple[str, Transcript]]
    plan: str
    curl: str | None
    replay: str | None = None

    @property
    def broken_orders(self) -> list[str]:
        blocks = (self.result.interleaving, self.result.forced)
        return [order for block in blocks if block for order in block.broken_orders]


@dataclass(frozen=True, slots=True)
class Entry:
    kind: str
    title: str
    state: str
    note: str | None
    exhibit: Exhibit | None


def exhibit_of(project: Project, execution_id: str, plan: dict[str, Any] | None = None, label: str = "") -> Exhibit:
    """`plan` stands in for the execution's own, and `label` is the name of its file."""
    own = project.executions.plan(execution_id)
    whole = Result.model_validate(project.executions.result(execution_id))
    result = _for_the_plan(whole, own, plan or own)
    trace = project.executions.trace(execution_id)
    witness = next((each for each in trace.rounds if each.number == result.witness_round), trace.setup)
    if not witness.exchanges and trace.asides:
        witness = trace.asides[-1]  # the login that failed
    shown = _sample(witness.exchanges, {block.step_index for block in result.stress})
    config = project.config()
    script, loads = curl_script(plan or own, trace, result, config), loads_of(result.stress, witness)
    culprits: list[tuple[str, Exchange]] = []
    with contextlib.suppress(InputError):  # The config may no longer have what the plan needs.
        culprits += culprits_of(compile_plan(plan or own, config), trace, result) if result.stress else ()
    return Exhibit(
        result,
        summary_beside_the_evidence(result) if result is whole else result.summary,
        aiming_of(result, trace, Plan.model_validate(own), config),
        hit_rate(result),
        races=races_of(result, witness),
        exchanges=transcripts_of(shown),
        left_out=len(witness.exchanges) - len(shown),
        timeline=timeline_of(witness, shown, loads.values()),
        comparison=compare(result, witness, trace.controls),
        loads=loads,
        culprits=[(name, transcripts_of([exchange])[0]) for name, exchange in culprits],
        plan=plan_file(detached(plan or own)[0], config, label or result.plan_name),
        curl=script if len(script) <= _LONGEST_SCRIPT else None,
    )


def _for_the_plan(result: Result, own: dict[str, Any], plan: dict[str, Any]) -> Result:
    """Leaves out the assertions that a finding's plan lacks, since they are another finding's."""
    pairs = list(zip(own.get("assertions", []), result.assertions, strict=True))
    others = [ruled for written, ruled in pairs if written not in plan.get("assertions", [])]
    if not others:
        return result
    summary = "Other assertions of this execution broke too, and belong to another finding."
    kept = [ruled for _, ruled in pairs if ruled not in others]
    return result.model_copy(update={"assertions": kept, "summary": summary})


def exhibit_of_a_scan(project: Project, finding: ScanFinding, plan: ScanPlan) -> Exhibit | None:
    """An execution that could not be stored must not cost the whole page."""
    try:
        written = plan.adapted(project.executions.plan(plan.execution_id))
        exhibit = exhibit_of(project, plan.execution_id, written, label_of(finding, plan))
    except InputError:
        return None
    exhibit.plan = signed(exhibit.plan)
    return exhibit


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
