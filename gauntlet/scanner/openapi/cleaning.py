"""Deletes what a scan has made, where a recipe knows how."""

from collections import Counter, defaultdict

from gauntlet.plan.request import escape_path
from gauntlet.plan.selectors import compile_selector
from gauntlet.plan.templates import Scope, Unrenderable, compile_text
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.listings import id_of
from gauntlet.scanner.openapi.bench import Bench
from gauntlet.scanner.openapi.scripts import Made, Script, Send

_GONE = (404, 410)


class Cleaner:
    def __init__(self, bench: Bench, users: list[str]) -> None:
        self._bench, self._users = bench, users
        self._refused: set[Made] = set()
        self._removed: set[Made] = set()
        # By operation, what is taken to have gone with the thing around it, and those for which a read denies that.
        self._gone_with_a_holder: dict[str, list[Made]] = defaultdict(list)
        self._outliving: set[str] = set()

    @property
    def left(self) -> Counter[str]:
        """Counts them by the operation that made them."""
        self._forget_what_is_gone()
        litter = self._bench.litter
        # A renamed thing is there only once.
        renamed = {made.needs.get(made.recipe.parents[-1]) for made in litter if made.recipe.moves}
        left = (made for made in (*litter, *self._bench.unnamed) if made not in renamed)
        things = {(made.recipe.operation, _identity(made)) for made in left}
        return Counter(operation for operation, _ in things)

    @property
    def removable(self) -> list[Made]:
        return [made for made in self._bench.litter if made.recipe.remover]

    async def find_orphans(self) -> None:
        """Reads one thing of each kind that should have gone with its holder. If it is there, they all are."""
        for operation, things in list(self._gone_with_a_holder.items()):
            if reader := things[-1].recipe.read:
                send = (script := Script(things[-1].lineage)).add(Send(reader))
                if send in (await self._bench.probe(script)).made:
                    self._outliving.add(operation)
                    self._removed.difference_update(things)
                    self._bench.litter |= dict.fromkeys(self._gone_with_a_holder.pop(operation))
        if self._outliving:
            await self.sweep(thoroughly=True)

    async def sweep(self, thoroughly: bool = False) -> None:
        """Newest first, and what lies inside another thing only if that will not go. Raises Stop."""
        bench = self._bench
        if thoroughly:
            bench.shelf.clear()
            bench.kept.clear()
        self._forget_what_is_gone()
        kept = {made for one in bench.kept for made in one.lineage.values()}
        for is_last in (False, True) if thoroughly else (False,):
            for made in reversed(list(bench.litter)):
                if made in kept or bench.shelf.get(made.recipe) is made or made.recipe.remover is None:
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
            if self._was_deleted(made):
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

    def _was_deleted(self, made: Made) -> bool:
        """A service may give a deleted thing's id to the next."""
        return self._bench.deleted.get(_address(made) or "", 0) > made.moment

    def _forget_what_is_gone(self) -> None:
        for table in (self._bench.litter, self._bench.unnamed):
            for made in list(table):
                holders = filter(None, (made.needs.get(parent) for parent in made.recipe.parents))
                went_with_it = any(holder in self._removed and _lies_in(made, holder) for holder in holders)
                is_deleted = made in self._removed or self._was_deleted(made)
                went_with_it = went_with_it and made.recipe.operation not in self._outliving
                if went_with_it and not is_deleted:
                    self._gone_with_a_holder[made.recipe.operation].append(made)
                if is_deleted or went_with_it:
                    self._removed.add(made)
                    del table[made]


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
    answer = unwrapped(response and response.body)
    if not ids and isinstance(answer, dict) and (key := id_of(answer)) is not None and not made.recipe.things:
        ids = [str(key)]
    address = _address(made)
    return address or ((made.exchange.path, *ids) if ids or made.exchange.method == "PUT" else id(made))


def _address(made: Made) -> str | None:
    if (remover := made.recipe.remover) is None:
        return None
    values = {name: value for each in made.lineage.values() for name, value in each.values.items()}
    try:
        return escape_path(compile_text(remover.path)(Scope(values)))
    except Unrenderable:
        return None
