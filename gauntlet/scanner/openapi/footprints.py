"""Runs a write between two reads of its resource, to see what it changes."""

from dataclasses import replace

from gauntlet.plan.steps import Written
from gauntlet.scanner.differences import STATUS, changes, fields_of
from gauntlet.scanner.markers import is_marker
from gauntlet.scanner.openapi.bench import Bench, Outcome
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.scripts import Script, Send
from gauntlet.scanner.words import NAMES, last_stem


async def changed_by(request: Written, recipe: Recipe, reader: Recipe, bench: Bench) -> set[str]:
    """The fields of the `reader` that it changes, sent in the place of the recipe's own request."""
    if isinstance(lent := await bench.lend(recipe.needs, recipe.subject), Outcome):
        return set()
    script = Script(lent)
    script.prepare([*recipe.needs, *reader.needs])
    before, send, after = (script.add(each) for each in (Send(reader), Send(recipe, request=request), Send(reader)))
    outcome = await bench.probe(script)
    changed = set(changes(outcome.response(before), outcome.response(after), reader.noise))
    if send in outcome.made:
        bench.spoil_what_it_touched(recipe)
    return changed if send in outcome.made and STATUS not in changed else set()


async def notice_a_move(write: Recipe, bench: Bench) -> None:
    """After a rename, a thing is deleted by its new name."""
    thing = write.parents[-1] if write.parents else None
    if not (thing and thing.read and thing.remove) or write.remove or write.creates:
        return
    sent = fields_of(write.request.get("body")).items()
    names = sorted((last_stem(path) not in NAMES, value) for path, value in sent if is_marker(value))
    if not names or write.method not in ("PUT", "PATCH") or not (last := bench.first_writes[write][-1:]):
        return
    read = (script := Script(last[0].needs)).add(Send(thing.read))
    if (await bench.probe(script)).status(read) in (404, 410):
        outer = thing.remove.path.rpartition("/")[0]
        request = thing.remove.request | {"path": f"{outer}/{write.sent(names[0][1], 'name')}"}
        write.remove = replace(thing.remove, request=request, needs=[*thing.remove.needs, write])
        write.moves = True
        bench.litter |= dict.fromkeys(bench.first_writes[write])
