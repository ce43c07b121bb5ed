"""What a scan covered, and so what its verdict is worth."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.judge.verdicts import Verdict
from gauntlet.scanner.harm import NOT_CHOSEN
from gauntlet.scanner.recipes import Book, Miss, is_a_read
from gauntlet.scanner.result import AccessRow, OperationRow, ScanResult, WriteCounts
from gauntlet.scanner.strangers import Visit
from gauntlet.scanner.trials import Trial
from gauntlet.trace.response import Response

_NO_TIME = "there was no time left"
_MORE_TIME = "a larger --budget"


@dataclass(frozen=True, slots=True)
class Coverage:
    operations: list[str]
    left_alone: dict[str, Miss]
    book: Book
    trials: list[Trial]

    def rows(self) -> list[OperationRow]:
        reached = {each.operation for each in self.book.recipes if each.has_worked_twice}
        races: dict[str, list[Trial]] = defaultdict(list)
        for trial in (each for each in self.trials if not each.anomaly):
            for name in trial.operations:
                races[name].append(trial)
        return [self._row(name, name in reached, races[name]) for name in self.operations]

    def _row(self, name: str, is_reached: bool, races: list[Trial]) -> OperationRow:
        miss = self.book.misses.get(name) or self.left_alone.get(name)
        if self.left_alone.get(name) is NOT_CHOSEN:
            return _missed(name, NOT_CHOSEN).model_copy(update={"reached": is_reached})
        if not is_reached:
            return _missed(name, miss or Miss(_NO_TIME, _MORE_TIME))
        if is_a_read(name) or any(each.has_a_verdict for each in races):
            return OperationRow(operation=name, reached=True, raced=bool(races))
        if doubt := next((each.doubt for each in races if each.doubt), None):
            return OperationRow(operation=name, reached=True, reason=f"its races came to no verdict: {doubt}")
        if any(each.rounds_held for each in races):
            return OperationRow(operation=name, reached=True, reason="no read shows what it changes")
        return OperationRow(operation=name, reached=True, reason=_NO_TIME, hint=_MORE_TIME)


def dry_rows(operations: list[str], left_alone: dict[str, Miss]) -> list[OperationRow]:
    tried = Miss("it would be tried")
    return [_missed(name, left_alone.get(name, tried)) for name in operations]


def _missed(name: str, miss: Miss) -> OperationRow:
    return OperationRow(operation=name, reached=False, reason=miss.reason, hint=miss.hint, left_alone=miss.left_alone)


def count_writes(rows: list[OperationRow]) -> WriteCounts:
    writes = [each for each in rows if not is_a_read(each.operation)]
    chosen = [each for each in writes if not each.left_alone]
    return WriteCounts(
        total=len(writes),
        left_alone=len(writes) - len(chosen),
        reached=sum(each.reached for each in chosen),
        raced=sum(each.raced for each in chosen),
        out_of_time=sum(each.reason == _NO_TIME for each in chosen),
    )


def access_rows(visits: list[Visit], answers: dict[str, Response]) -> list[AccessRow]:
    """`answers` has what the owner got for each operation."""
    owners = {name: str(each.status) for name, each in answers.items()}
    got: dict[str, dict[bool, str]] = defaultdict(dict)
    for each in (each for each in visits if each.recipe.things and not each.borrowed_from):
        got[each.recipe.operation].setdefault(each.user == ANONYMOUS, str(each.response.status))
    return [
        AccessRow(operation=name, owner=owners.get(name), other=got[name].get(False), anonymous=got[name].get(True))
        for name in sorted(got, key=lambda name: name.split(" ", 1)[::-1])
    ]


def conclude(result: ScanResult, doubts: list[str]) -> None:
    """Sets its verdict and its summary. `doubts` are the reasons why it cannot hold."""
    writes, untried = result.writes, len(result.untried_by_strangers)
    doubts = doubts if doubts or writes.raced else ["no race came to a verdict"]
    verdict: Verdict = "violated" if result.findings else "inconclusive" if doubts else "held"
    counts = Counter({"finding": len(result.findings), "lead": len(result.leads)})
    found = [f"{count or 'no'} {name}{'' if count == 1 else 's'}" for name, count in counts.items()]
    found += [f"{len(result.accepted)} accepted"] if result.accepted else []
    sentences = [
        ", ".join(found).capitalize(),
        f"Of {writes.total} writes: {writes.left_alone} left alone, {writes.reached} reached, "
        f"{writes.raced} raced, and {writes.out_of_time} left for lack of time",
        *([f"Operations that strangers did not try: {untried}"] if untried else []),
        *(f"{'It is incomplete' if result.findings else 'It is inconclusive'}: {each}" for each in doubts[:1]),
    ]
    result.verdict, result.summary = verdict, " ".join(f"{each.rstrip('.')}." for each in sentences)
