"""Finds where a service contradicts itself about a stranger, and writes the plan that shows it.

A stranger's success proves nothing by itself, since much is public. It counts beside a refusal: of the thing itself,
or of another write to it. With no refusal, one who overwrites or deletes is still a lead.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.steps import Written
from gauntlet.scanner.differences import STATUS, WHOLE, changes, fields_of, is_number, json_path
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.markers import PREFIX
from gauntlet.scanner.recipes import Changes, Recipe, closure
from gauntlet.scanner.scripts import Made, Script, Send
from gauntlet.scanner.strangers import REFUSALS, Visit
from gauntlet.scanner.trials import Trial
from gauntlet.scanner.words import IDS, NAMES, last_stem, stems, vocabulary
from gauntlet.trace.response import Response

# What outsiders are often meant to do to a private thing.
_INVITING = vocabulary(
    "join request apply application accept redeem claim star like vote follow subscribe subscription watch "
    "deposit donate tip gift public preview shared availability exist avatar badge icon logo"
)
# To send one of these is for outsiders, and to read them is not.
_INVITING_TO_POST = vocabulary("report flag buy purchase book booking reserve response answer submit submission rsvp")
_MOST_FIELDS, _LEAST_IN_A_ROW = 3, 3


@dataclass(frozen=True, slots=True)
class _Sign:
    """How a plan tells what the stranger saw or did."""

    what: str
    assertions: list[Written]
    # The owner's read around the stranger's request, and what is taken from it before.
    read: Recipe | None = None
    extract: dict[str, str] | None = None
    may_be_meant: bool = False


def trespasses(visits: list[Visit], wrapped: Written | None) -> Iterator[Trial]:
    """For each operation and stranger, at most one. `wrapped` is how the service refuses with a 200, if it does."""
    refusals: dict[tuple[str, Recipe], list[Visit]] = defaultdict(list)
    for each in (each for each in visits if each.is_refused and each.recipe.parents and not each.borrowed_from):
        refusals[each.user, each.recipe.parents[-1]].append(each)
    open_to_all = {each.recipe for each in visits if each.user == ANONYMOUS and each.is_served}
    private = {each.recipe for each in visits if each.user != ANONYMOUS and each.is_refused}
    for visit in visits:
        if found := min(_contradictions(visit, refusals), key=lambda each: each[1].may_be_meant, default=None):
            refused, sign = found
            # What lies in a public thing is hardly secret because one of its routes wants a login.
            is_public = refused not in private and any(each.reader in open_to_all for each in refused.parents[:-1])
            if visit.user == ANONYMOUS and visit.recipe.only_reads and is_public:
                sign = replace(sign, may_be_meant=True)
            yield _trial(visit, refused, sign, wrapped)
        elif (visit.borrowed_from or visit.recipe).parents and (loss := _overwritten(visit)):
            yield _trial(visit, None, replace(loss, may_be_meant=True), wrapped)
    yield from _unlisted(visits, wrapped)


def _unlisted(visits: list[Visit], wrapped: Written | None) -> Iterator[Trial]:
    """A thing that is kept from the other user's list, and open to them by its id. Unlisted things are like that."""
    served = {(each.user, each.recipe): each for each in visits if each.is_served and each.user != ANONYMOUS}
    lists: dict[Recipe, list[Visit]] = defaultdict(list)
    for visit in (each for each in visits if not each.recipe.things and each.user != ANONYMOUS):
        lists[list(visit.present)[-1]].append(visit)
    for thing, seen in lists.items():
        by_id = served.get((seen[0].user, thing.reader)) if thing.reader else None
        own = [each for each in seen if each.recipe.path == thing.path and _lists(each.owners, thing, each)]
        if by_id and own and thing.manner == "api" and not any(_lists(each.response, thing, each) for each in seen):
            check = {"step": "stranger"} | ({"kind": "body"} | wrapped if wrapped else {"expected": list(REFUSALS)})
            yield _trial(by_id, own[0].recipe, _Sign("shows it", [check], may_be_meant=True), None)


def _lists(answer: Response | None, thing: Recipe, visit: Visit) -> bool:
    made = visit.present[thing]
    return bool(answer and (any(each in answer.text for each in made.markers) or _row_of(thing, made, answer)))


def _contradictions(visit: Visit, refusals: dict[tuple[str, Recipe], list[Visit]]) -> Iterator[tuple[Recipe, _Sign]]:
    """Each with the recipe that was refused."""
    model = visit.borrowed_from or visit.recipe
    for thing in (each for each in reversed(visit.present) if each.creates and each.user != visit.user):
        refused = [each.recipe for each in refusals[visit.user, thing.original or thing]]
        refused = [each.for_twin(thing) for each in refused] if thing.original else refused
        refused = [
            each for each in refused if each is not visit.recipe and visit.present.keys() >= _writes_before(each)
        ]
        if (
            (reader := thing.reader) in refused
            and reader
            and (_replaces(model, thing) or not model.is_a_capability_for(thing))
        ):
            yield from ((reader, each) for each in (_changed(visit, thing), _shown(visit, thing)) if each)
        writes = [each for each in refused if not each.only_reads]
        if writes and thing in model.parents and (sign := _overwritten(visit)):
            yield min(writes, key=lambda each: each.method not in ("PATCH", "PUT")), sign


def _writes_before(recipe: Recipe) -> set[Recipe]:
    return {each for each in closure(recipe.needs) if not each.only_reads}


def _replaces(recipe: Recipe, thing: Recipe) -> bool:
    return recipe.method in ("PUT", "PATCH", "DELETE") and thing in recipe.parents


def _is_inviting(recipe: Recipe) -> bool:
    said = stems(recipe.operation.rpartition("}")[2] if recipe.parents else recipe.operation)
    return not (_INVITING | _INVITING_TO_POST if recipe.method == "POST" else _INVITING).isdisjoint(said)


def _shown(visit: Visit, thing: Recipe) -> _Sign | None:
    if not visit.is_served:
        return None
    model, text = visit.borrowed_from or visit.recipe, visit.response.text
    inside = [made for each, made in visit.present.items() if each is thing or thing in each.parents]
    for marker, template in (pair for each in inside for pair in each.markers.items()):
        if marker in text and marker not in visit.sent:
            check = {"kind": "body", "step": "stranger", "expected": {"not": {"contains": template}}}
            is_a_name_card = all(last_stem(each) in NAMES | IDS for each in fields_of(visit.response.body))
            return _Sign("shows what the owner wrote there", [check], None, None, is_a_name_card or _is_inviting(model))
    if selector := _row_of(thing, visit.present[thing], visit.response):
        check = {"kind": "body", "step": "stranger", "path": selector[0], "expected": {"not": selector[1]}}
        return _Sign("lists it", [check], may_be_meant=_is_inviting(model))
    body = visit.response.body
    if thing in model.parents and visit.owners and body and not changes(visit.owners, visit.response, model.noise):
        answer = visit.present[thing].exchange.response
        is_telling = answer is not None and len(_telling(body) & _telling(answer.body)) > 1
        # A file, or text that the scan wrote.
        is_telling |= not isinstance(body, dict | list) or (PREFIX in text and PREFIX not in visit.sent)
        is_telling |= any(model in each.footprint for each in visit.present if each is not thing)
        check = {"kind": "expression", "expr": "steps.stranger != steps.before"}
        return _Sign("answers as it does to the owner", [check], model, None, _is_inviting(model) or not is_telling)
    return None


def _telling(value: Any) -> set[str]:
    if isinstance(value, dict | list):
        return {one for each in (value.values() if isinstance(value, dict) else value) for one in _telling(each)}
    return {str(value)} if value and value is not True else set()


def _row_of(thing: Recipe, made: Made, listing: Response) -> tuple[str, str] | None:
    """For a thing without a marker: where a list has the ids, and the thing's, if a row is just as the thing is."""
    answer = made.exchange.response
    ours = answer.body if answer and isinstance(answer.body, dict) else {}
    if (key := next((each for each in thing.identifiers if each in ours and last_stem(each) in IDS), None)) is None:
        return None
    for path, rows in fields_of(listing.body).items():
        for row in (each for each in (rows if isinstance(rows, list) else ()) if isinstance(each, dict)):
            shared = row.keys() & ours.keys()
            if key in shared and len(shared) >= _LEAST_IN_A_ROW and all(row[each] == ours[each] for each in shared):
                return f"{json_path(path)}[*]['{key}']", thing.answered(key)
    return None


def _changed(visit: Visit, thing: Recipe) -> _Sign | None:
    """Of a thing that the stranger may not read."""
    model = visit.borrowed_from or visit.recipe
    reads = [each for each in visit.changed if thing in each.parents]
    if not reads:
        return None
    read = min(reads, key=lambda each: each is not thing.reader)
    moves = [pair for path, pair in visit.changed[read].items() if path != STATUS]
    only_adds = bool(moves) and all(_is_more(*each) for each in moves)
    if only_adds and thing not in model.parents:
        return None  # as a transfer to somebody's account does
    sent = fields_of(model.request.get("body")) | model.request.get("query", {})
    has_an_amount = any(is_number(each) or str(each).isdigit() for each in sent.values())
    is_a_gift = only_adds and has_an_amount and not model.creates and all(is_number(new) for _, new in moves)
    may_be_meant = not _replaces(model, thing) and (is_a_gift or _is_inviting(model))
    return _change(read, visit.changed[read], "changes it", may_be_meant)


def _is_more(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return len(new) > len(old)
    return is_number(old) and is_number(new) and new > old


def _overwritten(visit: Visit) -> _Sign | None:
    """Of a thing that the stranger may not write to: what the owner put there is gone."""
    model = visit.borrowed_from or visit.recipe
    markers = [marker for made in visit.present.values() for marker in made.markers]
    subject = model.parents[-1]
    body = subject.request.get("body")
    given = fields_of(body) if isinstance(body, dict) and model.method in ("PUT", "PATCH") else {}
    for read, fields in visit.changed.items():
        is_its_own = read is subject.reader
        lost = {
            path: (old, new)
            for path, (old, new) in fields.items()
            if (path == STATUS and old < 300 and new in (*REFUSALS, 410))
            or any(each in str(old) and each not in str(new) for each in markers)
            or (is_its_own and path in given and (model.path == read.path or path in str(model.request)))
            or (is_its_own and is_undoing(model.operation) and isinstance(old, str | bool) and visit.is_served)
        }
        if lost and (is_its_own or model.method != "POST"):
            may_be_meant = model.method == "POST" and _is_inviting(model)
            return _change(read, lost, "overwrites or deletes what the owner put there", may_be_meant)
    return None


def _change(read: Recipe, fields: Changes, what: str, may_be_meant: bool) -> _Sign:
    assertions: list[Written] = [{"step": "after", "expected": "2xx"}]
    known = [path for path, (old, _) in fields.items() if old is not None and path != STATUS][:_MOST_FIELDS]
    extract = {f"was_{number}": path or "$" for number, path in enumerate(known, 1)}
    assertions += [
        {"kind": "body", "step": "after", "path": path, "expected": {"equals": f"{{{name}}}"}}
        for name, path in extract.items()
    ]
    if not known and (STATUS not in fields or read.is_graphql):
        assertions.append({"kind": "expression", "expr": "steps.after == steps.before"})
    named = ", ".join(each for each in list(fields)[:_MOST_FIELDS] if each not in (STATUS, WHOLE))
    return _Sign(f"{what} ({named})" if named else what, assertions, read, extract, may_be_meant)


def _trial(
    visit: Visit, refused: Recipe | None, sign: _Sign, wrapped: Written | None, *, is_the_control: bool = False
) -> Trial:
    recipe, script, is_a_write = visit.recipe, Script(), sign.extract is not None
    script.prepare([*visit.present, *recipe.needs, *(refused.needs if refused else ())])
    if refused and refused.things:
        others = {"graphql": [200], "api": [200] * bool(wrapped)}.get(refused.manner, [200, 302, 303])
        statuses = [*others, *REFUSALS]
        script.add(Send(refused, visit.user, variant=2, keys={"id": "refused", "require": statuses}))
    if sign.read:
        taken = {"extract": sign.extract} if sign.extract else {}
        script.add(Send(sign.read, keys={"id": "before", "require": "2xx"} | taken))
    script.add(
        Send(sign.read)
        if is_the_control and sign.read
        else Send(recipe, visit.user, int(recipe in visit.present), keys={"id": "stranger"})
    )
    if sign.read and is_a_write:
        script.add(Send(sign.read, keys={"id": "after"}))
    script.clean_up()
    who = "A request with no credentials" if visit.user == ANONYMOUS else f"The user {visit.user}"
    through = ", with an outer id of their own," if visit.borrowed_from else ""
    if refused:
        refusal = f"is refused {refused.operation} on" if refused.things else f"does not find in {refused.operation}"
        story = f"{who} {refusal} the owner's thing, yet their {recipe.operation}{through} {sign.what}"
    else:
        story = f"{who} sends {recipe.operation}{through} for the owner's thing, and that {sign.what}"
    assertions = list(sign.assertions)
    if wrapped and is_a_write:
        assertions.append(
            {"kind": "body", "step": "after", "path": wrapped["path"], "expected": {"not": wrapped["expected"]}}
        )
    plan = script.plan(f"{recipe.operation} (stranger)", goal=f"{story}.", assertions=assertions)
    anomaly = "foreign_write" if is_a_write else "foreign_read"
    trial = Trial("stranger", [recipe], script, plan, story, anomaly=anomaly, may_be_meant=sign.may_be_meant)
    # Work that was still going on could have made the change.
    trial.control = (
        _trial(visit, refused, sign, wrapped, is_the_control=True) if is_a_write and not is_the_control else None
    )
    return trial
