"""Makes sure that the ids in a write are those of the scan's own things."""

from dataclasses import replace

from gauntlet.plan.selectors import MISSING, compile_selector
from gauntlet.plan.steps import Written
from gauntlet.scanner.differences import changes, fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.model import Miss
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.scripts import Made, Script, Send
from gauntlet.scanner.traffic.calls import Call, Place
from gauntlet.scanner.traffic.composer import Lesson, Studio, Unfit, template_for
from gauntlet.scanner.traffic.gifts import Gift, is_against_forgery, is_unguessable
from gauntlet.scanner.traffic.hints import is_about_oneself
from gauntlet.scanner.words import IDS, is_a_version, last_stem, noun, tails, without_key
from gauntlet.trace.response import Response


class Ownership:
    def __init__(self) -> None:
        # By the operation that makes a thing and the path up to its id, the name of the gift that is that id.
        self._confirmed: dict[tuple[str, tuple[str, ...]], str | None] = {}

    async def confirm(
        self, studio: Studio, call: Call, place: Place, draft: Recipe, so_far: Written, gifts: list[Gift]
    ) -> Gift:
        """The `draft` has the needs so far, and the thing as its one parent. Raises Unfit, and Stop."""
        thing, index = draft.parents[0], int(place[1])
        following = call.links.get(("path", index + 1))
        if following and following[0].call is gifts[0].call:
            return gifts[0]
        spelt = tuple("{}" if ("path", each) in call.links else call.segments[each] for each in range(index))
        if (key := (thing.operation, spelt)) not in self._confirmed:
            prefix = "/".join(so_far["path"].split("/")[: index + 1])
            found = await self._read_back(studio, call, draft, prefix, gifts)
            self._confirmed[key] = str(found.selector) if found else None
        if gift := next((each for each in gifts if str(each.selector) == self._confirmed[key]), None):
            return gift
        raise Unfit(Miss(f"its id could not be confirmed as that of what {thing.operation} makes"))

    async def _read_back(
        self, studio: Studio, call: Call, draft: Recipe, prefix: str, gifts: list[Gift]
    ) -> Gift | None:
        thing, index, script = draft.parents[0], prefix.count("/"), Script()
        script.wants_new_accounts = True
        # A recorded read may go on after the id, as a page for editing does.
        ending = call.segments[index + 1 :]
        endings = (
            [ending]
            if call.only_reads
            and not any(("path", each) in call.links for each in range(index + 1, len(call.segments)))
            else []
        )
        endings = [[""] * call.path.endswith("/"), *endings]
        script.prepare(draft.needs)
        sends = {}
        for gift, rest in ((gift, rest) for gift in gifts[:3] for rest in endings):
            path = "/".join([prefix, str(template_for(gift, thing, studio)), *rest])
            name = studio.bench.new_name(f"get_{thing.topic}")[0]
            read = Recipe(f"GET {path}", name, thing.user, {"method": "GET", "path": path}, list(draft.needs))
            sends[script.add(Send(read)), script.add(Send(read))] = gift
        script.clean_up()
        outcome = await studio.bench.probe(script)
        made = next((each for each in outcome.made.values() if each.recipe is thing), None)
        answers = {
            pair: response for pair in sends if (response := outcome.response(pair[0])) and response.status < 300
        }
        if made is None:
            raise Unfit(Miss(f"a step before it failed: {studio.bench.quoted(outcome.last)}"))
        for (first, second), response in answers.items():
            if _shows(response, made):
                self._offer_as_a_reader(
                    studio,
                    call,
                    thing,
                    first,
                    outcome.made[first],
                    frozenset(changes(response, outcome.response(second))),
                    index,
                )
                return sends[first, second]
        gift = gifts[0]
        is_named = not set(gift.kinds).isdisjoint(tails(noun(prefix.rpartition("/")[2])))
        is_named |= any(each.method == "POST" and each.path == prefix for each in studio.recording.earlier_writes(call))
        is_sure = is_unguessable(gift.value) or gift.selector is None or (is_named and not (answers and made.markers))
        return gift if is_sure else None

    def _offer_as_a_reader(
        self, studio: Studio, call: Call, thing: Recipe, send: Send, made: Made, noise: frozenset[str], index: int
    ) -> None:
        """Tests often change a thing, and never read it."""
        read = send.recipe
        if thing.read or thing.original or read.path.count("/") != index + 1 or not made.exchange.response:
            return
        name = "/".join(call.operation.partition(" ")[2].split("/")[: -(len(call.segments) - index - 1) or None])
        is_a_page = "html" in "".join(made.exchange.response.header_values("content-type"))
        outer = [each for each in studio.lessons[thing].givers.values() if each in thing.parents and each in read.needs]
        thing.read = replace(
            read,
            operation=f"GET {name}",
            parents=[*dict.fromkeys(outer), thing],
            noise=noise,
            topic=thing.topic,
            manner="page" if is_a_page else "api",
        )
        studio.lessons[thing.read] = Lesson(call, studio.lessons[thing].way, {}, {}, [made])


def check_that_its_ids_are_new(recipe: Recipe, studio: Studio) -> None:
    """An answer may give the id of an older thing, such as a category. It is the same each time. Raises Unfit."""
    lesson = studio.lessons[recipe]
    links = lesson.call.links
    makers = {
        place: giver
        for place, giver in lesson.givers.items()
        if giver.creates or place[0] != "path" or giver.only_reads
    }
    own = [place for place, giver in makers.items() if _is_new(links[place], studio.lessons.get(giver))]
    last = max((int(place[1]) for place in own if place[0] == "path"), default=-1)
    for place, giver in lesson.givers.items():
        name = links[place][0].name
        is_an_owner = place[0] == "path" and int(place[1]) < last
        is_a_person = giver.only_reads and is_about_oneself(links[place][0].call) and not links[place][0].within
        is_a_state = is_against_forgery(name) or (bool(recipe.parents) and is_a_version(name))
        if not (place in own or is_an_owner or is_a_person or is_a_state):
            reason = f"left alone: the {name} that {giver.operation} gives may be that of an older thing"
            raise Unfit(Miss(reason, left_alone=True))


def _is_new(gifts: list[Gift], lesson: Lesson | None) -> bool:
    gift = gifts[0]
    if gift.selector is None or gift.finder:
        return True
    return lesson is not None and len({str(value_of(gift.selector, each)) for each in lesson.made}) > 1


def value_of(selector: str, made: Made) -> object:
    response = made.exchange.response
    return compile_selector(selector).or_missing(response) if response else MISSING


def new_ids(lesson: Lesson) -> list[str]:
    """The selectors of the ids that were new each time, and are not those of its needs."""
    gifts = [each for each in lesson.call.gifts if each.selector and not each.finder and each.is_a_key]
    nearest = min((len(each.within) for each in gifts if last_stem(each.name) in IDS), default=0)
    gifts = [
        each for each in gifts if len(each.within) == nearest and last_stem(each.name) not in ("token", "name", "title")
    ]
    gifts = [
        each
        for each in gifts
        if not without_key(each.name) or without_key(each.name) not in {giver.topic for giver in lesson.givers.values()}
    ]
    found = []
    for selector in (str(each.selector) for each in gifts):
        values = [str(value_of(selector, each)) for each in lesson.made]
        echoes = all(
            value in map(str, (one for need in made.needs.values() for one in need.values.values()))
            for value, made in zip(values, lesson.made, strict=True)
        )
        is_a_marker = any(marker.lower() in values[0].lower() for marker in lesson.made[0].markers)
        found += [selector] if len(set(values)) > 1 and not echoes and not is_a_marker else []
    return found


def _shows(read: Response, made: Made) -> bool:
    """By its marker; or, for one without, by having what its maker answered."""
    if made.markers:
        return any(each.lower() in read.text.lower() for each in made.markers)
    assert made.exchange.response
    answer = unwrapped(made.exchange.response.body)
    rows = [each[0] for each in fields_of(answer).values() if isinstance(each, list) and len(each) == 1]
    theirs = fields_of(unwrapped(read.body))
    for ours in map(fields_of, (answer, *rows)):
        shared = [each for each in ours if each in theirs and last_stem(each) not in ("at", "status", "state")]
        if len(shared) >= min(2, len(ours)) and all(ours[each] == theirs[each] for each in shared):
            return True
    return made.exchange.response.status == 202 and bool(made.exchange.response.header_values("location"))
