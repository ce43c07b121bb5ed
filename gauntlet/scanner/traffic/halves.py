"""Splits a recorded update into two that change different fields."""

from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.scanner import markers
from gauntlet.scanner.footprints import changed_by
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.traffic.calls import Call, Place, Slot
from gauntlet.scanner.traffic.composer import Studio
from gauntlet.scanner.traffic.values import Style, Values
from gauntlet.scanner.words import KEYS, is_a_version, last_stem

_MOST_FIELDS = 6


async def halves_of(recipe: Recipe, studio: Studio) -> tuple[Written, Written] | None:
    """From the fields that any recorded call of it sent, and then its thing's own texts. Raises Stop."""
    lesson, thing = studio.lessons[recipe], recipe.parents[-1] if recipe.parents else None
    if recipe.method != "PATCH" or not (thing and thing.reader) or lesson.call.kind != "body":
        return None
    found: list[tuple[Written, set[str]]] = []
    for request in _single_fields(recipe, thing, studio)[:_MOST_FIELDS]:
        if changed := await changed_by(request, recipe, thing.reader, studio.bench):
            if other := next((each for each, theirs in found if theirs - changed and changed - theirs), None):
                return other, request
            found.append((request, changed))
    return None


def _single_fields(recipe: Recipe, thing: Recipe, studio: Studio) -> list[Written]:
    lesson, number = studio.lessons[recipe], studio.bench.new_name("half")[1]
    fixed = {place: lesson.templates[place] for place in lesson.templates if not _is_a_field(lesson.call, place)}
    found: dict[str, Written] = {}
    for call in studio.recording.examples[recipe.operation]:
        values = Values(call, Style.RECORDED, number, studio.recording.kinds, studio.secrets)
        own = {each.place: each for each in call.slots if _is_a_field(call, each.place)}
        if (kept := _as_in(call, lesson.call, fixed)) is None:
            continue
        whole = call.filled_with(kept | {place: values.of(slot) for place, slot in own.items()})
        for slot in (each for each in own.values() if not (values.is_an_id(each) or studio.secrets.is_one(each))):
            others = [each for each in own if each != slot.place]
            found.setdefault(slot.name, markers.varied(call.without(whole, others), len(found)))
    made_with = thing.request.get("body")
    if not lesson.call.graphql and isinstance(made_with, dict) and isinstance(recipe.request["body"], dict):
        bare = lesson.call.without(recipe.request, [each for each in lesson.templates if each not in fixed])
        for name in (
            name for name, value in made_with.items() if markers.is_marker(value) and last_stem(name) not in KEYS
        ):
            found.setdefault(name, bare | {"body": bare["body"] | {name: markers.forms(number, 25 - len(found))[0]}})
    return list(found.values())


def _as_in(call: Call, model: Call, fixed: dict[Place, Any]) -> dict[Place, Any] | None:
    """What the model has in each slot that is no field. None if the call has one that the model lacks."""

    def key(slot: Slot) -> object:
        return slot.name.lower() or slot.place

    theirs = {key(each): fixed[each.place] for each in model.slots if each.place in fixed}
    wanted = [each for each in call.slots if not _is_a_field(call, each.place)]
    return {each.place: theirs[key(each)] for each in wanted} if all(key(each) in theirs for each in wanted) else None


def _is_a_field(call: Call, place: Place) -> bool:
    name = next(each.name for each in call.slots if each.place == place)
    return place[0] in ("body", "argument") and place not in call.links and not is_a_version(name)
