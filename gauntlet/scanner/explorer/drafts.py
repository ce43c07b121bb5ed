"""Fills in the values of a draft."""

from functools import partial
from typing import Any

from gauntlet.plan.selectors import MISSING
from gauntlet.plan.templates import names_in
from gauntlet.scanner import markers
from gauntlet.scanner.explorer.model import Address, Choice, DraftField, Learner, Place, RequestDraft, Sketch, Width
from gauntlet.scanner.explorer.references import References
from gauntlet.scanner.explorer.values import plain_values
from gauntlet.scanner.lexicon import (
    ADMINISTERING,
    CALLING_OUT,
    CLOCKS,
    CREDENTIALS,
    IDS,
    KEYS,
    LINKS,
    OWNERS,
    SWITCHED_ON,
)
from gauntlet.scanner.markers import FORMS, UNLIKELY_IDS, literal
from gauntlet.scanner.sources.openapi.document import Operation, Parameter
from gauntlet.scanner.sources.openapi.routes import may_be_an_id
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.words import (
    is_a_person,
    is_a_rate,
    is_a_version,
    is_supply,
    is_wording,
    last_stem,
    noun,
    stems,
    without_key,
)
from gauntlet.trace.logins import is_a_password_name

IF_MATCH = ("header", "If-Match")
_DEEPEST, _MOST_FIELDS, _MOST_ITEMS = 7, 400, 20
_SENT_ANYWAY = ("authorization", "content-type", "accept", "content-length", "cookie", "host", "x-user")


class Drafts:
    """All its work raises Stop."""

    def __init__(self, learner: Learner, references: References, keys: list[tuple[str, str]]) -> None:
        """`keys` has the place and the name of each API key."""
        self._learner, self._references, self._keys = learner, references, keys
        self._flow, self._routes, self._given = learner.track.flow, learner.routes, learner.track.permits.gate.given

    async def sketch(self, draft: RequestDraft) -> Sketch:
        sketch, operation = Sketch(draft), draft.operation
        for parameter in self._parameters(draft):
            place = (parameter.place, parameter.name)
            is_wanted = parameter.required or self._is_a_wanted_header(parameter, draft)
            if (value := await self._field(sketch, place, parameter.schema, is_wanted)) is not MISSING:
                sketch.parts.setdefault(parameter.place, {})[parameter.name] = value
        body = self._routes.body_of(operation)
        if body or any(place[0] == "body" for place in draft.wanted):
            schema = (body or operation.answer.anything).on_branch(draft.branch)
            schema = schema.overlaid({} if schema.type else {"type": "object"})
            sketch.parts["body"] = await self._value(sketch, ("body",), schema)
        return sketch

    def _parameters(self, draft: RequestDraft) -> list[Parameter]:
        """Gives the declared ones, the API keys that are given, and those that a refusal has asked for."""
        operation, user = draft.operation, self._flow.users[draft.user]
        found = {(one.place, one.name.lower()): one for one in operation.parameters if one.place != "path"}
        given = [key for key in self._keys if self._given.value(operation.name, key[1]) is not MISSING]
        anything = operation.answer.anything
        for place, name, *_ in (*given, *(place for place in draft.wanted if place[0] != "body")):
            found.setdefault((place, name.lower()), Parameter(name, place, False, anything))
        cookies = str(self._learner.track.runner.sender.engine.headers.get(draft.user, {}).get("Cookie", ""))
        supplied = {("header", name.lower()) for name in (*_SENT_ANYWAY, *user.headers)}
        supplied |= {("query", name.lower()) for place, name in self._keys if place == "query"}
        has_a_session = bool(cookies or (user.steps and not user.headers))
        return [one for key, one in found.items() if key not in supplied and not (key[0] == "cookie" and has_a_session)]

    def _is_a_wanted_header(self, parameter: Parameter, draft: RequestDraft) -> bool:
        is_a_guard = "idempotency" in stems(parameter.name) or noun(parameter.name) == "if_match"
        is_for_writes = is_a_guard and not draft.operation.only_reads
        return parameter.place == "header" and (is_for_writes or self._routes.is_a_tenant(parameter))

    async def _field(self, sketch: Sketch, place: Place, schema: Schema, is_required: bool) -> Any:
        draft, name = sketch.draft, place[-1]
        if len(sketch.fields) >= _MOST_FIELDS:
            return MISSING
        schema = schema.overlaid(dict(draft.rules.get(place, {})))
        is_a_reference = place in draft.pointing or self._routes.points_away(name, schema.leaf, draft.operation)
        field = sketch.fields[place] = DraftField(schema, is_required, is_a_reference)
        value = self._given.value(draft.operation.name, name)
        is_wanted = schema.get("readOnly") is not True and (is_required or self._is_wanted(draft, place, field))
        if value is MISSING and draft.wanted.get(place, is_wanted):
            value = await self._value(sketch, place, schema)
        field.is_sent = value is not MISSING
        field.is_proven = any((noun(name), variable) in self._learner.pool.served for variable in names_in(value))
        return value

    def _is_wanted(self, draft: RequestDraft, place: Place, field: DraftField) -> bool:
        name, schema, operation = place[-1], field.schema, draft.operation
        own_noun, updates = self._routes.noun_of(operation), self._updates(draft)
        if place[0] == "body" and (schema.leaf.is_file or (is_a_version(name) and updates)):
            return True
        if operation.only_reads or place[0] != "body" or draft.width is Width.BARE or self._is_its_address(draft, name):
            return False
        if draft.width is Width.FULL:
            is_risky = not (CALLING_OUT - {"email", "mail"} | ADMINISTERING | LINKS | CLOCKS).isdisjoint(stems(name))
            is_risky |= is_a_rate(name) or noun(name) in IDS or is_a_password_name(name) or "send" in stems(name)
            # A resource that has changed hands can no longer be deleted.
            is_risky |= not OWNERS.isdisjoint(stems(name)) and (updates or not field.is_a_reference)
            return not is_risky and bool(schema.leaf.type) and (len(place) < 4 or schema.leaf.type != "object")
        if without_key(name) == own_noun and draft.address.values and operation.method != "PATCH":
            return True
        if schema.type == "object":
            # It may be an envelope, as `attributes` is in JSON:API.
            is_beside_others = any(is_wording(key, own_noun) for key in self._siblings(draft, place))
            return (
                len(place) < 4 and not is_beside_others and any(is_wording(key, own_noun) for key in schema.properties)
            )
        if schema.type == "boolean":
            return not updates and not SWITCHED_ON.isdisjoint(stems(name)) and schema.get("default") is not True
        if schema.type in ("integer", "number"):
            return is_supply(name) and not (updates or field.is_a_reference)
        return schema.type == "string" and not (schema.choices or field.is_a_reference) and is_wording(name, own_noun)

    def _siblings(self, draft: RequestDraft, place: Place) -> list[str]:
        schema = self._routes.body_of(draft.operation)
        for name in place[1:-1]:
            schema = schema and schema.leaf.properties.get(name)
        return [name for name, one in schema.leaf.properties.items() if one.type == "string"] if schema else []

    def _updates(self, draft: RequestDraft) -> bool:
        return draft.operation.method in ("PUT", "PATCH") and "{$" not in "".join(draft.address.values)

    def _is_its_address(self, draft: RequestDraft, name: str) -> bool:
        """Tells whether an update of that field would move its resource."""
        variables = names_in(draft.address.values[-1:]) if self._updates(draft) else []
        givers = filter(None, map(self._flow.giver, variables))
        offers = [offer for giver in givers for offer in self._learner.pool.offers.get(giver.root, ())]
        keys = {str(offer.value).lower() for offer in offers if offer.variable in variables}
        return any(noun(offer.name) == noun(name) and str(offer.value).lower() in keys for offer in offers)

    async def _value(self, sketch: Sketch, place: Place, schema: Schema, depth: int = 0) -> Any:
        draft = sketch.draft
        asked = [other[len(place)] for other in draft.wanted if other[: len(place)] == place != other]
        if len(place) + depth > _DEEPEST:
            return {"object": {}, "array": []}.get(schema.type)
        if schema.type == "array":
            item = await self._value(sketch, place, schema.items.overlaid(_for_items(draft, place)), depth + 1)
            return MISSING if item is MISSING else [item] * int(min(schema.number("minItems") or 1, _MOST_ITEMS))
        if schema.type == "object" or (asked and not schema.type):
            fields = dict.fromkeys(asked, schema.anything) | schema.properties
            if not fields and draft.operation.method == "PATCH":
                return {f"{markers.PREFIX}_{key}": FORMS[0] for key in "ab"}
            required = schema.required.union(name for name in asked if (*place, name) not in draft.wanted)
            values = {
                name: await self._field(sketch, (*place, name), one, name in required) for name, one in fields.items()
            }
            return {literal(name): value for name, value in values.items() if value is not MISSING}
        if not (choices := await self._choices(sketch, place, schema)):
            return MISSING
        if place in sketch.fields:
            sketch.fields[place].choices = len(choices)
        sketch.used.append(choices[min(draft.picks.get(place, 0), len(choices) - 1)])
        return sketch.used[-1].value

    async def _choices(self, sketch: Sketch, place: Place, schema: Schema) -> list[Choice]:
        draft, name, field = sketch.draft, place[-1], sketch.fields.get(place)
        operation, updates = draft.operation, self._updates(draft)
        if schema.is_file and operation.body and operation.body.kind == "multipart":
            return [Choice(markers.upload(FORMS[0], as_text)) for as_text in (False, True)]
        if place[0] == "header" and "idempotency" in stems(name):
            return [Choice("{$uuid}")]
        if noun(name) == "if_match":
            return await self._current(draft, "etag")
        found = await self._current(draft, name) if is_a_version(name) and draft.address.values else []
        in_the_path = dict(zip(map(noun, self._routes.parameters(operation)), draft.address.values, strict=True))
        if noun(name) in in_the_path and (updates or without_key(name)):
            found.append(Choice(in_the_path[noun(name)]))
        elif (noun(name) in IDS and updates) or self._is_its_address(draft, name):
            found += map(Choice, draft.address.values[-1:])
        found += self._of_its_account(draft, name)
        if (
            is_a_person(name)
            and schema.choices
            and (other := await self._learner.other_than(draft.user)) in schema.choices
        ):
            found.append(Choice(other))
        if field and field.is_a_reference and not found:
            return await self._resources(sketch, place, schema, field)
        acts = bool(draft.address.values) and not (operation.only_reads or self._routes.looks_like_a_create(operation))
        is_flipped = updates or (
            draft.width is Width.FULL and schema.type == "boolean" and not SWITCHED_ON & {*stems(name)}
        )
        is_a_date = schema.text("format").startswith("date")
        plain = plain_values(name, schema, era=draft.era, differs=is_flipped or (acts and is_a_date))
        if is_a_password_name(name) and not draft.signs_in:
            plain = [f"{markers.PASSWORD}-2" if value == markers.PASSWORD else value for value in plain]
        if draft.numbers_are_ids and may_be_an_id(name, schema) and not operation.only_reads and not names_in(plain[0]):
            # A small number would be somebody's.
            plain = [UNLIKELY_IDS[updates], *plain]
        if (schema.choices or schema.type == "boolean") and not (operation.only_reads or draft.signs_in):
            plain = self._safe_ones(sketch, place, schema, plain)
        return found + list(map(Choice, plain))

    def _safe_ones(self, sketch: Sketch, place: Place, schema: Schema, values: list[Any]) -> list[Any]:
        """Leaves out the choices that may take a write further. A field that needs one gets the mildest."""
        draft, field, path = sketch.draft, sketch.fields.get(place), "/".join(sketch.draft.address.values)
        forbids = partial(self._learner.track.permits.forbids_choice, draft.operation.name, draft.user, path)
        default = default_of(draft.operation, schema, bool(field and field.is_required))
        safe = [one for one in values if not forbids(place[-1], one, default)]
        if safe or (field and not (field.is_required or draft.wanted.get(place))):
            return safe
        return [min(values, key=lambda value: forbids("", value))]

    async def _resources(self, sketch: Sketch, place: Place, schema: Schema, field: DraftField) -> list[Choice]:
        draft, name, references = sketch.draft, place[-1], self._references
        taken, refusal = names_in([choice.value for choice in sketch.used]), draft.pointing.get(place, "")
        found = await references.named(name, schema, draft, taken, refusal)
        is_needed = field.is_required or draft.wanted.get(place, False) or place in draft.pointing
        configured = self._learner.track.runner.sender.engine.headers.get(draft.user, {})
        if place[0] == "header" and name.lower() in map(str.lower, configured):
            return [*found, Choice(MISSING)]
        nothing = [Choice(None)] if field.schema.is_nullable else []
        guesses = (
            await references.guessed(name, schema, draft, taken) if is_needed and not (draft.signs_in or found) else []
        )
        if not is_needed:
            return found
        field.is_made_up = not (found or nothing) and last_stem(name) in IDS
        nouns = references.nouns_for(name, schema, draft.operation, refusal)
        older = await references.older(name, schema, draft.operation, nouns)
        # An example and a small number would be somebody's, so the gate sends those only with consent.
        plain = plain_values(f"{name}_id" if last_stem(name) not in KEYS else name, schema)
        unique = (one for one in plain if "{$" in str(one) and not markers.is_weak(one))
        made_up = [Choice(next(unique, plain[0] if schema.type == "integer" else FORMS[0]))]
        examples = [Choice(literal(value)) for value in schema.examples if not isinstance(value, dict | list)]
        if place not in draft.pointing and not found and not draft.address.values:
            # Nothing says yet that the service looks it up.
            return [*nothing, *older, *(examples if place[0] == "header" else ()), *made_up, *guesses, *examples]
        if (
            is_a_person(name)
            and schema.type == "string"
            and not (draft.address.values or refusal or schema.text("format"))
        ):
            # One who is named is no stranger to the resource, so a real user comes second where any text may do.
            return [*(made_up if last_stem(name) not in KEYS else ()), *found, *made_up]
        return [*found, *older, *guesses, *nothing, *made_up, *examples]

    def _of_its_account(self, draft: RequestDraft, name: str) -> list[Choice]:
        """Gives the name, the password or the token of the sender's own sign-up, for a request about credentials."""
        steps = draft.before if draft.signs_in else self._flow.users[draft.user].steps
        is_asked_for = draft.signs_in or is_a_password_name(name) or is_about_credentials(draft.operation)
        if not is_asked_for or not {"new", "confirm", "confirmation"}.isdisjoint(stems(name)):
            return []
        offers = [offer for step in steps for offer in self._learner.pool.offers.get(step, ())]
        alike = [offer for offer in offers if last_stem(offer.name) == last_stem(name)]
        alike.sort(key=lambda offer: noun(offer.name) != noun(name))
        if draft.signs_in and (is_a_person(name) or not alike) and not is_a_password_name(name):
            alike += (offer for offer in offers if last_stem(offer.name) in ("email", "username"))
        return [Choice(f"{{{offer.variable}}}") for offer in alike]

    async def _current(self, draft: RequestDraft, name: str) -> list[Choice]:
        """Gives a resource's ETag or version, from a read that comes after all the draft's other writes."""
        routes, count = self._routes, len(draft.address.values)
        reads = [routes.at(routes.shape(draft.operation)).get("GET")]
        reads += [routes.at(slot.shape).get("GET") for slot in reversed(routes.slots[draft.operation])]
        for read in filter(None, dict.fromkeys(reads)):
            values = draft.address.values[: min(count, len(routes.parameters(read)))]
            step = await self._learner.work(RequestDraft(read, draft.user, Address(values), draft.before))
            offers = (
                [one for one in self._learner.pool.offers[step] if last_stem(one.name) == last_stem(name)]
                if step
                else []
            )
            if offers:
                return [
                    Choice(f"{{{min(offers, key=lambda one: (one.depth, noun(one.name) != noun(name))).variable}}}")
                ]
        return []


def default_of(operation: Operation, schema: Schema, is_required: bool) -> Any:
    """Gives the value with which a write's enum or boolean switches nothing on, or MISSING if it has to be left out.

    None says that no value is milder than another, as with a required kind, or a state that a PATCH sets.
    """
    if is_required or schema.get("default") is not None:
        return schema.get("default")
    if schema.type == "boolean":
        return False
    return None if operation.method == "PATCH" else MISSING


def is_about_credentials(operation: Operation) -> bool:
    return not CREDENTIALS.isdisjoint(stems(operation.path))


def _for_items(draft: RequestDraft, place: Place) -> dict[str, Any]:
    return {key: value for key, value in draft.rules.get(place, {}).items() if key not in ("type", "minItems")}
