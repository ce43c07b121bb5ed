"""Learns a recipe for each recorded operation, by replaying its calls in ever more faithful ways."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import replace

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.scanner import given, waiting
from gauntlet.scanner.differences import changes
from gauntlet.scanner.model import Miss
from gauntlet.scanner.recipes import Book, Recipe, closure
from gauntlet.scanner.refusals import says_not_found
from gauntlet.scanner.safety import DISPOSABLE
from gauntlet.scanner.scripts import Script, Send
from gauntlet.scanner.traffic.calls import Call, Slot
from gauntlet.scanner.traffic.composer import Composer, Studio, Unfit, Way
from gauntlet.scanner.traffic.ownership import check_that_its_ids_are_new, new_ids
from gauntlet.scanner.traffic.recording import ancestors
from gauntlet.scanner.traffic.rules import Rules, looks_like_a_create
from gauntlet.scanner.traffic.values import Style, Values, may_be_an_id

_MOST_EXAMPLES, _MOST_VARIANTS = 3, 2
# No other way would help.
_FINAL = (405, 429, 501)
_SECONDS_FOR_A_READ = 5


class Learner:
    def __init__(self, studio: Studio, rules: Rules, book: Book) -> None:
        self.book, self._studio, self._rules = book, studio, rules
        self.learnt: dict[str, Recipe | None] = {}
        self._tried: set[Call] = set()
        self._under_way: list[str] = []
        self._cycles = 0

    async def learn(self, operation: str) -> Recipe | None:
        """Raises Stop."""
        if operation in self._under_way:
            self._cycles += 1
        if operation in self.learnt or operation in self._under_way:
            return self.learnt.get(operation)
        self._under_way.append(operation)
        misses, cycles = [], self._cycles
        try:
            for call in _unlike(self._studio.recording.examples[operation])[:_MOST_EXAMPLES]:
                if isinstance(found := await self._from(call), Recipe):
                    self.learnt[operation] = found
                    await self._take(found)
                    return found
                misses.append(found)
                if self._studio.gate.refusal(operation):
                    break
        finally:
            self._under_way.pop()
        # What needed an operation that is still being learnt is tried again afterwards.
        if cycles == self._cycles or not self._under_way:
            self.learnt[operation] = None
            self.book.misses[operation] = min(misses, key=lambda each: each.status is None)
        return None

    async def learn_variants(self, operation: str) -> None:
        """From calls that send other flags or further things, as an order with a coupon does. Raises Stop."""
        if (first := self.learnt.get(operation)) is None or first.method != "POST":
            return
        known = _shape(self._studio.lessons[first].call)
        others = (each for each in _unlike(self._studio.recording.examples[operation]) if not _shape(each) <= known)
        for call in itertools.islice(others, _MOST_VARIANTS):
            if call not in self._tried and isinstance(found := await self._from(call), Recipe):
                found.original = first if first.creates and found.creates else None
                await self._take(found)
            self._tried.add(call)

    async def _take(self, recipe: Recipe) -> None:
        self.book.recipes.append(recipe)
        lesson = self._studio.lessons[recipe]
        response, thing = lesson.made[0].exchange.response, recipe.parents[-1] if recipe.parents else None
        if thing and not recipe.creates:
            recipe.topic = f"{thing.topic}/{lesson.call.last_name}"
        if thing and is_at_home(lesson.call) and not thing.original:
            is_guessed = thing.read is not None and thing.read not in self.book.recipes
            if recipe.only_reads and (thing.read is None or is_guessed) and recipe.things == recipe.parents:
                thing.read = recipe
            elif recipe.method == "DELETE" and thing.remove is None and not recipe.preparations:
                thing.remove = recipe
        if recipe.method == "DELETE":
            for each in (each for each in recipe.preparations if not (each.creates or each.remove)):
                each.remove = recipe
        if response and response.status == 202 and not recipe.only_reads:
            recipe.follow = await waiting.steps_after(recipe, response, self._studio.bench)
        elif recipe.manner == "form" and not recipe.spends_its_account and (page := self._some_page(recipe)):
            recipe.follow = [{"user": recipe.user, "request": page.request | {"method": "HEAD"}}]

    def _some_page(self, recipe: Recipe) -> Recipe | None:
        pages = (recipe.token_page, *self.book.reads)
        return next((each for each in pages if each and each.manner == "page" and not each.needs), None)

    async def _from(self, call: Call) -> Recipe | Miss:
        """Raises Stop."""
        if miss := self._studio.gate.refusal(call.operation):
            return miss
        studio = self._studio
        named = studio.bench.new_name(
            call.topic if looks_like_a_create(call) else f"{(call.acts_as or call.method).lower()}_{call.topic}"
        )
        misses: list[Miss] = []
        sent: set[str] = set()
        has_doubts = any(may_be_an_id(call, each) for each in call.slots)
        trusts_numbers = False
        for way in self._ways(call):
            for each in (way, replace(way, doubts_numbers=False)) if has_doubts else (way,):
                if each.doubts_numbers == trusts_numbers and has_doubts:
                    continue
                found = await self._try(call, each, named, sent)
                if isinstance(found, Recipe):
                    return await self._with_less_history(found, named, sent)
                if found is None:
                    continue
                misses.append(found)
                if found.status in _FINAL or found.left_alone:
                    return found
                # It was refused as a quantity, and not missed as an id.
                trusts_numbers |= found.status in (400, 422) and not says_not_found(found.status, found.reason)
        return self._with_a_hint(min(misses, key=lambda each: each.status is None), call)

    def _ways(self, call: Call) -> Iterator[Way]:
        studio = self._studio
        history = tuple(
            each
            for each in studio.recording.earlier_writes(call)
            if not (studio.gate.refusal(each.operation) or self._rules.spends_its_account(each))
        )
        senders = studio.cast.senders_for(call)
        for sender in senders:
            yield from (Way(sender), Way(sender, history=history))
        if call.only_reads:
            yield Way(senders[0], history=history, is_apart=True)
            return
        for sender in senders if self._foreign_ids(call) else ():
            if studio.gate.disposable:
                yield from (Way(sender, keeps_ids=True), Way(sender, Style.RECORDED, history, keeps_ids=True))
            yield from (Way(sender, omits_ids=True), Way(sender, Style.RECORDED, history, omits_ids=True))
        makers = filter(None, (self.learnt.get(each.operation) for each in ancestors(call)))
        involved = [user for each in closure(makers) for user in (each.user, *sorted(each.names_users))]
        others = [each for each in dict.fromkeys(involved) if each not in (*senders, ANONYMOUS)]
        for sender in others if senders != [ANONYMOUS] else ():
            yield from (Way(sender), Way(sender, history=history))
        for sender in senders:
            for style in Style:
                yield from (Way(sender, style, history, is_apart) for is_apart in (False, True))
            yield from (Way(sender, style, history, is_exact=True) for style in (Style.RECORDED, Style.SHAPED))

    async def _with_less_history(self, recipe: Recipe, named: tuple[str, int], sent: set[str]) -> Recipe:
        lesson = self._studio.lessons[recipe]
        for earlier in lesson.way.history if recipe.preparations else ():
            way = self._studio.lessons[recipe].way
            shorter = replace(way, history=tuple(each for each in way.history if each is not earlier))
            if isinstance(found := await self._try(lesson.call, shorter, named, sent), Recipe):
                recipe = found
        return recipe

    async def _try(self, call: Call, way: Way, named: tuple[str, int], sent: set[str]) -> Recipe | Miss | None:
        """None if that was tried before. Raises Stop."""
        studio, rules = self._studio, self._rules
        try:
            recipe = await Composer(studio, way, call).compose(call, way.sender, named)
            if not (call.only_reads or studio.gate.disposable):
                check_that_its_ids_are_new(recipe, studio)
        except Unfit as unfit:
            return unfit.miss
        if (text := json.dumps([way.sender, *([each.name, each.request] for each in closure([recipe]))])) in sent:
            return None
        sent.add(text)
        recipe.has_own_account = studio.cast.is_own(way.sender) or (
            way.sender == ANONYMOUS and rules.is_by_an_own_account(call)
        )
        recipe.spends_its_account = recipe.has_own_account and rules.spends_its_account(call)
        # Set now, so that what it makes is deleted even if the recipe comes to nothing.
        recipe.creates = looks_like_a_create(call) and not recipe.spends_its_account
        return await self._replay(recipe)

    async def _replay(self, recipe: Recipe) -> Recipe | Miss:
        """Twice on fresh state, and in the first run once more."""
        bench, lesson = self._studio.bench, self._studio.lessons[recipe]
        request = recipe.request | {"timeout_s": _SECONDS_FOR_A_READ} if recipe.only_reads else None
        is_once_for_a_user = False
        for is_first in (True, False):
            (script := Script()).prepare(recipe.needs)
            script.wants_new_accounts = True
            first = script.add(Send(recipe, request=request, keys={"require": recipe.served_with}))
            second = (
                script.add(Send(recipe, variant=1))
                if is_first and (recipe.only_reads or recipe.creates or not recipe.things)
                else None
            )
            script.clean_up()
            outcome = await bench.probe(script)
            if first not in outcome.made:
                return bench.miss(outcome, first)
            lesson.made += [outcome.made[each] for each in (first, second) if each in outcome.made]
            if second and recipe.only_reads:
                recipe.noise = frozenset(changes(outcome.response(first), outcome.response(second)))
            is_once_for_a_user |= (
                bool(second) and second not in outcome.made and not (recipe.things or recipe.preparations)
            )
        recipe.is_proven = True
        may_create = recipe.method in ("POST", "PUT") and not recipe.spends_its_account
        recipe.spends_its_account |= recipe.has_own_account and is_once_for_a_user
        if may_create:
            recipe.identifiers = new_ids(lesson)
            is_named = lesson.call.operation in self._studio.recording.givers
            if recipe.identifiers or recipe.finder or lesson.call.chosen or (recipe.creates and is_named):
                recipe.creates = True
            else:
                bench.forget(recipe)
        return recipe

    def _foreign_ids(self, call: Call) -> list[Slot]:
        return Values(call, Style.PLAIN, 0, self._studio.recording.kinds, self._studio.secrets).foreign_ids

    def _with_a_hint(self, miss: Miss, call: Call) -> Miss:
        ids = [each.name for each in self._foreign_ids(call)]
        if not (ids and miss.status) or call.only_reads or self._studio.gate.disposable:
            return miss
        reason = f"{miss.reason}. The recorded {ids[0]} was not sent, since it may name an older thing"
        return replace(
            miss, reason=reason, hint=f"{given.hint(call.operation, list(dict.fromkeys(ids))[:4])}, or {DISPOSABLE}"
        )


def _shape(call: Call) -> frozenset[object]:
    """What sets a call apart from the others of its operation."""
    flags = ((each.place, True) for each in call.slots if each.value is True)
    return frozenset([*flags, *((place, gifts[0].call.operation) for place, gifts in call.links.items())])


def _unlike(calls: list[Call]) -> list[Call]:
    """One of each shape comes first."""
    firsts = list({_shape(each): each for each in reversed(calls)}.values())
    return sorted(calls, key=lambda each: each not in firsts)


def is_at_home(call: Call) -> bool:
    """Whether it is about the thing itself, and not about something in it."""
    if call.graphql:
        return any(call.topic in gifts[0].kinds for gifts in call.links.values())
    last = max((int(place[1]) for place in call.links if place[0] == "path"), default=0)
    rest = "".join(call.segments[last + 1 :]).lower()
    return not rest or (call.manner != "api" and rest in ("change", "edit", "delete", "destroy", "remove"))
