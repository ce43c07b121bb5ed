"""Gives the drafts to try after a refusal, the likeliest first."""

import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace

from gauntlet.plan.templates import names_in
from gauntlet.scanner.explorer.addresses import Addresses
from gauntlet.scanner.explorer.drafts import IF_MATCH
from gauntlet.scanner.explorer.model import Effort, Learner, Place, RequestDraft, Sketch, Width
from gauntlet.scanner.explorer.preparations import Preparations
from gauntlet.scanner.explorer.refusals import Complaint
from gauntlet.scanner.explorer.values import ERAS, FAR, IS_LATER, PAST, SOON, moment_in
from gauntlet.scanner.gists import says_not_found
from gauntlet.scanner.lexicon import KEYS, TEXTS
from gauntlet.scanner.model import Miss
from gauntlet.scanner.sources.openapi.routes import may_be_an_id
from gauntlet.scanner.sources.openapi.schemas import MOST_BRANCHES
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem, noun

_MOST_CHOICES, _MOST_ADDRESSES, _MOST_SUSPECTS = 8, 4, 4
# No other request would help.
_FINAL = (405, 429, 501)
NO_CHANGE = Miss("it was served, and changed no row", status=200)


@dataclass(frozen=True, slots=True)
class RefusedDraft:
    sketch: Sketch
    step: Step
    miss: Miss
    complaints: tuple[Complaint, ...] = ()

    @property
    def text(self) -> str:
        return " ".join(complaint.text for complaint in self.complaints)

    @property
    def signature(self) -> object:
        """Is equal for two refusals that say the same, but for the values that they echo."""
        said = [(one.field, one.text) for one in self.complaints] if self.miss.status else self.miss.reason
        return self.miss.status, re.sub(r"(?i)gauntlet\S*|[\w-]*\d[\w.-]*", "", str(said))

    @property
    def says_not_found(self) -> bool:
        kinds = {complaint.kind for complaint in self.complaints}
        return "not_found" in kinds or (self.miss.status is not None and says_not_found(self.miss.status, self.text))

    @property
    def is_about_its_form(self) -> bool:
        """Tells whether it says what a field lacks."""
        named = [complaint for complaint in self.complaints if complaint.field]
        return any(one.kind in ("missing", "unknown") or one.rule or one.after or one.before for one in named)

    @property
    def progress(self) -> int:
        """A refusal of the state has got past the checks of the values, the ids and the rights."""
        if self.miss.left_alone or self.miss.status is None:
            return 2 * self.miss.left_alone
        if self.is_about_its_form or not 400 <= self.miss.status < 500:
            return 1
        return 3 if self.miss.status in (401, 403) else 2 if self.says_not_found else 4


class Moves:
    """All its work raises Stop."""

    def __init__(self, learner: Learner, addresses: Addresses, preparations: Preparations) -> None:
        self._learner, self._addresses, self._preparations = learner, addresses, preparations

    async def after(self, refusal: RefusedDraft, is_a_variant: bool) -> AsyncIterator[RequestDraft]:
        """A variant keeps its user, its address and its width."""
        draft, status = refusal.sketch.draft, refusal.miss.status
        has_ids = bool(self._learner.track.flow.resources(refusal.step))
        if status in _FINAL or (status == 401 and not (has_ids or draft.signs_in)):
            return
        if status in (412, 428) and IF_MATCH not in draft.wanted:
            yield replace(draft, wanted={**draft.wanted, IF_MATCH: True})
        mends = _mends(refusal)
        is_about_others = status in (401, 403, 404) or refusal.miss.left_alone
        is_patient = self._learner.effort >= Effort.PATIENT and status is not None and not draft.signs_in
        # A refusal of the state often names a field too, as one for lack of funds does the amount.
        for other in [*mends] if refusal.is_about_its_form or refusal.says_not_found or not is_patient else ():
            yield other
        for other in _other_resources(refusal) if refusal.says_not_found or refusal.miss.left_alone else ():
            yield other
        if refusal.miss.left_alone and not (has_ids or refusal.step.creates):
            for other in _with_its_subject(refusal.sketch):
                yield other
        for other in _other_references(refusal.sketch) if refusal.miss is NO_CHANGE else ():
            yield other
        if is_about_others and not is_a_variant:
            async for other in self._other_senders(draft, refusal):
                yield other
        if is_patient and not refusal.is_about_its_form:
            async for other in self._preparations.drafts(draft, refusal.step, refusal.text):
                yield other
        for other in (*mends, *_fewer_fields(refusal.sketch), *(() if is_a_variant else _other_forms(refusal.sketch))):
            yield other
        # One field may say of which kind another's id is, as `target_type` does of `target`.
        sent = " ".join(str(choice.value) for choice in refusal.sketch.used if not names_in(choice.value))
        texts = [place for place in refusal.sketch.fields if _may_name(refusal.sketch, place)]
        for place in (
            reversed(texts[:_MOST_SUSPECTS]) if self._learner.routes.kinds_named_in(sent, draft.operation) else ()
        ):
            yield replace(draft, pointing={**draft.pointing, place: sent}, picks={**draft.picks, place: 0})
        if not (is_about_others or is_a_variant):
            async for other in self._other_senders(draft, refusal):
                yield other

    async def _other_senders(self, draft: RequestDraft, refusal: RefusedDraft) -> AsyncIterator[RequestDraft]:
        """An invitation works only if both are right: whom it is for, and who accepts it."""
        users, count, fields = [draft.user], 0, refusal.sketch.fields.items()
        places = [place for place, field in fields if field.is_a_reference and field.is_sent and place[0] == "body"]
        if refusal.miss.status and not draft.signs_in and self._learner.track.flow.resources(refusal.step):
            users += filter(None, [await self._learner.other_than(draft.user)])
        async for address in self._addresses.for_operation(draft.operation):
            # What a user does about themselves is often nothing, so that is tried last.
            for user in (one for one in users if one not in address.names_users or self._learner.effort == Effort.LAST):
                yield replace(draft, user=user, address=address)
                # What it names may have to be another's, as a slot must be that is booked.
                if user != draft.user and places:
                    yield replace(draft, user=user, address=address, picks={**draft.picks, **dict.fromkeys(places, 1)})
            if (count := count + 1) == _MOST_ADDRESSES:
                return


def _mends(refusal: RefusedDraft) -> Iterator[RequestDraft]:
    """Does what each complaint asks, and else takes its field's next values, leaves it out, or takes it for an id."""
    sketch, draft = refusal.sketch, refusal.sketch.draft
    wanted, rules, pointing, picks = dict(draft.wanted), dict(draft.rules), dict(draft.pointing), dict(draft.picks)
    era, doubted = draft.era, list[Place]()
    for complaint in (complaint for complaint in refusal.complaints if complaint.field):
        place = _place_of(complaint.field, complaint.place, sketch)
        field, known = sketch.fields.get(place), rules.get(place, {})
        other = complaint.after or complaint.before
        if place in draft.fixed or place[0] == "path":
            continue
        if complaint.kind == "unknown" or not (field and field.is_sent):
            wanted[place], rules[place] = complaint.kind != "unknown", known | complaint.rule
        elif other == "now":
            era = PAST if complaint.before else SOON if era == FAR else FAR
        elif other:
            later = {place: bool(complaint.after), _place_of((other,), None, sketch): not complaint.after}
            rules |= {one: rules.get(one, {}) | {IS_LATER: is_later} for one, is_later in later.items()}
        elif known | complaint.rule != known:
            rules[place], picks[place] = known | complaint.rule, 0
        elif complaint.kind == "not_found" and place not in pointing:
            pointing[place], picks[place] = complaint.text, -1
            doubted.append(place)
        else:
            doubted.append(place)
    mended = replace(draft, wanted=wanted, rules=rules, pointing=pointing, era=era)
    for count in range(1, _MOST_CHOICES + 1 if doubted else 2):
        yield replace(mended, picks=picks | {place: picks.get(place, 0) + count for place in doubted})
    if optional := [place for place in _sent_and_named(refusal) if not sketch.fields[place].is_required]:
        yield replace(draft, wanted=wanted | dict.fromkeys(optional, False))
    yield from _as_ids(draft, [place for place in doubted if _may_name(sketch, place)], refusal.text)


def _sent_and_named(refusal: RefusedDraft) -> list[Place]:
    sketch = refusal.sketch
    places = (_place_of(one.field, one.place, sketch) for one in refusal.complaints if one.field)
    return [
        one for one in places if one in sketch.fields and sketch.fields[one].is_sent and one not in sketch.draft.fixed
    ]


def _place_of(names: tuple[str, ...], part: str | None, sketch: Sketch) -> Place:
    """Finds the field that a complaint names, whatever its spelling. One that the document lacks gets a new place."""

    def spelt(keys: tuple[str, ...]) -> list[str]:
        return [re.sub(r"[\W_]", "", key.lower()) for key in keys]

    places = sorted(sketch.fields, key=lambda place: (place[0] != (part or "body"), not sketch.fields[place].is_sent))
    for count in range(len(names), 0, -1):
        if found := next((place for place in places if spelt(place[1:][-count:]) == spelt(names[-count:])), None):
            return found
    part = part or ("query" if sketch.draft.operation.method in ("GET", "DELETE") else "body")
    return (part, *(names if part == "body" else names[-1:]))


def _other_resources(refusal: RefusedDraft) -> Iterator[RequestDraft]:
    """Takes each field that may name a resource through its candidates: first all together, then one by one."""
    sketch = refusal.sketch

    def rank(place: Place) -> int:
        field = sketch.fields[place]
        tests = (field.is_a_reference, may_be_an_id(place[-1], field.schema.leaf), last_stem(place[-1]) in KEYS, True)
        return tests.index(True) + 2 * (noun(place[-1]) in ("name", "title"))

    suspects = sorted((place for place in sketch.fields if _may_name(sketch, place)), key=rank)
    suspects = [place for place in suspects if rank(place) < 3 or (refusal.miss.status != 403 and len(suspects) == 1)]
    is_plain = refusal.miss.status in (403, 404) and not _sent_and_named(refusal)
    suspects = [
        place for place in suspects if not (is_plain and place[0] == "header" and sketch.fields[place].is_proven)
    ]
    # The gate's refusal is no sign that any other field takes an id.
    suspects = [place for place in suspects if sketch.fields[place].is_a_reference or not refusal.miss.left_alone]
    unmarked = [place for place in suspects if rank(place) == 1]
    for places in ([unmarked] if len(unmarked) > 1 else []) + [[place] for place in suspects[:_MOST_SUSPECTS]]:
        yield from _as_ids(sketch.draft, places, refusal.text)


def _other_references(sketch: Sketch) -> Iterator[RequestDraft]:
    """A write that changed nothing may have named what its resource has already."""
    draft = sketch.draft
    for place, field in sketch.fields.items():
        if field.is_a_reference and field.is_sent and field.choices > 1 and place not in draft.fixed:
            yield replace(draft, picks={**draft.picks, place: field.choices - 1})


def _with_its_subject(sketch: Sketch) -> Iterator[RequestDraft]:
    """A write with no id in its path may name what it is about in a field such as `id` or `names`."""
    draft = sketch.draft
    for place in (place for place in sketch.fields if len(place) == 2 and noun(place[1]) in KEYS):
        yield replace(draft, wanted={**draft.wanted, place: True}, pointing={**draft.pointing, place: ""})


def _as_ids(draft: RequestDraft, places: list[Place], refusal: str) -> Iterator[RequestDraft]:
    pointing = dict.fromkeys(places, refusal) | dict(draft.pointing)
    for pick in range(_MOST_CHOICES if places else 0):
        yield replace(draft, pointing=pointing, picks={**draft.picks, **dict.fromkeys(places, pick)})


def _may_name(sketch: Sketch, place: Place) -> bool:
    field, name = sketch.fields[place], place[-1]
    schema = field.schema.leaf
    is_text = schema.type in ("string", "") and not (schema.choices or moment_in(name, schema) or noun(name) in TEXTS)
    is_free = field.choices > 0 and place not in sketch.draft.fixed and schema.text("format") != "decimal"
    return is_free and (field.is_a_reference or is_text or may_be_an_id(name, schema))


def _fewer_fields(sketch: Sketch) -> Iterator[RequestDraft]:
    """Leaves out the optional ids of a full draft, and then each half of all that is optional."""
    draft = sketch.draft
    optional = [place for place, field in sketch.fields.items() if field.is_sent and not field.is_required]
    optional = [place for place in optional if draft.width is Width.FULL and place not in draft.wanted]
    plain = [
        place for place in optional if sketch.fields[place].schema.type in ("string", "integer", "number", "boolean")
    ]
    plain = [place for place in plain if not sketch.fields[place].is_a_reference]
    half, others = len(plain) // 2, [place for place in optional if place not in plain and len(place) == 2]
    for dropped in (others, others + plain[half:], others + plain[:half]):
        yield replace(draft, wanted={**draft.wanted, **dict.fromkeys(dropped, False)})


def _other_forms(sketch: Sketch) -> Iterator[RequestDraft]:
    """Without a clue, varies each choice among a few, the dates, the width, the schema's branch and at last all."""
    draft = sketch.draft
    fields = {place: field for place, field in sketch.fields.items() if field.choices > 1 and place not in draft.fixed}
    few = [place for place, field in fields.items() if field.schema.leaf.choices or field.schema.type == "boolean"]
    for place in few[:_MOST_SUSPECTS]:
        yield from (replace(draft, picks={**draft.picks, place: pick}) for pick in range(min(fields[place].choices, 4)))
    yield from (replace(draft, era=era) for era in ERAS)
    yield from (replace(draft, width=width) for width in Width)
    yield from (replace(draft, branch=branch, picks={}) for branch in range(MOST_BRANCHES))
    plain = [place for place, field in fields.items() if not field.is_a_reference and place not in few]
    for count in range(1, 4):
        yield replace(draft, picks={**draft.picks, **{place: draft.picks.get(place, 0) + count for place in plain}})
