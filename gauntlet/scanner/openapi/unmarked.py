"""A field may take an id although its name does not say so, as `payer` does. A small number would be somebody's."""

from gauntlet.scanner.markers import UNLIKELY_IDS
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.openapi.schemas import Schema
from gauntlet.scanner.words import IDS, QUANTITIES, stems

_MOST_WORDS = 40


def may_be_an_id(name: str, schema: Schema) -> bool:
    is_bounded = (schema.number("maximum") or UNLIKELY_IDS[0]) < UNLIKELY_IDS[0]
    return schema.type == "integer" and not (is_bounded or schema.choices) and QUANTITIES.isdisjoint(stems(name))


def is_described_as_an_id(name: str, schema: Schema) -> bool:
    return may_be_an_id(name, schema) and not (IDS | {"identifier"}).isdisjoint(stems(schema.text("description")))


def kind_named_in(text: str, operation: Operation, routes: Routes) -> list[str]:
    """The first kind of thing that it speaks of, other than the operation's own."""
    said = stems(text)[:_MOST_WORDS]
    names = ("_".join(said[start : start + length]) for start in range(len(said)) for length in (2, 1))
    return [each for each in names if routes.is_a_noun(each) and each != routes.noun_of(operation)][:1]
