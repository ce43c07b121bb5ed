"""What looks like a create may set a thing by a natural key, such as a currency, and so write over an older one."""

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.steps import Written
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.markers import is_weak
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.lab import Lab
from gauntlet.scanner.rows import Rows, rows_in
from gauntlet.scanner.words import NAMES, last_stem


async def older_rows(operation: Operation, lab: Lab) -> Rows | None:
    """What its collection lists, if it is a create with no name to tell its things apart. Raises Stop."""
    routes, body = lab.routes, operation.body
    if routes.slots[operation] or not body or not routes.looks_like_a_create(operation):
        return None
    # A user's own list is often elsewhere, as under /me.
    elsewhere = (each for each in routes.operations if each.only_reads and not routes.slots[each])
    read = routes.at(routes.shape(operation)).get("GET") or next(
        (each for each in elsewhere if routes.noun_of(each) == routes.noun_of(operation)), None
    )
    if read is None or any(last_stem(name) in NAMES for name in body.schema.required):
        return None
    if (recipe := await lab.learn(read)) is None:
        return None
    return rows_in(lab.samples[recipe].made.exchange.response)


def keys_in(rows: Rows, operation: Operation) -> dict[str, set[str]]:
    """The values of each field in which no two rows agree. Where a 201 is promised, only of fields with choices."""
    schema, is_promised = operation.body and operation.body.schema, "201" in operation.statuses
    fields = [(name, each) for name, each in schema.properties.items() if name in schema.required] if schema else []
    names = [name for name, each in fields if each.choices or not is_promised]
    found = {name: {as_text(row[name]).lower() for row in rows if isinstance(row.get(name), str)} for name in names}
    return {name: values for name, values in found.items() if len(values) == len(rows)}


def key_at_risk(rows: Rows, operation: Operation, request: Written) -> str | None:
    """The field in which it could name an older row. One row is too few to tell a key from any other field."""
    sent = fields_of(request.get("body") or request.get("form"))
    keys = keys_in(rows, operation).items() if len(rows) > 1 and "201" not in operation.statuses else ()
    return next((name for name, old in keys if as_text(sent.get(name)).lower() in old or is_weak(sent.get(name))), None)
