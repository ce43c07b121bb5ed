"""Turns one recorded call into a recipe, in one way."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.selectors import MISSING
from gauntlet.plan.templates import names_in
from gauntlet.scanner import markers
from gauntlet.scanner.bench import Bench
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.harmless import may_be_a_key
from gauntlet.scanner.model import Miss
from gauntlet.scanner.recipes import FOUND, Recipe
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.scripts import Made
from gauntlet.scanner.traffic.calls import Call, Place, Slot
from gauntlet.scanner.traffic.cast import Cast
from gauntlet.scanner.traffic.gifts import Gift, is_against_forgery
from gauntlet.scanner.traffic.recording import Recording, ancestors
from gauntlet.scanner.traffic.secrets import Secrets
from gauntlet.scanner.traffic.values import Style, Values
from gauntlet.scanner.words import is_a_version, last_stem, noun

if TYPE_CHECKING:
    from gauntlet.scanner.traffic.ownership import Ownership

_DEEPEST = 12
_ETAG = "header:ETag"


class Unfit(Exception):
    """That call cannot be made into a recipe that way."""

    def __init__(self, miss: Miss) -> None:
        self.miss = miss


@dataclass(frozen=True, slots=True)
class Way:
    sender: str
    style: Style = Style.PLAIN
    # The earlier writes that go before it.
    history: tuple[Call, ...] = ()
    # Whether what another person made is made by another user.
    is_apart: bool = False
    # Whether what it needs is made as it was for this very call, and not as it was first learnt.
    is_exact: bool = False
    doubts_numbers: bool = True
    # Whether the fields that may name an older thing are left out, in the hope that they are optional.
    omits_ids: bool = False
    # Whether they are sent as they were recorded, which the user has allowed.
    keeps_ids: bool = False


@dataclass(eq=False)
class Lesson:
    """How a recipe came about, and what it gave."""

    call: Call
    way: Way
    # What stands in each slot.
    templates: dict[Place, Any]
    # For each slot that takes a gift, the recipe that gives it.
    givers: dict[Place, Recipe]
    made: list[Made] = field(default_factory=list)


@dataclass
class Studio:
    """What the composers of one scan share."""

    recording: Recording
    cast: Cast
    gate: Gate
    secrets: Secrets
    bench: Bench
    # An operation's recipe, which is learnt now if it has not been tried.
    learn: Callable[[str], Awaitable[Recipe | None]]
    ownership: "Ownership"
    lessons: dict[Recipe, Lesson] = field(default_factory=dict)
    # For each user who logs in, the template for each name that their steps give.
    offers: dict[str, dict[str, str]] = field(default_factory=dict)
    # A read that gives a value runs as a step of its own, so that a later one leaves the variable alone.
    copies: dict[Recipe, Recipe] = field(default_factory=dict)

    def copy_of(self, read: Recipe) -> Recipe:
        if read not in self.copies:
            fresh: dict[str, Any] = {"extract": {}, "lets": {}, "_for_users": {}, "_for_twins": {}}
            self.copies[read] = replace(read, name=self.bench.new_name(f"current_{read.topic}")[0], **fresh)
            self.lessons |= {self.copies[read]: self.lessons[read]} if read in self.lessons else {}
        return self.copies[read]


class Composer:
    def __init__(self, studio: Studio, way: Way, target: Call, signs_in: bool = False) -> None:
        """One that `signs_in` composes the steps of the sender's own account."""
        self._studio, self._way, self._target, self._signs_in = studio, way, target, signs_in
        self.stand_ins: dict[Call, Recipe] = {}
        self._depth = 0

    async def compose(self, call: Call, user: str, named: tuple[str, int] | None = None) -> Recipe:
        """Raises Unfit, and Stop."""
        studio, way = self._studio, self._way
        if call.lacks_its_body:
            raise Unfit(Miss("the recording lacks its body", "an export with the bodies"))
        name, number = named or studio.bench.new_name(f"{user}_{call.topic}" if self._signs_in else call.topic)
        values = Values(call, way.style, number, studio.recording.kinds, studio.secrets, way.doubts_numbers)
        recipe = Recipe(call.operation, name, user, {}, manner=call.manner, acts_as=call.acts_as, topic=call.topic)
        recipe.is_cleared = self._signs_in
        lesson = studio.lessons[recipe] = Lesson(call, way, {}, {})
        # A path's things come first, since a version is read from the last of them.
        for slot in sorted(call.slots, key=lambda each: (not each.is_in_the_path, _is_a_precondition(each))):
            lesson.templates[slot.place] = await self._fill(slot, recipe, lesson, values)
        recipe.request = call.filled_with(lesson.templates)
        if way.omits_ids and call is self._target:
            recipe.request = call.without(recipe.request, [each.place for each in values.foreign_ids])
        if call.manner == "form" and studio.bench.engine.target.tls:
            recipe.request["headers"] = recipe.request.get("headers", {}) | {
                "Origin": studio.bench.engine.target.origin
            }
        if call.graphql:
            recipe.parents = recipe.things[:1]
        if call is self._target:
            recipe.preparations = await self._preparations(recipe)
            recipe.needs += recipe.preparations
        await self._add_a_finder(recipe, call)
        return recipe

    async def _preparations(self, recipe: Recipe) -> list[Recipe]:
        found = []
        for each in self._way.history:
            try:
                found.append(await self.stand_in(each))
            except Unfit:
                continue
        return [each for each in dict.fromkeys(found) if each not in recipe.needs and each.method != "DELETE"]

    async def _fill(self, slot: Slot, recipe: Recipe, lesson: Lesson, values: Values) -> Any:
        studio, call = self._studio, lesson.call
        name = slot.name or ("id" if slot.place in call.older else "")
        if name and (given := studio.gate.given.value(call.operation, name)) is not MISSING:
            return given
        if _is_a_precondition(slot) and (current := self._current(slot, recipe, slot.place in call.links)):
            return current
        if slot.place in call.older and (miss := studio.gate.refusal_of_an_older_resource(call.operation)):
            raise Unfit(miss)
        if slot.place in call.older and may_be_a_key(slot.value):
            return studio.secrets.as_recorded(slot._replace(name=name))
        if self._way.keeps_ids and slot in values.foreign_ids and not studio.secrets.is_one(slot):
            return studio.secrets.as_recorded(slot)
        if not (gifts := call.links.get(slot.place)):
            self._note_a_named_user(slot, recipe)
            recipe.carries_a_credential |= call.is_anonymous and studio.secrets.is_one(slot)
            return values.of(slot)
        giver = gifts[0].call
        is_of_an_account = giver.person and giver.is_anonymous and not self._signs_in
        if is_of_an_account and (offered := self._of_an_account(gifts, recipe)):
            recipe.carries_a_credential |= call.is_anonymous
            return offered
        need = await self.stand_in(self._token_page(gifts[0]))
        if need.only_reads and not self._signs_in:
            need = studio.copy_of(need)
            recipe.token_page = need if is_against_forgery(gifts[0].name) else recipe.token_page
        recipe.needs += [] if need in recipe.needs else [need]
        lesson.givers[slot.place], gift = need, gifts[0]
        recipe.names_users |= {need.user} - {recipe.user, ANONYMOUS} if need.only_reads else set()
        if slot.is_in_the_path and need.creates:
            so_far = call.filled_with(lesson.templates)
            gift = await studio.ownership.confirm(
                studio, call, slot.place, replace(recipe, parents=[need]), so_far, gifts
            )
            recipe.parents += [] if need in recipe.parents else [need]
        return template_for(gift, need, studio)

    def _note_a_named_user(self, slot: Slot, recipe: Recipe) -> None:
        if slot.value == self._studio.cast.other:
            recipe.names_users |= {slot.value}

    def _of_an_account(self, gifts: list[Gift], recipe: Recipe) -> str | None:
        cast, person, actor = self._studio.cast, gifts[0].call.person, self._target.person
        ours = cast.user_for(actor) if self._way.sender == ANONYMOUS else self._way.sender
        user = ours if person is actor else cast.someone_else(person, ours)
        offers = self._studio.offers.get(user or "", {})
        found = next(filter(None, (offers.get(offer_name(each)) for each in gifts)), None)
        if found and user != ours:
            recipe.names_users |= {str(user)}
        return found

    def _token_page(self, gift: Gift) -> Call:
        """A page that needs no thing is the cheapest, and a stranger can read it too."""
        if not (is_against_forgery(gift.name) and gift.call.links) or self._way.is_exact:
            return gift.call
        pages = (calls[0] for calls in self._studio.recording.examples.values())
        plain = (each for each in pages if each.only_reads and not (each.links or each.older or each.is_anonymous))
        return next((each for each in plain if any(one.selector == gift.selector for one in each.gifts)), gift.call)

    def _current(self, slot: Slot, recipe: Recipe, is_linked: bool) -> str | None:
        """From a read of its thing just before, or else from the thing's maker."""
        thing = next(reversed([*recipe.needs[:1], *recipe.parents]), None)
        if not (thing and thing.creates):
            return None
        model = thing.original or thing
        for source in (thing.reader,) if is_linked else (thing.reader, thing):
            lesson = self._studio.lessons.get(model if source is thing else model.read or model)
            response = lesson.made[0].exchange.response if source and lesson and lesson.made else None
            if source is None or response is None:
                continue
            paths = [each for each in fields_of(response.body) if last_stem(each) == last_stem(slot.name)]
            paths = [_ETAG] * bool(response.header_values("etag")) if slot.place[0] == "header" else paths
            if paths:
                source = self._studio.copy_of(source) if source.only_reads else source
                recipe.needs += [] if source in recipe.needs else [source]
                return source.answered(min(paths, key=len))
        return None

    async def stand_in(self, call: Call) -> Recipe:
        """The recipe that does what an earlier call did. Raises Unfit, and Stop."""
        if call not in self.stand_ins:
            if self._depth >= _DEEPEST:
                raise Unfit(Miss("it rests on too long a chain of calls"))
            self._depth += 1
            try:
                self.stand_ins[call] = await self._new_stand_in(call)
            finally:
                self._depth -= 1
        return self.stand_ins[call]

    async def _new_stand_in(self, call: Call) -> Recipe:
        studio, way = self._studio, self._way
        if self._signs_in:
            return await self.compose(call, way.sender)
        if (proven := await studio.learn(call.operation)) is None:
            raise Unfit(Miss(f"it needs {call.operation}, which was not reached"))
        is_the_actors = call.person is self._target.person or call.is_anonymous
        user = (
            proven.user
            if call.is_anonymous
            else way.sender
            if is_the_actors
            else studio.cast.someone_else(call.person, way.sender)
        )
        if way.is_exact and not call.only_reads:
            recipe = await self.compose(call, user or proven.user)
            recipe.creates, recipe.identifiers, recipe.follow = proven.creates, proven.identifiers, []
            recipe.original = proven if proven.creates else None
            recipe.has_own_account, recipe.spends_its_account = proven.has_own_account, proven.spends_its_account
            studio.lessons[recipe].made = studio.lessons[proven].made
            return recipe
        is_personal = call.only_reads and not proven.things
        recipe = proven.for_user(user) if user and user != ANONYMOUS and (way.is_apart or is_personal) else proven
        studio.lessons.setdefault(recipe, studio.lessons[proven])
        if recipe.creates and recipe in self.stand_ins.values():
            studio.lessons.setdefault(recipe := recipe.twin(), studio.lessons[proven])
        return recipe

    async def _add_a_finder(self, recipe: Recipe, call: Call) -> None:
        gift = next((each for each in call.gifts if each.finder), None)
        if gift is None or (read := gift.finder) is None or read.older or call in ancestors(read) or self._signs_in:
            return
        name = self._studio.lessons[recipe].templates[gift.place or ()]
        if not markers.is_marker(name) or markers.is_weak(name) or not markers.example_of(name).isalnum():
            return
        composer = Composer(self._studio, replace(self._way, history=()), read)
        composer.stand_ins = self.stand_ins
        finder = await composer.compose(read, recipe.user, (recipe.name, 0))
        if set(recipe.needs).issuperset(finder.needs):
            recipe.finder = finder.request
            template_for(gift, recipe, self._studio)


def template_for(gift: Gift, recipe: Recipe, studio: Studio) -> Any:
    """For the value that the recipe gives in the gift's place. Raises Unfit."""
    sent = studio.lessons[recipe].templates.get(gift.place or ())
    if gift.selector and not gift.finder:
        return recipe.answered(gift.selector, gift.name if ":" in gift.selector else "")
    if gift.selector and recipe.finder and isinstance(sent, str):
        return recipe.answered(FOUND + gift.selector.replace("MARKER", sent), "id")
    if gift.finder or sent is None:
        raise Unfit(Miss(f"{recipe.operation} gives no {gift.name} here"))
    return recipe.sent(sent, gift.name) if any(each[0] == "$" for each in names_in(sent)) else sent


def offer_name(gift: Gift) -> str:
    """The same for a value from a sign-up and from a login."""
    return noun("_".join([*gift.within[-1:], gift.name])) if gift.selector else f"sent_{noun(gift.name)}"


def _is_a_precondition(slot: Slot) -> bool:
    return noun(slot.name) == "if_match" and slot.value != "*" if slot.place[0] == "header" else is_a_version(slot.name)
