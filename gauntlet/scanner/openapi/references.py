"""Values for a field of a body or a query that points to a thing or a user."""

from gauntlet.scanner.openapi.addresses import Address
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.lab import Lab
from gauntlet.scanner.openapi.people import People
from gauntlet.scanner.openapi.recipes import Recipe, closure
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.openapi.schemas import Schema
from gauntlet.scanner.openapi.unmarked import is_described_as_an_id, kind_named_in
from gauntlet.scanner.openapi.values import Choice
from gauntlet.scanner.words import IDS, KEYS, TEXTS, is_a_person, last_stem, noun, stems, tails, without_key

_MOST_MAKERS = 2


def points_away(name: str, schema: Schema, operation: Operation, routes: Routes) -> bool:
    """Whether a field's name or description says what it points to."""
    if schema.type not in ("string", "integer", "") or schema.choices:
        return False
    about = without_key(name)
    is_its_own_name = about == routes.noun_of(operation) and last_stem(name) in KEYS - IDS
    if is_its_own_name and routes.looks_like_a_create(operation):
        return False
    if noun(name) in TEXTS:
        return False
    is_known = any(map(routes.is_a_noun, tails(about))) or is_described_as_an_id(name, schema)
    return is_a_person(name) or is_known or (bool(about) and last_stem(name) in IDS)


class References:
    def __init__(self, lab: Lab, people: People) -> None:
        self._lab, self._people = lab, people

    async def choices(
        self, name: str, schema: Schema, operation: Operation, address: Address, taken: list[Recipe], refusal: str
    ) -> list[Choice]:
        """`taken` are the things that the request already has. A field for one of their kind gets a second one.

        Where the name tells no kind, the field's description may, or the `refusal` of an earlier try.
        """
        lab, routes = self._lab, self._lab.routes
        nouns = tails(without_key(name)) or [
            noun(each) for each in reversed(routes.shape(operation).split("/")) if noun(each)
        ]
        is_named = any(map(routes.is_a_noun, tails(without_key(name))))
        told = [] if is_named else kind_named_in(f"{schema.text('description')} {refusal}", operation, routes)
        nouns = [*told, *nouns]
        makers = [maker for each in nouns for maker in routes.makers_of(each, operation)[:_MOST_MAKERS]]
        makers += (
            routes.offering(name, operation)[:_MOST_MAKERS] if last_stem(name) not in IDS or without_key(name) else []
        )
        found: list[Choice] = []
        is_a_thing = schema.type == "integer" and bool(told) and not is_a_person(told[0])
        if (is_a_person(name) and not is_a_thing) or "email" in stems(name):
            users = (
                [lab.other, lab.owner]
                if address.things
                or last_stem(without_key(name)) not in ("user", "owner", "author")
                or stems(name)[0] in ("to", "new")
                else [lab.owner, lab.other]
            )
            for user in filter(None, users):
                found += await self._people.choices(name, schema, user)
        at_hand = [
            each
            for each in reversed(closure([*address.things, *taken]))
            if each.creates and each.topic in nouns[:1] and not each.original
        ]
        sources: list[Recipe | Operation] = [*at_hand, *makers]
        for source in dict.fromkeys(sources) if not found else ():
            thing = source if isinstance(source, Recipe) else await lab.learn(source)
            if thing is None:
                continue
            sample = lab.samples[thing]
            wanted = name if last_stem(name) in KEYS else "id" if schema.type == "integer" else "name"
            keys = sample.keys_for(wanted, [*nouns, thing.topic], own=True)
            keys = [key for key in keys if schema.type != "integer" or str(sample.values[key]).isdigit()]
            if last_stem(name) not in KEYS and schema.type != "integer":
                keys = sorted(keys, key=lambda key: key not in sample.address)
            things = [thing.twin(), thing] if thing in (*address.things, *taken) else [thing]
            if thing in address.things and noun(name) in map(noun, routes.parameters(operation)) and without_key(name):
                things.reverse()
            found += [Choice(key.of(each), [each]) for each in things for key in keys[:2]]
            if found:
                break
        return found
