"""The other user, and nobody, try each operation on the owner's things."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.scanner.bench import Bench, Outcome
from gauntlet.scanner.differences import changes
from gauntlet.scanner.footprints import witnesses
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.markers import markers_in
from gauntlet.scanner.recipes import Book, Changes, Recipe, closure
from gauntlet.scanner.result import AccessRow
from gauntlet.scanner.scripts import Made, Script, Send
from gauntlet.trace.response import Response

REFUSALS = (401, 403, 404)
_UNAVAILABLE, _SECONDS_BEFORE_A_RETRY = (429, 502, 503, 504), 1
# With more than these, a thing is sought only in the lists in which its owner saw it appear.
_MOST_LISTS = 12


@dataclass(eq=False)
class Visit:
    """One stranger's try at one recipe."""

    recipe: Recipe
    user: str
    # What was there: the recipe's needs, and what the owner had put into them.
    present: dict[Recipe, Made]
    response: Response
    is_served: bool
    # The request as it was sent.
    sent: str
    # What the owner got for the same read.
    owners: Response | None = None
    # What the owner then found changed, by read.
    changed: dict[Recipe, Changes] = field(default_factory=dict)
    # Whether any of those reads shows what the same write does when the owner sends it.
    was_watched: bool = False
    # If the outer thing in its path was the stranger's own: the recipe that it is taken from.
    borrowed_from: Recipe | None = None

    @property
    def is_refused(self) -> bool:
        return self.response.status in REFUSALS


class Strangers:
    def __init__(self, bench: Bench, owner: str, other: str | None) -> None:
        self._bench, self._owner, self._other = bench, owner, other
        self._writes: list[Recipe] = []
        self.visits: list[Visit] = []
        self._tried: set[Recipe] = set()
        self._sought: set[Recipe] = set()
        # For each operation whose try never got to the service's own decision, why.
        self.failures: dict[str, str] = {}

    def untried(self, recipes: list[Recipe]) -> list[str]:
        """The operations among them that strangers should have tried, and did not."""
        things = [each for each in recipes if _may_be_listed(each) and each not in self._sought]
        missed = (
            each for each in self._on_own_things(recipes) if each not in self._tried or each.operation in self.failures
        )
        lists = self._lists(recipes) if things else []
        lists += [each for each in recipes if each.things and each.carries_a_credential]
        return list(dict.fromkeys(each.operation for each in (*missed, *lists)))

    def access_rows(self) -> list[AccessRow]:
        owners = {name: str(answer.status) for name, answer in self._bench.first_answers.items()}
        got: dict[str, dict[bool, str]] = defaultdict(dict)
        for visit in (visit for visit in self.visits if visit.recipe.things and not visit.borrowed_from):
            got[visit.recipe.operation].setdefault(visit.user == ANONYMOUS, str(visit.response.status))
        return [
            AccessRow(operation=name, owner=owners.get(name), other=got[name].get(False), anonymous=got[name].get(True))
            for name in sorted(got, key=lambda name: name.split(" ", 1)[::-1])
        ]

    def overwrites(self) -> list[str]:
        """Gives the updates and deletes that a stranger was served, unless a read showed that they did nothing."""
        served = (visit for visit in self.visits if visit.is_served and (visit.changed or not visit.was_watched))
        recipes = (visit.recipe for visit in served if not visit.recipe.only_reads)
        found = (one for one in recipes if one.method in ("PUT", "PATCH", "DELETE") or is_undoing(one.operation))
        return list(dict.fromkeys(recipe.operation for recipe in found))

    async def visit_all(self, chosen: list[Recipe], book: Book) -> None:
        """Raises Stop."""
        # Earlier probes may have given the other user rights to what is on the shelf.
        self._bench.shelf.clear()
        self._writes = book.writes
        await self._search_lists(chosen)
        own = self._on_own_things(chosen)
        things = dict.fromkeys(thing for each in own for thing in each.things if not thing.original)
        homes = [each.reader for each in things if each.reader]
        homes += [each.remover for each in things if each.remover]
        homes = [each for each in homes if not each.carries_a_credential]
        waiting = [each for each in dict.fromkeys([*homes, *own]) if each not in self._tried]
        for recipe in sorted(
            waiting, key=lambda each: (self._bench.cost_of(each.subject or each), each.method == "DELETE")
        ):
            for user in self._users(recipe):
                visit = await self._visit(recipe, user)
                if visit and visit.response.status in _UNAVAILABLE:
                    await asyncio.sleep(_SECONDS_BEFORE_A_RETRY)
                    visit = await self._visit(recipe, user)
                if visit is None:
                    self.failures[recipe.operation] = f"{user}'s try could not be made, or got no answer"
                elif visit.response.status in _UNAVAILABLE:
                    self.failures[recipe.operation] = f"{user} got {visit.response.status}"
                if visit and visit.is_refused and user != ANONYMOUS:
                    await self._visit_through_their_own(recipe, user)
            self._tried.add(recipe)

    def _on_own_things(self, recipes: list[Recipe]) -> list[Recipe]:
        ours = (each for each in recipes if each.things and not each.carries_a_credential)
        return [each for each in ours if each.user not in (self._other, ANONYMOUS)]

    def _lists(self, recipes: list[Recipe]) -> list[Recipe]:
        return [each for each in recipes if each.only_reads and not each.needs and each.user == self._owner]

    async def _search_lists(self, chosen: list[Recipe]) -> None:
        """Reads that take no id may show anybody's things. Raises Stop."""
        bench, lists = self._bench, self._lists(chosen)
        for thing in filter(_may_be_listed, self._writes):
            showing = [each for each in lists if each in thing.footprint or len(lists) <= _MOST_LISTS]
            if thing in self._sought or isinstance(lent := await bench.lend([thing]), Outcome):
                continue
            for read in showing:
                for user in self._users(thing, itself=True):
                    await self._send(read, user, lent)
            self._sought.add(thing)

    def _users(self, recipe: Recipe, itself: bool = False) -> list[str]:
        """One whom the owner has invited is no stranger."""
        before = closure([recipe] if itself else recipe.needs)
        invited = {user for each in before for user in (*each.names_users, *([] if each.only_reads else [each.user]))}
        return [each for each in (self._other, ANONYMOUS) if each and each not in invited]

    async def _visit(self, recipe: Recipe, user: str, original: Recipe | None = None) -> Visit | None:
        model, bench = original or recipe, self._bench
        wanted = [*recipe.needs, *model.needs, *self._contents(model)]
        bench.spoil(each for each, made in bench.shelf.items() if any(user in one.names_users for one in made.used_by))
        if isinstance(lent := await bench.lend(wanted, None if recipe.only_reads else model.subject), Outcome):
            return None
        visit = await self._send(recipe, user, lent, original)
        if visit and not recipe.only_reads and (visit.is_served or visit.changed):
            bench.spoil(closure(recipe.needs))
        return visit

    async def _visit_through_their_own(self, recipe: Recipe, user: str) -> None:
        """A service may check the outer thing, and then take any inner one."""
        things = recipe.things if recipe.parents else []
        for count in sorted({1, len(things) - 1}) if len(things) > 1 else ():
            if not any(each.names_users for each in closure(things[:count])):
                await self._visit(recipe.through(things[:count], user), user, recipe)

    def _contents(self, recipe: Recipe) -> list[Recipe]:
        """The write that puts something there to be seen, or to be overwritten."""
        if any(each.reader and each.reader.path == recipe.path for each in recipe.things):
            return []
        if not recipe.only_reads:
            sets = (
                recipe.repeats
                and recipe.parents
                and not (recipe.creates or recipe.is_conditional or recipe.names_users)
            )
            return [recipe] if sets and any(markers_in(recipe.request)) else []
        showing = (each for each in self._writes if recipe in each.footprint and each.method in ("POST", "PUT"))
        private = [each for each in showing if self._users(each, itself=True) == self._users(recipe)]
        return sorted(private, key=lambda each: (not each.creates, len(closure([each]))))[:1]

    async def _send(
        self, recipe: Recipe, user: str, lent: dict[Recipe, Made], original: Recipe | None = None
    ) -> Visit | None:
        model, script = original or recipe, Script(lent)
        script.prepare(recipe.needs)
        readers = [each.reader for each in model.things if each.reader]
        reads = [model] if recipe.only_reads else list(dict.fromkeys([*readers, *witnesses(model)]))
        reads = [each for each in reads if recipe.only_reads or each.things]
        before = {each: script.add(Send(each)) for each in reads}
        send = script.add(Send(recipe, user, variant=int(recipe in lent)))
        after = {each: script.add(Send(each)) for each in reads if not recipe.only_reads}
        outcome = await self._bench.probe(script)
        if (response := outcome.response(send)) is None:
            return None
        exchange = outcome.exchanges[send]
        is_served = send in outcome.made and (response.status < 300 or recipe.manner == "form")
        visit = Visit(recipe, user, lent, response, is_served, f"{exchange.path} {exchange.request_body}")
        visit.borrowed_from, visit.owners = original, outcome.response(before[model]) if recipe.only_reads else None
        found = {
            each: changes(outcome.response(before[each]), outcome.response(after[each]), each.noise) for each in after
        }
        visit.changed = {read: fields for read, fields in found.items() if fields}
        visit.was_watched = not model.footprint.keys().isdisjoint(after)
        self.visits.append(visit)
        return visit


def _may_be_listed(recipe: Recipe) -> bool:
    return recipe.creates and not recipe.parents and recipe.reader is not None
