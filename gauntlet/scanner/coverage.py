"""The ledger: what became of each operation, and so what the scan's verdict is worth.

A write is *tested* once a race of it has come to a verdict in which it was served, and in which a read or its own
answers could show what it did. Whoever decides what becomes of an operation says so here, with the reason.
"""

import textwrap
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from gauntlet.engine.summary import count_of
from gauntlet.scanner.events import Event, NotReached, NotTested, Raced, Reached, Tested
from gauntlet.scanner.harm import NOT_CHOSEN
from gauntlet.scanner.model import Miss, is_a_read
from gauntlet.scanner.result import OperationRow, ScanResult, WriteCounts
from gauntlet.scanner.safety import Gate

NO_TIME = Miss("there was no time left", "a larger --budget")
_LONGEST_REASON = 200


@dataclass(slots=True)
class _Entry:
    # Whether it fits --only, and does not fit --skip.
    is_chosen: bool
    # Why it is not tested. None while it is still waiting for its turn.
    miss: Miss | None
    is_reached: bool = False
    is_tested: bool = False
    # What its races were, as far as they came to a verdict.
    shapes: dict[str, None] = field(default_factory=dict)
    rivals: dict[str, None] = field(default_factory=dict)
    forced_orders: int = 0
    bursts: int = 0

    @property
    def is_left_alone(self) -> bool:
        return self.miss is not None and self.miss.left_alone


class CoverageLedger:
    def __init__(self, gate: Gate, recorded: Mapping[str, Miss | None]) -> None:
        """`recorded` has the walkthroughs' operations, each with the reason why it is not raced, if there is one."""
        self._gate, self._recorded = gate, recorded
        self._entries: dict[str, _Entry] = {}
        for name in (*gate.routes, *recorded):
            route = gate.routes.get(name)
            is_skipped = gate.policy.skips_route(route) if route else gate.policy.skips(name)
            is_chosen = gate.policy.chooses(name) and not is_skipped
            self._entries[name] = _Entry(
                is_chosen, is_skipped or self._refusal(name) or (None if is_chosen else NOT_CHOSEN)
            )
        # The reasons why the scan cannot hold, whatever it has tested.
        self.doubts: list[str] = []

    def _refusal(self, operation: str) -> Miss | None:
        if operation in self._recorded and (self._recorded[operation] is None or operation not in self._gate.routes):
            return self._gate.stopped(operation) or self._recorded[operation]
        return self._gate.refusal(operation, self._gate.signs_up)

    def is_tested(self, operation: str) -> bool:
        return operation in self._entries and self._entries[operation].is_tested

    def hear(self, event: Event) -> None:
        if isinstance(event, Raced) and event.result.verdict != "inconclusive":
            self._count(event)
        if not isinstance(event, Reached | NotReached | Tested | NotTested) or event.operation not in self._entries:
            return
        entry = self._entries[event.operation]
        match event:
            # That it was served outdates what was said of earlier tries.
            case Reached() if not entry.is_reached:
                entry.is_reached, entry.miss = True, None if entry.is_chosen else entry.miss
            case Tested() if entry.is_chosen:
                entry.is_reached, entry.is_tested, entry.miss = True, True, None
            case NotReached(_, miss) if entry.is_chosen and not entry.is_reached:
                entry.miss = miss
            case NotTested(_, miss) if entry.is_chosen and not entry.is_tested:
                entry.miss = miss

    def _count(self, race: Raced) -> None:
        operations, forced = race.scenario.operations, race.result.forced
        for name in (name for name in operations if name in self._entries):
            entry = self._entries[name]
            entry.shapes[race.scenario.shape] = None
            entry.rivals |= dict.fromkeys(other for other in operations if other != name)
            entry.forced_orders += forced.orders if forced else 0
            entry.bursts += race.result.rounds.run - (forced.rounds if forced else 0)

    def close(self, why: Miss) -> None:
        """`why` says how the scan ended, and so why whatever was still waiting did not get its turn."""
        for name, entry in self._entries.items():
            if not (entry.is_tested or (entry.is_reached and is_a_read(name))):
                entry.miss = self._gate.stopped(name) or entry.miss or self._refusal(name) or why

    def rows(self) -> list[OperationRow]:
        return [
            OperationRow(
                operation=name,
                reached=entry.is_reached,
                raced=entry.is_tested,
                left_alone=entry.is_left_alone,
                reason=entry.miss and entry.miss.reason,
                hint=entry.miss and entry.miss.hint,
                chosen=entry.is_chosen,
                shapes=list(entry.shapes),
                rivals=list(entry.rivals),
                forced_orders=entry.forced_orders,
                bursts=entry.bursts,
            )
            for name, entry in self._entries.items()
        ]

    def foresee(self, result: ScanResult, is_consented: bool) -> None:
        """Fills in a dry run's result."""
        for name, entry in self._entries.items():
            if name in self._recorded:
                is_sure = is_a_read(name) or is_consented
                proof = (
                    None if is_sure else "it would be tried if replay shows that it names only the scan's own things"
                )
            else:
                proof = self._gate.proof_needed(name)
            entry.miss = entry.miss or Miss(proof or "it would be tried")
        result.operations, writes = self.rows(), self._counts()
        result.writes = writes
        result.summary = (
            f"A dry run tests nothing. Of {writes.total} writes, a scan would leave {writes.left_alone} alone, "
            f"and try at most {writes.total - writes.left_alone}."
        )

    def conclude(self, result: ScanResult, min_coverage: float) -> None:
        """Sets the result's rows, counts, verdict and summary."""
        result.operations, writes = self.rows(), self._counts()
        has_a_write = any(entry.is_chosen for entry in self._writes.values())
        shortfall = self._shortfall(min_coverage) if has_a_write else self._shortfall_of_reads(result)
        doubts = [*self.doubts, *filter(None, [shortfall])]
        result.writes = writes
        result.decide(is_in_doubt=bool(doubts))
        counts = {"finding": len(result.findings), "lead": len(result.leads)}
        found = [f"{count or 'no'} {name}{'' if count == 1 else 's'}" for name, count in counts.items()]
        found += [f"{len(result.accepted)} accepted"] if result.accepted else []
        untried = len(result.untried_by_strangers)
        sentences = [
            *result.harm[:1],
            ", ".join(found).capitalize(),
            self._in_words(is_narrowed=bool(result.only)) if has_a_write else "With no write chosen, it tested no race",
            *([f"The time ran out for {writes.out_of_time}"] if writes.out_of_time else []),
            *([f"Operations that strangers did not try: {untried}"] if untried else []),
            *(["With one user, it did not test ownership between users"] if result.has_one_user else []),
            f"It sent {count_of(result.requests or 0, 'request')}",
            *(f"{'It is incomplete' if result.findings else 'It is inconclusive'}: {doubt}" for doubt in doubts[:1]),
        ]
        result.summary = " ".join(f"{sentence.rstrip('.')}." for sentence in sentences)

    def _in_words(self, *, is_narrowed: bool) -> str:
        """Counts each write once."""
        writes = [entry for entry in self._writes.values() if entry.is_chosen or not is_narrowed]
        allowed = [entry for entry in writes if not entry.is_left_alone]
        raced, reached = sum(entry.is_tested for entry in allowed), sum(entry.is_reached for entry in allowed)
        return (
            f"Of {count_of(len(writes), 'chosen write' if is_narrowed else 'write')}: {raced} raced, "
            f"{reached - raced} reached but not raced, {len(allowed) - reached} not reached, "
            f"and {len(writes) - len(allowed)} left alone"
        )

    @property
    def _writes(self) -> dict[str, _Entry]:
        return {name: entry for name, entry in self._entries.items() if not is_a_read(name)}

    def _counts(self) -> WriteCounts:
        writes = self._writes.values()
        allowed = [entry for entry in writes if not entry.is_left_alone]
        return WriteCounts(
            total=len(writes),
            left_alone=len(writes) - len(allowed),
            reached=sum(entry.is_reached for entry in allowed),
            raced=sum(entry.is_tested for entry in allowed),
            out_of_time=sum(entry.miss is NO_TIME for entry in allowed),
        )

    def _shortfall(self, min_coverage: float) -> str | None:
        chosen = {name: entry for name, entry in self._writes.items() if entry.is_chosen}
        allowed = {name: entry for name, entry in chosen.items() if not entry.is_left_alone}
        tested = sum(entry.is_tested for entry in allowed.values())
        if allowed and (not tested or 100 * tested < min_coverage * len(allowed)):
            need = f"{min_coverage:g}% (--min-coverage)" if min_coverage else "one"
            said = f"it tested {tested} of the {len(allowed)} writes that it may send, and needs {need}"
            return f"{said}. {_advice(allowed)}"
        if not tested or 2 * tested < len(chosen):
            said = f"it tested {tested} of the {len(chosen)} chosen writes, and needs half. {_advice(chosen)}"
            return f"{said} Use --skip for those that it need not test"
        return None

    def _shortfall_of_reads(self, result: ScanResult) -> str | None:
        """With no write to race, only ownership is tested, so every check of that is needed."""
        allowed = {name: entry for name, entry in self._entries.items() if entry.is_chosen and not entry.is_left_alone}
        if unreached := {name: entry for name, entry in allowed.items() if not entry.is_reached}:
            return f"it did not reach every chosen read. {_advice(unreached)}"
        if result.untried_by_strangers:
            return "strangers did not try every chosen read"
        return (
            None if result.access else "no chosen read names a thing of the owner's. Choose one that does, or a write"
        )


def _advice(entries: dict[str, _Entry]) -> str:
    """Says what keeps the most writes from being tested."""
    groups: dict[object, list[tuple[str, Miss]]] = defaultdict(list)
    for name, entry in entries.items():
        if entry.miss:
            groups[entry.miss.status or entry.miss.reason].append((name, entry.miss))
    if not groups:
        return "Choose a write."
    (name, miss), *others = max(groups.values(), key=len)
    reason = textwrap.shorten(miss.reason, _LONGEST_REASON, placeholder=" …").rstrip(".")
    hint = f" What would help: {miss.hint}." if miss.hint else ""
    more = f" and {len(others)} more" if others else ""
    return f"Not tested: {name}{more}, since {reason}.{hint}"
