"""Runs each write between reads, to see what it changes. That is also the second time that it must work."""

import itertools
from dataclasses import replace

from gauntlet.plan.steps import Written
from gauntlet.scanner.bench import Bench, Outcome
from gauntlet.scanner.differences import STATUS, WHOLE, changes, fields_of, is_number
from gauntlet.scanner.markers import is_marker
from gauntlet.scanner.model import Miss
from gauntlet.scanner.recipes import Book, Recipe, closure
from gauntlet.scanner.scripts import Script, Send
from gauntlet.scanner.words import NAMES, last_stem, stems, vocabulary

_FEWEST_READS, _MOST_NEARBY, _MOST_SHARED = 4, 5, 6
_MOST_WITNESSES = 3
_PAGING = vocabulary("total count size length page offset next last item result record row element entry")
# They change with every write, so they tell little of any.
_LOGS = vocabulary("feed activity timeline history event audit log notification heatmap metric")


async def measure(recipe: Recipe, book: Book, bench: Bench, seconds: float) -> Miss | None:
    """On a slow service, the reads that would take more than `seconds` are left out. Raises Stop."""
    miss = await _measure(recipe, book, bench, seconds)
    if miss and recipe.surroundings:
        # They were shared, and may have had no room left.
        bench.spoil(recipe.surroundings)
        recipe.is_measured = None
        return await _measure(recipe, book, bench, seconds)
    return miss


async def _measure(recipe: Recipe, book: Book, bench: Bench, seconds: float) -> Miss | None:
    lent = await bench.lend(recipe.surroundings)
    script = Script({} if isinstance(lent, Outcome) else lent)
    script.prepare(recipe.needs)
    reads = _reads_around(recipe, book)
    spent = itertools.accumulate(2 * bench.seconds.get(each.operation, 0) for each in reads)
    affordable = max(_FEWEST_READS, sum(each <= seconds for each in spent))
    reads, recipe.was_measured_in_haste = reads[:affordable], affordable < len(reads)
    before = {each: script.add(Send(each)) for each in reads}
    send = script.add(Send(recipe))
    after = {each: script.add(Send(each)) for each in reads}
    again = script.add(Send(recipe))
    script.clean_up([recipe])
    outcome = await bench.probe(script)
    recipe.is_measured = send in outcome.made
    if outcome.refusal:
        return outcome.refusal
    if not recipe.is_measured:
        got = bench.quoted(outcome.last) if outcome.last else bench.redacted(outcome.halt or "")
        return Miss(
            f"it worked once, and on fresh state {'it' if send in outcome.exchanges else 'a step before it'} got {got}"
        )
    found = {each: changes(outcome.response(before[each]), outcome.response(after[each]), each.noise) for each in reads}
    recipe.repeats = again in outcome.made
    recipe.footprint = {read: fields for read, fields in found.items() if fields}
    _notice_a_move(recipe, bench)
    return None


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


def _notice_a_move(write: Recipe, bench: Bench) -> None:
    """After a rename, a thing is deleted by its new name."""
    thing = write.parents[-1] if write.parents else None
    if not (thing and thing.reader and thing.remover) or write.remove or write.creates:
        return
    sent = fields_of(write.request.get("body")).items()
    names = sorted((last_stem(path) not in NAMES, value) for path, value in sent if is_marker(value))
    if STATUS in write.footprint.get(thing.reader, {}) and names:
        outer = thing.remover.path.rpartition("/")[0]
        request = thing.remover.request | {"path": f"{outer}/{write.sent(names[0][1], 'name')}"}
        write.remove = replace(thing.remover, request=request, needs=[*thing.remover.needs, write])
        write.moves = True
        bench.litter |= dict.fromkeys(bench.first_writes[write])


def witnesses(recipe: Recipe) -> list[Recipe]:
    """The smallest reads that show its footprint."""
    seen = sorted(recipe.footprint, key=lambda read: (not is_an_item(read), len(str(recipe.footprint[read]))))
    telling = [each for each in seen if not is_a_log(each)]
    own = [each for each in telling if each.things][:_MOST_WITNESSES]
    found = own + [each for each in telling if not each.things and is_own_state(recipe, each)][:2]
    # A new account's own list is short, and may show what the answers do not.
    return found or ([] if recipe.identifiers and not recipe.has_own_account else [*telling, *seen][:1])


def is_a_log(read: Recipe) -> bool:
    return not _LOGS.isdisjoint(stems(read.operation))


def is_an_item(read: Recipe) -> bool:
    return any(each.reader is read for each in read.things)


def is_own_state(write: Recipe, read: Recipe) -> bool:
    """Whether a read without an id shows state of the user's, such as a credit or a cart, and is no mere listing."""
    fields = write.footprint[read]
    has_a_sum = any(is_number(new) and last_stem(path) not in _PAGING for path, (_, new) in fields.items())
    has_rows = any(isinstance(new, list) for _, new in fields.values())
    is_a_listing = write.creates and has_rows and not (has_a_sum or write.things)
    return (
        not read.things
        and WHOLE not in fields
        and STATUS not in fields
        and not (is_a_listing or write.method == "DELETE")
    )


def refuel(writes: list[Recipe]) -> None:
    """A write that lowers a number of the user's own would use it up. One that raises it goes before, if any does."""

    def steps(write: Recipe) -> dict[tuple[Recipe, str], float]:
        return {
            (read, path): new - old
            for read, fields in write.footprint.items()
            for path, (old, new) in fields.items()
            if is_number(old) and is_number(new) and is_own_state(write, read)
        }

    moves = {each: steps(each) for each in writes}
    for write, own in moves.items():
        for place in (place for place, step in own.items() if step < 0):
            if found := [each for each in closure(write.needs) if moves.get(each, {}).get(place, 0) > 0]:
                write.fuel = found[0], *place
                continue
            gains = {
                each: sum(moves.get(one, {}).get(place, 0) for one in closure([each]))
                for each in writes
                if write not in closure([each])
            }
            if (best := max(gains, key=lambda each: gains[each], default=None)) and gains[best] > 0:
                write.needs.insert(0, best)
                write.fuel = best, *place


def _reads_around(recipe: Recipe, book: Book) -> list[Recipe]:
    """The likeliest to change come first."""
    known = set(closure(recipe.needs))
    items = [each.reader for each in reversed(closure(recipe.needs)) if each.reader]
    readers = {recipe.user, *(each.user for each in book.reads[:1])}
    possible = [each for each in book.reads if known.issuperset(each.needs) and each.user in readers]
    on_its_path = [each for each in possible if f"{recipe.path}/".startswith(f"{each.path}/")]
    on_its_path.sort(key=lambda each: -len(each.path))
    ours = set(stems(recipe.operation.partition(" ")[2]))

    def distance(read: Recipe) -> tuple[bool, int, int]:
        theirs = set(stems(read.operation.partition(" ")[2]))
        return not _LOGS.isdisjoint(theirs), -len((theirs - {"id"}) & ours), len(theirs - ours)

    others = sorted((each for each in possible if each not in on_its_path and each not in items), key=distance)
    near = set(closure(recipe.needs)).difference(recipe.surroundings)
    nearby = [each for each in others if each.subject in near][:_MOST_NEARBY]
    shared = [each for each in others if not each.things][:_MOST_SHARED]
    in_turn = (each for row in itertools.zip_longest(items, on_its_path, nearby, shared) for each in row if each)
    return [each for each in dict.fromkeys(in_turn) if known.issuperset(each.needs)]
