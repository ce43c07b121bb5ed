"""Whether the plan can see what its racers do. If it cannot, agreeing with the controls proves nothing."""

from collections import Counter

from gauntlet.judge.serial.baseline import Baseline
from gauntlet.judge.serial.outcome import differing
from gauntlet.judge.serial.standard import Outcome
from gauntlet.plan.experiments import LOOK_PAUSES, Control
from gauntlet.plan.matchers import is_present
from gauntlet.plan.program import Schedule, Turn
from gauntlet.trace.model import Exchange

_NO_ROUTE = (404, 405)


def needs_a_blank(baseline: Baseline) -> bool:
    setting = baseline.setting
    has_writers = not all(race.only_reads for race in setting.races.values())
    return bool(setting.later) and has_writers and not setting.is_brief


def blind_spot(baseline: Baseline) -> str | None:
    """Raises Undecidable."""
    setting, controls = baseline.setting, [run for run in baseline.controls if run.racers]
    if not controls:
        return "no racer was sent in the serial controls. Mend the steps before the race"
    for path, selector in setting.observed.items():
        if not any(
            each.response and is_present(selector.or_missing(each.response)) for run in controls for each in run.racers
        ):
            return f"no racer's answer has {path}, so `observe` sees nothing. Check the path"
    if doubt := _unseen_rows(baseline):
        return doubt
    orders = _outcomes(baseline, frozenset())
    for name in setting.assertion.ordered:
        if not any(outcome.state and name in outcome.state.orders for outcome in orders):
            return f"no step after the race has a list at {name}, so `observe` sees nothing. Check the path"
    if all(run.record.halt and not run.first_answered_look for run in controls):
        halt = controls[0].record.halt
        return f"a step fails in every serial order: {halt and halt.message}"
    if sees_state(baseline) or _shows_contention(baseline):
        return None
    if refusal := _refusal_of_every_write(baseline):
        return (
            f"no racing write was served, even one at a time: {refusal.label} gets {refusal.result}. Mend the request, "
            "or add the steps that it needs before the race. If the refusal is right, read what it changes"
        )
    statuses = sorted({each.result for run in controls for each in run.later(run.first_answered_look).values()})
    masked = [
        name for name, how in baseline.normalisers.items() if how not in ("name", "change", "new rows", "own rows")
    ]
    noise = f" That is apart from {', '.join(masked[:3])}, which differs between serial runs." if masked else ""
    tables = sorted({name for run in controls for name in run.rows})
    rows = f", or a table that they change, such as {tables[0]}" if tables else ""
    return (
        f"the plan is blind: the steps after the race ({', '.join(statuses)}) see the same with the racers as without."
        f"{noise} Read what {setting.races[min(setting.races)].lanes[0].calls[-1].label} changes, as a user who may, "
        f"or `observe` the racers' own answers{rows}. If the work is done later, add a wait_ms"
    )


def sees_state(baseline: Baseline) -> bool:
    if not needs_a_blank(baseline):
        return True
    exchanges = (each for run in baseline.controls for each in run.later(run.first_answered_look).values())
    if all(baseline.setting.answer_to(each) != "served" for each in exchanges) and not baseline.standard.reader.tables:
        return False
    blanks = [outcome.state.fields for outcome in _outcomes(baseline, baseline.everyone) if outcome.state]
    # Racers that undo each other leave the state as it was, so one of them alone is tried too.
    groups = [baseline.group(frozenset()), baseline.group(baseline.all_but(_first_writer(baseline)))]
    seen = Counter(
        name
        for group in filter(None, groups if blanks else ())
        for outcome in group.outcomes
        if outcome.state
        for name in set.intersection(*(set(differing(outcome.state.fields, each)) for each in blanks)) - group.varying
    )
    # Once may be rare noise.
    return any(times > 1 for times in seen.values()) or _changes_an_order(baseline)


def refusals_have_effects(baseline: Baseline) -> bool:
    """Whether racers who are all refused still change what the plan sees, as wrong PINs do a count of tries."""
    whole = [run for run in baseline.controls if len(run.racers) == len(baseline.everyone)]
    answers = [racer.response for run in whole for racer in run.racers]
    if baseline.serves_a_racer or not all(one and one.status < 500 and one.status not in _NO_ROUTE for one in answers):
        return False
    if baseline.setting.later:
        return baseline.setting.is_brief or (needs_a_blank(baseline) and sees_state(baseline))
    return bool(whole) and all(run.rows for run in whole)


def _refusal_of_every_write(baseline: Baseline) -> Exchange | None:
    """A racing read is served all the same, so the rule for a race that serves nobody does not see this."""
    setting = baseline.setting
    racers = (each for run in baseline.controls for each in run.racers)
    writes = [each for each in racers if not setting.races[each.step_index].lanes[each.lane].only_reads]
    return writes[0] if writes and all(setting.answer_to(each) == "refused" for each in writes) else None


def _unseen_rows(baseline: Baseline) -> str | None:
    setting, changed = baseline.setting, {name for run in baseline.controls for name in run.rows}
    for name in setting.assertion.tables:
        if setting.tables is None:
            return f"`observe` has {name}, but no rows were read. Give the database with --database"
        if name not in changed:
            others = f" They change {', '.join(sorted(changed)[:5])}." if changed else ""
            return f"no racer changes {name}, so `observe` sees nothing.{others} Check the name"
    has_writers = not all(race.only_reads for race in setting.races.values())
    if setting.tables is None or setting.later or changed or not has_writers or _shows_contention(baseline):
        return None
    return "no racer changed a row, and no step reads what they did. Check the database's URL, or add such a read"


def probes(baseline: Baseline) -> list[Control]:
    """What to try before the plan is called blind: a longer look, and one racer alone."""
    first, alone = baseline.first_order(), baseline.first_order(baseline.all_but(_first_writer(baseline)))
    return [Control(first, looks=len(LOOK_PAUSES)), Control(alone), Control(alone)]


def _changes_an_order(baseline: Baseline) -> bool:
    """Whether some list's order is steady in the controls, and another with the racers than without."""
    orders: dict[str, set[tuple[Schedule, bytes]]] = {}
    for outcome in _outcomes(baseline, frozenset()) + _outcomes(baseline, baseline.everyone):
        for name, order in outcome.state.orders.items() if outcome.state else ():
            orders.setdefault(name, set()).add((outcome.schedule, order))
    first = baseline.first_order()
    steady = (by_schedule for seen in orders.values() if len(by_schedule := dict(seen)) == len(seen))
    return any(() in each and first in each and each[first] != each[()] for each in steady)


def _outcomes(baseline: Baseline, skipped: frozenset[Turn]) -> list[Outcome]:
    group = baseline.group(skipped)
    return group.outcomes if group else []


def _first_writer(baseline: Baseline) -> Turn:
    setting = baseline.setting
    writers = (racer for racer in setting.racers if not setting.races[racer.step_index].lanes[racer.lane].only_reads)
    return next(writers, setting.racers[0]).turns(frozenset())[0]


def _shows_contention(baseline: Baseline) -> bool:
    """Whether what a racer is told depends on who came before it, so that its own answer is evidence."""
    setting, seen = baseline.setting, dict[object, set[object]]()
    kinds = {turn: racer.kind for racer in setting.racers for turn in racer.turns(frozenset())}
    reader = baseline.standard.reader
    for run in baseline.controls:
        for each in run.racers if len(run.racers) == len(kinds) else ():
            own = reader.racing(run, only=[each])
            told = each.result, setting.answer_to(each), *sorted((own.reads | own.observed).items())
            seen.setdefault((kinds[each.turn], each.lane_step), set()).add(told)
    observes_ids = any(
        how == "generated" and any(f" {path}" in name for path in setting.observed)
        for name, how in baseline.normalisers.items()
    )
    return observes_ids or any(len(told) > 1 for told in seen.values())
