"""A field may take an id although its name does not say so, as `payer` does. A small number would be somebody's."""

import re

from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.openapi.schemas import Schema
from gauntlet.scanner.words import AMOUNTS, IDS, SUPPLIES, stems, vocabulary

# Nobody's ids, and yet not so large that a service would choke on them as quantities.
UNLIKELY_IDS = [9_876_543, 9_876_544]
_QUANTITIES = (SUPPLIES | AMOUNTS) | vocabulary(
    "quantity qty count num size length width height weight depth age ms s sec second minute hour day week month year "
    "time timestamp duration timeout interval delay ttl period priority position rank level score rating star percent "
    "percentage rate retry attempt page offset min minimum threshold step version revision delta fee discount guest"
)
_NOT_FOUND = re.compile(r"(?i)not[ _-]?(found|exist)|no such|n.t exist|unknown|foreign key|invalid (pk|id)\b")
_MOST_WORDS = 40


def may_be_an_id(name: str, schema: Schema) -> bool:
    is_bounded = (schema.number("maximum") or UNLIKELY_IDS[0]) < UNLIKELY_IDS[0]
    return schema.type == "integer" and not (is_bounded or schema.choices) and _QUANTITIES.isdisjoint(stems(name))


def is_described_as_an_id(name: str, schema: Schema) -> bool:
    return may_be_an_id(name, schema) and not (IDS | {"identifier"}).isdisjoint(stems(schema.text("description")))


def says_not_found(status: int, complaint: str) -> bool:
    """A 403 may hide a missing thing, and a 500 a broken foreign key."""
    return status in (403, 404, 500) or _NOT_FOUND.search(complaint) is not None


def kind_named_in(text: str, operation: Operation, routes: Routes) -> list[str]:
    """The first kind of thing that it speaks of, other than the operation's own."""
    said = stems(text)[:_MOST_WORDS]
    names = ("_".join(said[start : start + length]) for start in range(len(said)) for length in (2, 1))
    return [each for each in names if routes.is_a_noun(each) and each != routes.noun_of(operation)][:1]
