"""How an execution's forced orders came out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gauntlet.judge.forcing.account import Account, account_of, order_in_words
from gauntlet.judge.verdicts import Verdict, worst
from gauntlet.plan.experiments import Order
from gauntlet.plan.program import Program
from gauntlet.trace.model import Trace


@dataclass(frozen=True, slots=True)
class ForcedReport:
    database: str
    sees_statements: bool
    # An order may take several rounds. The other rounds are bursts.
    orders: int
    held: int
    violated: int
    rounds: int
    rounds_violated: int
    # The orders in which the rival always waited for something outside the database.
    waited: int
    # Why orders were left out.
    notes: list[str]
    account: Account | None
    broken_orders: list[str] = field(default_factory=list)


def report_forcing(program: Program, trace: Trace, verdicts: Sequence[Verdict], witness: int) -> ForcedReport | None:
    """Takes a trace that is redacted."""
    if trace.visit is None:
        return None
    by_order: dict[Order, list[Verdict]] = {}
    ran: set[Order] = set()
    broken = []
    for record, verdict in zip(trace.rounds, verdicts, strict=True):
        if record.forced and record.forced.was_held:
            by_order.setdefault(record.forced.order, []).append(verdict)
            ran.update([record.forced.order] if record.forced.rival != "waited" else [])
            broken += [record] if verdict == "violated" else []
    outcomes = [worst(some) for some in by_order.values()]
    shown = min(broken, key=lambda record: record.number != witness, default=None)
    return ForcedReport(
        trace.visit.database,
        trace.visit.sees_statements,
        orders=len(by_order),
        held=outcomes.count("held"),
        violated=outcomes.count("violated"),
        rounds=sum(map(len, by_order.values())),
        rounds_violated=len(broken),
        waited=len(by_order.keys() - ran),
        notes=trace.visit.notes,
        account=account_of(shown, program, trace) if shown else None,
        broken_orders=list({one.forced.order: order_in_words(one) for one in broken if one.forced}.values()),
    )
