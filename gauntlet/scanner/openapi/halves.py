"""Splits an update into two that change different fields."""

from dataclasses import replace

from gauntlet.plan.steps import Written
from gauntlet.scanner import markers
from gauntlet.scanner.openapi.drafts import Draft, Place
from gauntlet.scanner.openapi.footprints import changed_by
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.words import is_a_rate, is_a_version

_MOST_FIELDS = 6
_PLAINEST_FIRST = ("string", "integer", "number", "boolean", "array")


async def halves_of(recipe: Recipe, draft: Draft) -> tuple[Written, Written] | None:
    """Each was seen to change a field that the other leaves alone. Raises Stop."""
    reader, body = recipe.parents[-1].read if recipe.parents else None, recipe.request.get("body")
    if recipe.method != "PATCH" or not isinstance(body, dict):
        return None
    if list(body) == [f"{markers.PREFIX}_a"]:
        return recipe.request, recipe.request | {"body": {f"{markers.PREFIX}_b": markers.varied(body, 1).popitem()[1]}}
    found: list[tuple[Written, set[str]]] = []
    for place in _optional_fields(draft, body) if reader else ():
        assert reader
        for picked in (0, 1):
            half = replace(
                draft, width="required", included=draft.included | {place}, picked=draft.picked | {place: picked}
            )
            half.included -= {each for each in draft.fields if each[0] == "body" and each != place}
            request = await half.build()
            if changed := await changed_by(request, recipe, reader, draft.lab.bench):
                if other := next((each for each, theirs in found if theirs - changed and changed - theirs), None):
                    return other, request
                found.append((request, changed))
                break
    return None


def _optional_fields(draft: Draft, body: Written) -> list[Place]:
    """Those that it already sends come first."""
    plain: dict[Place, tuple[bool, int, bool]] = {
        place: (place[1] not in body, _PLAINEST_FIRST.index(each.schema.type), bool(each.schema.choices))
        for place, each in draft.fields.items()
        if place[0] == "body" and len(place) == 2 and each.schema.type in _PLAINEST_FIRST
        if not (each.is_required or each.is_reference or is_a_version(place[1]) or draft.is_its_address(place[1]))
        if not is_a_rate(place[1])
    }
    return sorted(plain, key=lambda place: plain[place])[:_MOST_FIELDS]
