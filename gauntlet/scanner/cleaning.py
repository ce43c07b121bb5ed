"""Deletes what a scan has made, where a recipe knows how."""

from collections import Counter

from gauntlet.plan.request import escape_path
from gauntlet.plan.selectors import compile_selector
from gauntlet.plan.templates import Scope, Unrenderable, compile_text
from gauntlet.scanner.bench import Bench
from gauntlet.scanner.scripts import Made, Script, Send

_GONE = (404, 410)


class Cleaner:
    def __init__(self, bench: Bench, users: list[str]) -> None:
        self._bench, self._users = bench, users
        self._refused: set[Made] = set()
        self._removed: set[Made] = set()

    @property
    def left(self) -> Counter[str]:
        """By the operation that made them. One that lies inside another counts with that."""
        litter = self._bench.litter
        paths = {(each.recipe.operation, _identity(each)) for each in litter if not _holder(each, litter)}
        return Counter(operation for operation, _ in paths) + self._bench.signed_up

    async def sweep(self, thoroughly: bool = False) -> None:
        """Newest first, and what lies inside another thing only if that will not go. Raises Stop."""
        bench = self._bench
        if thoroughly:
            bench.shelf.clear()
        self._forget_what_is_gone()
        for is_last in (False, True) if thoroughly else (False,):
            for made in reversed(list(bench.litter)):
                if bench.shelf.get(made.recipe) is made or made.recipe.remover is None or made.is_out_of_reach:
                    continue
                holder = _holder(made, bench.litter)
                waits = holder is not None and holder.recipe.remover is not None and holder not in self._refused
                if not waits and (is_last or made not in self._refused):
                    await self._remove(made, is_last)
            self._forget_what_is_gone()

    async def _remove(self, made: Made, as_anyone: bool) -> None:
        """A thing may have changed hands."""
        remover = made.recipe.remover
        assert remover
        statuses = []
        for user in dict.fromkeys([made.send.sender, *(self._users if as_anyone else ())]):
            if _address(made) in self._bench.deleted:
                return
            script = Script(made.lineage)
            script.prepare(remover.needs)
            send = script.add(Send(remover, user))
            outcome = await self._bench.probe(script)
            statuses.append(outcome.last.response.status if outcome.last and outcome.last.response else None)
            if send in outcome.made:
                self._removed.add(made)
                return
        is_gone = as_anyone and all(each in _GONE for each in statuses)
        (self._removed if is_gone else self._refused).add(made)

    def _forget_what_is_gone(self) -> None:
        litter = self._bench.litter
        for made in list(litter):
            holders = (made.needs.get(each) for each in made.recipe.parents)
            remover = made.recipe.remover
            went_with_it = any(
                each in self._removed and (remover is None or _lies_in(made, each)) for each in holders if each
            )
            if (
                made in self._removed
                or made.is_deleted
                or went_with_it
                or (_address(made) or "") in self._bench.deleted
            ):
                self._removed.add(made)
                del litter[made]


def _holder(made: Made, among: dict[Made, None]) -> Made | None:
    holders = (made.needs.get(each) for each in made.recipe.parents)
    return next((each for each in holders if each and each in among and _lies_in(made, each)), None)


def _lies_in(inner: Made, outer: Made) -> bool:
    ours, theirs = inner.recipe.remover, outer.recipe.remover
    return ours is None or (theirs is not None and ours.path.startswith(f"{theirs.path}/"))


def _identity(made: Made) -> object:
    """A repeat with one idempotency key answers with the same thing."""
    response = made.exchange.response
    ids = [str(compile_selector(each).or_missing(response)) for each in made.recipe.identifiers] if response else []
    address = None if made.recipe.is_graphql else _address(made)
    return address or ((made.exchange.path, *ids) if ids else id(made))


def _address(made: Made) -> str | None:
    if (remover := made.recipe.remover) is None:
        return None
    values = {name: value for each in made.lineage.values() for name, value in each.values.items()}
    try:
        return escape_path(compile_text(remover.path)(Scope(values)))
    except Unrenderable:
        return None
