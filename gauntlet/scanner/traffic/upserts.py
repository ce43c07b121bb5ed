"""A recorded create may really set a thing by a natural key, and so write over an older one."""

from gauntlet.plan.steps import Written
from gauntlet.scanner.bench import Bench
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.markers import is_marker
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.rows import Rows, ids_in, older_ids, rows_in, told
from gauntlet.scanner.scripts import Made, Script, Send
from gauntlet.scanner.words import NAMES, last_stem


async def older_rows(create: Recipe, bench: Bench) -> Rows:
    """What its collection lists, if it sends no new name that tells its things apart. Raises Stop."""
    sent = _sent(create.request).items()
    if create.manner != "api" or any(is_marker(value) and last_stem(name) in NAMES for name, value in sent):
        return []
    script = Script()
    script.wants_new_accounts = True
    request = {"method": "GET", "path": create.request["path"]}
    send = script.add(Send(Recipe(f"GET {create.path}", "older", create.user, request)))
    return rows_in((await bench.probe(script)).response(send))


def key_at_risk(rows: Rows, request: Written) -> str | None:
    """A field in which no two rows agree, and in which it agrees with one."""
    for name, value in _sent(request).items():
        older = [str(row.get(name)).lower() for row in rows]
        if isinstance(value, str) and value.lower() in older and len(set(older)) == len(older):
            return name
    return None


def adopted(rows: Rows, made: list[Made]) -> str:
    """The id that it answered with, if that is an older row's or was the same each time."""
    ids = [ids_in(each) for each in made]
    is_constant = len(ids) > 1 and all(each == ids[0] for each in ids) and not made[0].recipe.has_own_account
    return told(ids[0] if is_constant else older_ids(rows, made[0]))


def _sent(request: Written) -> Written:
    return fields_of(request.get("body") or request.get("form"))
